"""What a run shows while it lasts: one bar for all its passes, and the first failure of each kind."""

import asyncio
import logging
import sys
import time
import traceback
from collections import Counter, deque
from collections.abc import Callable, Mapping
from typing import Self

from tqdm import tqdm

from mootlab.errors import IN_NOTEBOOK, own_frames
from mootlab.models.bar import Bar

log = logging.getLogger("mootlab")

TICK, TICKS_IN_THE_RATE = 0.5, 600
SAMPLE = 20  # episodes of each condition that must have finished before the time left is estimated


class Progress:
    def __init__(self, quiet: bool = False) -> None:
        self.paid: Counter[str] = Counter(calls=0, prompt_tokens=0, completion_tokens=0)
        self.has_room: Callable[[], bool] = lambda: False  # whether the servers could take more calls
        self.note = ""  # how the comparisons stand, in a study that stops itself
        self._quiet = quiet
        self._expected: Counter[str] = Counter()  # episodes, by condition
        self._finished: Counter[str] = Counter()
        self._tokens: Counter[str] = Counter()
        self._later = 0
        self._standings: dict[object, tuple[int, int]] = {}  # by cell
        self._reported: set[object] = set()

    async def __aenter__(self) -> Self:
        self._bar = Bar(
            total=1,
            file=sys.stdout if IN_NOTEBOOK else sys.stderr,
            bar_format="{percentage:3.0f}% |{bar:10}| {n:,} of {total:,} episodes in {elapsed}{postfix}",
            delay=1,
            miniters=0,
            mininterval=TICK if IN_NOTEBOOK or sys.stderr.isatty() else 60,
            disable=self._quiet,
        )
        self._ticker = asyncio.create_task(self._tick())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._ticker.cancel()
        self._show("")
        self._bar.close()

    def expect(self, episodes: Mapping[str, int], later: int = 0) -> None:
        """Episodes of these conditions are due. `later` more are of votes that cost as much, and have no size yet."""
        self._expected.update(episodes)
        self._later += later

    def add(self, condition: str, tokens: int) -> None:
        if condition in self._expected:
            self._finished[condition] += 1
            self._tokens[condition] += tokens

    def stand(self, cell: object, settled: int, comparisons: int, widest: str) -> None:
        self._standings[cell] = settled, comparisons
        settled, comparisons = map(sum, zip(*self._standings.values(), strict=True))
        self.note = f"{settled} of {comparisons} settled" + f"; {widest}" * bool(widest)

    def failed(self, condition: str, item_id: str, status: str, error: Exception) -> None:
        """The table has every failure. A bug is shown once, with the frames that are the user's own."""
        kind: object = (condition, status)
        said = f"{condition} failed on item {item_id} ({status}): {error}"
        if status == "crashed":
            frames = own_frames(error) or traceback.format_tb(error.__traceback__)
            kind = (type(error), *frames)
            trace = "".join([*frames, *traceback.format_exception_only(error)]).rstrip()
            said = f"{condition} crashed on item {item_id}:\n{trace}"
        if kind not in self._reported:
            self._reported.add(kind)
            self._bar.clear()
            log.warning("%s", said)

    async def _tick(self) -> None:
        history: deque[tuple[float, int]] = deque(maxlen=TICKS_IN_THE_RATE)
        while True:
            await asyncio.sleep(TICK)
            if not self.paid["calls"]:  # a resumed run first replays, which says nothing of the model's pace
                history.clear()
            history.append((now := time.monotonic(), done := self._tokens.total()))
            (then, before), left = history[0], self._tokens_left()
            if left and done > before and not self.note:
                self._show(f", about {tqdm.format_interval(left * (now - then) / (done - before))} left")
            else:
                self._show("")

    def _tokens_left(self) -> float | None:
        """Cheap episodes finish first, so the count of episodes alone would promise too much."""
        if not self._expected or any(self._finished[name] < SAMPLE for name in self._expected):
            return None
        means = {name: self._tokens[name] / self._finished[name] for name in self._expected}
        unfinished = self._expected - self._finished
        return sum(means[name] * count for name, count in unfinished.items()) + self._later * max(means.values())

    def _show(self, time_left: str) -> None:
        self._bar.total, note = max(1, self._expected.total() + self._later), self.note and f"; {self.note}"
        self._bar.set_postfix_str(f"{self.paid['calls']:,} calls paid for{time_left}{note}", refresh=False)
        self._bar.update(min(self._finished.total(), self._bar.total) - self._bar.n)
