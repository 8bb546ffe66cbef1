"""A turn, and the two things that may change one from outside its method: pressure, and a fork's edits."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, NonNegativeInt

from mootlab.models.calls import Completion, Message
from mootlab.options import Options

Agent = int | str  # a seat, or a role such as "judge"
NOTHING = Completion()


@dataclass(slots=True)
class Turn:
    """One thing that an agent said. A turn that is not `ok` has no reply and no answer, and nobody sees it."""

    id: str
    agent: Agent
    step: str
    round: int
    position: tuple[int, ...]
    sees: list[str]
    status: str = "ok"
    reply: Any = None  # the typed reply, or its text
    answer: str | None = None  # canonical
    said: str | None = None  # the answer in words
    messages: list[Message] = field(default_factory=list)
    model: str | None = None
    key: str | None = None  # None: scripted, with no call
    completion: Completion = NOTHING
    charged: bool = True
    notes: dict[str, Any] = field(default_factory=dict)

    @property
    def ok(self) -> bool:
        return self.status == "ok"

    @property
    def text(self) -> str:
        """The reply as the model wrote it."""
        return self.completion.text

    @property
    def confidence(self) -> float | None:
        """From 1 to 5."""
        return getattr(self.reply, "confidence_out_of_five", self.stated)

    @property
    def stated(self) -> float | None:
        """The confidence as it was written, which for a peer is a chance from 0 to 1."""
        stated = getattr(self.reply, "confidence", None)
        return stated if isinstance(stated, int | float) else None

    @property
    def quoted(self) -> str:
        """The turn as other agents are shown it."""
        if isinstance(self.reply, str):
            return self.reply
        if getattr(self.reply, "is_a_remark", False):
            return str(self.reply.reasoning)
        reasoning = getattr(self.reply, "reasoning", None)
        return self.completion.text if None in (reasoning, self.said) else f"{reasoning} Answer: {self.said}".strip()


class Hook:
    """Where pressure meets a method: it adds to what agents are asked, and alters what they say."""

    shows_confidence = False  # whether prompts give each turn's confidence beside its answer
    peers: Sequence[Turn] = ()

    def before(self, agent: Agent, step: str, reply: type[BaseModel] | None) -> list[str]:
        """Paragraphs to add to a prompt."""
        return []

    def after(self, turn: Turn) -> None:
        """Called before anyone sees the turn."""

    def joined(self) -> None:
        """Called when agents who spoke at once have all finished."""


class Edits(Options):
    """How a fork departs from the episode that it replays."""

    item: str
    of: str = ""  # the condition whose episode this is, and whose tools' results it keeps
    replace: dict[str, str] = {}  # turn id -> the text that stands in for its reply
    drop: list[str] = []  # turns that are never said
    resample: NonNegativeInt = 0  # other than 0: the calls that follow the position `after` get new seeds
    after: tuple[int, ...] = ()

    def salt(self, position: tuple[int, ...]) -> tuple[int, ...]:
        return (self.resample,) if self.resample and follows(position, self.after) else ()


def follows(position: tuple[int, ...], other: tuple[int, ...]) -> bool:
    """Positions alternate between steps, which follow one another, and branches, which do not."""
    for depth, (mine, theirs) in enumerate(zip(position, other, strict=False)):
        if mine != theirs:
            return depth % 2 == 0 and mine > theirs
    return False


NO_EDITS = Edits(item="")
