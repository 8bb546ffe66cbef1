"""What every reader of logs gives: a record for each episode, with its replies."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from mootlab.models.calls import Message
from mootlab.tasks.files import Row
from mootlab.tasks.items import Item
from mootlab.turns import Agent


@dataclass(slots=True, eq=False)
class Reply:
    agent: Agent
    round: int
    text: str
    answer: str | None = None  # in words, where the log holds it apart from the text
    messages: list[Message] = field(default_factory=list)  # what it was sent, if the log says
    sees: Sequence[Reply] = ()
    tokens: tuple[int, int] | None = None  # of the prompt and of the completion
    model: str | None = None
    step: str = ""
    asked: bool = True  # for an answer, unlike a tool call or a moderator's remark
    truncated: bool = False
    source_score: float | None = None
    notes: dict[str, Any] = field(default_factory=dict)


@dataclass(slots=True)
class Record:
    place: str  # by which a message names it
    condition: str
    question: Row | Item  # a row has `id`, `question`, and maybe `answer`, `choices` and `group`
    replies: list[Reply] = field(default_factory=list)
    seed: int = 0
    final: str | None = None  # the decision in words; None leaves it to the vote of the last round
    source_score: float | None = None
    model: str | None = None
    error: str | None = None
    notes: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)  # of its condition

    @property
    def item_id(self) -> str:
        return self.question.id if isinstance(self.question, Item) else self.question["id"]


def quoted(earlier: Sequence[Reply], messages: Sequence[Message]) -> list[Reply]:
    """The replies whose text stands in these messages."""
    return [reply for reply in earlier if reply.text and any(reply.text in each["content"] for each in messages)]


Log = tuple[tuple[str, str, str], list[Record]]  # its model, task and date, and its records


def as_conditions(logs: Sequence[Log]) -> Iterator[Record]:
    """Each log's records, under as much of its model, task and date as tells it from the others."""
    varying = [at for at in (0, 1) if len({about[at] for about, _ in logs}) > 1] or [0]
    names = ["/".join(about[at] for at in varying) for about, _ in logs]
    for name, (about, records) in zip(names, logs, strict=True):
        for record in records:
            record.condition = f"{name}/{about[2]}" if names.count(name) > 1 else name
            yield record
