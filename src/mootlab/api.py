"""`mootlab.run`: one call from a study to its result, in a script or a notebook."""

import asyncio
import logging
import shutil
import tempfile
import weakref
from collections.abc import Coroutine, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from pathlib import Path
from typing import Any

from mootlab.analysis.result import Result
from mootlab.study.runner import execute
from mootlab.study.schema import Study
from mootlab.tasks.data import load_items
from mootlab.tasks.items import Item, read_items

log = logging.getLogger("mootlab")


def run(
    study: Study | Mapping[str, Any] | str | Path,
    out: str | Path | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    offline: bool = False,
    items: Sequence[Item] | None = None,
    replies_from: Sequence[str | Path] = (),
) -> Result:
    """Run a study: a YAML file, a mapping, or the folder of a finished run, which brings its own items and replies.

    Without `out`, the tables last as long as the result does. The replies stay in the journal either way.
    """
    folders = [Path(folder) for folder in replies_from]
    if isinstance(study, str | Path) and Path(study).is_dir():
        folders.append(Path(study))
        if items is None and not any(key.split(".")[0] == "data" for key in overrides or {}):
            items = read_items(Result(study).folder / "items.parquet")
        study = Result(study).study
    resolved = Study.read(study, overrides)
    items = load_items(resolved.data) if items is None else items
    folder = Path(out or tempfile.mkdtemp(prefix="mootlab-"))
    wait_for(execute(resolved, items, folder, offline, folders))
    result = Result(folder)
    if out is None:
        weakref.finalize(result, shutil.rmtree, folder, ignore_errors=True)
    if result.left_to_retry:
        log.warning("%d episodes failed and are left to retry: run the study again.", result.left_to_retry)
    return result


def wait_for(work: Coroutine[Any, Any, Any]) -> Any:
    """Run a coroutine in a thread of its own, since a notebook's thread already has an event loop."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)

    def drive() -> Any:
        async def finished() -> Any:
            return await task

        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            return runner.run(finished())

    with ThreadPoolExecutor(1) as thread:
        future = thread.submit(copy_context().run, drive)
        try:
            return future.result()
        except KeyboardInterrupt:
            loop.call_soon_threadsafe(task.cancel)
            raise
