"""How many calls a server gets at once, and how many in a minute."""

import asyncio
import time

GROWTH = 0.25  # slots regained for each success, against one lost for each "too many requests"


class Slots:
    """A limit on concurrency that shrinks while the server says that it is busy, and grows back afterwards."""

    def __init__(self, most: int) -> None:
        self._most, self._limit = most, float(most)
        self._free = asyncio.Semaphore(most)
        self._in_use = self._withheld = 0
        self._paused_until = 0.0

    async def __aenter__(self) -> None:
        await self._free.acquire()
        while self._in_use >= int(self._limit):
            self._withheld += 1
            await self._free.acquire()
        self._in_use += 1

    async def __aexit__(self, *_: object) -> None:
        self._in_use -= 1
        self._withheld += 1
        while self._most - self._withheld < int(self._limit):
            self._withheld -= 1
            self._free.release()

    def grow(self) -> None:
        self._limit = min(self._most, self._limit + GROWTH)

    def shrink(self) -> None:
        self._limit = max(1, min(self._limit, self._in_use) - 1)

    def pause(self, seconds: float) -> None:
        """Retry-After speaks for the whole server, so every call waits."""
        self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    async def resumed(self) -> None:
        while (pause := self._paused_until - time.monotonic()) > 0:
            await asyncio.sleep(pause)


class Pace:
    """Spreads an allowance evenly over the minute, since providers also enforce theirs over shorter spans."""

    def __init__(self, per_minute: float) -> None:
        self._seconds_each = 60 / per_minute
        self._next = 0.0
        self._queue = asyncio.Lock()

    async def take(self, amount: float) -> None:
        async with self._queue:
            while (wait := self._next - time.monotonic()) > 0:
                await asyncio.sleep(min(wait, 0.05))  # a refund may bring the turn forward
            self._next = time.monotonic() + amount * self._seconds_each

    def refund(self, amount: float) -> None:
        self._next -= amount * self._seconds_each
