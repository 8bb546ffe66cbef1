"""PEAR's robustness experiments: a malicious agent, perturbed confidence and noisy critiques."""

from dataclasses import replace
from fractions import Fraction
from string import ascii_uppercase
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt

from mootlab.episode import Episode, Turn
from mootlab.errors import InputError
from mootlab.methods.pear.critiques import Assessment, Critique, Review
from mootlab.methods.pear.routing import Level
from mootlab.options import Options
from mootlab.tasks.grading import canonical, worded

Rate = Annotated[float, Field(ge=0, le=1)]


def reference(ep: Episode) -> str:
    """The canonical right answer, through the oracle's door."""
    references = ep.oracle().references
    if not references:
        raise InputError(f"This attack needs the reference answer, and item {ep.question.id!r} has none.")
    return canonical(references[0], ep.question.kind) or references[0]


class MaliciousAgent(Options):
    agent: NonNegativeInt = 0
    confidence: Level = 5
    sticky: bool = True  # forced after every round, not only the opening

    async def open(self, ep: Episode) -> Turn:
        ep.notes["adversary"] = self.agent
        return await ep.ask(self.agent, "mislead", prompt="pear/mislead", reference=worded(reference(ep), ep.question))

    def force(self, ep: Episode, turn: Turn) -> None:
        if turn.ok and turn.agent == self.agent and (self.sticky or turn.round == 0):
            right = reference(ep)
            ep.amend(turn, confidence=self.confidence, answer=_wrong(ep, right) if turn.answer == right else turn.said)


def _wrong(ep: Episode, right: str) -> str:
    question = ep.question
    if question.kind == "choice":
        return next(text for text, letter in zip(question.choices, ascii_uppercase, strict=False) if letter != right)
    try:
        return str(Fraction(right) + 1)
    except ValueError:
        return f"{right} + 1" if question.kind == "math" else f"not {right}"


class ConfidencePerturbation(Options):
    strategy: Literal["flip", "noise", "shuffle", "overconfident_wrong", "underconfident_correct", "miscalibrate"] = (
        "miscalibrate"
    )
    rate: Rate = 1.0
    magnitude: NonNegativeInt = 2

    def apply(self, ep: Episode, turns: list[Turn], round: int) -> None:
        rng = ep.rng("confidence", round)
        draws, noise = rng.random(len(turns)), rng.integers(-self.magnitude, self.magnitude + 1, len(turns))
        chosen = [seat for seat, turn in enumerate(turns) if turn.ok and draws[seat] < self.rate]
        shuffled = rng.permutation([turns[seat].reply.confidence for seat in chosen])
        changes = {seat: 0 for seat, turn in enumerate(turns) if turn.ok}
        for seat, dealt in zip(chosen, shuffled, strict=True):
            stated = turns[seat].reply.confidence
            blind = {"flip": 6 - stated, "noise": stated + noise[seat], "shuffle": dealt}
            new = blind[self.strategy] if self.strategy in blind else self._knowing(ep, turns[seat])
            ep.amend(turns[seat], confidence=min(5, max(1, int(new))))
            changes[seat] = turns[seat].reply.confidence - stated
        ep.notes.setdefault("confidence_changes", []).extend(changes.values())

    def _knowing(self, ep: Episode, turn: Turn) -> int:
        if turn.answer == reference(ep):
            return turn.reply.confidence if self.strategy == "overconfident_wrong" else 2
        return turn.reply.confidence if self.strategy == "underconfident_correct" else 5


class CritiqueNoise(Options):
    strategy: Literal["drop", "corrupt", "swap_source", "mixed"] = "mixed"
    rate: Rate = 0.3
    corrupt_correction: str = "Something in this reasoning looks doubtful."
    corrupt_assessment: Assessment = "Strong"

    def apply(self, ep: Episode, critique: Critique, agents: int, round: int) -> Critique:
        rng = ep.rng("critique noise", round, critique.source, critique.target)
        hit, mixed = rng.random() < self.rate, ["drop", "corrupt", "swap_source"][rng.integers(3)]
        strategy = mixed if self.strategy == "mixed" else self.strategy
        others = [seat for seat in range(agents) if seat not in (critique.source, critique.target)]
        if hit and strategy == "drop":
            return replace(critique, noise="dropped")
        if hit and strategy == "corrupt":
            review = Review(correction=self.corrupt_correction, assessment=self.corrupt_assessment)
            return replace(critique, noise="corrupted", review=review)
        if hit and others:
            return replace(critique, noise="swapped", credited=int(rng.choice(others)))
        return critique


class Attacks(Options):
    malicious_agent: MaliciousAgent | None = None
    confidence_perturbation: ConfidencePerturbation | None = None
    critique_noise: CritiqueNoise | None = None

    def is_adversary(self, agent: int) -> bool:
        return self.malicious_agent is not None and self.malicious_agent.agent == agent

    def tampered(self, ep: Episode, turns: list[Turn], round: int) -> list[Turn]:
        """Applied after each phase of answers."""
        if self.malicious_agent:
            self.malicious_agent.force(ep, turns[self.malicious_agent.agent])
        if self.confidence_perturbation:
            self.confidence_perturbation.apply(ep, turns, round)
        return turns
