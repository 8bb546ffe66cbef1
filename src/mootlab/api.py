"""`mootlab.run`: one call from a study to its result, in a script or a notebook."""

import asyncio
import logging
import warnings
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import uvloop

from mootlab.analysis.result import Result
from mootlab.models.identity import Known
from mootlab.models.journal import FILE, Journal
from mootlab.options import Registry
from mootlab.storage import withdraw
from mootlab.study import checks, runner, sharded
from mootlab.study.matching import matched
from mootlab.study.runner import Work
from mootlab.study.schema import JOURNAL, Study
from mootlab.study.stored import StoredRun
from mootlab.study.tables import reserved
from mootlab.tasks.data import load_items
from mootlab.tasks.items import Item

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
    with prepared(study, overrides, items, list(map(StoredRun, replies_from)), offline) as work:
        for sentence in checks.idle_settings(work.study):
            log.warning("%s", sentence)
        result = perform(work, out, executor)
    for sentence in filter(
        None,
        [
            checks.reuse(result),
            *checks.lost_episodes(result),
            *checks.unnamed_models(work.study),
            *checks.unused_roles(result),
        ],
    ):
        log.warning("%s", sentence)
    if result.left_to_retry:
        log.warning("%d episodes failed and are left to retry: run the study again.", result.left_to_retry)
    return result


def perform(work: Work, out: str | Path | None = None, executor: str = "local") -> Result:
    execute = EXECUTORS[executor]
    paid: dict[str, int] = {}

    def measure(sized: Study) -> dict[str, float]:
        measured = Result.temporary(partial(execute, replace(work, study=sized)))
        paid.update(measured.about["paid"])
        return measured.summary().tokens.to_dict()

    inputs = [Path(work.study.data.path).expanduser()] if work.study.data.path else []
    with nullcontext() if out is None else reserved(Path(out), inputs):
        whole = matched(work.study, work.items, measure) if work.study.match_voting else work.study
        write = partial(execute, replace(work, study=whole, paid=paid))
        if out is None:
            return Result.temporary(write)
        write(Path(out))
        if Path(out, "report", "report.html").exists():
            from mootlab.analysis.report import unlisted_report

            withdraw(Path(out, "report"), unlisted_report(Path(out, "report")))
        return Result(out)


@contextmanager
def prepared(
    study: Source,
    overrides: Mapping[str, Any] | None = None,
    items: Sequence[Item] | None = None,
    replies_from: Sequence[StoredRun] = (),
    offline: bool = False,
    moved: Mapping[str, str] | None = None,
) -> Iterator[Work]:
    """The checked study and its items. The replies of earlier runs come before the journal's, and stay out of it.

    `moved` gives the new address of any of those runs' models.
    """
    if isinstance(study, str | Path) and Path(study).is_dir():
        replies_from = [replayed := StoredRun(study), *replies_from]
        if items is None and not any(key.split(".")[0] == "data" for key in overrides or {}):
            items = replayed.read_items()
        study = study_of(replayed)
    resolved = Study.read(study, overrides)
    items = load_items(resolved.data) if items is None else items
    checks.require_roles(resolved, items)
    resolved = checks.with_a_grader(resolved, items)
    if not offline or resolved.trained_questions == "skip":
        items = checks.held_out(resolved, items)
    with TemporaryDirectory() as scratch:
        with closing(Journal(Path(scratch))) as recording:
            for earlier in replies_from:
                recording.restore(earlier.replies([item.id for item in items]))
                for address, identity in earlier.about.get("identities", {}).items():
                    recording.save_model(Known(identity, [address, (moved or {}).get(address, address)]), latest=False)
        yield Work(resolved, items, offline, Path(scratch) if replies_from else None)


def study_of(run: StoredRun) -> dict[str, Any]:
    """A run may be someone else's, so the journal that it names counts only if it is there."""
    journal = run.study.get("journal", JOURNAL)
    return run.study | {"journal": journal if Path(journal, FILE).is_file() else JOURNAL}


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
