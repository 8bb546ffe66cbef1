"""The kind of an open answer, by its own form and by the rest of its column."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from mootlab.errors import InputError

PLAIN_NUMBER = re.compile(r"-?\d{1,100}(\.\d{1,100})?")
NUMBER = re.compile(
    r"[-+−]?[$€£]?\s?[-+−]?(\d+|[1-9]\d{0,2}(,\d{3})+)?(\.\d+)?(?<=\d)([eE][-+]?\d+|/[1-9]\d*)?\s?[%€]?"
)
GROUPED = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:[\s'’]\d{3})+(?![\d/])")  # 12 000, with any kind of space
ESCAPE = re.compile(r"\\(?=[$%])")
LATEX = re.compile(r"\\[a-z]{2}")
TYPED = re.compile(r"[\w)]\^[\w({-]|√|\dπ|^-?\d+ \d+/\d+$")
FUNCTION = re.compile(r"(?<![a-z])(?:sqrt|sin|cos|tan|log|ln|exp|pi|inf(?:inity)?)(?![a-z])")
WORD = re.compile(r"[^\W\d_]{3}|[A-Z][A-Za-z]")
SHORT_WORD = re.compile(r"(?<!\d)[^\W\d_]{2}")  # in a formula, such as y = mx + b, it is a product
# What no name, score or range of years looks like: B-52, 3-1, 1939-45 and m/s are not among these.
FORMULA = re.compile(
    r"""[\w)] \s* (?:[=<>≤≥≠]=?|[+*×±]) \s* [-−]?[\w(]    # a relation, a sum or a product
      | ^[(\[{] [^,]*\w[^,]* , .+ [)\]}]$                 # a point, an interval or a set
      | [a-z)] \s[-−]\s [\w(] | \d[a-z] [-−/] [\w(] | \d \s*[-−]\s* \d*[a-z]$ | ^[-−]\d*[a-z]$ | ^\d+[ixyz]$
      | \d\([^\s()]+\) | \)\( | [π∞²³] | \d°$""",
    re.VERBOSE,
)
TEX_SHARE = 0.1  # of a column's answers; one formula does not make a maths set


def form(answers: Sequence[str]) -> str:
    """`number`, `latex`, `math`, `words`, or `symbols` for what could be maths or a name, such as 3M or 1-2."""
    if all(map(PLAIN_NUMBER.fullmatch, answers)):
        return "number"
    # A decimal comma counts, to be refused: as text, 3,5 would never match 3.5.
    if all(NUMBER.fullmatch(_final(answer).replace(",", "")) for answer in answers):
        return "number"
    if any(map(LATEX.search, answers)):
        return "latex"
    if any(map(TYPED.search, answers)):
        return "math"
    bare = [FUNCTION.sub("π", answer) if re.search(r"[\d(/]| x$", answer) else answer for answer in answers]
    if any(map(WORD.search, bare)) or all(map(str.isalpha, answers)):
        return "words"
    if any(map(FORMULA.search, bare)):
        return "math"
    return "words" if any(map(SHORT_WORD.search, bare)) else "symbols"


def kinds_by_form(column: Iterable[Sequence[str]]) -> dict[str, str]:
    """In a maths set a whole number is maths too: asking for a number would give away what the answer looks like."""
    forms = Counter(map(form, column))
    maths_set = forms["latex"] > forms["words"] and forms["latex"] >= TEX_SHARE * forms.total()
    return {
        "number": "math" if maths_set else "number",
        "symbols": "math" if forms["latex"] + forms["math"] > forms["words"] else "text",
        "latex": "math",
        "math": "math",
        "words": "text",
    }


def number(answer: str) -> str:
    """Stricter than the grader, which would find some number in `3,5` or `see row 4`."""
    if PLAIN_NUMBER.fullmatch(answer):
        return answer
    if not NUMBER.fullmatch(final := _final(answer)):
        raise InputError(
            f"the answer {final[:80]!r} is not a number. Write it like -1234.5 or 3/4, with a decimal point and "
            "no unit, or choose another `kind`."
        )
    return final.replace(",", "")


def _final(answer: str) -> str:
    final = ESCAPE.sub("", answer.rpartition("####")[2].strip())  # GSM8K's mark, after the working
    return GROUPED.sub(lambda found: re.sub(r"\D", "", found[0]), final)
