"""`mootlab.run`: one call from a study to its result, in a script or a notebook."""

import asyncio
import logging
import warnings
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import uvloop

from mootlab.analysis.result import Result
from mootlab.models.journal import Journal
from mootlab.options import Registry
from mootlab.study import runner, sharded
from mootlab.study.matching import matched
from mootlab.study.runner import Work
from mootlab.study.schema import Study
from mootlab.study.tables import restore
from mootlab.tasks.data import load_items
from mootlab.tasks.items import Item, read_items

log = logging.getLogger("mootlab")
warnings.filterwarnings("ignore", "IProgress not found")  # text bars, unlike widgets, also show in a pipeline build

Source = Study | Mapping[str, Any] | str | Path
EXECUTORS: Registry[Callable[[Work, Path], None]] = Registry(
    "executor", local=lambda work, out: wait_for(runner.execute(work, out)), ray=sharded.execute
)


def run(
    study: Source,
    out: str | Path | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    offline: bool = False,
    items: Sequence[Item] | None = None,
    replies_from: Sequence[str | Path] = (),
    executor: str = "local",
) -> Result:
    """Run a study: a YAML file, a mapping, or the folder of a finished run, which brings its own items and replies.

    Without `out`, the tables last as long as the result does. The replies stay in the journal either way.
    """
    execute = EXECUTORS[executor]
    paid: dict[str, int] = {}
    with prepared(study, overrides, items, replies_from, offline) as work:

        def measure(sized: Study) -> dict[str, float]:
            measured = Result.temporary(partial(execute, replace(work, study=sized)))
            paid.update(measured.about["paid"])
            return measured.summary().tokens.to_dict()

        whole = matched(work.study, measure) if work.study.match_voting else work.study
        write = partial(execute, replace(work, study=whole, paid=paid))
        if out is not None:
            write(Path(out))
        result = Result.temporary(write) if out is None else Result(out)
    if result.left_to_retry:
        log.warning("%d episodes failed and are left to retry: run the study again.", result.left_to_retry)
    return result


@contextmanager
def prepared(
    study: Source,
    overrides: Mapping[str, Any] | None = None,
    items: Sequence[Item] | None = None,
    replies_from: Sequence[str | Path] = (),
    offline: bool = False,
) -> Iterator[Work]:
    """The checked study and its items. The replies of earlier runs come before the journal's, and are added to it."""
    folders = [Path(folder) for folder in replies_from]
    if isinstance(study, str | Path) and Path(study).is_dir():
        folders.insert(0, Path(study))
        if items is None and not any(key.split(".")[0] == "data" for key in overrides or {}):
            items = read_items(Result(study).folder / "items.parquet")
        study = Result(study).study
    resolved = Study.read(study, overrides)
    items = load_items(resolved.data) if items is None else items
    with TemporaryDirectory() as scratch:
        for folder, place in product(folders, [scratch, resolved.journal]):
            with closing(Journal(Path(place))) as journal:
                restore(folder, journal, [item.id for item in items])
        yield Work(resolved, items, offline, Path(scratch) if folders else None)


def wait_for(work: Coroutine[Any, Any, Any]) -> Any:
    """Run a coroutine in a thread of its own, since a notebook's thread already has an event loop."""
    loop = uvloop.new_event_loop()
    task = loop.create_task(work)

    def drive() -> Any:
        async def finished() -> Any:
            return await task

        with asyncio.Runner(loop_factory=lambda: loop) as driver:
            return driver.run(finished())

    with ThreadPoolExecutor(1) as thread:
        future = thread.submit(copy_context().run, drive)
        try:
            return future.result()
        except KeyboardInterrupt:
            loop.call_soon_threadsafe(task.cancel)
            raise
