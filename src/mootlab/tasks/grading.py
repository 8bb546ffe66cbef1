"""One canonical form of an answer, used alike for grading, voting, consensus and routing."""

import re
from collections.abc import Sequence
from fractions import Fraction
from string import ascii_uppercase as LETTERS

from mootlab.tasks.items import Item, Question


def canonical(text: str, kind: str, choices: Sequence[str] | None = None) -> str | None:
    """The answer that `text` gives, in a form that equal answers share; None if it gives none."""
    text = split_thinking(text)[1].strip()
    if kind == "choice":
        if choices and text in choices:
            return LETTERS[choices.index(text)]
        found = re.findall(rf"\b[A-{LETTERS[len(choices or LETTERS) - 1]}]\b", text)
        return found[-1] if found else None
    if kind == "number":
        found = re.findall(r"-?\d+(?:\.\d+|/[1-9]\d*)?", text.replace(",", ""))
        return str(Fraction(found[-1])) if found else None
    return " ".join(text.casefold().split()) or None


def worded(answer: str, question: Question) -> str:
    """A canonical answer as a model would write it: an option's text in place of its letter."""
    return question.choices[LETTERS.index(answer)] if question.kind == "choice" else answer


def split_thinking(text: str) -> tuple[str, str]:
    """A reasoning model's hidden text, and the rest. A chat template may have supplied the opening tag."""
    thinking, _, rest = text.rpartition("</think>")
    rest, _, unfinished = rest.partition("<think>")
    return (thinking.replace("<think>", "") + unfinished).strip(), rest


def grade(reply: str, reference: str, kind: str, choices: Sequence[str] | None = None) -> float:
    """The score of one free-text reply."""
    answer = canonical(reply, kind, choices)
    return float(answer is not None and answer == canonical(str(reference), kind, choices))


def score(item: Item, answer: str | None, response: str | None) -> float | None:
    """The score, from 0 to 1, of a canonical `answer` that was worded as `response`; None for an unscored item."""
    if item.references is None:
        return None
    question = item.question
    return float(answer is not None and any(answer == canonical(r, question.kind) for r in item.references))
