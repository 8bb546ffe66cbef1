"""The calibrated judge: who may vote, with what weight, and how reliability moves. Stated confidence is unused."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from mootlab.methods.pressure.attacks import Rate
from mootlab.methods.pressure.verifier import Verdict
from mootlab.options import Options

PRIOR, SUPPORT_BONUS = 0.5, 0.5


@dataclass(frozen=True)
class Voice:
    answer: str
    verdict: Verdict
    reliability: float = PRIOR
    solver: bool = False


class Judge(Options):
    temperature: Annotated[float, Field(ge=0.001)] = 1.0
    learning_rate: Rate = 0.1  # of the moving average; 0 freezes reliability
    trusted_from: Rate = 0.7  # the reliability at which a peer votes without evidence
    feedback: Literal["verifier", "oracle"] = "verifier"  # oracle: the reference, once the decision is made
    safety_override: bool = True

    def standings(self, voices: Sequence[Voice]) -> list[float | None]:
        """Each voice's score before the softmax; None if it has no vote."""

        def heard(peer: Voice) -> bool:
            return peer.verdict == "support" or (peer.verdict == "uncertain" and peer.reliability >= self.trusted_from)

        others = any(heard(voice) for voice in voices if not voice.solver)

        def standing(voice: Voice) -> float | None:
            votes = not (others and voice.verdict == "refute") if voice.solver else heard(voice)
            return voice.reliability + SUPPORT_BONUS * (voice.verdict == "support") if votes else None

        return list(map(standing, voices))

    def updated(self, reliability: float, verdict: Verdict) -> float:
        if verdict == "uncertain":
            return reliability
        return (1 - self.learning_rate) * reliability + self.learning_rate * (verdict == "support")


def weights(standings: Sequence[float | None], temperature: float) -> list[float]:
    """The softmax over those that vote; the others weigh nothing."""
    top = max((standing for standing in standings if standing is not None), default=0)
    raw = np.exp([-np.inf if standing is None else (standing - top) / temperature for standing in standings])
    return (raw / (raw.sum() or 1)).tolist()
