"""Sort a server's errors by what to do about them."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from typing import Any

from mootlab.errors import RunStopped


class Fault(Enum):
    TRANSIENT = auto()  # try again
    BUSY = auto()  # try again, with fewer calls at once
    # A control call decides whether the rest concern one request or all. They differ only in their advice.
    REJECTED = auto()
    KEY = auto()
    CREDIT = auto()
    ADDRESS = auto()
    SETTING = auto()


PASSING = (Fault.TRANSIENT, Fault.BUSY)


class Failure(Exception):
    """One attempt went wrong. Its text holds no key."""

    def __init__(self, fault: Fault, text: str, status: int | None = None, wait: float | None = None) -> None:
        super().__init__(" ".join(text.split())[:400])
        self.fault, self.text, self.status, self.wait = fault, text, status, wait

    def stop(self, url: str) -> RunStopped:
        return RunStopped(f"{url} {ADVICE[self.fault]}. It said: {self}")


ADVICE = {
    Fault.REJECTED: "fails even a trivial call with these settings",
    Fault.KEY: "refused the API key, or got none. Put the key in the environment or .env, and name its variable in "
    "model.api_key_env. Unless this is the key's own provider, also run `mootlab trust VARIABLE URL`",
    Fault.CREDIT: "says that the credit or quota is exhausted",
    Fault.ADDRESS: "has no such route or model. Check model.base_url (it usually ends in /v1) and model.name",
    Fault.SETTING: "refused a setting. Change it in the study, or leave it unsent, as in `temperature: null`",
}

_CREDIT = re.compile(
    r"insufficient[ _](quota|credit|balance|funds)|credit balance|(more|enough) credits|billing_hard_limit"
    r"|specified API usage limits",
    re.I,
)
_KEY = re.compile(r"invalid_api_key|API key not valid|Incorrect API key", re.I)
_MODEL = re.compile(r"model_not_found|Server is pinned to|not a valid model", re.I)
_OVERFLOW = re.compile(
    r"context[ _](length|size|window|limit)|maximum model length|prompt is too long|string_above_max_length"
    r"|`inputs` (tokens|must have less)|token count|too many tokens|max_tokens must be at least",
    re.I,
)
_FILTERED = re.compile(r"content_filter|content_policy|invalid_prompt|block_?reason", re.I)
_SETTING = re.compile(
    r"unsupported_(value|parameter)|unknown_parameter|Unexpected fields|Unrecognized request argument"
    r"|\b(temperature|top_p|logprobs|max_tokens)\b",
    re.I,
)
_TOOLS = re.compile(r"\btools\b|\btool.(choice|use|calling)|function.calling", re.I)


def classify(status: int, body: str) -> Fault:
    if status in (408, 409) or (status >= 500 and status != 529):
        return Fault.TRANSIENT
    if status == 402 or _CREDIT.search(body):
        return Fault.CREDIT
    if status in (429, 529):
        return Fault.BUSY
    if status in (401, 403) or _KEY.search(body):
        return Fault.KEY
    if status in (404, 405) or status < 400 or _MODEL.search(body):
        return Fault.ADDRESS
    return Fault.SETTING if _SETTING.search(body) else Fault.REJECTED


def refusal_status(failure: Failure, body: dict[str, Any]) -> str:
    """The name for one request's lasting refusal."""
    for status, pattern in (("overflow", _OVERFLOW), ("filtered", _FILTERED)):
        if _says(pattern, failure, body):
            return status
    return "overflow" if failure.status == 413 else "rejected"


def lacks_credit(failure: Failure, body: dict[str, Any]) -> bool:
    """Gateways reserve the cost of each call, so what is left may pay for a control and for no real question."""
    return failure.status == 402 or _says(_CREDIT, failure, body)


def _says(words: re.Pattern[str], failure: Failure, body: dict[str, Any]) -> bool:
    """Words that the request itself holds may be an echo."""
    asked = str(body["messages"]).lower()
    return any(found[0].lower() not in asked for found in words.finditer(failure.text))


def refuses_tools(failure: Failure) -> bool:
    return bool(_TOOLS.search(failure.text))


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The wait in seconds that a response asks for."""
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return None
