"""What goes to a model and what comes back."""

import json
import math
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

Message = dict[str, Any]

NO_TOOLS = "no_tools"
# The server declined the request, and would decline it again.
DECLINED = ("overflow", "filtered", "rejected", NO_TOOLS)
REFUSED = "refused"  # by the model, in words of its own
EFFECT = "effect"  # what a function of the user's returned, which is kept like a reply
CRASHED = "crashed"  # marks an effect that only a replay reuses
ESTIMATED = "usage_estimated"


@dataclass(frozen=True, slots=True)
class Request:
    messages: list[Message]
    seed: int
    schema: str | None = None  # JSON Schema, as text
    tools: list[dict[str, Any]] | None = None
    affinity: str = ""  # requests with the same affinity start alike; not part of the key
    unsent_schema: str | None = None  # of a reply in prose, from which a plan makes one up

    def body(self) -> dict[str, Any]:
        body: dict[str, Any] = {"messages": self.messages, "seed": self.seed}
        if self.schema:
            body["response_format"] = _response_format(self.schema)
        if self.tools:
            body["tools"] = self.tools
        return body


@lru_cache(maxsize=4096)
def _response_format(schema: str) -> dict[str, Any]:
    return {"type": "json_schema", "json_schema": {"name": "reply", "strict": True, "schema": json.loads(schema)}}


_PROBED = {"probe": {"type": "string", "enum": ["enforced"]}}
SCHEMA_PROBE = Request(
    [{"role": "user", "content": "Say hello."}],
    seed=0,
    schema=json.dumps({"type": "object", "properties": _PROBED, "required": ["probe"], "additionalProperties": False}),
)


@dataclass(frozen=True)
class Completion:
    status: str = "ok"  # or truncated, REFUSED, or one of DECLINED
    text: str = ""
    thinking: str = ""
    tool_calls: str | None = None  # JSON
    logprob: float | None = None  # mean over the reply's tokens
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_tokens: int | None = None  # None: the server did not say
    reasoning_tokens: int | None = None
    seconds: float = 0.0
    served: str = ""  # the model that the reply says it came from
    adjustments: str = ""  # how the call was changed to suit the server, as names with spaces between
    error: str = ""  # why there is no usable reply, in the server's words
    created: float | None = None  # when it arrived, in seconds since 1970; format 1 did not say
    weights: str = ""  # the fingerprint of the model's identity; format 1 did not say

    @classmethod
    def stored(cls, fields: dict[str, Any]) -> Completion:
        """From a journal or a table. Format 1 kept some fields just as the server sent them."""
        if "created" not in fields:
            counts = {name: token_count(fields.get(name)) for name in ("cached_tokens", "reasoning_tokens")}
            calls = fields.get("tool_calls") and json.dumps(storable_json(json.loads(fields["tool_calls"])))
            fields = fields | counts | {"tool_calls": calls, "served": str(fields.get("served", ""))}
        return cls(**fields)


def token_count(given: Any) -> int | None:
    with suppress(TypeError, ValueError, OverflowError):
        return count if 0 <= (count := int(float(given))) < 2**40 else None
    return None


def estimated_tokens(messages: list[Message]) -> int:
    """Four bytes a token, which is about right for English."""
    size = sum(len(str(part).encode(errors="replace")) for message in messages for part in message.values() if part)
    return math.ceil(size / 4)


def storable(text: str) -> str:
    """JSON can carry half of a surrogate pair, which a table cannot."""
    return text.encode(errors="replace").decode()


def storable_json(value: Any) -> Any:
    return json.loads(storable(json.dumps(value, ensure_ascii=False)))
