"""`mootlab.run`: one call from a study to its result, in a script or a notebook."""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from contextvars import copy_context
from pathlib import Path
from typing import Any

from mootlab.analysis.result import Result
from mootlab.models.journal import Journal
from mootlab.options import Registry
from mootlab.study import runner, sharded
from mootlab.study.matching import matched
from mootlab.study.schema import Study
from mootlab.study.tables import restore
from mootlab.tasks.data import load_items
from mootlab.tasks.items import Item, read_items

log = logging.getLogger("mootlab")

Source = Study | Mapping[str, Any] | str | Path
EXECUTORS: Registry[Callable[..., None]] = Registry(
    "executor", local=lambda *arguments: wait_for(runner.execute(*arguments)), ray=sharded.execute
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
    resolved, items = prepare(study, overrides, items, replies_from)
    paid: dict[str, int] = {}

    def measure(study: Study) -> dict[str, float]:
        measured = Result.temporary(lambda folder: execute(study, items, folder, offline, {}))
        paid.update(measured.about["paid"])
        return measured.summary().tokens.to_dict()

    if resolved.match_voting:
        resolved = matched(resolved, measure)
    if out is None:
        result = Result.temporary(lambda folder: execute(resolved, items, folder, offline, paid))
    else:
        execute(resolved, items, Path(out), offline, paid)
        result = Result(out)
    if result.left_to_retry:
        log.warning("%d episodes failed and are left to retry: run the study again.", result.left_to_retry)
    return result


def prepare(
    study: Source,
    overrides: Mapping[str, Any] | None = None,
    items: Sequence[Item] | None = None,
    replies_from: Sequence[str | Path] = (),
) -> tuple[Study, Sequence[Item]]:
    """The checked study and its items, with the replies of earlier runs copied into its journal."""
    folders = [Path(folder) for folder in replies_from]
    if isinstance(study, str | Path) and Path(study).is_dir():
        folders.append(Path(study))
        if items is None and not any(key.split(".")[0] == "data" for key in overrides or {}):
            items = read_items(Result(study).folder / "items.parquet")
        study = Result(study).study
    resolved = Study.read(study, overrides)
    items = load_items(resolved.data) if items is None else items
    for folder in folders:
        with closing(Journal(Path(resolved.journal))) as journal:
            restore(folder, journal, [item.id for item in items])
    return resolved, items


def wait_for(work: Coroutine[Any, Any, Any]) -> Any:
    """Run a coroutine in a thread of its own, since a notebook's thread already has an event loop."""
    loop = asyncio.new_event_loop()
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
