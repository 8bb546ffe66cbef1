"""`stop_when_settled`: blocks of questions in a seeded order, until every primary comparison has its verdict."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import count, pairwise
from pathlib import Path

import numpy as np

from mootlab.seeds import digest
from mootlab.study.assembly import Part, add_calls, interleave
from mootlab.study.cells import Cell
from mootlab.study.progress import Progress
from mootlab.study.runner import grouped
from mootlab.study.schema import Study
from mootlab.study.stored import StoredRun
from mootlab.study.tables import RETRY, RunWriter
from mootlab.tasks.items import Item, same_questions

FIRST_BLOCK = 50  # questions, on which the vote's size is fixed
MOST_AHEAD = 0.2  # of the questions so far; that much may be paid for in vain
Play = Callable[[Cell, Path], Awaitable[None]]  # writes a run


@dataclass(frozen=True)
class Standing:
    """What the questions so far have shown."""

    done: set[str]  # the conditions whose comparisons are all settled
    settled: int
    comparisons: int
    widest: str  # of the intervals that are not settled

    @property
    def is_settled(self) -> bool:
        return 0 < self.comparisons == self.settled


Look = Callable[[Sequence[Part]], Standing]  # is given more blocks each time


def blocks_of(items: Sequence[Item], seed: int) -> list[list[Item]]:
    """Whole clusters, in the order in which a sample is drawn, so that a larger `limit` only adds blocks."""
    repeats, clusters = same_questions(items), defaultdict[str, list[Item]](list)
    for group in sorted(grouped(items), key=lambda group: digest(seed, group[0].id)):
        clusters[repeats.get(group[0].cluster, group[0].cluster)] += group
    ordered, ends = list(clusters.values()), [0]
    while ends[-1] < len(ordered):
        ends.append(ends[-1] + (FIRST_BLOCK if ends[-1] < 500 else max(100, ends[-1] // 2000 * 100)))
    return [[item for cluster in ordered[a:b] for item in cluster] for a, b in pairwise(ends)]


async def settle(
    cell: Cell, out: Path, first: Play, play: Play, look: Look, progress: Progress, started: float
) -> None:
    """`first` plays the first block, and sizes the votes. A block with episodes left to retry ends the run."""
    blocks, parts = blocks_of(cell.items, cell.study.sources[0].seed), list[Part]()
    with closing(RunWriter(out, started)) as writer:
        await first(replace(cell, items=blocks[0]), writer.scratch / "first")
        run = opening = StoredRun(writer.scratch / "first")
        whole = Study.parse(run.study, "study")
        active, each = list(whole.conditions), len(whole.seeds) * len(whole.perm_seeds)
        async with _Ahead(cell, play, writer.scratch, progress) as ahead:
            for number in count(1):
                start = int(parts[-1].numbers[-1]) + 1 if parts else 0
                parts.append(Part(run, start + np.arange(sum(run.about["statuses"].values()))))
                if number == len(blocks) or run.about["statuses"].keys() & RETRY:
                    break
                ahead.spare = 0 if cell.study.cap else MOST_AHEAD * sum(map(len, blocks[:number]))
                standing = await ahead.during(asyncio.to_thread(look, parts), whole.only(active), blocks[number:])
                progress.stand(out, standing.settled, standing.comparisons, standing.widest)
                if leaving := active if standing.is_settled else [name for name in active if name in standing.done]:
                    await ahead.cancel()
                    progress.expect(dict.fromkeys(leaving, -each * sum(map(len, blocks[number:]))))
                if not (active := [name for name in active if name not in leaving]):
                    break
                run = await ahead.next(whole.only(active), blocks[number:])
        standing = await asyncio.to_thread(look, parts)
        progress.stand(out, standing.settled, standing.comparisons, standing.widest)
        for part in parts:
            interleave([part], writer)
        add_calls(parts, writer)
        identities = {address: own for part in parts for address, own in part.run.about["identities"].items()}
        facts = {"paid": progress.paid, "identities": identities, "code": opening.about["code"]} | cell.facts
        writer.finish(opening.study, [item for block in blocks for item in block], **facts)


class _Ahead:
    """Starts later blocks while the server has room, so that it does not stand idle before each look.

    They are kept only if the look leaves the same conditions in play, so timing decides nothing.
    """

    def __init__(self, cell: Cell, play: Play, scratch: Path, progress: Progress) -> None:
        self._cell, self._play, self._progress = cell, play, progress
        self._folders = (scratch / str(number) for number in count())
        self._started: deque[asyncio.Task[StoredRun]] = deque()
        self.spare = 0.0  # how many questions may be started before they are known to be needed

    async def __aenter__(self) -> _Ahead:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.cancel()

    async def next(self, study: Study, blocks: Sequence[list[Item]]) -> StoredRun:
        """The run of the first of these blocks."""
        if not self._started:
            self._start(study, blocks[0])
        run = await self.during(self._started[0], study, blocks, needed=1)
        self._started.popleft()
        return run

    async def during[T](self, work: Awaitable[T], study: Study, blocks: Sequence[list[Item]], needed: int = 0) -> T:
        task = asyncio.ensure_future(work)
        while not (await asyncio.wait([task], timeout=0.02))[0]:
            wanted = len(self._started) + 1
            if (
                wanted <= len(blocks)
                and sum(map(len, blocks[needed:wanted])) <= self.spare
                and self._progress.has_room()
            ):
                self._start(study, blocks[len(self._started)])
        return task.result()

    async def cancel(self) -> None:
        for task in self._started:
            task.cancel()
        await asyncio.gather(*self._started, return_exceptions=True)
        self._started.clear()

    def _start(self, study: Study, items: list[Item]) -> None:
        async def played(folder: Path) -> StoredRun:
            await self._play(replace(self._cell, study=study, items=items), folder)
            return StoredRun(folder)

        self._started.append(asyncio.create_task(played(next(self._folders))))
