"""Numbers, by value."""

import re
import unicodedata
from decimal import Context, Decimal
from fractions import Fraction
from itertools import pairwise

from mootlab.tasks.reading.statements import (
    OR,
    NoSingleAnswer,
    gives_up,
    refuse_two_cases,
    sentences,
    statements,
    unwrapped,
    with_carets,
    without_remark,
)

MAX_DIGITS = 200
MAX_PLACES = 30  # a longer decimal is written as a fraction
TAIL = 2000  # characters in which a reply that states no answer is searched for its last number

_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_NAMES = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety"
)
_WORDS = dict(zip(_NAMES.split(), [*range(20), *range(20, 100, 10)], strict=True))
_IN_WORDS = re.compile(
    rf"\W*?((?<!\S)-)?({'|'.join(_WORDS)})(?:(?<=ty)[- ]({'|'.join(list(_WORDS)[1:10])}))?"
    rf"(?: (?!hundred|half|third|quarter|{'|'.join(_SCALES | _WORDS)})[a-z]+)?\W*",
    re.I,
)

_DECIMAL = (
    r"(?:[0-9]{1,3}(?:(?:,[0-9]{2})*(?:,[0-9]{3})+|(?: [0-9]{3})+)(?![0-9])|[0-9]++)(?:\.[0-9]++)?|(?<!\.)\.[0-9]++"
)
NUMBER = re.compile(
    rf"(?=[-.0-9])(?<![0-9A-Za-z_^])(?<![0-9]\.)(?<!\^[{{-])(?<!\^\{{-)(?P<minus>(?<![)%])-)?"
    rf"(?:(?P<whole>[0-9]++) (?:and (?=[0-9]/[0-9]))?(?=[0-9]++/[0-9]))?"
    rf"(?P<top>{_DECIMAL})(?: ?/ ?(?P<bottom>-?(?:{_DECIMAL})))?"
    r"(?:(?:[eE]| ?(?:[x×*·]|\\times|\\cdot) ?10\^\{?)(?P<power>[-+]?[0-9]++)\}?)?"
    rf"(?: +(?P<scale>(?i:{'|'.join(_SCALES)}))\b)?"
)
_SIGNED = r"\s*(?:\{\s*(-?[0-9.,]+)\s*\}|([0-9]))"
_FRAC = re.compile(rf"(-?)((?<![0-9])[0-9]++ ?)?\\[dtc]?frac{_SIGNED}{_SIGNED}")
_REPEATING = re.compile(r"(?<![0-9])([0-9]{0,30}\.([0-9]{0,30}))\\overline\{([0-9]{1,30})\}")
_VULGAR = re.compile("[¼-¾⅐-⅞]")
_DECORATION = re.compile(
    r"\\?[$€£¥₹]|\*\*|__|`|\\[!()\[\]]|[_'’](?<=[0-9].)(?=[0-9]{3}\b)|\\,(?<=-..)"
    r"|(?:\\[,;: ]|~|\\thinspace)(?:(?<=[0-9]~)|(?<=[0-9]..)|(?<=space)) ?(?=[0-9]{3}(?![0-9]))|\\,(?=[0-9]{3})"
)
_SHORT_SCALES = {"k": "thousand", "K": "thousand", "M": "million", "B": "billion", "bn": "billion"}
_SHORT_SCALE = re.compile(rf"([$€£][0-9][0-9.,]*+)({'|'.join(_SHORT_SCALES)})\b(?!\$)")  # only money: 300K is kelvin
_SIGN_IN_WORDS = re.compile(r"[Nn]egative |(?:^|(?<=\bis )|(?<=: ))[Mm]inus ")
# Working or a citation in brackets, after the number that a sentence gives.
_BRACKETED = re.compile(rf"([0-9][^0-9=+*×/(-]*?) (?:\((?!{OR})[^()=]*? [-+*×x÷/] [^()=]*\)|\[[0-9]+\])[.!]?$")
_BOLD_OPENING = re.compile(r"\*\*([^*\n]+?)(?: [a-z]+)?\.?\*\*\.?\n")
_ASIDE = re.compile(
    r"\b(?:not|than|instead of|agent|step|round) #?-?[0-9]+(?:[.,/][0-9]+)*|\bconfidence\b[^\n0-9]{0,15}[0-9][^\n]*",
    re.I,
)
_UNIT = r"\s*(%|[A-Za-z]+\b)?"
_ALTERNATIVE = re.compile(rf"{_UNIT}?[\s,.(]*(?:{OR}\s*|(?<![,.(] )(?:and |to ))|-| - ", re.I)
_HEADING = re.compile(r"[*# ]*answer[*:]*\s*", re.I)
_RETRACTS = re.compile(r"\W*or\b", re.I)
_FUNCTION = r"(?:sqrt|cbrt|log|ln|exp|sin|cos|tan)"
_UNKNOWN = r"(?:[b-zB-HJ-Z]|[A-Z]{2}|[xy][yz]|ab)\b(?![-'’])"  # "a" and "I" are words
_GOES_ON = re.compile(
    rf"\s*(?:[-+*×·÷/^:]\s*[({{]?[0-9]|\^\{{?[a-z-]|\\(?:times|cdot|div|frac|pm)|±|\+/-"
    rf"|(?:[-+*×·/]|times)? ?\(?(?:\\?(?:{_FUNCTION}(?= ?[({{\[0-9_])|pi\b)|\\sqrt|[√∛π]))"
    rf"| ?\+ ?[A-Za-z(\\]|(?: [-*×·/] |[*×·]){_UNKNOWN}|[-/]?(?:i|[xyz]{{1,3}})\b(?![- ]\w)|e\^|[,.][0-9]"
)
_IS_OPERAND = re.compile(
    rf"(?:(?:\\sqrt|[√∛]|(?<![A-Za-z]){_FUNCTION}(?=\()|\\{_FUNCTION} ?)[({{]?|\\[dt]?frac\{{.*"
    rf"|[0-9] ?[-+*×÷/] ?|[0-9][:,]|(?:\b{_UNKNOWN}|π|\bpi)(?: ?[+*/] ?| - ))$"
)
# The left side of an equation that is still to be solved, such as 2x or x + y. The x of 5 x 250 is no unknown.
_UNSOLVED = re.compile(r"(?!.*[A-Za-z]{2})(?=.*(?:[-+^/*]|[0-9][a-z])).*(?<![0-9] )[a-z](?![ (]*[0-9]).*")


def read_number(text: str) -> str | None:
    if (whole := exactly(text)) is not None:
        return whole
    for clause, boxed in statements(text):
        if boxed:  # elsewhere a dash and a space may be a bullet
            clause = re.sub(r"^-\s+", "-", clause)
        if not _heads_the_working(clause, text) and (stated := _stated(clause)) is not None:
            return stated
    last_line = text[text.rfind("\n") + 1 :]
    if last_line.startswith("A:"):
        return _stated(last_line[2:].strip())
    first_line = bold[1] if (bold := _BOLD_OPENING.match(text)) else text.partition("\n")[0]
    return exactly(last_line) or exactly(first_line) or last_number(without_remark(text))


def exactly(text: str) -> str | None:
    """The canonical form of a text that is one number and nothing else."""
    found = NUMBER.fullmatch(_plain(text).strip().removeprefix("+")) if len(text) <= 2 * MAX_DIGITS else None
    return _written(found) if found else None


def numbers_in(text: str) -> set[str | None]:
    return set(map(_written, NUMBER.finditer(_plain(text))))


def last_number(text: str) -> str | None:
    tail = text if len(text) <= TAIL else text[-TAIL:].partition(" ")[2]
    for written in reversed(sentences(tail)):
        if gives_up(written):
            return None
        sentence = _without_asides(_plain(written))
        if found := list(NUMBER.finditer(sentence)):
            # "It is 7. Or maybe 8." hedges across sentences.
            return None if _RETRACTS.match(sentence) else _alone(found, _bold_or_last(found, written), sentence)
    return _from_words(tail)


def _stated(clause: str) -> str | None:
    """The number that opens the clause or ends its calculation; failing that, its last."""
    first, *later = sentences(_plain(clause))
    if later and _RETRACTS.match(later[0]):
        first += " " + later[0]
    if not NUMBER.match(first) and gives_up(first):
        raise NoSingleAnswer
    refuse_two_cases(first)
    head, *steps = re.split(r"=|≈|\\approx", _without_asides(first))
    if len(steps) == 1 and _UNSOLVED.fullmatch(head) and "," not in head and exactly(steps[0].rstrip(".")):
        raise NoSingleAnswer
    opening = NUMBER.match(head)
    explained = opening and re.search(r"[,(]|\b(?:because|since|as)\b", head[opening.end() :])
    part = (head if explained or not steps else steps[-1]).strip()
    if not (found := list(NUMBER.finditer(part))):
        return _from_words(part)
    opens = not re.search("[A-Za-z]", part[: found[0].start()])
    if (number := _alone(found, 0 if opens else _bold_or_last(found, clause), part)) is None:
        raise NoSingleAnswer
    return number


def _without_asides(sentence: str) -> str:
    sentence = _ASIDE.sub("", sentence)
    return _BRACKETED.sub(r"\1", sentence) if sentence.rstrip(".!").endswith((")", "]")) else sentence


def _heads_the_working(clause: str, text: str) -> bool:
    """Some replies open with "Answer:" and then work the problem out."""
    heading = _HEADING.match(text)
    if not heading or not text.startswith(clause, heading.end()) or re.search("Explanation|Reasoning", text[:TAIL]):
        return False
    is_step = re.match(r"[A-Za-z]|[^,(]*=|1\. .", _plain(clause)) and not _from_words(clause)
    return bool(is_step and len(sentences(text[heading.end() : TAIL])) > 1)


def _bold_or_last(found: list[re.Match[str]], written: str) -> int:
    bold = numbers_in(" ; ".join(written.split("**")[1::2])) if "**" in written else ()
    return max((index for index, each in enumerate(found) if bold and _written(each) in bold), default=len(found) - 1)


def _alone(found: list[re.Match[str]], index: int, text: str) -> str | None:
    """The number at `index`, unless it is one of several on offer or part of an unfinished calculation."""
    chosen = found[index]
    if _GOES_ON.match(text, chosen.end()) or _IS_OPERAND.search(text[max(0, chosen.start() - 30) : chosen.start()]):
        return None
    for left, right in pairwise(found[max(0, index - 1) : index + 2]):
        only_a_list = not NUMBER.sub("", text).strip(" ,;.")
        if (only_a_list or _offers_both(left, right, text)) and _written(left) != _written(right):
            return None
    return _written(chosen)


def _offers_both(left: re.Match[str], right: re.Match[str], text: str) -> bool:
    """ "3 or 4 days" does; "120 minutes or 2 hours" and "from 3 to 4" do not."""
    link = _ALTERNATIVE.fullmatch(text[left.end() : right.start()])
    if not link or text[: left.start()].endswith("from "):
        return False
    unit = "".join(re.findall(rf"^{_UNIT}", text[right.end() :]))
    if unit == "%" and not link[1]:
        return (_value(left) or 0) * 100 != _value(right)
    return not link[1] or not unit or link[1].rstrip("s") == unit.rstrip("s")


def _plain(text: str) -> str:
    """Numbers as they would be typed: no LaTeX, currency signs or typographic forms."""
    if not text.isascii():
        text = _VULGAR.sub(lambda found: " " + unicodedata.normalize("NFKC", found[0]), with_carets(text))
        text = unicodedata.normalize("NFKC", text).translate(str.maketrans("−–‐⁄", "---/"))
    if "\\" in text or "{" in text:
        text = _FRAC.sub(_slashed, unwrapped(text.replace("{,}", ","))).replace(r"\%", "%")
        text = _REPEATING.sub(_unrepeated, text)
    text = _DECORATION.sub("", _SHORT_SCALE.sub(lambda found: f"{found[1]} {_SHORT_SCALES[found[2]]}", text))
    return _SIGN_IN_WORDS.sub("-", text) if "egative " in text or "inus " in text else text


def _slashed(fraction: re.Match[str]) -> str:
    sign, whole, *parts = fraction.groups("")
    top, bottom = "".join(parts[:2]), "".join(parts[2:])
    return f"{sign}{whole.strip() + ' ' if whole else ''}{top}/{bottom}".replace("--", "")


def _unrepeated(decimal: re.Match[str]) -> str:
    start, places, period = decimal.groups()
    return str(Fraction(f"0{start}0") + Fraction(int(period), 10 ** len(places) * (10 ** len(period) - 1)))


def _from_words(text: str) -> str | None:
    if not (text.isascii() and (found := _IN_WORDS.fullmatch(_plain(text)))):
        return None
    minus, *words = found.groups()
    return str(sum(_WORDS[word.casefold()] for word in words if word) * (-1 if minus else 1))


def _value(found: re.Match[str]) -> Fraction | None:
    if len(found[0]) > MAX_DIGITS or abs(power := int(found["power"] or 0)) > MAX_DIGITS:
        return None
    top, bottom = (Fraction(re.sub("[, ]", "", part or "1")) for part in found.group("top", "bottom"))
    if not bottom:
        return None
    scale = Fraction(10) ** power * _SCALES.get(str(found["scale"]).lower(), 1)
    size = (int(found["whole"] or 0) + top / bottom) * scale
    return -size if found["minus"] else size


def _written(found: re.Match[str]) -> str | None:
    """An integer, a decimal if it ends, or else a fraction in its lowest terms."""
    if found[0].isdigit() and len(found[0]) <= MAX_DIGITS:
        return str(int(found[0]))
    if (value := _value(found)) is None:
        return None
    written = str(value)
    if 10**MAX_PLACES % value.denominator == 0:
        written = f"{Context(prec=3 * MAX_DIGITS).divide(Decimal(value.numerator), value.denominator):f}"
    return written if len(written) <= MAX_DIGITS else None
