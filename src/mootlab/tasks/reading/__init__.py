"""From a reply to its answer, in one canonical form that grading, voting, consensus and routing all use."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from string import ascii_uppercase as LETTERS

from mootlab.tasks.reading.choice import read_choice
from mootlab.tasks.reading.maths import read_maths
from mootlab.tasks.reading.number import read_number
from mootlab.tasks.reading.statements import NoSingleAnswer, correction
from mootlab.tasks.reading.text import read_text

SHORT = 200  # characters
_OPENS = re.compile(r"<(?:seed:)?think(?:ing)?>|\[THINK\]|◁think▷|<\|channel\|>analysis<\|message\|>")
_CLOSES = re.compile(r"</(?:seed:)?think(?:ing)?>|\[/THINK\]|◁/think▷|<\|channel\|>final<\|message\|>")
_JSON_FIELD = re.compile(r'"(?:final[ _])?answer"\s*:\s*(?:"((?:[^"\\]|\\.)*+)"|([\w.+-]+)\s*[,}])', re.I | re.S)


def canonical(text: str, kind: str, choices: Sequence[str] | None = None) -> str | None:
    """The answer that `text` gives, in a form that equal answers share; None if it gives none, or several."""
    if kind == "choice" and choices and text in choices:
        return LETTERS[choices.index(text)]
    return (_read_short if len(text) <= SHORT else _read)(text, kind, tuple(choices or ()))


def _read(text: str, kind: str, choices: tuple[str, ...]) -> str | None:
    text = split_thinking(text)[1].strip()
    if '"' in text and (fields := _JSON_FIELD.findall(text)):
        text = re.sub(r'\\([\\"/])', r"\1", "".join(fields[-1])).strip()
    readers: dict[str, Callable[[str], str | None]] = {
        "choice": partial(read_choice, choices=choices),
        "number": read_number,
        "math": read_maths,
    }
    if not (read := readers.get(kind)):
        return read_text(text)
    try:
        corrected = correction(text)
        return (read(corrected) if corrected else None) or read(text)
    except NoSingleAnswer:
        return None


_read_short = lru_cache(maxsize=4096)(_read)  # agents repeat each other's answers


def split_thinking(text: str) -> tuple[str, str]:
    """A reasoning model's hidden text, and the rest. A chat template may have supplied the opening tag."""
    *thoughts, rest = _CLOSES.split(text)
    rest, *unfinished = _OPENS.split(rest)
    return _OPENS.sub("", "\n".join(thoughts + unfinished)).strip(), rest
