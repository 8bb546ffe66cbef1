"""Checking a call to a tool, and answering it: with the user's function if one is bound, or else with a model."""

import asyncio
import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from threading import Thread
from typing import Any

from mootlab.episode import Episode
from mootlab.errors import Crashed, unknown
from mootlab.methods.team.dialogue import Call
from mootlab.methods.team.shapes import asked_as, strict, without_nulls
from mootlab.models.calls import storable
from mootlab.replies import Reply
from mootlab.tasks.teams import Action, Event
from mootlab.turns import Turn

MAX_COMPLAINTS = 5


class Outcome(Reply):
    result: Any

    @classmethod
    def from_prose(cls, text: str) -> dict[str, Any]:
        return {"result": text}


def checked(call: Call, tools: Mapping[str, Action]) -> dict[str, Any]:
    """The call's arguments, or a ValueError that tells the agent what to mend."""
    from jsonschema import Draft202012Validator

    if call.name not in tools:
        raise ValueError(unknown("tool", call.name, tools) if tools else "you have no tools")
    schema = tools[call.name].input_schema
    arguments = without_nulls(call.arguments, schema)
    errors = Draft202012Validator({"additionalProperties": False} | schema).iter_errors(arguments)
    if complaints := sorted(f"{error.json_path.replace('$', 'arguments', 1)}: {error.message}" for error in errors):
        raise ValueError("; ".join(complaints[:MAX_COMPLAINTS]))
    return arguments


async def simulated(
    ep: Episode, step: str, tool: Action, call: Event, earlier: Sequence[Event], cause: Turn
) -> tuple[Turn, str]:
    """The simulator is shown earlier calls, so that it can stay consistent, but never the user's goals."""
    whole = tool.output_schema | {"required": list(tool.output_schema["properties"])}
    turn = await ep.ask(
        "tools",
        step,
        prompt="team/tool",
        reply=asked_as(Outcome, result=strict(whole, open_object={"type": "string"})),
        sees=[cause],
        charged=False,
        tool=tool,
        call=call,
        json=as_text,
        earlier=[event for event in earlier if event.kind != "message" and not event.failed],
    )
    if not turn.ok:
        raise ValueError(f"the tool gave no result ({turn.status})")
    return turn, as_text(without_nulls(turn.reply.result, tool.output_schema))


async def called(function: Callable[..., Any], arguments: dict[str, Any], seconds: float) -> str:
    """Only a ValueError's message is passed on: others, such as a failed request's, may hold a key."""
    try:
        async with asyncio.timeout(seconds):
            result = await asyncio.wrap_future(_in_background(function, arguments))
            return as_text(await result if inspect.isawaitable(result) else result)
    except ValueError:
        raise
    except Exception as error:
        raise Crashed(f"the tool failed with {type(error).__name__}") from None


def _in_background(function: Callable[..., Any], arguments: dict[str, Any]) -> Future[Any]:
    """A daemon thread, since a run would wait for a pool's thread that never returns."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(function(**arguments))
        except Exception as error:
            future.set_exception(error)

    Thread(target=work, daemon=True).start()
    return future


def as_text(value: Any) -> str:
    return storable(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str))
