"""Finds out what an endpoint supports, by a dozen small calls through the client that a study would use."""

from collections.abc import AsyncIterator
from typing import Any

from mootlab.errors import EpisodeFailed, RunStopped
from mootlab.models.calls import DECLINED, ESTIMATED, NO_TOOLS, SCHEMA_PROBE, Completion, Message, Request
from mootlab.models.dialect import SCHEMA_IN_PROMPT
from mootlab.models.remote import Remote, has_fields
from mootlab.models.spec import ModelSpec

STORY = {"role": "user", "content": "Invent a name for a ship, and one for its cat."}
TOOL = {
    "type": "function",
    "function": {
        "name": "read_clock",
        "description": "Tells the time in a city.",
        "parameters": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
    },
}


async def examine(spec: ModelSpec, long_prompt: int) -> AsyncIterator[tuple[str, str]]:
    """Each feature and what was found. `long_prompt` is in words; 0 leaves that check out."""
    remote = Remote([spec])
    try:
        await remote.identify(spec)
        visit = _Visit(remote, spec)
        first = await visit.first_call()
        card = remote.card(spec)
        yield "model", remote.name(spec) + (f", answering as {first.served}" if first.served else "")
        context = card.get("max_model_len") or card.get("context_length") or (card.get("meta") or {}).get("n_ctx")
        yield "context", str(context or "not reported")
        yield "temperature", "refused: set `temperature: null`" if visit.spec is not spec else "accepted"
        yield "token limit", "max_completion_tokens" if "max_completion_tokens" in first.adjustments else "max_tokens"
        yield "usage", "not reported: token counts are estimates" if ESTIMATED in first.adjustments else "reported"
        yield "cached tokens", "not reported" if first.cached_tokens is None else "reported"
        yield "reasoning", "kept apart from the answer" if first.thinking or first.reasoning_tokens else "none seen"
        checks = {
            "reply schema": visit.schema,
            "system role": visit.system_role,
            "consecutive turns": visit.consecutive_turns,
            "seed": lambda: visit.seed(first),
            "logprobs": visit.logprobs,
            "tools": visit.tools,
        }
        if long_prompt:
            checks["long prompt"] = lambda: visit.long_prompt(long_prompt)
        for feature, check in checks.items():
            try:
                yield feature, await check()
            except (EpisodeFailed, RunStopped) as error:
                yield feature, f"failed: {error}"
    finally:
        await remote.close()


class _Visit:
    def __init__(self, remote: Remote, spec: ModelSpec) -> None:
        self._remote, self.spec = remote, spec

    async def first_call(self) -> Completion:
        try:
            return await self._ask([STORY])
        except RunStopped as error:
            if "temperature" not in str(error).partition("It said:")[2]:
                raise
        self.spec = self.spec.changed({"temperature": None})
        return await self._ask([STORY])

    async def schema(self) -> str:
        reply = await self._remote.complete(self.spec, SCHEMA_PROBE)
        if SCHEMA_IN_PROMPT in reply.adjustments:
            how = "ignored" if SCHEMA_IN_PROMPT in reply.adjustments.split() else "refused"
            return f"{how}: the schema goes in the prompt"
        enforced = has_fields(reply.text, str(SCHEMA_PROBE.schema))
        return "enforced" if enforced else f"unclear: the reply was {reply.status}"

    async def system_role(self) -> str:
        reply = await self._ask([{"role": "system", "content": "Be brief."}, STORY])
        return "refused: it is folded into the first turn" if "system_folded" in reply.adjustments else "accepted"

    async def consecutive_turns(self) -> str:
        reply = await self._ask([{"role": "user", "content": "Be brief."}, STORY])
        return "refused: they are merged" if "turns_merged" in reply.adjustments else "accepted"

    async def seed(self, first: Completion) -> str:
        if "seed_dropped" in first.adjustments:
            return "refused: only the journal repeats a run"
        if (await self._ask([STORY])).text != first.text:
            return "ignored or inexact: only the journal repeats a run"
        other = await self._ask([STORY], seed=2)
        return "honoured" if other.text != first.text else "unclear: two seeds gave one reply"

    async def logprobs(self) -> str:
        return "ignored" if (await self._ask([STORY], logprobs=True)).logprob is None else "reported"

    async def tools(self) -> str:
        request = Request([{"role": "user", "content": "Read the clock in Oslo."}], seed=1, tools=[TOOL])
        reply = await self._remote.complete(self.spec, request)
        return "refused" if reply.status == NO_TOOLS else "called" if reply.tool_calls else "accepted, but not called"

    async def long_prompt(self, words: int) -> str:
        reply = await self._ask([{"role": "user", "content": "word " * words + "\nSay OK."}])
        if "prompt_cut" in reply.adjustments:
            return f"{words} words are silently cut to {reply.prompt_tokens} tokens: raise the server's context length"
        if ESTIMATED in reply.adjustments:
            return f"{words} words are accepted, but without usage a cut cannot be seen"
        return f"{words} words are " + ("refused as too long" if reply.status in DECLINED else "read whole")

    async def _ask(self, messages: list[Message], seed: int = 1, **settings: Any) -> Completion:
        return await self._remote.complete(self.spec.changed(settings), Request(messages, seed))
