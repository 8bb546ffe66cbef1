"""The one client: the OpenAI protocol, under one limit on concurrency, with bounded retries."""

import asyncio
import json
import logging
import random
import time
from typing import Any

import httpx2
import openai

from mootlab.errors import EpisodeFailed, RunStopped
from mootlab.models.calls import Completion
from mootlab.models.faults import ADVICE, Fault, classify, retry_after
from mootlab.models.keys import is_loopback
from mootlab.models.spec import ModelSpec

log = logging.getLogger("mootlab")

CONNECT_SECONDS = 5
FIRST_WAIT, LONGEST_WAIT = 0.25, 120
FAILURES_IN_A_ROW = 32  # calls given up with no success between them: the server is down, not flaky


class Client:
    def __init__(self, base_url: str, key: str | None, concurrency: int) -> None:
        self.base_url, self._key = base_url, key
        transport = openai.DefaultAioHttpClient(
            limits=httpx2.Limits(max_connections=concurrency),
            follow_redirects=False,
            trust_env=not is_loopback(base_url),
        )
        self._sdk = openai.AsyncOpenAI(base_url=base_url, api_key=key or "none", max_retries=0, http_client=transport)
        self._slots = asyncio.Semaphore(concurrency)
        self._paused_until = 0.0
        self._failures = 0

    async def listed_models(self) -> list[dict[str, Any]]:
        """What the server reports of its models; nothing if it has no such route."""
        problem = ""
        for attempt in range(4):
            await asyncio.sleep(FIRST_WAIT * attempt)
            try:
                listing = await self._sdk.get("/models", cast_to=bytes, options={"timeout": CONNECT_SECONDS})
                return [dict(card) for card in json.loads(listing)["data"]]
            except openai.APIStatusError as error:
                fault, problem = classify(error.status_code, error.response.text), self._describe(error)
                if fault in (Fault.KEY, Fault.CREDIT):
                    raise self._stop(fault, problem) from None
                if fault is not Fault.TRANSIENT or error.status_code == 501:
                    return []
                await asyncio.sleep(min(retry_after(error.response.headers) or 0, LONGEST_WAIT))
            except openai.APIConnectionError as error:
                problem = self._describe(error)
                if isinstance(error, openai.APITimeoutError) and attempt:
                    break
            except (ValueError, KeyError, TypeError):
                return []
        raise RunStopped(
            f"Cannot reach {self.base_url} ({problem}). Check model.base_url and that the server is running, "
            "or replay the journal with --offline."
        )

    async def complete(self, body: dict[str, Any], spec: ModelSpec) -> Completion:
        for attempt in range(spec.retries + 1):
            wait = min(FIRST_WAIT * 2**attempt, LONGEST_WAIT) * random.uniform(0.5, 1)
            try:
                completion = await self._post(body, spec.timeout)
                self._failures = 0
                return completion
            except openai.APIStatusError as error:
                fault, problem = classify(error.status_code, error.response.text), self._describe(error)
                if fault in (Fault.OVERFLOW, Fault.FILTERED):
                    log.debug("%s: %s", self.base_url, problem)
                    return Completion(status=fault.name.lower())
                if fault is Fault.REJECTED:
                    break
                if fault is not Fault.TRANSIENT:
                    raise self._stop(fault, problem) from None
                self._pause(retry_after(error.response.headers), problem)
            except (openai.APIConnectionError, ValueError, LookupError, TypeError, AttributeError) as error:
                problem = self._describe(error)
            if attempt < spec.retries:
                log.info("%s: %s; trying again", self.base_url, problem)
                await asyncio.sleep(wait)
        self._failures += 1
        if self._failures >= FAILURES_IN_A_ROW:
            raise RunStopped(f"{self.base_url} failed {self._failures} calls in a row, the last with: {problem}")
        raise EpisodeFailed("error", problem)

    async def close(self) -> None:
        await self._sdk.close()

    async def _post(self, body: dict[str, Any], timeout: float) -> Completion:
        async with self._slots:
            while (pause := self._paused_until - time.monotonic()) > 0:
                await asyncio.sleep(pause)
            started = time.monotonic()
            # Raw bytes both ways: the SDK's typed layer costs more CPU than the rest of a call.
            reply = await self._sdk.post(
                "/chat/completions",
                content=json.dumps(body).encode(),
                cast_to=bytes,
                options={"timeout": httpx2.Timeout(timeout, connect=CONNECT_SECONDS)},
            )
            return Completion.read(json.loads(reply), time.monotonic() - started)

    def _pause(self, seconds: float | None, problem: str) -> None:
        """Retry-After speaks for the whole server, so every call waits."""
        if seconds and seconds > LONGEST_WAIT:
            raise RunStopped(f"{self.base_url} asks for a wait of {seconds:.0f} s ({problem}). Run again after it.")
        self._paused_until = max(self._paused_until, time.monotonic() + (seconds or 0))

    def _stop(self, fault: Fault, problem: str) -> RunStopped:
        return RunStopped(f"{self.base_url} {ADVICE[fault]}. It said: {problem}")

    def _describe(self, error: Exception) -> str:
        if isinstance(error, openai.APIStatusError):
            text = f"HTTP {error.status_code} {error.response.text}"
        elif isinstance(error, openai.APIConnectionError):
            text = f"{error} {error.__cause__ or ''}"
        else:
            text = f"a reply that is not a chat completion ({error!r})"
        return " ".join((text.replace(self._key, "[key]") if self._key else text).split())[:400]
