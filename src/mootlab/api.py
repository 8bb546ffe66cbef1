"""`mootlab.run`: one call from a study to its result, in a script or a notebook."""

import logging
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mootlab.analysis.runs.loading import opened, temporary
from mootlab.analysis.runs.result import Result
from mootlab.errors import InputError, RunStopped
from mootlab.home import JOURNAL, kept, located, shown
from mootlab.models.identity import Known
from mootlab.models.journal import FILE, Journal
from mootlab.options import Registry
from mootlab.storage import replacing, withdraw
from mootlab.study import checks, local, sharded
from mootlab.study.cells import Cell, answers_of, axes_of, cells_of
from mootlab.study.matching import primaries_of
from mootlab.study.passes import Work
from mootlab.study.pulled import pulled_runs
from mootlab.study.schema import Study
from mootlab.study.sequential import Look
from mootlab.study.stored import StoredRun, cell_folders
from mootlab.study.tables import reserved
from mootlab.tasks.data import DataSpec, load_items
from mootlab.tasks.items import Item

log = logging.getLogger("mootlab")
warnings.filterwarnings("ignore", "IProgress not found")  # text bars, unlike widgets, also show in a pipeline build

Source = Study | Mapping[str, Any] | str | Path
Items = Sequence[Item] | Callable[[DataSpec], Sequence[Item] | None] | None
EXECUTORS: Registry[Callable[[Work, Path], None]] = Registry("executor", local=local.execute, ray=sharded.execute)


def run(
    study: Source,
    out: str | Path | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    offline: bool = False,
    items: Items = None,
    replies_from: Sequence[str | Path] = (),
    executor: str = "local",
) -> Result:
    """Run every condition of a study on its questions, and return the tables.

    Every reply goes to the journal, so running a study again, or a larger one, pays only for what is new.

    Args:
        study: A YAML file, a dict with the same keys, a `Study`, or the folder of a finished run, which brings its
            own questions and replies.
        out: The folder for the tables. Without it, they last as long as the result does.
        overrides: Changes to the study, by dotted keys such as "data.limit" or "conditions.*.rounds".
        offline: Replay recorded replies, and fail if one is missing.
        items: Questions to use in place of the study's `data`, or a function that gives those of each block.
        replies_from: Folders of finished runs, whose replies come before the journal's.
        executor: "local", or "ray" to spread the questions over a cluster.

    Example:
        result = mootlab.run("studies/debate.yaml", overrides={"data.limit": 20})
        result.verdicts()
    """
    earlier = [StoredRun(cell) for folder in replies_from for cell in cell_folders(folder)]
    with prepared(study, overrides, items, earlier, offline) as work:
        _say(checks.idle_settings(work.cells[0].study))
        result = perform(work, out, executor)
    _say([checks.reuse(result), *checks.unnamed_models(work.study)])
    remarks = (
        checks.lost_episodes,
        checks.unused_roles,
        checks.untold_texts,
        checks.unpriced_models,
        checks.dull_pools,
    )
    _say(sentence for cell in result.cells for remark in remarks for sentence in remark(cell))
    if crashed := result.about["statuses"].get("crashed"):
        log.warning("%d episodes crashed and are left to retry: mend the method, and run the study again.", crashed)
    if failed := result.about["statuses"].get("error"):
        log.warning("%d episodes failed and are left to retry: run the study again.", failed)
    return result


def _say(sentences: Iterable[str]) -> None:
    for sentence in filter(None, dict.fromkeys(sentences)):
        log.warning("%s", sentence)


def run_to_the_end(study: Source, out: Path, items: Items, offline: bool = False) -> Result:
    """Run a study that later work rests on: with the replies of any run in `out`, and with none left to retry."""
    earlier = [out] if (out / "run.json").exists() else []
    result = run(study, out, offline=offline, items=items, replies_from=earlier)
    if result.left_to_retry:
        raise RunStopped(f"{result.left_to_retry:,} episodes in {shown(out)} are left to retry, for the reason above.")
    return result


def perform(work: Work, out: str | Path | None = None, executor: str = "local") -> Result:
    write = partial(EXECUTORS[executor], work)
    if out is None:
        return temporary(write)
    with reserved(Path(out), [located(source.path) for source in work.study.sources if source.path]):
        write(Path(out))
        if Path(out, "report", "report.html").exists():
            from mootlab.analysis.reporting.report import unlisted_report

            withdraw(Path(out, "report"), unlisted_report(Path(out, "report")))
        result = opened(Path(out))
        if result.axes:
            with replacing(Path(out, "episodes.parquet")) as file:
                result.episodes.to_parquet(file, index=False)
        return result


@contextmanager
def prepared(
    study: Source,
    overrides: Mapping[str, Any] | None = None,
    items: Items = None,
    replies_from: Sequence[StoredRun] = (),
    offline: bool = False,
    moved: Mapping[str, str] | None = None,
) -> Iterator[Work]:
    """The checked study and its items. The replies of earlier runs come before the journal's, and stay out of it.

    `moved` gives the new address of any of those runs' models.
    """
    stored: list[StoredRun] = []
    if isinstance(study, str | Path) and located(study).is_dir():
        stored = list(map(StoredRun, cell_folders(study)))
        study = study_of(opened(located(study)))
    resolved, changed = Study.read(study, overrides), {key.split(".")[0] for key in overrides or {}}
    if stored and axes_of(resolved) and not changed & {"grid", "data", "conditions", "model", "models"}:
        cells = [Cell(Study.read(study_of(run), overrides), run.labels, run.variants) for run in stored]
    else:
        cells = cells_of(resolved)
    if (
        items is not None
        and not callable(items)
        and len({cell.study.sources[0].model_dump_json() for cell in cells}) > 1
    ):
        raise InputError("`items` takes the place of one data set, and the study has several.")

    @cache
    def questions(block: str) -> Sequence[Item]:
        data = DataSpec.model_validate_json(block)
        same = [run for run in stored if "data" not in changed and DataSpec.parse(run.study["data"], "data") == data]
        given = items(data) if callable(items) else items
        return given if given is not None else same[0].read_items() if same else load_items(data)

    cells = [_checked(cell, questions(cell.study.sources[0].model_dump_json()), resolved, offline) for cell in cells]
    if resolved.stop_when_settled:
        primaries = max(
            sum(primaries_of(cell.study) for cell in cells), *(run.about.get("primaries", 0) for run in stored), 0
        )
        if not primaries:
            raise InputError(
                "stop_when_settled needs a comparison. Add a debate, or name two conditions under `compare`."
            )
        cells = [replace(cell, primaries=primaries) for cell in cells]
    ids = list({item.id for cell in cells for item in cell.items})
    replies_from = [*stored, *replies_from, *pulled_runs(resolved, ids)]
    with TemporaryDirectory() as scratch:
        with closing(Journal(Path(scratch))) as recording:
            for earlier in replies_from:
                recording.restore(earlier.replies(ids))
                for address, identity in earlier.about.get("identities", {}).items():
                    recording.save_model(Known(identity, [address, (moved or {}).get(address, address)]), latest=False)
        yield Work(resolved, cells, offline, Path(scratch) if replies_from else None, _looks)


def _looks(items: Sequence[Item]) -> Look:
    from mootlab.analysis.debate.looks import Looks

    return Looks(items)


def _checked(cell: Cell, items: Sequence[Item], whole: Study, offline: bool) -> Cell:
    checks.require_roles(cell.study, items)
    study = checks.with_a_grader(cell.study, items)
    if study.grader is not None and study.model != whole.model:  # scores can be compared only if one grader gave them
        study = study.model_copy(update={"grader": whole.grader_model.model_dump(mode="json")})
    if not offline or study.trained_questions == "skip":
        items = checks.held_out(study, items)
    return replace(cell, study=study, items=items, answers=answers_of(items))


def study_of(run: StoredRun) -> dict[str, Any]:
    """A run may be someone else's, so the journal that it names counts only if it is there."""
    run.require_text()
    if run.is_imported:
        raise InputError(f"The run in {run.folder} was imported from logs, so it has no study that could be run again.")
    journal = run.study.get("journal", JOURNAL)
    return run.study | {"journal": journal if (kept(journal) / FILE).is_file() else JOURNAL}
