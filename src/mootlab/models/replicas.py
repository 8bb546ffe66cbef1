"""Servers of one model. An item stays on one, for its prefix cache, and a dead one's work moves to the others."""

import asyncio
import logging
import time
from collections import Counter
from typing import Any

from mootlab.errors import InputError, RunStopped
from mootlab.models.connection import Connection
from mootlab.models.faults import PASSING, Failure
from mootlab.models.identity import weights_in
from mootlab.seeds import digest

log = logging.getLogger("mootlab")

Cards = dict[str, dict[str, Any]]

FAILURES_TO_REST = 3  # in a row
REST_SECONDS, LONGEST_REST = 2, 300


class Replicas:
    def __init__(self, connections: list[Connection]) -> None:
        self._all = connections
        self._cards: Cards | None = None
        self._resting: dict[Connection, asyncio.Task[None]] = {}
        self._failures: Counter[Connection] = Counter()

    async def cards(self) -> Cards:
        """What the replicas report of their models. They must agree, and one that is down is asked when it is back."""
        if self._cards is None:
            listings = dict(zip(self._all, await asyncio.gather(*map(_listing, self._all)), strict=True))
            down = {server: found for server, found in listings.items() if isinstance(found, Failure)}
            up = {server: found for server, found in listings.items() if not isinstance(found, Failure)}
            for server, failure in down.items():
                if failure.fault not in PASSING:
                    raise failure.stop(server.url)
            if not up:
                raise RunStopped(
                    f"Cannot reach {', '.join(f'{server.url} ({failure})' for server, failure in down.items())}. "
                    "Check model.base_url and that the server is running, or replay the journal offline."
                )
            first, self._cards = next(iter(up.items()))
            for server, cards in up.items():
                if _models(cards) != _models(self._cards):
                    raise InputError(
                        f"{first.url} and {server.url} are listed as replicas, but report different models: "
                        f"{str(_models(self._cards))[:300]} and {str(_models(cards))[:300]}"
                    )
            for server, failure in down.items():
                self._rest(server, failure)
        return self._cards

    def choose(self, affinity: str, avoid: Connection | None = None) -> Connection:
        """By highest hash, so that a replica's coming or going moves no other replica's items."""
        if len(self._all) == 1:
            return self._all[0]
        awake = [(seat, server) for seat, server in enumerate(self._all) if self.awake(server)]
        return max(awake, key=lambda each: (each[1] is not avoid, digest(affinity, each[0])))[1]

    def awake(self, server: Connection) -> bool:
        return server not in self._resting

    def succeeded(self, server: Connection) -> None:
        self._failures.pop(server, None)

    def failed(self, server: Connection, failure: Failure) -> None:
        self._failures[server] += 1
        if self._failures[server] >= FAILURES_TO_REST and self.awake(server):
            self._rest(server, failure)

    async def close(self) -> None:
        waking = list(self._resting.values())
        for task in waking:
            task.cancel()
        await asyncio.gather(*waking, *(server.close() for server in self._all), return_exceptions=True)

    def _rest(self, server: Connection, failure: Failure) -> None:
        if len(self._resting) + 1 < len(self._all):
            log.warning("%s is not answering (%s). Its work moves to the other replicas.", server.url, failure)
            self._resting[server] = asyncio.create_task(self._wake(server))

    async def _wake(self, server: Connection) -> None:
        # A replica that lists its models and still fails every call rests for longer each time.
        await asyncio.sleep(min(REST_SECONDS * max(1, self._failures[server] / FAILURES_TO_REST), LONGEST_REST))
        while isinstance(cards := await _listing(server), Failure):
            await asyncio.sleep(REST_SECONDS)
        if self._cards is not None and _models(cards) != _models(self._cards):
            log.warning("%s is back with another model, and stays out of this run.", server.url)
        else:
            del self._resting[server]


async def _listing(server: Connection) -> Cards | Failure:
    patience = time.monotonic() + 8  # a host that is silent is not asked again
    for wait in (0.25, 0.5, 0.75, None):
        try:
            return await server.cards()
        except Failure as failure:
            last = failure
        if wait is None or last.fault not in PASSING or time.monotonic() > patience:
            break
        await asyncio.sleep(min(last.wait or wait, 60))
    return last


def _models(cards: Cards) -> Cards:
    return {name: weights_in(card) for name, card in cards.items()}
