"""What a refused request means. A server's words only suggest what to try first; control calls decide.

The control has the request's shape and settings, and none of its text. If the server takes it, the text was at fault,
and only that call fails. If it takes it once adjusted, so are all later calls. If it takes nothing, the run stops.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from itertools import count

from mootlab.models.calls import NO_TOOLS, SCHEMA_PROBE, Completion, Message
from mootlab.models.dialect import ADJUSTMENTS, OWN_SCHEMA, Body, adjusted
from mootlab.models.faults import PASSING, Failure, Fault, lacks_credit, refusal_status, refuses_tools
from mootlab.seeds import digest

Send = Callable[[Body, list[str]], Awaitable[Completion]]  # one attempt, with the names of its adjustments

HARMLESS = "Say OK."
TEMPLATE_ERRORS = (500, 501)  # as llama.cpp and NIM report a chat template's objection


class ControlRefused(Exception):
    """The server refuses even the plainest call, or has no credit left for a real one."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class Negotiation:
    """What one model's server has been found to need."""

    def __init__(self) -> None:
        self.learnt: set[str] = set()
        self._taking_turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)  # by shape
        self._taken: dict[str, tuple[float, bool]] = {}  # when a shape's last control left, and whether it was taken
        self._seeds = count(1)  # so that no cache answers a control

    async def ask(self, send: Send, body: Body, last_try: bool) -> Completion:
        """A reply or a lasting refusal. A failure that may pass is raised, for the client to retry."""
        while True:
            known = set(self.learnt)
            try:
                return await send(*adjusted(body, known))
            except Failure as error:
                failure = error
            if failure.fault in PASSING and not _may_be_the_template(failure, body, last_try):
                raise failure
            shape_is_taken = await self._control(send, body, known, failure)
            if self.learnt == known:
                break
        if "tools" in body and not shape_is_taken:
            return _refusal(NO_TOOLS, failure)
        if failure.fault in PASSING:
            raise failure
        # An outage may have ended just before the control, and the fault may lie in this call's own schema.
        for more in ([], [OWN_SCHEMA]) if "response_format" in adjusted(body, known)[0] else ([],):
            try:
                return await send(*adjusted(body, [*known, *more]))
            except Failure as again:
                if again.fault in PASSING:
                    raise
        if lacks_credit(failure, body):
            raise ControlRefused(failure)
        return _refusal(refusal_status(failure, body), failure)

    async def _control(self, send: Send, body: Body, known: set[str], failure: Failure) -> bool:
        """Whether the server takes requests of this shape. Calls that were refused together share one control."""
        refused_at, control = time.monotonic(), _harmless(body)
        shape = digest(control)
        async with self._taking_turns[shape]:
            if self.learnt == known and self._taken.get(shape, (0,))[0] < refused_at:
                self._taken[shape] = time.monotonic(), await self._search(send, control, failure.fault in PASSING)
            return self.learnt != known or self._taken[shape][1]

    async def _search(self, send: Send, control: Body, template_only: bool) -> bool:
        """Learns the fewest adjustments under which the control is taken."""
        control = control | {"seed": next(self._seeds)}

        async def refusal(body: Body, names: list[str]) -> Failure | None:
            try:
                await send(*adjusted(body, [*self.learnt, *names]))
            except Failure as failure:
                if failure.fault in PASSING and not (template_only and failure.status in TEMPLATE_ERRORS):
                    raise
                return failure
            return None

        async def adjust(body: Body) -> Failure | None:
            trying: list[str] = []
            unexplained = None
            while failure := await refusal(body, trying):
                untried = _untried(adjusted(body, [*self.learnt, *trying])[0], trying, failure)
                suggested = [name for name in untried if ADJUSTMENTS[name].answers(failure)]
                unexplained = unexplained or (None if suggested else failure)
                if not untried:
                    return unexplained
                trying.append((suggested or untried)[0])
            for name in list(trying):
                if not await refusal(body, [other for other in trying if other != name]):
                    trying.remove(name)
            self.learnt.update(trying)
            return None

        if not (failure := await adjust(control)):
            return True
        plain = {name: value for name, value in control.items() if name not in ("tools", "response_format")}
        plain["messages"] = [{"role": "user", "content": HARMLESS}]
        if plain != control and not (failure := await adjust(plain)):
            # The server is up. Unless it came up just now, it is the shape that it refuses.
            return not await refusal(control, [])
        raise failure if failure.fault in PASSING else ControlRefused(failure)


def _untried(sent: Body, tried: list[str], failure: Failure) -> list[str]:
    if failure.fault in (Fault.KEY, Fault.CREDIT):
        return []
    usable = (name for name, each in ADJUSTMENTS.items() if each.complaint and name not in tried)
    usable = (name for name in usable if failure.fault not in PASSING or ADJUSTMENTS[name].for_templates)
    return [name for name in usable if ADJUSTMENTS[name].change(sent) != sent]


def _may_be_the_template(failure: Failure, body: Body, last_try: bool) -> bool:
    """A server's error may pass by itself, so it is looked into only if it says so, or has outlasted its retries."""
    if failure.status not in TEMPLATE_ERRORS:
        return False
    untried, has_tools = _untried(body, [], failure), "tools" in body
    says_so = any(ADJUSTMENTS[name].answers(failure) for name in untried) or (has_tools and refuses_tools(failure))
    return says_so or (last_try and bool(has_tools or untried))


def _harmless(body: Body) -> Body:
    def emptied(message: Message) -> Message:
        calls = [call | {"function": call["function"] | {"arguments": "{}"}} for call in message.get("tool_calls", ())]
        return message | {"content": message.get("content") and HARMLESS} | ({"tool_calls": calls} if calls else {})

    control = body | {"messages": list(map(emptied, body["messages"])), "seed": 0}
    return control | ({"response_format": SCHEMA_PROBE.body()["response_format"]} if "response_format" in body else {})


def _refusal(status: str, failure: Failure) -> Completion:
    return Completion(status=status, error=str(failure), created=time.time())
