"""Free text, without the case, spacing and decoration that do not change an answer."""

import re
import unicodedata

from mootlab.tasks.reading.statements import statements, unwrapped

MAX_PASSES = 8

_EDGES = " .,;:!?\"'“”‘’*_`"
_NEXT_SENTENCE = re.compile(r"(?<=[a-z0-9]{4})[*_\"”]{0,3}[.!]\s+(?=[A-Z])")
_ABSTAINS = re.compile(r"\[?(?:unknown|unanswerable|no answer)\]?")


def read_text(text: str) -> str | None:
    for _ in range(MAX_PASSES):  # one layer of decoration can hide another
        text, before = _bare(text), text
        if text == before:
            break
    return text or None


def abstains(answer: str | None) -> bool:
    """Whether a canonical answer says that the question has none."""
    return bool(answer and _ABSTAINS.fullmatch(answer))


def stated_text(text: str) -> str:
    """What follows the last "Answer:", or else the whole text."""
    stated = next((clause for clause, _ in statements(text) if clause.strip(_EDGES)), None)
    return _NEXT_SENTENCE.split(stated, maxsplit=1)[0] if stated else text


def _bare(text: str) -> str:
    text = " ".join(unicodedata.normalize("NFC", unwrapped(stated_text(text)).casefold()).split())
    start = 0 if re.match(r"\.\w", text) else len(text) - len(text.lstrip(_EDGES))  # .5 is not 5
    return re.sub(r"^(?:the|an?) (?=\w\w)", "", text[start:].rstrip(_EDGES)) or text
