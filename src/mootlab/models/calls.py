"""What goes to a model and what comes back."""

import json
from dataclasses import dataclass
from typing import Any

from mootlab.tasks.grading import split_thinking

Message = dict[str, Any]

# The server declined the request, and would decline it again.
REFUSALS = ("overflow", "filtered")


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
            wanted = {"name": "reply", "strict": True, "schema": json.loads(self.schema)}
            body["response_format"] = {"type": "json_schema", "json_schema": wanted}
        if self.tools:
            body["tools"] = self.tools
        return body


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
    adjustments: str = ""  # how the request was changed to suit the server

    @classmethod
    def read(cls, payload: dict[str, Any], seconds: float, adjustments: str = "") -> "Completion":
        choice = payload["choices"][0]
        message, usage = choice["message"], payload.get("usage") or {}
        thinking, text = split_thinking(message.get("content") or "")
        logprobs = [token["logprob"] for token in (choice.get("logprobs") or {}).get("content") or []]
        statuses = {"length": "truncated", "content_filter": "filtered"}
        return cls(
            status=statuses.get(choice.get("finish_reason"), "ok"),
            text=storable(text.strip()),
            thinking=storable(message.get("reasoning") or message.get("reasoning_content") or thinking),
            tool_calls=json.dumps(message["tool_calls"]) if message.get("tool_calls") else None,
            logprob=sum(logprobs) / len(logprobs) if logprobs else None,
            prompt_tokens=usage.get("prompt_tokens") or 0,
            completion_tokens=usage.get("completion_tokens") or 0,
            cached_tokens=(usage.get("prompt_tokens_details") or {}).get("cached_tokens"),
            reasoning_tokens=(usage.get("completion_tokens_details") or {}).get("reasoning_tokens"),
            seconds=seconds,
            served=payload.get("model") or "",
            adjustments=adjustments,
        )


def storable(text: str) -> str:
    """JSON can carry half of a surrogate pair, which a table cannot."""
    return text.encode(errors="replace").decode()
