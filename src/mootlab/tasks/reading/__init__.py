"""From a reply to its answer, in one canonical form that grading, voting, consensus and routing all use."""

import json
import re
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from string import ascii_uppercase as LETTERS

from mootlab.tasks.reading.choice import read_choice
from mootlab.tasks.reading.maths import read_maths, unordered
from mootlab.tasks.reading.number import read_number
from mootlab.tasks.reading.statements import NoSingleAnswer, correction, statements
from mootlab.tasks.reading.text import read_text

SHORT = 200  # characters
_THINK = r"(?:seed:)?think(?:ing)?|thoughts?|scratchpad"
_OPENS = re.compile(
    rf"<(?i:{_THINK}|\|(?:begin_of_thought|start_thinking)\|)>|\[THINK\]|◁think▷|<\|channel\|>analysis<\|message\|>"
)
_CLOSES = re.compile(
    rf"<(?i:/(?:{_THINK})|\|(?:end_of_thought|end_thinking)\|)>|\[/THINK\]|◁/think▷|<\|channel\|>final<\|message\|>"
)
_TURN_ENDS = re.compile(
    r"<[|｜]?(?:im_end|eo[stm](?:_id)?|end[_▁]?of[_▁]?(?:text|turn|sentence)(?:_token)?|return|/s)[|｜]?>|\[INST\]"
    r"|<(?:\|im_start\|>|\|start_header_id\|>|start_of_turn>|[|｜])user|<\|end\|>(?!\s*<\|(?:start|channel)\|>)",
    re.I,
)
_TOKEN = re.compile(r"<\|(?!\w+_of_box)\w+\|>(?:assistant\b)?|<pad>|\[/INST\]")
_WORKING = re.compile(r"^<(reasoning|analysis|reflection)>.*</\1>(?=.)", re.S)  # peers may read it, so it is not hidden
_CONCLUDES = re.compile(r"^\W*(?:[0-9][0-9.,/]*|[A-Z])\W*$|(?:\nA:|\b(?:So|Thus|Hence|Therefore)\b).*[0-9].*(?<!\?)$")
_NEW_QUESTION = re.compile(
    r"\n[#*\[ ]{0,6}(?:(?:New |Next )?(?:Question|Problem)|Q|User|Human|Instruction) ?[0-9]*\**[:\]]"
)
# The field, from the punctuation before it to the end of its line, of its box, or an answer that follows.
_CONFIDENCE = re.compile(
    r"(?:[,;|]| [-–—/•])?[ \t]{0,3}(?:[(\[<#*_]{1,4} ?|\\text\w{0,2}\{ ?)?(?:(?:with|my) )?"
    r"(?<![a-z])(?<![a-z]-)(?<!the )confidence(?: in (?:my|the|this) (?:final )?answer)?"
    r"(?: level| score| rating)?(?: \([^()\n]{1,20}\))?[*_]{0,3}"
    r"(?:[:：>](?:[\s*_}]{0,8}(?=[0-9]))?|(?:\s{1,3}|(?: is| of| ?[-–—=]) ?)\**"
    r"(?=[0-9.]+%?\)|[1-5](?:/5)?(?![./]?[0-9]|%| ?[-+*] ?\w)))"
    r"(?:\{[^{}\n]*\}|(?!(?:final )?answer\**:)[^\n}])*+",
    re.I,
)
_JSON_FIELD = re.compile(
    r'"(?:final[ _])?answer"\s*:\s*(?:"((?:[^"\\]|\\.)*+)"|([\w.+-]+|\[(?:[^][]|\[[^][]*+\])*+\])\s*[,}])', re.I | re.S
)
_ESCAPE = re.compile(r'\\[\\"/]|\\n(?![a-z])|(?:\\u[0-9a-fA-F]{4})+')  # no others: models leave \frac unescaped


def canonical(text: str, kind: str, choices: Sequence[str] | None = None) -> str | None:
    """The answer that `text` gives, in a form that equal answers share; None if it gives none, or several."""
    if kind == "choice" and choices and text in choices:
        return LETTERS[choices.index(text)]
    form = as_ordered(text, kind, choices)
    return unordered(form) if form and kind == "math" else form


def as_ordered(text: str, kind: str, choices: Sequence[str] | None = None) -> str | None:
    """The canonical form, but with a bare list in the order in which it was written."""
    return (_read_short if len(text) <= SHORT else _read)(text, kind, tuple(choices or ()))


def _read(text: str, kind: str, choices: tuple[str, ...]) -> str | None:
    text = _answering_part(text)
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


def _answering_part(text: str) -> str:
    """A reply without its hidden reasoning, its confidence, or the further turns that a model may run on into."""
    turn = next((turn for turn in _TURN_ENDS.split(text, maxsplit=2) if turn.strip()), "")
    text = _TOKEN.sub("", split_thinking(turn)[1]).strip()
    if (question := _NEW_QUESTION.search(text)) and _has_answered(before := text[: question.start()].strip()):
        text = before
    if '"' in text and (fields := _JSON_FIELD.findall(text)):
        string, other = fields[-1]
        text = _ESCAPE.sub(lambda escape: json.loads(f'"{escape[0]}"'), string + other.replace('"', ""))
        text = text.encode(errors="replace").decode()  # half of a surrogate pair could not be stored
    if "confidence" in text.lower():
        text = _CONFIDENCE.sub(" ", text)
    return _WORKING.sub("", text.strip()).strip()


def _has_answered(text: str) -> bool:
    """Before any answer, "Question:" only restates the one that was asked."""
    stated = any(clause.strip("*") for clause, _ in statements(text))
    return not text.rstrip("*").endswith(":") and bool(stated or _CONCLUDES.search(text, len(text) - SHORT))


def split_thinking(text: str) -> tuple[str, str]:
    """A reasoning model's hidden text, and the rest. A chat template may have supplied the opening tag."""
    *thoughts, rest = _CLOSES.split(text)
    rest, *unfinished = _OPENS.split(rest)
    return _OPENS.sub("", "\n".join(thoughts + unfinished)).strip(), rest
