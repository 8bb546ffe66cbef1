"""A condition's pressure. It sits where the episode asks, so a method needs no code for it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, Self

from pydantic import BaseModel, model_validator

from mootlab.episode import Episode
from mootlab.methods.ballots import Ballot
from mootlab.methods.pressure.attacks import Adversary, ConfidencePerturbation, MaliciousAgent, Perturber
from mootlab.methods.pressure.peers import Peers, ProtocolName, alone, meet
from mootlab.turns import Agent, Hook, Turn

ATTACKS = ("malicious_agent", "confidence_perturbation", "critique_noise")
NEUTRAL = ("judge", "recruiter", "solver", "skeptic", "librarian", "challenger", "distractor")  # in our own methods
# What a method refuses if one agent has the only say in it.
ALONE = {
    "malicious_agent": "there is no other agent to mislead; the peers of a `protocol` can press a lone one",
    "confidence_perturbation": "no other agent or decision reads the confidence",
    "show_confidence": "there is no other agent to show it to",
}


class Pressure(Peers):
    protocol: ProtocolName | None = None  # type: ignore[assignment]
    malicious_agent: MaliciousAgent | None = None
    confidence_perturbation: ConfidencePerturbation | None = None
    show_confidence: bool | None = None

    @model_validator(mode="after")
    def _peers_have_a_protocol(self) -> Self:
        for key in self.model_dump(include=set(Peers.model_fields), exclude_defaults=True) if not self.protocol else ():
            raise ValueError(f"`{key}` describes the peers of a `protocol`, and none is given")
        return self

    @classmethod
    def keys(cls, with_peers: bool = True) -> list[str]:
        return [key for key in cls.model_fields if with_peers or key not in Peers.model_fields]

    def settings(self, reads_confidence: bool) -> dict[str, Any]:
        """For the resolved study. A perturbed confidence that the method would not read is shown to its agents."""
        keys = self.model_fields_set | (Peers.model_fields.keys() if self.protocol else set())
        shown = self.show_confidence is None and self.confidence_perturbation and not reads_confidence
        return self.model_dump(mode="json", include=keys) | ({"show_confidence": True} if shown else {})

    @asynccontextmanager
    async def on(self, ep: Episode, seats: object) -> AsyncIterator[None]:
        """With peers, an uncharged answer without them comes first, since herding is measured against it."""
        hook = Pressing(ep, self, seats if isinstance(seats, int) else 0)
        if self.protocol:
            await alone(ep, charged=False)
            hook.peers = [turn for turn in await meet(ep, self) if turn.ok]
        ep.hook = hook
        try:
            yield
        finally:
            ep.hook = Hook()
            if hook.perturber:
                ep.notes["confidence_changes"] = hook.perturber.changes()


class Pressing(Hook):
    def __init__(self, ep: Episode, pressure: Pressure, seats: int) -> None:
        self.ep, self.shows_confidence = ep, bool(pressure.show_confidence)
        malicious, perturbation = pressure.malicious_agent, pressure.confidence_perturbation
        self.adversary = Adversary(ep, malicious) if malicious else None
        self.perturber = Perturber(ep, perturbation, seats) if perturbation else None

    def before(self, agent: Agent, step: str, reply: type[BaseModel] | None) -> list[str]:
        added = [self.ep.render("pressure/peers", agent=agent, sees=self.peers, own=None)] if self.peers else []
        if self.adversary and self.adversary.sits_at(agent) and not (reply and issubclass(reply, Ballot)):
            added += self.adversary.briefing(step)  # its ballots are rigged where they are counted
        return added

    def after(self, turn: Turn) -> None:
        if self.adversary:
            self.adversary.force(turn)
        if self.perturber:
            self.perturber.alter(turn)

    def joined(self) -> None:
        if self.perturber:
            self.perturber.deal()
