"""The settings of a discussion."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveInt, field_validator, model_validator

from mootlab.methods.decisions import DECISIONS, Merge, Poll, Shown, Voting
from mootlab.methods.discussion.facts import Research
from mootlab.methods.discussion.generators import GENERATORS, Generator
from mootlab.methods.discussion.paradigms import PARADIGMS, Paradigm
from mootlab.methods.panel import DecisionName, Panel
from mootlab.methods.topologies import Network
from mootlab.options import Registry
from mootlab.tasks.metrics import METRICS
from mootlab.tasks.metrics.similarity import EMBEDDER, require_embedder
from mootlab.turns import Agent

# From the board and a poll, what its voters are shown when it is held again.
ALTERATIONS: Registry[Callable[[Any, Poll], Awaitable[Shown]]] = Registry("alteration")

Count = Annotated[int, Field(ge=1, le=1000)]


class Discussion(Research, Panel, Network):
    personas: str | list[str] = "expert"
    moderators: Annotated[int, Field(ge=0, le=1000)] = 0
    paradigm: str | Paradigm = "memory"
    generator: str | Generator = "simple"
    decision: DecisionName = "hybrid_consensus"

    max_turns: Count = 10
    vote_from: PositiveInt = 3
    debate_rounds: Count = 2
    visible_turns: NonNegativeInt = 2
    independent_drafts: Literal["none", "first", "all"] = "none"
    skip_decisions: bool = False
    chain_of_thought: bool = True

    alterations: list[Annotated[str, AfterValidator(ALTERATIONS.known)]] = []
    challenge: bool = False
    persona_diversity: bool = False
    embedder: str = EMBEDDER

    intervention: Literal["regenerate", "policy"] | None = None
    judge_metric: str | None = None  # compares against the reference, so the episode is an oracle
    always_intervene: bool = False

    @field_validator("paradigm", "generator", mode="before")
    @classmethod
    def _named_or_described(cls, given: Any, field: Any) -> Any:
        names, kind = (PARADIGMS, Paradigm) if field.field_name == "paradigm" else (GENERATORS, Generator)
        return names.known(given) if isinstance(given, str) else kind.model_validate(given)

    @field_validator("alterations", mode="before")
    @classmethod
    def _all_or_none(cls, given: Any) -> Any:
        return list(ALTERATIONS) * given if isinstance(given, bool) else given

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if not any(audiences for _, audiences in list(self.order.turn(self.moderators + self.agents, 1))):
            raise ValueError("nobody speaks in this paradigm")
        decider = DECISIONS[self.decision]
        if self.alterations and (not isinstance(decider, Voting | Merge) or getattr(decider, "running", False)):
            raise ValueError(f"alterations change what voters are shown, and {self.decision} has none")
        if self.intervention and not self.order.has_draft:
            raise ValueError("an intervention compares one turn's draft with the last, and this paradigm has no draft")
        if not self.intervention and (self.judge_metric or self.always_intervene):
            raise ValueError("judge_metric and always_intervene need an intervention: regenerate or policy")
        if self.judge_metric:
            METRICS.known(self.judge_metric)
        if self.persona_diversity or "confidence_consistency" in self.alterations:
            require_embedder(self.embedder)
        return self

    def roles(self, _: object) -> list[Agent] | None:
        moderators = (f"moderator_{number}" for number in range(self.moderators))
        parts = [DECISIONS[self.decision], *(ALTERATIONS[name] for name in self.alterations)]
        return self.agents_with(*moderators, "judge", "solver", "skeptic", "librarian", "challenger", parts=parts)

    @property
    def order(self) -> Paradigm:
        return PARADIGMS[self.paradigm] if isinstance(self.paradigm, str) else self.paradigm

    @property
    def style(self) -> Generator:
        return GENERATORS[self.generator] if isinstance(self.generator, str) else self.generator
