"""From a server's response to a completion. Only a reply that is known to be whole has the status `ok`."""

import json
import math
import re
import time
from contextlib import suppress
from typing import Any

from mootlab.models.calls import (
    ESTIMATED,
    NO_TOOLS,
    REFUSED,
    Completion,
    Message,
    estimated_tokens,
    storable,
    storable_json,
    token_count,
)
from mootlab.models.faults import Failure, Fault, classify
from mootlab.tasks.reading import split_thinking

_FINISHED = re.compile(
    r"stop(ped|_sequence|_token)?|(tool|function)_(calls?|use)|eos(_token)?|end(_turn)?|completed?|finished|normal"
)
_CUT_SHORT = {
    REFUSED: re.compile("refus"),
    "filtered": re.compile("filter|safety|recitation|block|prohibit|sensitive|guardrail|spii|moderat|policy"),
    "truncated": re.compile("length|token|context|repetition"),
}
_EXCUSES = ("message", "msg", "detail", "base_resp", "prompt_feedback", "promptFeedback")  # for having no choices
_BROKEN_OFF = re.compile("error|abort|fail|cancel|time|resource|overload")
_CALL_OPENS = re.compile(r'\{\s*"(?:name|arguments|parameters|type)"')
_CALL_MARKUP = re.compile(r"[<\[]\W{0,2}(?:tool.?call|function[=_]|python_tag|invoke\b)|```tool_", re.I)


def read_response(raw: bytes, sent: dict[str, Any], seconds: float, adjustments: list[str]) -> Completion:
    """Raises a `Failure` that names the cause if the response holds no reply."""
    try:
        return _completion(_decoded(raw), sent, seconds, list(adjustments))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        excerpt = raw[:300].decode(errors="replace")
        raise Failure(Fault.TRANSIENT, f"a reply that is not a chat completion ({error}): {excerpt}") from None


def _decoded(raw: bytes) -> dict[str, Any]:
    payload = json.loads(raw)
    if b"\\ud" in raw or b"\\uD" in raw or b"\xed" in raw:
        payload = storable_json(payload)
    choice = (payload.get("choices") or [{}])[0]
    error = payload.get("error") or choice.get("error")
    if error or (not choice and any(map(payload.get, _EXCUSES))):
        code = token_count(error.get("code") if isinstance(error, dict) else payload.get("code"))
        status, text = code if code and 400 <= code < 600 else 400, json.dumps(error or payload, ensure_ascii=False)
        raise Failure(classify(status, text), f"HTTP 200 with the error {text}", status)
    return payload


def _completion(payload: dict[str, Any], sent: dict[str, Any], seconds: float, adjustments: list[str]) -> Completion:
    if not payload.get("choices"):
        raise ValueError("it has no choices")
    choice = payload["choices"][0]
    message = choice.get("message") or {}
    content = message.get("content") or ""
    tagged, text = split_thinking(_text(content, "text"))
    thinking = _text(message.get("reasoning") or message.get("reasoning_content") or "", "text") or tagged
    thinking, text = thinking or _chunks(content, "thinking"), text.strip()
    calls = [call | {"function": dict(call["function"])} for call in message.get("tool_calls") or ()]
    reason, error = str(choice.get("finish_reason") or ""), ""
    if refusal := _text(message.get("refusal") or "", "refusal") or _chunks(content, "refusal"):
        status, text = REFUSED, refusal
    elif (status := _status(reason, whole=bool(calls) or _is_json(text))) != "ok":
        error = f"the finish reason was {reason}"
    elif not message:
        raise ValueError("its choice has no message")
    elif thinking and not (text or calls):
        # A reasoning parser that waits for its closing tag files the whole reply as thought.
        if _is_json(thinking):
            text, thinking = thinking.strip(), ""
            adjustments.append("answer_in_reasoning")
        else:
            error = "the server sent reasoning and no answer; check its reasoning parser"
    elif sent.get("tools") and not calls:
        names = [tool["function"]["name"] for tool in sent["tools"]]
        if calls := _written_calls(text, names):
            text = ""
            adjustments.append("tool_calls_in_text")
        elif _CALL_MARKUP.search(text) or re.match(rf"\W*({'|'.join(map(re.escape, names))})[(\[{{]", text):
            status, error = NO_TOOLS, "the server leaves tool calls as text"
    return Completion(
        status=status,
        text=text,
        thinking=thinking,
        tool_calls=json.dumps(calls) if calls else None,
        logprob=_mean_logprob(choice),
        **_usage(payload.get("usage") or {}, sent, message, adjustments),
        seconds=seconds,
        served=str(payload.get("model") or ""),
        adjustments=" ".join(adjustments),
        error=error,
        created=time.time(),
    )


def _status(reason: str, whole: bool) -> str:
    """Without a reason, only the reply's own form can show that it is `whole`."""
    word = reason.strip().lower()
    if _FINISHED.fullmatch(word) or (whole and not word):
        return "ok"
    for status, pattern in _CUT_SHORT.items():
        if pattern.search(word):
            return status
    fault = Fault.TRANSIENT if _BROKEN_OFF.search(word) else Fault.REJECTED
    raise Failure(fault, f"a reply that is not known to be whole: its finish reason is {reason or 'missing'}")


def _text(content: Any, kind: str) -> str:
    if not isinstance(content, str | list):
        raise TypeError(f"its content is {type(content).__name__}, not text")
    return content if isinstance(content, str) else _chunks(content, kind)


def _chunks(content: Any, kind: str) -> str:
    """The text of one kind in a list of chunks, which may be nested."""
    chunks = [{"text": each} if isinstance(each, str) else each for each in content if isinstance(content, list)]
    wanted = (each for each in chunks if str(each.get("type", "text")).removeprefix("output_") == kind)
    return "".join(_text(each.get(kind) or each.get("text") or "", "text") for each in wanted)


def _is_json(text: str) -> bool:
    with suppress(ValueError):
        return isinstance(json.loads(text), dict)
    return False


def _written_calls(text: str, names: list[str]) -> list[dict[str, Any]]:
    """The calls that a server with no tool parser leaves in the text, as JSON inside a model's own markup."""
    calls, end, marked = [], 0, _CALL_MARKUP.search(text)
    may_hold_calls = marked or text[:1] in "{[" or "```" in text
    while may_hold_calls and (opening := _CALL_OPENS.search(text, end)):
        try:
            found, end = json.JSONDecoder().raw_decode(text, opening.start())
        except ValueError:
            return []
        found = found.get("function") if isinstance(found.get("function"), dict) else found
        arguments = found.get("arguments", found.get("parameters", {}))
        if found.get("name") in names or ("name" in found and marked):
            written = arguments if isinstance(arguments, str) else json.dumps(arguments)
            calls.append({"type": "function", "function": {"name": storable(str(found["name"])), "arguments": written}})
    return calls


def _usage(usage: dict[str, Any], sent: dict[str, Any], message: Message, adjustments: list[str]) -> dict[str, Any]:
    usage = {"prompt_tokens": usage.get("input_tokens"), "completion_tokens": usage.get("output_tokens")} | usage
    prompt, completion, total = (token_count(usage.get(f"{part}_tokens")) for part in ("prompt", "completion", "total"))
    reasoning = token_count((usage.get("completion_tokens_details") or {}).get("reasoning_tokens"))
    # Gemini and xAI count hidden reasoning in the total alone.
    if prompt and total and (hidden := total - prompt - (completion or 0)) > 0:
        reasoning, completion = reasoning or (None if completion is None else hidden), total - prompt
    if not prompt or completion is None:
        adjustments.append(ESTIMATED)
    return {
        "prompt_tokens": prompt or estimated_tokens([*sent["messages"], *sent.get("tools", [])]),
        "completion_tokens": completion if prompt and completion is not None else estimated_tokens([message]),
        "cached_tokens": token_count((usage.get("prompt_tokens_details") or {}).get("cached_tokens")),
        "reasoning_tokens": reasoning,
    }


def _mean_logprob(choice: dict[str, Any]) -> float | None:
    tokens = (choice.get("logprobs") or {}).get("content") or ()
    known = [float(token["logprob"]) for token in tokens if token.get("logprob") is not None]
    return mean if known and math.isfinite(mean := sum(known) / len(known)) else None
