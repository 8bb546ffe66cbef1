"""Ballots: the forms that they take, and pure tallies. A ballot is a list of numbers; candidates count from 0."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, create_model

from mootlab.replies import Reply, json_object

BUDGET, RANKS = 10, 5

Form = Literal["vote", "votes", "points"]  # one candidate, several in order, or a number for each
Rule = Callable[[Sequence[int], int], list[float]]  # a ballot's points for each of n candidates, or ValueError


def approval(ballot: Sequence[int], n: int) -> list[float]:
    chosen = _chosen(ballot, n)
    return [float(candidate in chosen) for candidate in range(n)]


def borda(ballot: Sequence[int], n: int) -> list[float]:
    earned = {candidate: min(RANKS, n) - place for place, candidate in enumerate(_chosen(ballot, n)[:RANKS])}
    return [earned.get(candidate, 0) for candidate in range(n)]


def cumulative(ballot: Sequence[int], n: int) -> list[float]:
    """A ballot that spends more or less than the budget is scaled to it."""
    if len(ballot) != n or min(ballot) < 0 or not sum(ballot):
        raise ValueError(f"it must share {BUDGET} points among {n} solutions, with none below zero")
    return [BUDGET * points / sum(ballot) for points in ballot]


def _chosen(ballot: Sequence[int], n: int) -> list[int]:
    if not ballot or not all(0 <= candidate < n for candidate in ballot):
        raise ValueError(f"the solutions are numbered from 0 to {n - 1}")
    return list(dict.fromkeys(ballot))


def totals(
    points: Iterable[Sequence[float]], answers: Sequence[str], pool: Callable[[list[float]], float] = max
) -> dict[str, float]:
    """Each answer's points. `pool` joins what one ballot gave to equal candidates, so they cannot split the vote."""
    total = dict.fromkeys(answers, 0.0)
    for ballot in points:
        given = defaultdict(list)
        for answer, share in zip(answers, ballot, strict=True):
            given[answer].append(share)
        for answer, shares in given.items():
            total[answer] += pool(shares)
    return total


_ASIDE = re.compile(r"(?<=[\w.] )\([^()]*\)")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_JOINT = re.compile(r"(?:[\s,;>*#]|and|then|solution|candidate)*", re.I)


def numbers(given: Any) -> Any:
    """The one run of numbers in a text. Where there are several, the voter is asked again."""
    if not isinstance(given, str):
        return [given] if isinstance(given, int) else given
    text = _ASIDE.sub("", given)
    if not (found := _NUMBER.findall(text)) or not all(map(_JOINT.fullmatch, _NUMBER.split(text)[1:-1])):
        raise ValueError("it must give the numbers alone")
    return found


class Ballot(Reply):
    pass


def strongest_ballot(
    form: Form, rule: Rule, pool: Callable[[list[float]], float], answers: Sequence[str], wishes: Mapping[str, float]
) -> int | list[int]:
    """The ballot that does most, under this rule, for a voter who gains `wishes[answer]` from each of its points."""
    n = len(answers)
    order = sorted(range(n), key=lambda candidate: -wishes[answers[candidate]])
    ballots = [[BUDGET * (other == one) for other in range(n)] if form == "points" else [one] for one in order]
    ballots += [order, order[::-1]] * (form == "votes")

    def gain(ballot: list[int]) -> float:
        try:
            return sum(wishes[answer] * points for answer, points in totals([rule(ballot, n)], answers, pool).items())
        except ValueError:
            return -math.inf

    best = max(ballots, key=gain)
    return best[0] if form == "vote" else best


@cache
def ballot_form(form: Form, n: int) -> type[Ballot]:
    """The reply for a ballot on n candidates. Its one field is named like the form."""

    class InProse(Ballot):
        @classmethod
        def from_prose(cls, text: str) -> dict[str, Any]:
            return {form: json_object(text) or text}

    def one(given: Any) -> Any:
        found = numbers(given)
        return found[0] if isinstance(found, list) and len(found) == 1 else given

    def in_order(given: Any) -> Any:
        if isinstance(given, dict) and set(given) <= set(map(str, range(n))):
            return [given.get(str(candidate), 0) for candidate in range(n)]
        return numbers(given)

    index = {"type": "integer", "enum": list(range(n))}
    share = {"type": "integer", "enum": list(range(BUDGET + 1))}
    forms: dict[Form, tuple[Any, Any, dict[str, Any]]] = {
        "vote": (int, one, index),
        "votes": (list[int], numbers, {"items": index, "minItems": 1, "maxItems": n}),
        "points": (list[int], in_order, {"items": share, "minItems": n, "maxItems": n}),
    }
    kind, read, schema = forms[form]
    field: dict[str, Any] = {form: Annotated[kind, BeforeValidator(read), Field(json_schema_extra=schema)]}
    return create_model("Ballot", __base__=InProse, **field)
