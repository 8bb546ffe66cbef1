"""One agent's memory, put to a model in either protocol: native tool calls, or structured replies."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import Field

from mootlab.episode import Episode
from mootlab.errors import EpisodeFailed
from mootlab.methods.team.settings import Work
from mootlab.methods.team.shapes import asked_as, record, strict_fields
from mootlab.models.calls import NO_TOOLS, Message, storable, storable_json
from mootlab.replies import Reply
from mootlab.tasks.teams import Action
from mootlab.turns import Turn


class Call(Reply):
    name: str
    arguments: Any = {}


class Step(Reply):
    """A step with calls makes them; one without answers."""

    calls: list[Call] = Field(default_factory=list)
    reply: str = ""

    @classmethod
    def from_prose(cls, text: str) -> dict[str, Any]:
        return super().from_prose(text) if re.match(r'(```json\s*)?[\[{]\s*["{]', text) else {"reply": text}


@dataclass
class Dialogue:
    ep: Episode
    agent: str
    tools: dict[str, Action]
    options: Work
    instruct: Callable[..., str]  # the system prompt, given `native`
    history: list[str | tuple[Turn, Step, list[str]]] = field(default_factory=list)  # heard, or done with its results

    def __post_init__(self) -> None:
        wanted = self.options.tool_calls
        self._native = wanted == "native" or (wanted == "auto" and self.ep.model(self.agent).where != "embedded")

    async def ask(
        self, step: str, sees: Sequence[Turn], last: bool, check: Callable[[str], object]
    ) -> tuple[Turn, Step]:
        """The agent's next step. `check` may refuse an answer; on the `last` step, only an answer is asked for."""
        if self._native:
            try:
                turn = await self.ep.chat(
                    self.agent, step, self._messages(last), sees=sees, tools=self._functions() or None, check=check
                )
                calls = [_native_call(call) for call in turn.notes.get("tool_calls", ())]
                return turn, Step(calls=calls, reply=turn.reply or "")
            except EpisodeFailed as failure:
                if failure.status != NO_TOOLS or self.options.tool_calls == "native":
                    raise
                self._native = False
                self.ep.notes["adjustments"] = "structured_tool_calls"

        def usable(taken: Step | str) -> None:
            taken = _as_step(taken)
            if not taken.calls and not taken.reply.strip():
                raise ValueError("it makes no call and gives no reply")
            check("" if taken.calls else taken.reply)

        turn = await self.ep.chat(
            self.agent, step, self._messages(last), sees=sees, reply=self._form(last), check=usable
        )
        return turn, _as_step(turn.reply or "")

    def _functions(self) -> list[dict[str, Any]]:
        return [
            {
                "type": "function",
                "function": {"name": name, "description": tool.description, "parameters": tool.input_schema},
            }
            for name, tool in self.tools.items()
        ]

    def _form(self, last: bool) -> type[Step]:
        if last or not self.tools:
            return asked_as(Step, reply={"type": "string"})
        forms = [
            record(
                name={"type": "string", "enum": [name]},
                arguments=record(**strict_fields(tool.input_schema, open_object={"type": "object"})),
            )
            for name, tool in self.tools.items()
        ]
        calls = {"type": "array", "items": {"anyOf": forms}, "maxItems": self.options.max_parallel}
        return asked_as(Step, calls=calls, reply={"type": "string"})

    def _messages(self, last: bool) -> list[Message]:
        messages: list[Message] = [{"role": "system", "content": self.instruct(native=self._native)}]

        def hear(text: str) -> None:
            """Some chat templates refuse two user messages in a row, or one after a tool's."""
            if messages[-1]["role"] in ("user", "tool"):
                messages[-1]["content"] += f"\n\n{text}"
            else:
                messages.append({"role": "user", "content": text})

        for entry in self.history:
            if isinstance(entry, str):
                hear(entry)
                continue
            turn, taken, results = entry
            if not taken.calls:
                messages.append({"role": "assistant", "content": turn.completion.text})
            elif self._native:
                messages += _native_exchange(turn, taken, results, len(messages))
            else:
                # A reply beside calls was written before their results, and a model that saw it would repeat it.
                made = json.dumps(taken.model_dump() | {"reply": ""}, ensure_ascii=False)
                messages.append({"role": "assistant", "content": made})
                hear(self.ep.render("team/results", results=list(zip(taken.calls, results, strict=True))))
        if last and self.tools:
            hear(self.ep.render("team/last_step"))
        return messages


def _as_step(reply: Step | str) -> Step:
    return reply if isinstance(reply, Step) else Step(reply=reply)


def _native_call(call: dict[str, Any]) -> Call:
    """Arguments that are not JSON stay text, for validation to refuse."""
    function = call.get("function") or {}
    arguments = function.get("arguments") or {}
    try:
        arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
        arguments = storable_json(arguments)
    except ValueError, RecursionError:
        arguments = storable(str(arguments))
    return Call(name=storable(str(function.get("name"))), arguments=arguments)


def _native_exchange(turn: Turn, taken: Step, results: list[str], number: int) -> list[Message]:
    """Servers parse earlier calls again and refuse broken ones, so these are sent back well formed."""
    calls, answers = [], []
    for index, (sent, call, result) in enumerate(zip(turn.notes["tool_calls"], taken.calls, results, strict=True)):
        function = {
            "name": re.sub(r"[^\w-]", "_", call.name, flags=re.A)[:64],
            "arguments": json.dumps(call.arguments if isinstance(call.arguments, dict) else {}),
        }
        call_id = sent.get("id") or f"call{number + index:05}"
        calls.append(sent | {"id": call_id, "type": "function", "function": function})
        answers.append({"role": "tool", "tool_call_id": call_id, "content": result})
    return [{"role": "assistant", "content": taken.reply or None, "tool_calls": calls}, *answers]
