"""The replies of PEAR's critique and update phases, a critique on its way between them, and noise on that way."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, create_model, model_validator
from pydantic.json_schema import SkipJsonSchema

from mootlab.episode import Episode
from mootlab.methods.pressure.attacks import Rate
from mootlab.options import Options
from mootlab.replies import Answer, Reply
from mootlab.turns import Turn


def _assessment(given: Any) -> str:
    word = str(given).strip().capitalize()
    return word if word in ("Strong", "Flawed") else "Acceptable"


def _decision(given: Any) -> str:
    return "ACCEPT" if re.fullmatch(r"\W*accept(ed)?\W*", str(given), re.I) else "REJECT"


Assessment = Annotated[Literal["Strong", "Acceptable", "Flawed"], BeforeValidator(_assessment)]
Absent: Any = Annotated[None, SkipJsonSchema()]
Text = Annotated[str, BeforeValidator(lambda given: "" if given is None else str(given))]


class Review(Reply):
    step_loc: Text = ""
    correction: Text = ""
    assessment: Assessment = "Acceptable"


class Response(Reply):
    reason: Text = ""
    decision: Annotated[Literal["ACCEPT", "REJECT"], BeforeValidator(_decision)] = "REJECT"


class ByAgent(Reply):
    """One field for each agent concerned, so a server that follows the schema can skip none and add none."""

    @model_validator(mode="before")
    @classmethod
    def _however_named(cls, given: Any) -> dict[str, Any]:
        if isinstance(given, list):
            given = {str(entry.get("target", entry.get("source"))): entry for entry in given if isinstance(entry, dict)}
        entries = given.items() if isinstance(given, dict) else ()
        return {
            "agent_" + re.sub(r"\D", "", name): entry
            if isinstance(entry, dict)
            else {"decision": entry, "correction": entry}
            for name, entry in entries
            if entry
        }

    def of(self, agent: int) -> Any:
        return getattr(self, f"agent_{agent}")


def _by_agent(agents: tuple[int, ...], entry: Any) -> type[ByAgent]:
    fields: dict[str, Any] = {f"agent_{agent}": (entry | Absent, None) for agent in agents}
    return create_model("ByAgent", __base__=ByAgent, **fields)


@lru_cache(maxsize=2048)
def reviews_of(targets: tuple[int, ...]) -> type[Reply]:
    return create_model("Reviews", __base__=Reply, reviews=(_by_agent(targets, Review), ...))


@lru_cache(maxsize=2048)
def update_after(sources: tuple[int, ...]) -> type[Reply]:
    if not sources:
        return Answer
    responses = _by_agent(sources, Response)
    return create_model("Update", __base__=Answer, critique_response=(responses, responses()))


def require_a_review(reply: Any) -> None:
    if not any(review for _, review in reply.reviews):
        raise ValueError("it reviews none of the agents asked about")


@dataclass(frozen=True)
class Critique:
    source: int
    target: int
    credited: int  # the source, unless noise swapped it
    answer: str | None  # the source's, in words
    review: Review
    turn: Turn
    noise: str = ""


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
