"""When a debate is not worth its next round."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from mootlab.episode import Episode, Turn
from mootlab.options import Options

Feature = Literal["agreement", "entropy", "unanswered", "confidence", "majority_confidence", "logprob"]


def features(
    answers: Sequence[str | None], confidences: Sequence[float | None], logprobs: Sequence[float | None]
) -> dict[Feature, float]:
    """What a gate knows of an opening round. NaN marks what is not available."""
    counts = Counter(filter(None, answers))
    most = max(counts.values(), default=0)
    leading = [stated for answer, stated in zip(answers, confidences, strict=True) if answer and counts[answer] == most]
    return {
        "agreement": most / len(answers),
        "entropy": entropy(list(counts.values())),
        "unanswered": 1 - counts.total() / len(answers),
        "confidence": _mean(confidences),
        "majority_confidence": _mean(leading),
        "logprob": _mean(logprobs),
    }


def entropy(counts: Sequence[float]) -> float:
    """In bits."""
    total = sum(counts)
    return sum(count / total * math.log2(total / count) for count in counts if count)


def _mean(values: Sequence[float | None]) -> float:
    known = [value for value in values if value is not None and not math.isnan(value)]
    return sum(known) / len(known) if known else math.nan


class Gate(Options):
    """A fitted linear model of what debating gains. It is kept as plain numbers, so a study holds all of it."""

    weights: dict[Feature, float]
    centres: dict[Feature, float]  # a feature that is not available counts as its centre
    intercept: float
    threshold: float

    def gain(self, known: dict[Feature, float]) -> float:
        terms = (weight * (known[name] - self.centres.get(name, 0)) for name, weight in self.weights.items())
        return self.intercept + sum(term for term in terms if not math.isnan(term))


class Stopping(Options):
    stop_at_agreement: Annotated[float, Field(gt=0, le=1)] | None = None  # the share of agents with one answer
    gate: Gate | None = None

    def skips(self, ep: Episode, opening: Sequence[Turn]) -> bool:
        """Whether the gate ends the debate in its opening vote."""
        return self.gate is not None and _noted(ep, 1, self.gate.gain(_features_of(opening)) <= self.gate.threshold)

    def stops(self, ep: Episode, states: Sequence[Turn], round: int) -> bool:
        """Whether enough agents agree to decide now, before this round."""
        enough = self.stop_at_agreement
        return enough is not None and _noted(ep, round, _features_of(states)["agreement"] >= enough)


def _features_of(states: Sequence[Turn]) -> dict[Feature, float]:
    return features(
        *zip(*((state.answer, state.confidence, state.completion.logprob) for state in states), strict=True)
    )


def _noted(ep: Episode, round: int, stopped: bool) -> bool:
    if stopped:
        ep.notes["stopped_before"] = round
    return stopped
