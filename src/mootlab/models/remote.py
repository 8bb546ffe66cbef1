"""An endpoint that someone else runs. It may ignore a schema or cut a prompt without saying so."""

import asyncio
import json
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import urlsplit

from mootlab.errors import InputError, warn_once
from mootlab.models.calls import ESTIMATED, SCHEMA_PROBE, Completion, Request
from mootlab.models.client import Client
from mootlab.models.dialect import NEUTRAL_SAMPLING, SCHEMA_IN_PROMPT
from mootlab.models.identity import stable
from mootlab.models.keys import ANTHROPIC, api_key
from mootlab.models.replicas import Cards
from mootlab.models.spec import ModelSpec, per_minute, repository, strictest

CONCURRENCY = 96
ENFORCE_SCHEMAS = {"vllm", "llamacpp"}  # as servers name themselves in `owned_by`
SMALLEST_CONTEXT = 256


class Remote:
    def __init__(self, specs: list[ModelSpec]) -> None:
        urls = specs[0].urls
        each = strictest(specs, "concurrency") or CONCURRENCY
        self.concurrency = each * len(urls)
        self.client = Client(urls, api_key(urls, specs[0].api_key_env), each, **per_minute(specs))
        self._cards: Cards = {}
        self._enforces: dict[str, bool] = {}  # by model, once it is known
        self._probing = asyncio.Lock()
        self._cuts = False

    async def identify(self, spec: ModelSpec) -> dict[str, Any]:
        self._cards = await self.client.replicas.cards()
        name, card = self.name(spec), self.card(spec)
        identity: dict[str, Any] = {"name": name, "reported": stable(card)}
        if parent := self._cards.get(card.get("parent") or ""):
            identity["parent"] = stable(parent)
        # Ollama's `created` dates the weights on that machine.
        if card.get("owned_by") == "library" and len(spec.urls) == 1:
            identity["created"] = card.get("created")
        if spec.adapter and not card.get("parent"):
            raise InputError(
                f"{spec.where} does not list the adapter {spec.adapter}, and Mootlab cannot load one there. Serve it "
                "with vLLM's --lora-modules, or leave `adapter` out and give the name that it is served under."
            )
        if card.get("owned_by") in ENFORCE_SCHEMAS:
            self._enforces[name] = True
        if urlsplit(spec.urls[0]).hostname == ANTHROPIC:
            self._ignores_schemas(name)
        return identity

    async def complete(self, spec: ModelSpec, request: Request) -> Completion:
        completion = await self._ask(spec, request)
        trusted = self._enforces.get(self.name(spec))
        if not trusted and _strays(completion, request) and not await self.enforces(spec):
            completion = await self._ask(spec, request)
        if self._may_be_cut(request, completion) and await self._was_cut(spec, request, completion):
            self._cuts = True
            warn_once(
                f"{spec.where} silently cuts long prompts; such calls are recorded as overflows. Raise its context "
                "length (for Ollama, OLLAMA_CONTEXT_LENGTH or the model's num_ctx) and run again."
            )
            discarded = replace(completion, status="overflow", text="", thinking="", tool_calls=None)
            return _marked(replace(discarded, error="the server cut the prompt"), "prompt_cut")
        return completion

    async def close(self) -> None:
        await self.client.close()

    def name(self, spec: ModelSpec) -> str:
        if spec.adapter:
            folder = Path(spec.adapter).parts
            for name, card in self._cards.items():
                if card.get("parent") and PurePath(card.get("root") or "").parts[-len(folder) :] == folder:
                    return name
        if not spec.name and len(self._cards) != 1:
            listed = ", ".join(list(self._cards)[:20]) or "no model; does model.base_url end in /v1?"
            raise InputError(f"Set model.name. {spec.where} lists {listed}")
        name = spec.name or next(iter(self._cards))
        return repository(name) if name not in self._cards and repository(name) in self._cards else name

    def card(self, spec: ModelSpec) -> dict[str, Any]:
        # llama.cpp answers to any name, and Ollama adds a tag.
        name, sole = self.name(spec), next(iter(self._cards.values())) if len(self._cards) == 1 else {}
        return self._cards.get(name) or self._cards.get(f"{name}:latest") or sole

    async def enforces(self, spec: ModelSpec) -> bool:
        """Whether replies follow `response_format`. One stray reply does not prove that they do not, so we ask."""
        async with self._probing:
            name = self.name(spec)
            if name not in self._enforces:
                probe = await self._ask(spec.changed({"max_tokens": max(spec.max_tokens, 64)}), SCHEMA_PROBE)
                if has_fields(probe.text, str(SCHEMA_PROBE.schema)) and SCHEMA_IN_PROMPT not in probe.adjustments:
                    self._enforces[name] = True
                else:
                    self._ignores_schemas(name)
            return self._enforces[name]

    def _ignores_schemas(self, name: str) -> None:
        self._enforces[name] = False
        self.client.negotiations[name].learnt.add(SCHEMA_IN_PROMPT)

    async def _ask(self, spec: ModelSpec, request: Request) -> Completion:
        neutral = NEUTRAL_SAMPLING.get(str(self.card(spec).get("owned_by")), {})
        body = {"model": self.name(spec), **neutral, **spec.sampling, **request.body()}
        # Every call that goes before the probe is answered may be wasted, so it skips the queue.
        completion = await self.client.complete(body, spec, request.affinity, urgent=request is SCHEMA_PROBE)
        return _marked(completion, "neutral_sampling") if neutral else completion

    def _may_be_cut(self, request: Request, completion: Completion) -> bool:
        counted = completion.prompt_tokens
        if not counted or ESTIMATED in completion.adjustments:
            return False
        texts = [message["content"] for message in request.messages if isinstance(message.get("content"), str)]
        size = sum(map(len, texts))
        if self._cuts or self.client.is_ollama:
            return size > SMALLEST_CONTEXT or bool(request.tools)
        # Elsewhere a second call may cost money, so only a count that no common tokenizer would give earns one.
        if not SMALLEST_CONTEXT <= counted < size / 5:
            return False
        return counted < size / 10 or counted < sum(len(text.split()) for text in texts)

    async def _was_cut(self, spec: ModelSpec, request: Request, completion: Completion) -> bool:
        """A server cuts to a length or drops the oldest turns. Either way, a longer first turn counts the same."""
        messages = list(request.messages)
        first = next((index for index, message in enumerate(messages) if message["role"] != "system"), 0)
        messages[first] = messages[first] | {"content": f"{messages[first].get('content') or ''} one two three four"}
        # OpenAI's reasoning models answer a limit of one token with an error.
        brief = spec.changed({"max_tokens": 1 if self.client.is_ollama else 16})
        longer = await self._ask(brief, replace(request, messages=messages))
        return longer.prompt_tokens == completion.prompt_tokens


def _marked(completion: Completion, adjustment: str) -> Completion:
    return replace(completion, adjustments=f"{completion.adjustments} {adjustment}".strip())


def _strays(completion: Completion, request: Request) -> bool:
    """The reply is not what its schema would have forced, and the prompt did not show the schema either."""
    if not request.schema or completion.tool_calls or SCHEMA_IN_PROMPT in completion.adjustments:
        return False
    if completion.status == "truncated":
        return completion.text[:1] not in ("", "{")
    return completion.status == "ok" and not has_fields(completion.text, request.schema)


def has_fields(text: str, schema: str) -> bool:
    try:
        return set(json.loads(schema).get("required", ())) <= json.loads(text).keys()
    except ValueError, AttributeError, RecursionError:
        return False
