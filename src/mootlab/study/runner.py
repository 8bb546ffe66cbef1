"""Plays every episode of a study, as many at once as keep the servers busy, and writes the tables in order."""

import asyncio
import logging
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import count, product
from pathlib import Path

from tqdm import tqdm

from mootlab.episode import Episode, Setup, Turn
from mootlab.errors import EpisodeFailed, MootlabError
from mootlab.methods.registry import METHODS, Decision
from mootlab.models.journal import Journal
from mootlab.models.pool import Pool
from mootlab.options import Options
from mootlab.study.schema import Study
from mootlab.study.spending import CappedPool
from mootlab.study.tables import RETRY, Row, Rows, RunWriter
from mootlab.tasks.grading import score
from mootlab.tasks.items import Item

log = logging.getLogger("mootlab")

GROUPS_PER_SLOT = 2  # in play at once; each has at least one call waiting
BACKLOG = 8  # times as many may be finished and waiting behind a slow one


@dataclass(frozen=True)
class Arm:
    """A condition, ready to run."""

    name: str
    method: str
    options: Options
    setup: Setup


@dataclass(frozen=True)
class Work:
    """What an executor is given."""

    study: Study
    items: Sequence[Item]
    offline: bool = False
    preferred: Path | None = None  # a journal that is read before the study's
    paid: Mapping[str, int] = field(default_factory=dict)  # by an earlier pass of the same command


async def execute(work: Work, out: Path) -> None:
    study = work.study
    with closing(Journal(Path(study.journal), work.preferred)) as journal:
        shared = (study.specs, journal, work.offline)
        pool = CappedPool(*shared, study.cap, study.prices) if study.cap else Pool(*shared)
        pool.paid.update(work.paid)
        await play(study, work.items, out, pool, references_of(work.items))


async def play(
    study: Study, items: Sequence[Item], out: Path, pool: Pool, answers: Sequence[str], quiet: bool = False
) -> None:
    with closing(RunWriter(out)) as writer:
        async with pool:
            arms = []
            for name, each in study.conditions.items():
                model, models = study.models_for(each)
                setup = Setup(
                    pool,
                    study.prompts_for(each),
                    model,
                    models,
                    each.reasks,
                    each.max_calls,
                    each.max_tokens,
                    each.edits,
                    answers,
                )
                arms.append(Arm(name, each.method, each.options, setup))
            await _Run(study, arms, pool).play(grouped(items), writer, quiet)
        writer.finish(study.model_dump(mode="json"), items, paid=pool.paid, identities=pool.identities)


def grouped(items: Sequence[Item]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[item.cluster].append(item)
    return list(groups.values())


def references_of(items: Sequence[Item]) -> list[str]:
    return [item.references[0] for item in items if item.references]


class _Run:
    def __init__(self, study: Study, arms: list[Arm], pool: Pool) -> None:
        self._replicates = list(product(arms, study.seeds, study.perm_seeds))
        self._pool = pool
        self._reported: set[tuple[str, str]] = set()

    async def play(self, groups: list[list[Item]], writer: RunWriter, quiet: bool) -> None:
        window = max(8, GROUPS_PER_SLOT * self._pool.concurrency)
        room = asyncio.Semaphore(window)
        started: asyncio.Queue[asyncio.Task[Rows]] = asyncio.Queue(BACKLOG * window)
        numbers = count()

        async def write_in_order() -> None:
            for _ in groups:
                writer.add(await (await started.get()))

        total = sum(map(len, groups)) * len(self._replicates)
        every = 0.5 if sys.stderr.isatty() else 5
        try:
            with tqdm(total=total, unit=" episodes", delay=1, mininterval=every, disable=quiet) as bar:
                self._bar = bar
                async with asyncio.TaskGroup() as tasks:
                    writing = tasks.create_task(write_in_order())
                    ticker = tasks.create_task(self._show_calls())
                    for place, group in enumerate(groups):
                        # The last ones do not wait: a few that started late would leave the server idle at the end.
                        if place < len(groups) - window:
                            await room.acquire()
                        task = tasks.create_task(self._play_group(group, numbers))
                        task.add_done_callback(lambda _: room.release())
                        await started.put(task)
                        await asyncio.sleep(0)  # lets the first calls leave before the last are built
                    await writing
                    ticker.cancel()
        except BaseExceptionGroup as errors:
            raise errors.exceptions[0] from errors.exceptions[0].__cause__

    async def _show_calls(self) -> None:
        while True:
            await asyncio.sleep(0.5)
            self._bar.set_postfix_str(f"{self._pool.paid['calls']} calls paid", refresh=False)
            self._bar.miniters = 0
            self._bar.update(0)

    async def _play_group(self, group: list[Item], numbers: Iterator[int]) -> Rows:
        plays = []
        latest: dict[int, Episode] = {}
        for item, (index, (arm, seed, perm_seed)) in product(group, enumerate(self._replicates)):
            ep = latest[index] = Episode(item, seed, perm_seed, arm.setup, latest.get(index))
            labels = {"episode": next(numbers), "condition": arm.name, "item_id": item.id}
            plays.append((labels | {"seed": seed, "perm_seed": perm_seed}, arm, ep, item))
        outcomes = await asyncio.gather(*(self._play_episode(arm, ep, item) for _, arm, ep, item in plays))
        rows = Rows()
        for (labels, _, ep, item), outcome in zip(plays, outcomes, strict=True):
            rows.add(labels, outcome, ep, item)
        return rows

    async def _play_episode(self, arm: Arm, ep: Episode, item: Item) -> Row:
        method = METHODS[arm.method]
        outcome: Row = {"answer": None, "response": None}
        try:
            decision = await method(ep, arm.options)
            if method.scorer:
                outcome = {"answer": decision, "response": decision, "status": "ok"}
                outcome["score"] = await method.scorer(ep, item, arm.options)
            else:
                outcome = _decided(decision, ep)
                outcome["score"] = score(item, outcome["answer"], outcome["response"])
        except Exception as error:
            if isinstance(error, MootlabError) and not isinstance(error, EpisodeFailed):
                raise
            status = error.status if isinstance(error, EpisodeFailed) else "crashed"
            outcome = {"status": status, "score": 0.0 if method.scorer else score(item, None, None)}
            outcome["error"] = repr(error) if status == "crashed" else str(error)
            if status in RETRY:
                ep.notes["retry"] = True
                self._report(arm.name, status, item, error)
        ep.finished.set()
        self._bar.update()
        return outcome | {"method": arm.method}

    def _report(self, condition: str, status: str, item: Item, error: Exception) -> None:
        """The first failure of each kind is logged; the table has them all."""
        if (condition, status) not in self._reported:
            self._reported.add((condition, status))
            trace = error if status == "crashed" else None
            log.warning("%s on item %s: %s: %s", condition, item.id, status, error, exc_info=trace)


def _decided(decision: Decision, ep: Episode) -> Row:
    """A method's decision as a canonical answer and its wording, or the reason why there is none."""
    turns = sorted(ep.turns, key=lambda turn: turn.position, reverse=True)
    if isinstance(decision, Turn) and decision.ok and decision.answer is None:
        decision = decision.completion.text
    if decision is not None and not isinstance(decision, Turn):
        decision = next((turn for turn in turns if turn.answer == decision), str(decision))
    if isinstance(decision, Turn):
        return {"answer": decision.answer, "response": decision.said, "status": decision.status}
    if decision is not None and (answer := ep.read(decision)) is not None:
        return {"answer": answer, "response": decision, "status": "ok"}
    failures = (turn.status for turn in turns if not turn.ok)
    return {"answer": None, "response": None, "status": "unreadable" if decision else next(failures, "no_answer")}
