"""Sort a server's errors by what to do about them."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from enum import Enum, auto


class Fault(Enum):
    TRANSIENT = auto()  # try again
    OVERFLOW = auto()
    FILTERED = auto()
    REJECTED = auto()  # this request is at fault, for a reason that we do not know
    KEY = auto()
    CREDIT = auto()
    ADDRESS = auto()
    SETTING = auto()


ADVICE = {
    Fault.KEY: "refused the API key. Put the key in the environment or .env, and name its variable in "
    "model.api_key_env (OPENAI_API_KEY goes by default only to api.openai.com and to this machine)",
    Fault.CREDIT: "says that the credit or quota is exhausted",
    Fault.ADDRESS: "has no such route or model. Check model.base_url (it usually ends in /v1) and model.name",
    Fault.SETTING: "refused a setting. Change it in the study, or leave it unsent, as in `temperature: null`",
}

_CREDIT = re.compile(r"insufficient_quota|credit balance|billing_hard_limit", re.I)
_OVERFLOW = re.compile(
    r"context[ _](length|size|window)|maximum model length|prompt is too long|`inputs` (tokens|must have less)", re.I
)
_FILTERED = re.compile(r"content_filter|content_policy|invalid_prompt", re.I)
_SETTING = re.compile(r"unsupported_(value|parameter)|unknown_parameter", re.I)


def classify(status: int, body: str) -> Fault:
    if status == 402 or _CREDIT.search(body):
        return Fault.CREDIT
    if status in (401, 403):
        return Fault.KEY
    if status in (404, 405) or status < 400:
        return Fault.ADDRESS
    if status in (408, 409, 429) or status >= 500:
        return Fault.TRANSIENT
    if status == 413 or _OVERFLOW.search(body):
        return Fault.OVERFLOW
    if _FILTERED.search(body):
        return Fault.FILTERED
    return Fault.SETTING if _SETTING.search(body) else Fault.REJECTED


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The wait in seconds that a response asks for."""
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return None
