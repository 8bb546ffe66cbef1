"""An endpoint that someone else runs."""

from typing import Any

from mootlab.errors import InputError
from mootlab.models.calls import Completion, Request
from mootlab.models.client import Client
from mootlab.models.keys import api_key
from mootlab.models.spec import ModelSpec

CONCURRENCY = 96

# These vary while the weights stay the same. Ollama's `created` is the exception: it dates the weights.
VOLATILE = {"created", "permission", "max_model_len", "n_ctx", "pricing", "status"}


class Remote:
    def __init__(self, specs: list[ModelSpec]) -> None:
        first = specs[0]
        self.concurrency = min((spec.concurrency for spec in specs if spec.concurrency), default=CONCURRENCY)
        self._client = Client(str(first.base_url), api_key(str(first.base_url), first.api_key_env), self.concurrency)
        self._cards: dict[str, dict[str, Any]] = {}

    async def identify(self, spec: ModelSpec) -> dict[str, Any]:
        self._cards = self._cards or {card.get("id", ""): card for card in await self._client.listed_models()}
        name = self._name(spec)
        # llama.cpp answers to any name, and Ollama adds a tag.
        sole = next(iter(self._cards.values())) if len(self._cards) == 1 else {}
        card = self._cards.get(name) or self._cards.get(f"{name}:latest") or sole
        identity: dict[str, Any] = {"name": name, "reported": _stable(card)}
        if parent := self._cards.get(card.get("parent") or ""):
            identity["parent"] = _stable(parent)
        if card.get("owned_by") == "library":
            identity["created"] = card.get("created")
        return identity

    async def complete(self, spec: ModelSpec, request: Request) -> Completion:
        return await self._client.complete({"model": self._name(spec), **spec.sampling, **request.body()}, spec)

    async def close(self) -> None:
        await self._client.close()

    def _name(self, spec: ModelSpec) -> str:
        if not spec.name and len(self._cards) != 1:
            listed = ", ".join(list(self._cards)[:20]) or "no model; does model.base_url end in /v1?"
            raise InputError(f"Set model.name. {spec.base_url} lists {listed}")
        return spec.name or next(iter(self._cards))


def _stable(card: dict[str, Any]) -> dict[str, Any]:
    kept = {name: value for name, value in sorted(card.items()) if name not in VOLATILE}
    return {name: _stable(value) if isinstance(value, dict) else value for name, value in kept.items()}
