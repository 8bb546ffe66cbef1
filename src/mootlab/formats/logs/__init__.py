"""Other tools' logs as an ordinary run. Each format has a reader that gives records; the rest is shared."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Literal

from mootlab.analysis.runs.loading import temporary
from mootlab.analysis.runs.result import Result
from mootlab.errors import InputError
from mootlab.formats.logs import du, inspect_ai, lm_eval, mallm, table
from mootlab.formats.logs.design import Design
from mootlab.formats.logs.episodes import rows_of
from mootlab.formats.logs.questions import items_of, tell_apart
from mootlab.formats.logs.records import Record
from mootlab.formats.logs.source import Choices, Source, opened, some
from mootlab.lab import load_lab
from mootlab.options import Registry
from mootlab.study.tables import RunWriter, about_run, reserved
from mootlab.tasks.files import unpacked_name

log = logging.getLogger("mootlab")

READERS: Registry[Callable[[Source], Iterator[Record]]] = Registry(
    "format", du=du.read, mallm=mallm.read, inspect=inspect_ai.read, table=table.read, **{"lm-eval": lm_eval.read}
)
ONLY_FOR = {
    "columns": ["table"],
    "sheet": ["table"],
    "encoding": ["du", "mallm", "table"],
    "scorer": ["inspect", "lm-eval", "mallm"],
    "kind": ["du", "inspect", "lm-eval", "table"],
}


def import_logs(
    format: str,
    path: str | Path | Sequence[str | Path],
    out: str | Path | None = None,
    *,
    columns: Mapping[str, str | None] | None = None,
    kind: str | None = None,
    metric: str | None = None,
    scores: Literal["ours", "source"] | None = None,
    scorer: str | None = None,
    against: str | None = None,
    skip_bad: bool = False,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Result:
    """Turn another tool's logs into a run, with verdicts, diagnostics, tables and the viewer. No model is called.

    Args:
        format: "du", "mallm", "inspect", "lm-eval" or "table".
        path: A file, a folder or an archive, or several. Files may be compressed.
        out: The folder for the tables. Without it, they last as long as the result does.
        columns: For a table, the column of each part, as in {"reply": "pred", "reference": "gold"}.
        kind, metric: How answers are read and scored, as in a study's `data`. The references decide by default.
        scores: Whose scores the verdicts use. By default ours, except where we have no reference to check.
        scorer: Which of the source's scores is kept beside ours. By default, the first.
        against: The condition that the others are compared with. By default, the first.
        skip_bad: Leave out the records that cannot be read, and list them, instead of stopping at the first.
        encoding, sheet: Of a text file that is not Unicode, and of a workbook.

    Example:
        result = mootlab.import_logs("inspect", "logs", "runs/imported")
        result.verdicts()
    """
    load_lab()
    read, paths = READERS[format], [Path(path)] if isinstance(path, str | Path) else list(map(Path, path))
    given = {"columns": columns or {}, "kind": kind, "metric": metric, "scores": scores, "scorer": scorer}
    given |= {"against": against, "encoding": encoding, "sheet": sheet}
    choices = Choices.parse({**given, "skip_bad": skip_bad}, "import")
    for key in (key for key, formats in ONLY_FOR.items() if given[key] and format not in formats):
        raise InputError(f"`{key}` does not apply to the format {format}.")
    write = partial(_write, read, paths, choices)
    result = temporary(write) if out is None else _written(write, Path(out), paths)
    for sentence in [*result.about["skipped"], *result.about["remarks"]]:
        log.warning("%s", sentence)
    return result


def _written(write: Callable[[Path], None], out: Path, paths: list[Path]) -> Result:
    if (about := about_run(out)) and "imported" not in about:
        raise InputError(f"{out} holds a run that was not imported, which this would replace. Choose another folder.")
    if any(path.is_dir() and out.exists() and path.samefile(out) for path in paths):
        raise InputError(f"{out} is the folder of the logs. Choose another for the run.")
    with reserved(out, paths):
        write(out)
    return Result(out)


def _write(read: Callable[[Source], Iterator[Record]], paths: list[Path], choices: Choices, out: Path) -> None:
    with ExitStack() as stack:
        folders = [stack.enter_context(opened(path)) for path in paths]
        source = Source(folders, choices)
        if not (records := list(read(source))):
            why = source.skipped[:1] or source.remarks[:1] or [f"Passed over: {some(source.passed_over) or 'nothing'}."]
            raise InputError(f"There is no usable record of this format in {some(paths)}. {why[0]}")
        source.remarks += tell_apart(records)
        items = items_of(records, choices)
        design, writer = Design(records, items, choices), stack.enter_context(closing(RunWriter(out)))
        for rows in stack.enter_context(closing(rows_of(records, items, design.conditions, design.by_source))):
            writer.add(rows)
        study = {"model": {}, "data": {"path": unpacked_name(paths[0].resolve()).name}, "perm_seeds": [0]}
        study |= {"seeds": sorted({record.seed for record in records}), "conditions": design.conditions}
        skipped = source.skipped
        for folder, path in zip(folders, paths, strict=True):
            skipped = [said.replace(str(folder), str(path)) for said in skipped]
        writer.finish(
            study | {"compare": design.compare},
            list(items.values()),
            paid={"calls": 0, "prompt_tokens": 0, "completion_tokens": 0},
            identities={},
            measures={name: vars(measure) for name, measure in design.measures.items()},
            imported=[file.name for file in source.read],
            skipped=skipped,
            remarks=[*_left_out(source), *source.remarks, *design.remarks()],
        )


def _left_out(source: Source) -> Iterator[str]:
    if source.skipped:
        yield f"Whole records were left out: {len(source.skipped):,}. run.json names each under `skipped`."
    if source.passed_over:
        yield f"Files of other kinds were passed over: {some([file.name for file in source.passed_over])}."
