"""The verifier: what the skeptic's evidence says of each answer. It calls no model and knows no reference."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Literal

from mootlab.methods.pressure.replies import CLOSED_KINDS, Evidence
from mootlab.tasks.grading import canonical
from mootlab.tasks.items import Question

Verdict = Literal["support", "refute", "uncertain"]

TOLERANCE, LEAST_F1 = Fraction(1, 10**6), 0.8
_WORD = re.compile(r"-?\d+(?:[.,]\d+)*|\w+(?:'\w+)?")
_NEGATION = re.compile(r"no|not|never|none|nothing|neither|nor|cannot|without|\w+n't")
_QUOTATION = re.compile(r'["“]([^"“”]+)["”]')


def verdict(said: str, evidence: Sequence[Evidence], question: Question) -> Verdict:
    """Entries are matched to the answer at the first level with a hit. Where there is a context, they must quote it."""
    usable = [entry for entry in evidence if not question.context or _quotes(entry.text, question.context)]
    levels: list[Callable[[str, str, Question], bool]] = [_same_words, _same_value, _same_meaning]
    for matches in levels:
        if stances := {entry.stance for entry in usable if matches(said, entry.answer, question)}:
            return "uncertain" if len(stances) > 1 else "support" if "for" in stances else "refute"
    return "uncertain"


def _same_words(one: str, other: str, question: Question) -> bool:
    # Options may differ by case alone, as the genotypes Tt and TT do.
    if one in question.choices and other in question.choices:
        return one == other
    return one.casefold().split() == other.casefold().split()


def _same_value(one: str, other: str, question: Question) -> bool:
    first, second = (canonical(text, question.kind, question.choices or None) for text in (one, other))
    if first is None or second is None:
        return False
    return abs(Fraction(first) - Fraction(second)) <= TOLERANCE if question.kind == "number" else first == second


def _same_meaning(one: str, other: str, question: Question) -> bool:
    first, second = Counter(_words(one)), Counter(_words(other))
    if question.kind in CLOSED_KINDS or not first or _decisive(first) != _decisive(second):
        return False
    return 2 * (first & second).total() / (first.total() + second.total()) >= LEAST_F1


def _decisive(words: Counter[str]) -> tuple[set[str], int]:
    """The numbers, and how many negations."""
    numbers = {word for word in words if word[-1].isdigit()}
    return numbers, sum(count for word, count in words.items() if _NEGATION.fullmatch(word))


def _quotes(text: str, context: str) -> bool:
    passage = f" {' '.join(_words(context))} "
    return any(words and f" {' '.join(words)} " in passage for words in map(_words, [text, *_QUOTATION.findall(text)]))


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold().replace("’", "'"))
