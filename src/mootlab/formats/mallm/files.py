"""MALLM's output files: reading them, writing them safely, and what their names say."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mootlab.errors import InputError
from mootlab.formats.mallm.samples import Sample
from mootlab.options import Shape
from mootlab.tasks.files import read_rows

log = logging.getLogger("mootlab")

Record = dict[str, Any]

CHALLENGES = {
    "normal": "challenged_answers",
    "history": "challenged_answers_history",
    "wrong": "challenged_answers_wrong",
    "irrelevant": "challenged_answers_irrelevant",
    "information": "challenged_answers_additional_information",
}


class _Message(Shape):
    message_id: int
    turn: int
    message: str
    solution: str | None = None
    memory_ids: list[int] = []


class _Persona(Shape):
    agentId: str
    persona: str


class _Count(Shape):
    final_answer: str | None


class _Vote(Shape):
    alterations: dict[str, _Count]


class _Output(Shape):
    exampleId: str
    input: list[str]
    references: list[str]
    finalAnswer: str | None
    instruction: str = ""
    turns: int | None = None
    clockSeconds: float | None = None
    decisionSuccess: bool | None = None
    personas: list[_Persona] | None = None
    globalMemory: list[_Message] | None = None
    votesEachTurn: dict[int, _Vote] | None = None
    challengedAnswers: dict[str, str | dict[str, str | None] | None] | None = None


def read_outputs(path: Path) -> dict[Path, list[Record]]:
    """The records of each file. In a folder, JSON files of other kinds are passed over."""
    found = {}
    for file in sorted(path.glob("*.json")) if path.is_dir() else [path]:
        if file != path and file.stem.endswith(("-eval", "-stats")):
            continue
        rows = list(read_rows(file))
        if file != path and not (rows and "finalAnswer" in rows[0][1]):
            log.warning("%s holds no MALLM output, and is passed over.", file)
        else:
            found[file] = _distinct(file, rows)
    if not found:
        raise InputError(f"There is no MALLM output in {path}.")
    return found


def _distinct(file: Path, rows: Sequence[tuple[str, Record]]) -> list[Record]:
    records: dict[str, Record] = {}
    for place, row in rows:
        record = checked(place, row)
        if records.setdefault(record["exampleId"], record) is not record:
            log.warning("%s", repeated(place, record))
    if not records:
        raise InputError(f"{file} holds no records.")
    return list(records.values())


def checked(place: str, row: Record) -> Record:
    """Values come back in the checked types, so "3" for 3 cannot upset a sum."""
    typed = {"turns", "clockSeconds", "decisionSuccess", "exampleId"}
    return row | _Output.parse(row, place).model_dump(mode="json", include=typed)


def repeated(place: str, record: Record) -> str:
    """What is said of a sample's second record."""
    return f"{place} repeats the sample {record['exampleId']}, as MALLM does after a failure. The first is kept."


def sample_of(record: Record) -> Sample:
    names = {"example_id": "exampleId", "dataset_id": "datasetId", "inputs": "input"}
    fields = {field: record.get(names.get(field, field)) for field in Sample.model_fields}
    return Sample.parse(fields, f"sample {record['exampleId']}")


def without_repeat(stem: str) -> tuple[str, int]:
    """A file's stem without the number that a batch gave it, and that number."""
    found = re.fullmatch(r"(.+)_repeat([1-9]\d{0,8})(-ablation)?", stem)
    return (found[1] + (found[3] or ""), int(found[2])) if found else (stem, 1)
