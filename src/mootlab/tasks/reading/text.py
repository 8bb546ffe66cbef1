"""Free text, without the case, spacing and decoration that do not change an answer."""

import re
import unicodedata

from mootlab.tasks.reading.statements import MAX_CLAUSE, VERDICT, statements, unwrapped

MAX_PASSES = 8

_EDGES = " .,;:!?\"'“”‘’*_`"
# A short word may be an abbreviation, so its full stop ends the answer only if a sentence plainly starts there.
_OPENER = r"(?:It|Its|This|That|The|They|There|These|He|She|We|I|In|So|Both)[ '’]"
_NEXT_SENTENCE = re.compile(r"(?<=[a-z0-9]{4})[*_\"”]{0,3}[.!]\s+(?=[A-Z])|[.!][*_\"”]{0,3}\s+(?=" + _OPENER + ")")
_ABSTAINS = re.compile(r"\[?(?:unknown|unanswerable|no answer)\]?")
_TYPED = {code + 0xFEE0: code for code in range(0x21, 0x7F)} | str.maketrans(
    "‘’ʼ´′“”„«»「」‐‑‒–−⁄。、【】", "'" * 5 + '"' * 7 + "-----/.,[]", "\u00ad\u200b\u2060\ufeff"
)
_CURRENCY = re.compile("[$€£¥₹]")
_DELIMITERS = re.compile(
    r"[✅✓✔]|\*\*(?= )|\\[()\[\]]|\\(?=[$%&#])|(?<=[0-9]),(?=[0-9]{3}\b)(?<!\([0-9],)|(?<=[0-9])\.00$"
)
_ENCLOSED = re.compile(r"[(\[{<]([^][(){}<>,]+)[)\]}>]")  # with a comma, the brackets tell (1,2) from [1,2]
_AROUND_SIGNS = re.compile(r" ?([^\w\s.]) ?")
_LETTERED = re.compile(r"(?:option |choice )?[(\[]?([a-z])(?:[)\]][.:]?|[.:](?= )| [-—](?= )|(?= \()|$)(.*)")
_ANOTHER_LETTER = re.compile(r"(?:^|\b(?:or|and))\W*\b[a-z](?:[).]|$)| \([a-z]\)")
_ONE_WORD = rf"(?:yes|no|true|false|{VERDICT})"
_GLOSSED = re.compile(rf"({_ONE_WORD})[*_\"]*(?:[,.;:!—]| [-—(]| it\b| there\b)(.*)|(.+?),? (?:because|since) (.*)")
_GIVES_UP = r"i (?:do not|don.t|cannot|can.t) (?:know|tell|say|determine)|no idea"
_WAVERS = re.compile(rf"\b(?:(?:yes|no)(?! ?\w)|(?<=\bor ){_ONE_WORD}|maybe|perhaps|not sure|wait|{_GIVES_UP})")


def read_text(text: str) -> str | None:
    for _ in range(MAX_PASSES):  # one layer of decoration can hide another
        text, before = _bare(text), text
        if text == before:
            break
    return text or None


def same_text(answer: str, reference: str) -> bool:
    """Whether two canonical answers differ only in typography, or by a gloss on a letter, a yes or a no."""
    if answer == reference:
        return True
    if len(answer) > len(reference) + MAX_CLAUSE:
        return False
    if len({sign for text in (answer, reference) for sign in _CURRENCY.findall(text)}) > 1:
        return False
    answer, reference = _typed(answer), _typed(reference)
    option, right = _LETTERED.fullmatch(answer), _LETTERED.fullmatch(reference)
    if option and right and option[1] == right[1] and (not right[2] or reference.startswith("(")):  # not "E. coli"
        return option[2] in ("", right[2]) or not (right[2] or _ANOTHER_LETTER.search(option[2]))
    if glossed := _GLOSSED.fullmatch(answer):
        opening, gloss = (part for part in glossed.groups() if part is not None)
        if opening == reference and not set(_WAVERS.findall(gloss)) - {opening}:
            return True
    answer, reference = (_AROUND_SIGNS.sub(r"\1", text.replace("—", "-")) for text in (answer, reference))
    return answer == reference


def abstains(answer: str | None) -> bool:
    """Whether a canonical answer says that the question has none."""
    return bool(answer and _ABSTAINS.fullmatch(answer))


def stated_text(text: str) -> str:
    """What follows the last "Answer:", or else the whole text."""
    stated = next((clause for clause, _ in statements(text, verdicts=True) if clause.strip(_EDGES)), None)
    return _NEXT_SENTENCE.split(stated, maxsplit=1)[0] if stated else text


def _typed(text: str) -> str:
    """As on a plain keyboard, without currency signs, LaTeX's delimiters or enclosing brackets."""
    plain = _CURRENCY.sub("", _DELIMITERS.sub("", text.translate(_TYPED).replace("…", "..."))).rstrip(_EDGES)
    return read_text(enclosed[1] if (enclosed := _ENCLOSED.fullmatch(plain)) else plain) or text


def _bare(text: str) -> str:
    text = " ".join(unicodedata.normalize("NFC", unwrapped(stated_text(text)).casefold()).split())
    start = 0 if re.match(r"\.\w", text) else len(text) - len(text.lstrip(_EDGES))  # .5 is not 5
    return re.sub(r"^(?:the|an?) (?=\w\w)", "", text[start:].rstrip(_EDGES)) or text
