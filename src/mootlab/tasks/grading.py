"""Scores: of one free-text reply, and of an answer to an item."""

from collections.abc import Sequence
from string import ascii_uppercase as LETTERS

from mootlab.errors import InputError, unknown
from mootlab.options import is_ours
from mootlab.tasks.items import Item, Question
from mootlab.tasks.matching import expected, is_right, matches
from mootlab.tasks.metrics import METRICS, SHORT_ANSWERS, is_async, measure
from mootlab.tasks.reading import canonical, split_thinking
from mootlab.tasks.reading.statements import statements

__all__ = ["KINDS", "canonical", "grade", "score", "split_thinking", "worded"]

KINDS = ("choice", "number", "math", "text")


def grade(reply: str | None, reference: str | float, kind: str, choices: Sequence[str] | None = None) -> float:
    """1 if a free-text reply gives the reference answer, and 0 if it gives another, several or none."""
    if kind not in KINDS:
        raise InputError(unknown("kind", kind, KINDS))
    options = () if choices is None else tuple(map(str, choices))
    if len(options) > len(LETTERS):
        raise InputError(f"A question may have {len(LETTERS)} options, and this one has {len(options)}.")
    right = expected(str(reference), kind, options)
    answer = None if reply is None else canonical(str(reply), kind, options)
    return float(answer is not None and matches(answer, right, kind, options, str(reply)))


def score(item: Item, answer: str | None, response: str | None) -> float | None:
    """The score, from 0 to 1, of a canonical `answer` that was worded as `response`; None for an unscored item.

    Only a run can wait for an async metric, so here the reference stands in for one.
    """
    if item.references is None:
        return None
    if (metric := item.metadata.get("metric")) and not is_async(metric):
        return next(iter(measure(metric, response, item).values()))
    return float(is_right(answer, item, response))


def needs_no_reference(metric: str | None) -> bool:
    return metric in METRICS and (metric in ("ifeval", "refusal", "rubric") or not is_ours(METRICS[str(metric)]))


def is_open(item: Item) -> bool:
    """Whether its answers are free text, of which no two are the same."""
    return item.question.kind == "text" and item.metadata.get("metric") not in (None, *SHORT_ANSWERS)


def states_an_answer(text: str) -> bool:
    return any(True for _ in statements(text))


def worded(answer: str, question: Question, said: str | None = None) -> str:
    """A canonical answer as a model would write it: an option's text, a plain number, or else as it was `said`."""
    if question.kind == "choice" and question.choices:
        return question.choices[LETTERS.index(answer)]
    return answer if said is None or question.kind in ("choice", "number") else said
