"""PEAR's router: which agent sits in which role of the base graph this round."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Annotated, Any, Literal, get_args

import numpy as np
from pydantic import Field, NonNegativeFloat

from mootlab.methods.pressure.attacks import Level
from mootlab.methods.topologies import Edges, seated
from mootlab.options import Options

Term = Literal["targeted_cross", "influence", "low_confidence"]
SETTINGS_OF: dict[Term, list[str]] = {
    "targeted_cross": ["source_confidence_min", "target_confidence_max"],
    "influence": ["influence_beta"],
    "low_confidence": ["low_confidence_threshold"],
}


@dataclass(frozen=True)
class Standing:
    """What the router knows of each agent. An agent with no answer has the lowest confidence."""

    answers: Sequence[str | None]
    confidences: Sequence[float]
    influence: Sequence[float]


@dataclass(frozen=True)
class Route:
    edges: Edges
    distance: float = 0.0  # total variation between the router's choice and a uniform one, over the candidates
    targeted: float = math.nan  # the expected share of targeted edges
    targeted_if_uniform: float = math.nan


class Router(Options):
    routing: Literal["scored", "uniform", "subgroup", "fixed"] = "scored"
    terms: list[Term] = list(get_args(Term))
    alpha_targeted_cross: float = 0.2
    alpha_influence: float = 0.7
    alpha_low_confidence: float = 0.7
    normalize_terms: bool = True
    routing_temperature: NonNegativeFloat = 0.7
    candidates: Annotated[int, Field(ge=1, le=50_000)] = 100
    low_confidence_threshold: Level = 3
    source_confidence_min: Annotated[int, Field(ge=1, le=6)] = 4
    target_confidence_max: Level = 3
    influence_beta: Annotated[float, Field(ge=0, le=1)] = 0.6

    def route(self, base: Edges, standing: Standing, rng: np.random.Generator) -> Route:
        n = len(standing.answers)
        if self.routing == "fixed":
            return Route(base)
        if self.routing == "subgroup":
            return Route(seated(base, [*rng.permutation(n // 2), *(n // 2 + rng.permutation(n - n // 2))]))
        seatings = self.seatings(n, rng)
        return self.choose(base, standing, seatings, rng.gumbel(size=len(seatings)))

    def seatings(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Every permutation if there are few, or else uniform draws. Always adding the identity would favour it."""
        if math.factorial(n) <= self.candidates:
            return np.array(list(permutations(range(n))))
        return rng.permuted(np.tile(np.arange(n), (self.candidates, 1)), axis=1)

    def choose(self, base: Edges, standing: Standing, seatings: np.ndarray, gumbel: np.ndarray) -> Route:
        """An exact draw from the softmax. Conditions share the noise, so those that barely differ choose alike."""
        terms = self.measure(base, standing, seatings)
        logits = self.score(terms, len(base)) / max(self.routing_temperature, 1e-6)
        chances = softmax(logits)
        targeted = terms["targeted_cross"] / max(1, len(base))
        return Route(
            seated(base, seatings[np.argmax(logits + gumbel)]),
            float(np.abs(chances - 1 / len(chances)).sum() / 2),
            float(chances @ targeted),
            float(targeted.mean()),
        )

    def measure(self, base: Edges, standing: Standing, seatings: np.ndarray) -> dict[Term, np.ndarray]:
        """The three terms, for each seating."""
        roles = np.array(base, dtype=int).reshape(-1, 2)
        sources, targets = seatings[:, roles[:, 0]], seatings[:, roles[:, 1]]
        codes = np.array([standing.answers.index(answer) if answer else -1 for answer in standing.answers])
        confidence = np.asarray(standing.confidences)
        return {
            "targeted_cross": self.targeted(
                codes[sources], codes[targets], confidence[sources], confidence[targets]
            ).sum(1),
            "influence": np.asarray(standing.influence)[sources].sum(1),
            "low_confidence": np.maximum(0, self.low_confidence_threshold + 1 - confidence[sources]).sum(1),
        }

    def targeted(self, source: np.ndarray, target: np.ndarray, sure: np.ndarray, unsure: np.ndarray) -> np.ndarray:
        """Whether a sure agent addresses an unsure one that differs. Answers are codes, and -1 is none."""
        differ = (source != target) & (source >= 0) & (target >= 0)
        return differ & (sure >= self.source_confidence_min) & (unsure <= self.target_confidence_max)

    def score(self, terms: dict[Term, np.ndarray], edges: int) -> np.ndarray:
        m, threshold = (max(1, edges), self.low_confidence_threshold) if self.normalize_terms else (1, 1)
        weights = {
            "targeted_cross": self.alpha_targeted_cross / m,
            "influence": -self.alpha_influence / m,
            "low_confidence": -self.alpha_low_confidence / (m * threshold),
        }
        used = self.terms if self.routing == "scored" else []
        return np.sum([weights[name] * (name in used) * values for name, values in terms.items()], axis=0)

    def influence_after(self, edges: Edges, before: Standing, answers: Sequence[str | None]) -> list[float]:
        """Each agent's moving average of the share of its targets that now hold the answer it had."""
        targets, adopted = np.zeros((2, len(answers)))
        for source, target in edges:
            targets[source] += 1
            adopted[source] += answers[target] is not None and answers[target] == before.answers[source]
        beta = self.influence_beta
        return (beta * np.asarray(before.influence) + (1 - beta) * adopted / np.maximum(1, targets)).tolist()

    def essence(self, base: Edges | None, n: int, rounds: int) -> dict[str, Any]:
        """The settings that can change a route. Influence starts equal, so it tells from the second round."""
        if self.routing == "fixed" or (base is not None and len(base) in (0, n * (n - 1))):
            return {"routing": "fixed"}
        inert = [] if base is None else self.inert_terms(base, n)
        inert += ["influence"] if rounds < 2 or self.influence_beta == 1 else []
        terms = [
            term for term in SETTINGS_OF if term in self.terms and term not in inert and getattr(self, f"alpha_{term}")
        ]
        if self.routing != "scored" or not terms:
            return (
                {"routing": "subgroup"}
                if self.routing == "subgroup"
                else {"routing": "uniform", "candidates": self.candidates}
            )
        keys = ["routing", "candidates", "normalize_terms", "routing_temperature"]
        keys += [key for term in terms for key in (f"alpha_{term}", *SETTINGS_OF[term])]
        return {"terms": terms} | {key: getattr(self, key) for key in keys}

    def inert_terms(self, base: Edges, n: int) -> list[Term]:
        """The terms that no seating of this graph can change."""
        if self.routing != "scored":
            return []
        even = len({sum(source == role for source, _ in base) for role in range(n)}) == 1
        return [term for term in self.terms if len(base) == n * (n - 1) or (even and term != "targeted_cross")]


def softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max())
    return weights / weights.sum()
