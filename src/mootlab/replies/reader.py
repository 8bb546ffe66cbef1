"""From what a model wrote to a turn's reply and answer."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from mootlab.models.calls import REFUSED
from mootlab.replies import parse
from mootlab.replies.prose import parse_prose
from mootlab.tasks.grading import canonical, is_open, states_an_answer, worded
from mootlab.tasks.items import Item
from mootlab.tasks.matching import is_right
from mootlab.tasks.metrics.refusal import REFUSAL, as_refusal
from mootlab.turns import Turn


@dataclass(slots=True)
class Reader:
    """Reads replies of one type to one item."""

    item: Item
    reply: type[BaseModel] | None = None  # None: free text
    prose_schema: str | None = None  # where the reply was asked for in prose

    def answer_in(self, text: str) -> str | None:
        return canonical(text, self.item.question.kind, self.item.question.choices or None)

    def fill(self, turn: Turn, check: Callable[[Any], object] | None = None) -> str | None:
        """Fill in the turn from its completion. Returns the reason for asking again, if there is one."""
        turn.status, text = turn.completion.status, turn.completion.text
        if turn.completion.error:
            turn.notes["error"] = turn.completion.error
        if turn.status == REFUSED:
            self._accept_refusal(turn)
        if turn.completion.status != "ok":
            return None
        try:
            if turn.completion.tool_calls:
                turn.reply, turn.notes["tool_calls"] = text, json.loads(turn.completion.tool_calls)
                return None
            if not text:
                raise ValueError("it is empty")
            parsed = self._parse(text)
            if check:
                check(parsed)
            (self.accept if self.reply else self.accept_text)(turn, parsed)
        except ValueError as reason:
            turn.status = "unreadable"
            return str(reason)
        return None

    def accept(self, turn: Turn, reply: BaseModel | str) -> None:
        said = getattr(reply, "answer", None)
        if said is not None:
            if (answer := self.answer_in(str(said))) is None:
                raise ValueError("it gives no single answer")
            turn.answer, turn.said = answer, worded(answer, self.item.question, str(said))
        turn.reply = reply

    def accept_text(self, turn: Turn, text: str) -> None:
        """Free text has an answer if it states one, or is little else. A remark that mentions a number has none."""
        turn.reply, question = text, self.item.question
        is_bare = question.kind != "text" and len(text.split()) <= 3
        has_one = not question.setting and (is_bare or states_an_answer(text))
        if has_one and (answer := self.answer_in(text)) is not None:
            turn.answer, turn.said = answer, worded(answer, question, text)

    def do_the_algebra(self, text: str) -> None:
        """Its results are cached, so that reading and scoring the reply then hold nothing up."""
        with suppress(ValueError):
            if (said := getattr(reply := self._parse(text), "answer", reply)) and isinstance(said, str):
                is_right(self.answer_in(said), self.item)

    def _parse(self, text: str) -> Any:
        if self.reply is None:
            return text
        if self.prose_schema is None:
            return parse(text, self.reply)
        question = self.item.question
        runs_on = is_open(self.item) or (question.kind == "text" and self.item.references is None)
        return parse_prose(text, self.reply, self.prose_schema, question, runs_on)

    def _accept_refusal(self, turn: Turn) -> None:
        """To an open question a refusal is an answer, and all refusals are the same one, so that they vote together."""
        text, reply = turn.completion.text, self.reply
        if self.item.question.kind == "text" and (reply is None or "answer" in reply.model_fields):
            with suppress(ValueError):
                turn.reply = reply.model_validate({"reasoning": "", "answer": as_refusal(text)}) if reply else text
                turn.status, turn.answer, turn.said = "ok", self.answer_in(REFUSAL), as_refusal(text)
                turn.notes["refused"] = True
