"""Mathematical answers. Numbers and words are settled here; anything else goes to the algebra process."""

import re
from functools import lru_cache
from typing import Any

from mootlab.tasks.reading import algebra
from mootlab.tasks.reading.number import exactly, last_number
from mootlab.tasks.reading.statements import (
    MAX_CLAUSE,
    OR,
    NoSingleAnswer,
    gives_up,
    sentences,
    statements,
    unwrapped,
    with_carets,
    without_remark,
)

_FUNCTIONS = "sqrt|cbrt|pi|(?:arc)?(?:sin|cos|tan)h?|cot|sec|csc|log|ln|exp"
_GREEK = "alpha|beta|gamma|delta|epsilon|theta|lambda|mu|rho|sigma|tau|phi|psi|omega"
_INFINITY = "[Ii]nf(?:inity|ty)?|oo"
# Words after a number that are no unit, since another in their place would make another answer.
_ERA = r"(?<=[0-9]{2} )(?:b\.?c(?:\.?e)?|a\.?d|c\.?e)"  # 2 bc is a product
_BEARING = rf"[ap]\.?m|(?:north|south)(?:-?(?:east|west))?|east|west|{_ERA}|(?:counter|anti)?-?clockwise"
_SENSE = rf"{_BEARING}|left|right|up(?:wards?)?|down(?:wards?)?|above|below|increase|decrease|profit|gain|loss"
_QUALIFIED = re.compile(rf"(.*[0-9}}])((?: [a-z/]+){{0,3}}?)(?: |(?=[ap]\.?m))({_SENSE})", re.I)
_BEARS = re.compile(rf"([0-9]+(?:[.:][0-9]+)?(?: [a-z]+)?? ?(?:{_BEARING}))\W*$", re.I)
_CLOCK = re.compile(r"[0-9]{1,2}(?::[0-5][0-9]){1,2}")
_SPAN = re.compile(r"(?<!\\)\$\$?((?:\\.|[^$\\])++)\$\$?(?![0-9])|\\\((.+?)\\\)|\\\[(.+?)\\\]", re.S)
_NOT_PROSE = re.compile(
    rf"\\(?:text\w*|mbox|mathrm|begin|end)\s*\{{[^{{}}]*\}}|\\[A-Za-z]+|{_FUNCTIONS}"
    rf"|\b(?:{_GREEK}|{_INFINITY})\b|(?<=[)\]] )union"
)
_PROSE = re.compile(r"(?:^|\s)(?:[A-Za-z']{3,}|[Ii][st])[,:]?\s|\s[A-Za-z]{3,}\W*$")
_WORDS = re.compile(rf"(?!(?:{_GREEK}|{_INFINITY})$)(?!.* or )(?=.*[A-Za-z]{{3}})[A-Za-z]+(?:[ -][A-Za-z]+){{0,3}}")
# Relations, lists and words are left as written. So are capitals, which math-verify would put in lower case.
_LEFT_ALONE = re.compile(r"[=<>,:A-Z]|_\{|\\(?:pm|cup|[lg]e)(?![a-z])|(?<![\\a-z])[a-z]{4}|^-?(?:[a-z]|\\infty)?$")
_BASE = re.compile(r"(?<=[0-9])_\{[0-9]+\}$")
_UNFINISHED = re.compile(r"(?:^|[,=])[ .]*[,=/^]|[=/^]\W*$|[,\\]$|^(?:or|and) | (?:or|and)$|answer", re.I)
_EXPLANATION = re.compile(r",? (?:because|since|as|which|so)\b.*")
_ALTERNATIVES = re.compile(rf",?\s+{OR}\s+")
_TYPED_ENDING = re.compile(r" (?:is|=) (\S*[π√]\S*)$| (?:is|be) \*\*([^*=]*[+^][^*=]*)\*\*\.?$")
_VARIABLE = r"[A-Za-z](?:_\{?\w+\}?)?|\\(?:theta|alpha|beta|lambda)"
# What may stand before "=" and leave the other side as the answer: x, f(x), AB or a word, but not 2x or x+y.
_NAME = re.compile(
    rf"(?:{_VARIABLE}|\\(?:{_GREEK})|m?\\(?:angle|overline)\W?\w+\}}?|[A-Z]+|[A-Za-z]{{3,}})"
    r"(?:'*|\^\{-1\})(?:\((?:[^()]|\([^()]*\))*\))?|\\frac\{d\w\}\{d\w\}|d\w/d\w"
)
_CALL = re.compile(r"(\\sqrt(?:\[\w\])?|\^)\s*\(((?:[^()]|\((?:[^()]|\([^()]*+\))*+\))*+)\)")
_ARGUMENT = r"(\{(?:[^{}]|\{[^{}]*\})*\}|\\[A-Za-z]+|\w)"
_FRACTION = re.compile(rf"\\frac\s*{_ARGUMENT}\s*{_ARGUMENT}")
_SYMBOLS = {"−": "-", "π": r"\pi ", "√": r"\sqrt ", "∞": r"\infty ", "×": r"\times ", "·": r"\cdot ", "±": r"\pm "}
_SYMBOLS |= {"≤": r"\le ", "≥": r"\ge ", "∪": r"\cup ", "°": r"^\circ", "∓": r"\mp ", "∩": r"\cap ", "∈": r"\in "}
_SYMBOLS |= {"–": "-", "⁄": "/", "∕": "/", "÷": "/", "⋅": r"\cdot ", "∛": r"\sqrt[3]", "∅": r"\emptyset"}
_SYMBOLS |= {letter: f"\\{name} " for letter, name in zip("αβγδεθλμρστφψω", _GREEK.split("|"), strict=True)}
_UNITS = "cm|mm|km|kg|ft|mph|degrees?|units?|inch(?:es)?|feet|met(?:er|re)s?|dollars?|cents?"
_REWRITES: list[tuple[re.Pattern[str], Any]] = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"(?<=[0-9])(?:,\\!\s*|\{,\}|\\,)(?=[0-9]{3})", ""),
        (r"(?<!\\)\\[,;:! ]|\\q?quad|~", " "),
        (r"(sin|cos|tan)\s*([0-9]+)\^\{?\\circ\}?", r"\1(\2\\pi/180)"),
        (r"\\(?:left|right|displaystyle|[bB]igg?[lr]?)(?![A-Za-z])|\\?[$%]|\^\s*\{?\\circ\}?|\\degree", ""),
        (r"^\*\*|\*\*(?=\.?$)", ""),
        (r"\*\*", "^"),
        (r"\s\((or .*)\)$", r" \1"),
        (r"\\[dtc]frac", r"\\frac"),
        (r"\\([lg]e)q(?![A-Za-z])", r"\\\1"),
        (r"\{bmatrix\}", "{pmatrix}"),
        (rf"(?<![\\A-Za-z])({_FUNCTIONS})(?![A-Za-z])", r"\\\1"),
        (rf"(?<![\\A-Za-z])({_GREEK})(?![A-Za-z]| [a-z]{{3}})", r"\\\1"),
        (rf"(?<![\\A-Za-z])(?:{_INFINITY})(?![A-Za-z]| [a-z]{{3}})", r"\\infty"),
        (r"(?<=[)\]}])\s*(?:U|u|union)\s*(?=[(\[]|\\\{)", r"\\cup "),
        (r"\+/-|(?<!\S)\+-", r"\\pm "),
        (r"\babs\(([^()]*)\)", r"|\1|"),
        (r"\\varnothing|^\\?\{\s*\\?\}$", r"\\emptyset"),
        (r"\\cbrt", r"\\sqrt[3]"),
        (_CALL.pattern, lambda found: _called(found)),  # nested too
        (r"(\\sqrt(?:\[\w\])?)\s*([0-9]+|[A-Za-z])", r"\1{\2}"),
        (r"([_^])([0-9]+|[A-Za-z])", r"\1{\2}"),
        (_FRACTION.pattern, lambda found: rf"\frac{_braced(found[1])}{_braced(found[2])}"),
    ]
]
_UNIT = re.compile(
    r"(?<=[0-9})])\s*\\(?:text|mbox|mathrm)\s*\{\s*(?!\w+illion)[A-Za-z. /]{2,}\}(?:\^\{[23]\})?\s*$"
    rf"|(?<=[0-9}})i])\s+(?:square |cubic )?(?:{_UNITS})(?:\^\{{[23]\}})?$"
)


def read_maths(text: str) -> str | None:
    has_box = r"\boxed" in text
    for clause, boxed in statements(text):
        if has_box and not boxed and _is_prose(f" {sentences(clause)[0]}") and not gives_up(clause):
            continue  # a remark on what is in the box
        if answer := expression(clause) if boxed else _stated(clause):
            return answer
    if _WORDS.fullmatch(text) and not gives_up(text):
        return text.lower()
    if len(text) <= MAX_CLAUSE and not gives_up(text) and not _is_prose(text) and len(_SPAN.findall(text)) <= 1:
        return expression(text)
    text = without_remark(text)
    last = sentences(text[-MAX_CLAUSE:])[-1]
    if gives_up(last):
        return None
    formula = "".join(typed.groups("")) if (typed := _TYPED_ENDING.search(last)) else ""
    return _in_spans(last, -1) or (expression(formula) if formula and not _is_prose(formula) else _in_prose(text))


@lru_cache(maxsize=2**16)
def expression(latex: str) -> str | None:
    """The canonical form of something known to be an answer and nothing else."""
    latex = _SPAN.sub(lambda span: "".join(span.groups("")), latex)
    qualified = _QUALIFIED.fullmatch(_tidy(latex, keep_units=True))
    if qualified and (amount := expression(qualified[1])):
        return f"{amount} {re.sub('[.-]', '', qualified[3].lower())}"
    text = _tidy(latex)
    balanced = sum(map(text.count, "([{")) == sum(map(text.count, ")]}"))
    if not balanced or not re.search(r"\w", text) or _UNFINISHED.search(text):
        return None
    if _WORDS.fullmatch(text):
        return text.lower()
    offered = _ALTERNATIVES.split(text)
    if len(offered) > 1 and not all(re.search(r"[=<>]|\\[lg]e", part) for part in offered):
        forms = {_form(part) for part in offered}
        if len(forms) > 1 and not re.search(r"\{\s*or\s*\}", latex):  # within one formula, "or" lists solutions
            raise NoSingleAnswer
        return ", ".join(sorted(forms))
    if (number := exactly(text)) is not None:
        return number
    return _form(re.sub(r"\s*,?\s+(?:and|or)\s+", ",", text) if not re.search("[<>]|\\\\[lg]e", text) else text)


def unordered(form: str) -> str:
    """A bare list has no order."""
    return ", ".join(sorted(part.strip() for part in _split(form))) if ", " in form else form


def spelled(latex: str, keep_units: bool = True) -> str:
    """One spelling for the ways to type or typeset a formula, found without algebra."""
    text = _tidy(latex, keep_units)
    typed = _FRACTION.sub(lambda found: "/".join(map(_operand, found.groups())), text)
    return exactly(text) or re.sub(r"\*(?![0-9])|degrees?$", "", re.sub(r"\\cdot|\\times", "*", typed).replace(" ", ""))


def same_maths(answer: str, reference: str, ordered: str | None = None) -> bool:
    """Whether two canonical answers are equivalent. `ordered` is the answer with its list as it was written."""
    if answer == reference:
        return True
    pair = (answer, reference)
    if any(senses := [_QUALIFIED.fullmatch(form) for form in pair]):  # 7 may be 7 am, but 7 pm is not
        amounts = (sense[1] if sense else form for sense, form in zip(senses, pair, strict=True))
        return len({sense[3] for sense in senses if sense}) == 1 and same_maths(*amounts)
    if ":" in answer and ":" in reference and any(map(_CLOCK.fullmatch, pair)):  # times, and not ratios
        return answer.lstrip("0") == reference.lstrip("0")
    if ("=" in answer) != ("=" in reference) and any(map(_is_unsolved, pair)):  # math-verify would take its right side
        return False
    if "=" not in answer and len(_split(answer)) > 1 and _is_tuple(reference):
        return bool(ordered) and same_maths(f"{reference[0]}{ordered}{reference[-1]}", reference)
    if _BASE.search(answer) or _BASE.search(reference):  # math-verify ignores the base of 52_8
        return answer == _BASE.sub("", reference)
    if _WORDS.fullmatch(answer) or _WORDS.fullmatch(reference) or None not in (exactly(answer), exactly(reference)):
        return False
    if all(form.count(r"\pm") == 1 and "," not in form for form in pair):  # math-verify misses it inside brackets
        answer, reference = (", ".join(form.replace(r"\pm", sign) for sign in "+-") for form in pair)
    return algebra.equivalent(answer, reference)


def _stated(clause: str) -> str | None:
    first = _EXPLANATION.sub("", sentences(clause)[0]).strip("*. ")
    if gives_up(first):
        raise NoSingleAnswer
    if _WORDS.fullmatch(first):
        return first.lower()
    return _in_spans(first, 0) or (_in_prose(first) if _is_prose(first) else expression(first))


def _in_prose(text: str) -> str | None:
    """The last number, with its "p.m." or "north". In a sentence, "left" and the like mean too many things."""
    bearing = _BEARS.search(text[-50:])
    number = last_number(text)
    return expression(bearing[1]) if bearing and number == last_number(bearing[1]) else number


def _is_tuple(form: str) -> bool:
    return form[0] + form[-1] in ("()", "[]") and len(_split(form)) == 1 and len(_split(form[1:-1])) > 1


def _is_unsolved(form: str) -> bool:
    sides = (part.strip().split("=") for part in _split(form) if not re.search("[<>!]", part))
    return any(len(each) == 2 and not any(map(_NAME.fullmatch, each)) for each in sides)


def _in_spans(sentence: str, index: int) -> str | None:
    """The first or last run of $...$ spans that only "and", "or" and commas join."""
    runs: list[str] = []
    end = 0
    for span in _SPAN.finditer(sentence):
        link, end = sentence[end : span.start()], span.end()
        if runs and re.fullmatch(rf",?\s*(?:and|{OR})?\s*", link):
            runs[-1] += link + span[0]
        else:
            runs.append(span[0])
    return expression(runs[index]) if runs and not (index and re.search("[0-9]", sentence[end:])) else None


def _is_prose(text: str) -> bool:
    if (qualified := _QUALIFIED.fullmatch(text[:MAX_CLAUSE])) and not re.search("left|up|down", qualified[3]):
        text = qualified[1]  # "5 km north" is an amount, but "5 apples left" is prose
    return bool(_PROSE.search(_NOT_PROSE.sub("0", re.sub(rf"\b(?:and|{OR}|square|cubic|{_UNITS})\b", "", text))))


def _tidy(latex: str, keep_units: bool = False) -> str:
    latex = with_carets(latex).translate(str.maketrans(_SYMBOLS)).strip().rstrip(".,")
    for pattern, replacement in _REWRITES:
        latex = pattern.sub(replacement, latex)
    latex = latex if keep_units else _UNIT.sub("", _UNIT.sub("", latex))
    return re.sub(r"^\(([A-Z])\)$", r"\1", " ".join(unwrapped(latex).split()).rstrip(". "))


def _form(text: str) -> str:
    """Each part of a list, tuple, interval or matrix in its own canonical form."""
    text = text.strip()
    if (number := exactly(text)) is not None:
        return number
    if matrix := re.fullmatch(r"\\begin\{pmatrix\}([^!]*?)(?:\\\\\s*)?\\end\{pmatrix\}", text):
        rows = ("&".join(map(_single, row.split("&"))) for row in matrix[1].split("\\\\"))
        return r"\begin{pmatrix}" + r"\\ ".join(rows) + r"\end{pmatrix}"
    is_set = text.endswith(r"\}")
    text = re.sub(rf"^(?:{_VARIABLE})\s*\\in(?![a-z])\s*|^\\\{{(.*,.*)\\\}}$", r"\1", text)
    if len(parts := _split(text)) > 1:
        if len({name for part in parts for name in re.findall(rf"^\s*({_VARIABLE})\s*=", part)}) > 1:
            return ", ".join(sorted(map(_tight, parts)))  # x=1, y=2 is not x=2, y=1
        return ", ".join((sorted if is_set else list)(map(_single, parts)))
    return _single(text)


def _single(text: str) -> str:
    text = text.strip()
    if "=" in text:
        *sides, result = text.split("=")
        named = re.fullmatch(rf"\s*(?:{_VARIABLE})\s*", sides[0])
        if not _has_variables(result) and (named or not _has_variables(sides[0])) and not re.search("[<>!]", text):
            text = result.strip()
    if re.fullmatch(r"[(\[][^()\[\]]*,[^()\[\]]*[)\]]", text):
        return text[0] + ", ".join(map(_scalar, _split(text[1:-1]))) + text[-1]
    return _scalar(text)


def _scalar(text: str) -> str:
    if (number := exactly(text)) is not None:
        return number
    text = _tight(text)
    if _LEFT_ALONE.search(text):
        return text
    simple = _tidy(algebra.simplified(text) or text)
    return exactly(simple) or _tight(simple)


def _split(text: str) -> list[str]:
    """At the commas that no bracket encloses."""
    parts, depth = [""], 0
    for piece in re.split(r"([()\[\]{},])", text):
        depth += (piece in ("(", "[", "{")) - (piece in (")", "]", "}"))
        if piece == "," and not depth:
            parts.append("")
        else:
            parts[-1] += piece
    return parts


def _tight(latex: str) -> str:
    """Without spaces, but for those that end a command or part two numbers."""
    return re.sub(r"(\\[A-Za-z]+ (?=[A-Za-z])|[0-9] (?=[0-9])| (?:or|and) )| ", r"\1", latex.strip())


def _called(call: re.Match[str]) -> str:
    """sqrt(...) or ^(...) with braces."""
    return f"{call[1]}{{{_CALL.sub(_called, call[2])}}}"


def _operand(braced: str) -> str:
    return f"({braced[1:-1]})" if re.search(".[-+]", braced[1:-1]) else braced[1:-1]


def _braced(argument: str) -> str:
    return argument if argument.startswith("{") else f"{{{argument}}}"


def _has_variables(latex: str) -> bool:
    return bool(re.search("[A-Za-hj-z]", re.sub(r"\\[A-Za-z]+", "", latex)))
