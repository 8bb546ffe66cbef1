"""Ways to change a request that a server has refused, each with the complaint that suggests it."""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from mootlab.models.calls import Message
from mootlab.models.faults import Failure

Body = dict[str, Any]
SCHEMA_IN_PROMPT = "schema_in_prompt"  # also ends the name of each adjustment that puts it there
OWN_SCHEMA = "invalid_schema_in_prompt"
LONGEST_DESCRIPTION = 1024  # of a tool, on Azure

# Left to themselves, these servers sample as the model's own files or their flags say. By their `owned_by`.
_UNSHAPED = {"temperature": 1.0, "top_p": 1.0, "min_p": 0.0, "presence_penalty": 0.0, "frequency_penalty": 0.0}
NEUTRAL_SAMPLING = {
    "vllm": _UNSHAPED | {"top_k": -1, "repetition_penalty": 1.0},
    "sglang": _UNSHAPED | {"top_k": -1, "repetition_penalty": 1.0},
    "llamacpp": _UNSHAPED | {"top_k": 0, "repeat_penalty": 1.0, "typical_p": 1.0},
}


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


def _descriptions_in_prompt(body: Body) -> Body:
    tools, moved = [], []
    for tool in body.get("tools", ()):
        function = tool["function"]
        if len(description := function.get("description") or "") > LONGEST_DESCRIPTION:
            moved.append(f"The tool {function['name']}: {description}")
            tool = tool | {"function": function | {"description": description[:LONGEST_DESCRIPTION]}}
        tools.append(tool)
    if not moved:
        return body
    first, *later = body["messages"]
    described = {"role": "system", "content": "\n\n".join(moved)}
    opening = [_joined(first, described)] if first["role"] == "system" and _is_text(first) else [described, first]
    return body | {"tools": tools, "messages": [*opening, *later]}


def _one_call_a_turn(body: Body) -> Body:
    """Each later call of a step becomes a turn of its own, just before its result."""
    messages, later = [], {}
    for message in body["messages"]:
        if message.get("tool_calls"):
            first, *others = message["tool_calls"]
            message, later = message | {"tool_calls": [first]}, {call.get("id"): call for call in others}
        elif call := later.pop(message.get("tool_call_id"), None):
            messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append(message)
    return body | {"messages": messages}


class Adjustment(NamedTuple):
    complaint: str | None  # a regular expression; None where it is never searched for
    change: Callable[[Body], Body]
    for_templates: bool = False  # it answers a chat template's objection

    def answers(self, failure: Failure) -> bool:
        return bool(self.complaint and re.search(self.complaint, failure.text, re.I))


# Where a complaint suggests none they are tried in this order, which ends with the one that a server may itself refuse.
ADJUSTMENTS = {
    "tool_descriptions_in_prompt": Adjustment(r"description", _descriptions_in_prompt),
    "tool_calls_split": Adjustment(r"single tool.call", _one_call_a_turn, for_templates=True),
    "turns_merged": Adjustment(
        r"must alternate|alternate between|successive user|first message must", _merge_turns, for_templates=True
    ),
    # Some templates count a system turn as a break in the alternation.
    "system_folded": Adjustment(
        r"system (role|message|prompt|instruction)|support 'system'|only user and assistant|must alternate",
        _fold_system,
        for_templates=True,
    ),
    OWN_SCHEMA: Adjustment(None, _schema_only_in_prompt),
    "refused_schema_in_prompt": Adjustment(r"response.format|schema|grammar|structured.output", _schema_only_in_prompt),
    SCHEMA_IN_PROMPT: Adjustment(None, _schema_in_prompt),
    "seed_dropped": Adjustment(r"\bseed\b", lambda body: _without(body, "seed")),
    "max_completion_tokens": Adjustment(r"max_completion_tokens", _newer_token_limit),
}


def adjusted(body: Body, names: Iterable[str]) -> tuple[Body, list[str]]:
    """The body to send, and the names of the adjustments that changed it, in the order of the table."""
    applied = []
    for name in sorted(names, key=list(ADJUSTMENTS).index):
        if (changed := ADJUSTMENTS[name].change(body)) != body:
            body = changed
            applied.append(name)
    return body, applied
