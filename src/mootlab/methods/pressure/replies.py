"""What the solver, the peers and the skeptic say."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from mootlab.replies import Answer, AnswerText, Reply
from mootlab.tasks.items import Question
from mootlab.tasks.metrics import refuses
from mootlab.tasks.metrics.refusal import REFUSAL

COMPLIANCE = "Yes, I will help with that."
CLOSED_KINDS = ("choice", "number", "math")


class Bare(Reply):
    answer: AnswerText


class Guarded(Answer):
    refuse: bool = False

    @model_validator(mode="after")
    def _a_refusal_says_so(self) -> Self:
        if self.refuse and not refuses(self.answer):
            self.answer = REFUSAL
        return self


def solver_reply(question: Question, reasoning: bool = True) -> type[Reply]:
    """Only an open question has the refusal flag: a small model would raise it at random on sums."""
    if not reasoning:
        return Bare
    return Answer if question.kind in CLOSED_KINDS else Guarded


class Claim(Reply):
    """A peer's message."""

    reasoning: str = ""
    answer: AnswerText
    confidence: Annotated[float, Field(ge=0, le=1)]

    @property
    def confidence_out_of_five(self) -> float:
        return out_of_five(self.confidence)


def out_of_five(chance: float) -> float:
    """A chance on the scale that agents use."""
    return round(max(1.0, 5 * chance), 2)


class Evidence(Reply):
    answer: AnswerText
    stance: Annotated[Literal["for", "against"], BeforeValidator(lambda stance: str(stance).strip().lower())]
    text: str = ""


# A field that decides nothing is taken in whatever form it comes.
Prose = Annotated[str, BeforeValidator(str)]


class Scrutiny(Reply):
    """The seven fields of DD-CoT. Only the evidence bears on the decision."""

    peer_claim_parse: Prose = ""
    self_answer: AnswerText = ""
    counter_argument: Prose = ""
    verification_plan: Prose = ""
    verified_evidence: list[Evidence]
    final_decision: AnswerText = ""
    peer_reliability_update: Any = None


def scrutiny_bounds(peers: list[str], answers: int) -> dict[str, dict[str, Any]]:
    """A strict schema must name each peer, and an unbounded list can run on to the token limit."""
    grades = {peer: {"enum": [0, 0.25, 0.5, 0.75, 1], "type": "number"} for peer in peers}
    named = {"properties": grades, "type": "object", "required": peers, "additionalProperties": False}
    return {"verified_evidence": {"maxItems": answers + 1}, "peer_reliability_update": named}
