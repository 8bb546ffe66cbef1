"""Response generators: what a speaker is asked for. One typed reply holds message, stance and solution."""

import re
from functools import cache
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, WithJsonSchema, create_model, model_validator

from mootlab.options import Options, Registry
from mootlab.replies import Answer, AnswerText, Confidence, Reply


class Generator(Options):
    request: str  # when there is a draft to take a stance on: a template's name, or plain text
    proposal: str = "discussion/propose"  # when there is none
    system: bool = False  # the task goes in a system message
    split: bool = False  # the stance comes first, then an improvement that follows from it
    hides_answers: bool = False  # agents share their reasoning only


GENERATORS: Registry[Generator] = Registry(
    "response generator",
    simple=Generator(request="discussion/improve", system=True),
    freetext=Generator(request="discussion/improve"),
    splitfreetext=Generator(request="discussion/split", split=True),
    critical=Generator(request="discussion/criticise"),
    reasoning=Generator(request="discussion/steps", proposal="discussion/first_steps", hides_answers=True),
)

_MARK = re.compile(r"\[\s*(dis)?agree\s*\]", re.I)
_WORD = re.compile(r"(?:(\bnot|n['’]t|\bcannot|\bnever|\bno)\s+(?:\w+\s+){0,2}?)?\b(dis)?agree[ds]?\b", re.I)


def agrees(text: str) -> bool:
    """A bracketed mark decides. Without one, the words must all point the same way."""
    if marks := _MARK.findall(text):
        return not marks[-1]
    stances = {bool(negated) == bool(opposed) for negated, opposed in _WORD.findall(text)}
    if len(stances) != 1:
        raise ValueError("it does not say whether you agree")
    return stances.pop()


Agrees = Annotated[
    bool, BeforeValidator(lambda given: agrees(given) if isinstance(given, str) and "agree" in given.lower() else given)
]
# Always asked for, but not needed from one who agrees.
Alternative = Annotated[str | None, WithJsonSchema({"type": "string", "answer": True})]


class Proposal(Reply):
    reasoning: str = ""
    answer: AnswerText

    @classmethod
    def from_prose(cls, text: str) -> dict[str, Any]:
        return Answer.from_prose(_MARK.sub("", text).strip())


class Reaction(Reply):
    reasoning: str = ""
    agree: Agrees

    @classmethod
    def from_prose(cls, text: str) -> dict[str, Any]:
        fields = Proposal.from_prose(text)
        return fields | {"agree": agrees(text), "replacement": fields["answer"]}


class Stance(Reaction):
    answer: Alternative = None

    @model_validator(mode="after")
    def _only_dissent_has_an_answer(self) -> Self:
        if self.agree:
            self.answer = None
        elif not self.answer:
            raise ValueError("it disagrees, but gives no answer")
        return self


class _Improvement(Reaction):
    improvement: str = ""


class SplitStance(Stance, _Improvement):
    """Its fields come in the order reasoning, agree, improvement, answer."""

    @model_validator(mode="after")
    def _one_message(self) -> Self:
        self.reasoning = f"{self.reasoning} {self.improvement}".strip()
        return self


@cache
def with_confidence(reply: type[Reply]) -> type[Reply]:
    return create_model(reply.__name__, __base__=reply, confidence=(Confidence, 3))
