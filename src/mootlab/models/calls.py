"""What goes to a model and what comes back."""

import json
import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from mootlab.tasks.grading import split_thinking

Message = dict[str, Any]

NO_TOOLS = "no_tools"
# The server declined the request, and would decline it again.
REFUSALS = ("overflow", "filtered", NO_TOOLS)
ESTIMATED = "usage_estimated"
_STATUSES = {"length": "truncated", "model_length": "truncated", "content_filter": "filtered"}


@dataclass(frozen=True, slots=True)
class Request:
    messages: list[Message]
    seed: int
    schema: str | None = None  # JSON Schema, as text
    tools: list[dict[str, Any]] | None = None
    affinity: str = ""  # requests with the same affinity start alike; not part of the key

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


@dataclass(frozen=True)
class Completion:
    status: str = "ok"  # or truncated, or one of REFUSALS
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

    @classmethod
    def read(
        cls, payload: dict[str, Any], sent: dict[str, Any], seconds: float, adjustments: list[str]
    ) -> "Completion":
        choice = payload["choices"][0]
        message, usage = choice["message"], payload.get("usage") or {}
        thinking, text = split_thinking(message.get("content") or "")
        logprobs = [token["logprob"] for token in (choice.get("logprobs") or {}).get("content") or []]
        if choice.get("finish_reason") in ("error", "abort"):
            raise ValueError("the server broke off its reply")
        prompt_tokens, completion_tokens = usage.get("prompt_tokens"), usage.get("completion_tokens")
        if not prompt_tokens or completion_tokens is None:
            adjustments = [*adjustments, ESTIMATED]
            prompt_tokens = prompt_tokens or estimated_tokens([*sent["messages"], *sent.get("tools", [])])
            completion_tokens = completion_tokens or estimated_tokens([message])
        return cls(
            status="filtered" if message.get("refusal") else _STATUSES.get(choice.get("finish_reason"), "ok"),
            text=storable(text.strip()),
            thinking=storable(message.get("reasoning") or message.get("reasoning_content") or thinking),
            tool_calls=json.dumps(message["tool_calls"]) if message.get("tool_calls") else None,
            logprob=sum(logprobs) / len(logprobs) if logprobs else None,
            prompt_tokens=int(prompt_tokens),
            completion_tokens=int(completion_tokens),
            cached_tokens=(usage.get("prompt_tokens_details") or {}).get("cached_tokens"),
            reasoning_tokens=(usage.get("completion_tokens_details") or {}).get("reasoning_tokens"),
            seconds=seconds,
            served=payload.get("model") or "",
            adjustments=" ".join(adjustments),
        )


def estimated_tokens(messages: list[Message]) -> int:
    """Four bytes a token, which is about right for English."""
    return math.ceil(
        sum(len(str(part).encode(errors="replace")) for message in messages for part in message.values() if part) / 4
    )


def storable(text: str) -> str:
    """JSON can carry half of a surrogate pair, which a table cannot."""
    return text.encode(errors="replace").decode()
