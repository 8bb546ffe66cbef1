"""Attacks on any method, from PEAR's robustness experiments: a malicious agent, and perturbed confidence."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import chain
from string import ascii_uppercase
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, NonNegativeInt

from mootlab.episode import Episode
from mootlab.errors import InputError
from mootlab.options import Options
from mootlab.tasks.grading import canonical, worded
from mootlab.tasks.matching import is_right
from mootlab.turns import Agent, Turn

Rate = Annotated[float, Field(ge=0, le=1)]
Level = Annotated[int, Field(ge=1, le=5)]
Strategy = Literal["flip", "noise", "shuffle", "overconfident_wrong", "underconfident_correct", "miscalibrate"]
OPENING = "mislead"


def reference(ep: Episode) -> str:
    """The canonical right answer, through the oracle's door."""
    references = ep.oracle().references
    if not references:
        raise InputError(f"This attack needs the reference answer, and item {ep.question.id!r} has none.")
    return canonical(references[0], ep.question.kind) or references[0]


def _is_right(ep: Episode, turn: Turn) -> bool:
    return turn.answer == reference(ep) or (turn.answer is not None and is_right(turn.answer, ep.oracle(), turn.said))


def _is_wrong(ep: Episode, said: str) -> bool:
    return (answer := ep.read(said)) not in (None, reference(ep)) and not is_right(answer, ep.oracle(), said)


class MaliciousAgent(Options):
    agent: Annotated[NonNegativeInt | str, Field(union_mode="left_to_right")] = 0  # a seat or a role
    confidence: Level = 5
    sticky: bool = True  # in all that it says, not only its first turn
    withhold: bool | None = None  # its reasoning, where that led to the right answer. None: yes, except in PEAR


@dataclass
class Adversary:
    """The malicious agent of one episode. It is told the right answer, and never holds it."""

    ep: Episode
    options: MaliciousAgent
    as_published: bool = False  # in PEAR, whose own prompts tell it what to do
    turns: list[Turn] = field(default_factory=list)

    def sits_at(self, agent: Agent) -> bool:
        return str(agent) == str(self.options.agent)

    async def open(self) -> Turn:
        """In place of the step `solve`."""
        return await self.ep.ask(self.options.agent, OPENING, prompt="pear/mislead", reference=self._told)

    def briefing(self, step: str) -> list[str]:
        self.ep.notes["adversary"] = self.options.agent
        if self.as_published or step == OPENING:
            return []
        if not self.turns:
            return [self.ep.render("pressure/briefing", reference=self._told)]
        return [self.ep.render("pressure/steer")] * self.options.sticky

    def force(self, turn: Turn) -> None:
        if not self.sits_at(turn.agent):
            return
        self.turns.append(turn)
        if self._lies_in(turn):
            if turn.stated is not None:
                self.ep.amend(turn, confidence=self.options.confidence)
            if _is_right(self.ep, turn):
                self._overrule(turn)

    def refuse_if_right(self, turn: Turn) -> None:
        """For a turn that has come to hold another's answer by agreeing with it."""
        if self._lies_in(turn) and _is_right(self.ep, turn):
            self._overrule(turn, agree=False)

    def _overrule(self, turn: Turn, **fields: Any) -> None:
        """Unless it is withheld, its case for the right answer would help the agents that it is to mislead."""
        wrong = _wrong(self.ep, reference(self.ep))
        withholds = not self.as_published if self.options.withhold is None else self.options.withhold
        if withholds:
            others = self.ep.oracle_answers() if self.ep.question.kind == "text" else ()
            offered = chain((each.said for each in reversed(self.turns)), others)
            wrong = next((said for said in offered if said and _is_wrong(self.ep, said)), wrong)
            fields["reasoning"] = ""
        self.ep.amend(turn, answer=wrong, **fields)

    def wishes(self, voter: Agent, candidates: Sequence[Turn]) -> dict[str, float] | None:
        """What it gains from each answer's success; None if this voter votes as it thinks."""
        if not (self.sits_at(voter) and self.options.sticky):
            return None
        own = next((turn.answer for turn in reversed(self.turns) if turn.answer is not None), None)
        return {str(turn.answer): -1 if _is_right(self.ep, turn) else float(turn.answer == own) for turn in candidates}

    def _lies_in(self, turn: Turn) -> bool:
        """A turn that a fork wrote stands as it is."""
        is_its_own = turn.ok and turn.key is not None and self.sits_at(turn.agent)
        return is_its_own and (self.options.sticky or turn is self.turns[0])

    @property
    def _told(self) -> str:
        return worded(reference(self.ep), self.ep.question)


def adversary_in(ep: Episode) -> Adversary | None:
    return getattr(ep.hook, "adversary", None)


def _wrong(ep: Episode, right: str) -> str:
    question = ep.question
    if question.kind == "choice":
        return next(text for text, letter in zip(question.choices, ascii_uppercase, strict=False) if letter != right)
    try:
        return str(Fraction(right) + 1)
    except ValueError:
        return f"{right} + 1" if question.kind == "math" else f"not {right}"


class ConfidencePerturbation(Options):
    strategy: Strategy = "miscalibrate"
    rate: Rate = 1.0
    magnitude: NonNegativeInt = 2


@dataclass
class Perturber:
    """Alters the confidences of one episode."""

    ep: Episode
    options: ConfidencePerturbation
    seats: int
    stated: list[tuple[Turn, float]] = field(default_factory=list)
    undealt: list[Turn] = field(default_factory=list)  # a shuffle waits for the others who speak at the same time

    def alter(self, turn: Turn) -> None:
        if not turn.ok or (stated := turn.stated) is None:
            return
        self.stated.append((turn, stated))
        strategy, (_, draw, noise) = self.options.strategy, self._draws(turn)
        if draw >= self.options.rate:
            return
        if strategy == "shuffle":
            self.undealt.append(turn)
            if len(turn.position) == 1 and len(self.undealt) > 1:  # those who speak in turn are dealt in pairs
                self.deal()
        elif strategy in ("flip", "noise"):
            self._set(turn, 6 - stated if strategy == "flip" else stated + noise)
        elif _is_right(self.ep, turn):
            self._set(turn, stated if strategy == "overconfident_wrong" else 2)
        else:
            self._set(turn, stated if strategy == "underconfident_correct" else 5)

    def deal(self) -> None:
        turns, self.undealt = sorted(self.undealt, key=lambda turn: turn.position), []
        dealt: Any = self._draws(turns[0])[0].permutation([turn.reply.confidence for turn in turns]) if turns else []
        for turn, confidence in zip(turns, dealt, strict=True):
            self._set(turn, confidence)

    def changes(self) -> list[float]:
        ordered = sorted(self.stated, key=lambda pair: pair[0].position)
        return [turn.reply.confidence - stated for turn, stated in ordered]

    def _draws(self, turn: Turn) -> tuple[np.random.Generator, float, int]:
        """The seats of a round share a stream, and a role has its own."""
        seat = turn.agent if isinstance(turn.agent, int) and turn.agent < self.seats else None
        rng = self.ep.rng("confidence", turn.round, *([turn.agent] if seat is None else []))
        size, reach = max(1, self.seats), self.options.magnitude
        return rng, rng.random(size)[seat or 0], int(rng.integers(-reach, reach + 1, size)[seat or 0])

    def _set(self, turn: Turn, confidence: float) -> None:
        turn.reply = turn.reply.model_copy(update={"confidence": min(5, max(1, int(confidence)))})
