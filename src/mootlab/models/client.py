"""The one client: it retries within a bound, keeps to the limits, and learns what each model's server refuses."""

import asyncio
import logging
import random
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial

from mootlab.errors import EpisodeFailed, RunStopped, warn_once
from mootlab.models.calls import ESTIMATED, Completion, estimated_tokens
from mootlab.models.connection import Connection
from mootlab.models.dialect import Body
from mootlab.models.faults import Failure, Fault
from mootlab.models.limits import Pace
from mootlab.models.negotiation import ControlRefused, Negotiation
from mootlab.models.replicas import Replicas
from mootlab.models.responses import read_response
from mootlab.models.spec import ModelSpec

log = logging.getLogger("mootlab")

FIRST_WAIT, LONGEST_WAIT = 0.25, 120
FAILURES_IN_A_ROW = 32  # items given up with no success between them: the server is down, not flaky
BUSY_TRIES = 50  # "too many requests" answers that a call forgives while other calls are getting through


class Client:
    def __init__(
        self,
        base_url: str | Sequence[str],
        key: str | None,
        concurrency: int,
        *,
        ranks: int = 1,
        requests_per_minute: float | None = None,
        tokens_per_minute: float | None = None,
    ) -> None:
        """`concurrency` is for each replica: each URL, and each of a vLLM server's data-parallel `ranks`."""
        urls = [base_url] if isinstance(base_url, str) else base_url
        headers = [{"X-data-parallel-rank": str(rank)} for rank in range(ranks)] if ranks > 1 else [{}]
        self.replicas = Replicas([Connection(url, key, concurrency, each) for url in urls for each in headers])
        self.negotiations: defaultdict[str | None, Negotiation] = defaultdict(Negotiation)  # by model
        self.is_ollama = False
        self._requests = Pace(requests_per_minute) if requests_per_minute else None
        self._tokens = Pace(tokens_per_minute) if tokens_per_minute else None
        self._successes = 0
        self._told_to_wait = ""  # for too long, so the calls in line are not sent while the run stops
        self._given_up: set[str] = set()  # items, since the last success

    async def complete(self, body: Body, spec: ModelSpec, affinity: str = "", urgent: bool = False) -> Completion:
        """An `urgent` call does not wait for a slot."""
        failed_on: Connection | None = None
        retries = forgiven = 0
        while True:
            server = self.replicas.choose(affinity, avoid=failed_on)
            successes = self._successes
            try:
                async with nullcontext() if urgent else server.slots:
                    if self._told_to_wait:
                        raise RunStopped(self._told_to_wait)
                    if not self.replicas.awake(server):
                        continue
                    send = partial(self._attempt, server, spec)
                    return await self.negotiations[body.get("model")].ask(send, body, retries == spec.retries)
            except ControlRefused as refused:
                raise refused.failure.stop(server.url) from None
            except Failure as error:
                failure = error
            if failure.wait and failure.wait > LONGEST_WAIT:
                wait = f"a wait of {failure.wait:.0f} s ({failure})"
                self._told_to_wait = f"{server.url} asks for {wait}. Run again after it."
                raise RunStopped(self._told_to_wait)
            if failure.fault is Fault.TRANSIENT:
                self.replicas.failed(failed_on := server, failure)
            if failure.fault is Fault.BUSY and self._successes > successes and forgiven < BUSY_TRIES:
                forgiven += 1
            elif (retries := retries + 1) > spec.retries:
                raise self._give_up(server, failure, affinity)
            log.info("%s: %s; trying again", server.url, failure)
            await asyncio.sleep(_backoff(failure, retries))

    async def close(self) -> None:
        await self.replicas.close()

    async def _attempt(self, server: Connection, spec: ModelSpec, sent: Body, applied: list[str]) -> Completion:
        reserved = estimated_tokens(sent["messages"]) + spec.max_tokens if self._tokens else 0
        await server.slots.resumed()
        for pace, amount in ((self._tokens, reserved), (self._requests, 1)):
            if pace:
                await pace.take(amount)
                await server.slots.resumed()
        started = time.monotonic()
        try:
            raw = await server.post(sent, spec.timeout)
            completion = read_response(raw, sent, time.monotonic() - started, applied)
        except Failure as failure:
            if self._tokens and failure.status:
                self._tokens.refund(spec.max_tokens)
            if failure.fault is Fault.BUSY:
                server.slots.shrink()
            if failure.wait and failure.wait <= LONGEST_WAIT:
                server.slots.pause(failure.wait)
            raise
        server.slots.grow()
        self.replicas.succeeded(server)
        self.is_ollama, self._successes = b'"fp_ollama"' in raw, self._successes + 1
        self._given_up.clear()
        if self._tokens:
            self._tokens.refund(reserved - completion.prompt_tokens - completion.completion_tokens)
        if ESTIMATED in completion.adjustments:
            warn_once(f"{server.url} reports no token usage. The counts are estimates, at four bytes a token.")
        return completion

    def _give_up(self, server: Connection, failure: Failure, item: str) -> Exception:
        self._given_up.add(item)
        if len(self._given_up) >= FAILURES_IN_A_ROW:
            return RunStopped(
                f"{server.url} failed {len(self._given_up)} items' calls in a row, the last with: {failure}"
            )
        return EpisodeFailed("error", str(failure))


def _backoff(failure: Failure, retries: int) -> float:
    """A rate limit that names no wait may last a minute, so its waits grow faster."""
    growth = 3 if failure.fault is Fault.BUSY and failure.wait is None else 2
    return min(FIRST_WAIT * growth ** min(max(retries - 1, 0), 10), LONGEST_WAIT / 2) * random.uniform(0.5, 1)
