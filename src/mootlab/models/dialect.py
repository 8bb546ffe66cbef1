"""Ways to change a request that a server has refused, each with the complaint that calls for it."""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from mootlab.models.calls import Message
from mootlab.models.faults import Failure

Body = dict[str, Any]
SCHEMA_IN_PROMPT = "schema_in_prompt"  # also ends the name of each adjustment that puts it there


def _without(body: Body, field: str) -> Body:
    return {name: value for name, value in body.items() if name != field}


def _newer_token_limit(body: Body) -> Body:
    return {"max_completion_tokens" if name == "max_tokens" else name: value for name, value in body.items()}


def _is_text(message: Message) -> bool:
    return message["role"] != "tool" and isinstance(message.get("content"), str) and not message.get("tool_calls")


def _joined(first: Message, second: Message) -> Message:
    texts = (f"{each['name']}: {each['content']}" if each.get("name") else each["content"] for each in (first, second))
    return {"role": first["role"], "content": "\n\n".join(texts)}


def _merge_turns(body: Body) -> Body:
    merged: list[Message] = []
    for message in body["messages"]:
        if message["role"] == "assistant" and all(earlier["role"] == "system" for earlier in merged):
            merged.append({"role": "user", "content": "Begin."})
        if merged and merged[-1]["role"] == message["role"] and _is_text(merged[-1]) and _is_text(message):
            merged[-1] = _joined(merged[-1], message)
        else:
            merged.append(message)
    return body | {"messages": merged}


def _fold_system(body: Body) -> Body:
    messages = [each | {"role": "user"} if each["role"] == "system" else each for each in body["messages"]]
    return body if messages == body["messages"] else _merge_turns(body | {"messages": messages})


def _schema_in_prompt(body: Body) -> Body:
    if "response_format" not in body:
        return body
    schema = json.dumps(body["response_format"]["json_schema"]["schema"], ensure_ascii=False)
    wanted = {
        "role": "user",
        "content": f"Reply with one JSON object, and nothing else, that fits this schema:\n{schema}",
    }
    *earlier, last = body["messages"]
    ending = [_joined(last, wanted)] if last["role"] == "user" and _is_text(last) else [last, wanted]
    return body | {"messages": [*earlier, *ending]}


def _schema_only_in_prompt(body: Body) -> Body:
    return _without(_schema_in_prompt(body), "response_format")


class Adjustment(NamedTuple):
    complaint: str | None  # a regular expression; None where the server does not complain
    change: Callable[[Body], Body]
    lasting: bool = True  # whether the next request would meet the same complaint


ADJUSTMENTS = {
    "max_completion_tokens": Adjustment(r"max_completion_tokens", _newer_token_limit),
    "turns_merged": Adjustment(r"must alternate|alternate between|successive user|first message must", _merge_turns),
    # Some templates count a system turn as a break in the alternation.
    "system_folded": Adjustment(
        r"system (role|message|prompt|instruction)|support 'system'|only user and assistant|must alternate",
        _fold_system,
    ),
    "invalid_schema_in_prompt": Adjustment(
        r"invalid.{0,20}schema|schema (contains|conversion)|(parse|into a|compile) grammar|grammar error",
        _schema_only_in_prompt,
        lasting=False,
    ),
    "refused_schema_in_prompt": Adjustment(
        r"response.format|json_schema|grammar|structured.output", _schema_only_in_prompt
    ),
    SCHEMA_IN_PROMPT: Adjustment(None, _schema_in_prompt),
    "seed_dropped": Adjustment(r"\bseed\b", lambda body: _without(body, "seed")),
}


def adjusted(body: Body, names: Iterable[str]) -> tuple[Body, list[str]]:
    """The body to send, and the names of the adjustments that changed it, in the order of the table."""
    applied = []
    for name in sorted(names, key=list(ADJUSTMENTS).index):
        if (changed := ADJUSTMENTS[name].change(body)) != body:
            body = changed
            applied.append(name)
    return body, applied


def remedy(sent: Body, failure: Failure, tried: set[str]) -> str | None:
    """An adjustment, not yet tried, that answers the server's complaint."""
    # llama.cpp reports a chat template's objection as its own error. Any other 500 may pass by itself.
    names = {400: [*ADJUSTMENTS], 422: [*ADJUSTMENTS], 500: ["turns_merged", "system_folded"]}
    for name in names.get(failure.status or 0, []):
        pattern, change, _ = ADJUSTMENTS[name]
        if name not in tried and pattern and re.search(pattern, failure.text, re.I) and change(sent) != sent:
            return name
    return None
