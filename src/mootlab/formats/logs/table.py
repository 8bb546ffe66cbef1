"""Any table with a row for each reply, or for each score."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, cast

from pydantic import Field, NonNegativeInt, field_validator, model_validator

from mootlab.errors import InputError, unknown
from mootlab.formats.logs.records import Record, Reply
from mootlab.formats.logs.source import Source
from mootlab.options import Options
from mootlab.seeds import digest
from mootlab.tasks.columns import by_plain_name
from mootlab.tasks.damage import undamaged
from mootlab.tasks.files import READABLE, Row, plain, read_rows

_FITS = ".*(" + "|".join(rf"\{ending}" for ending in READABLE if ending != ".txt") + ")"
_TRUTH = {"true": 1, "false": 0, "yes": 1, "no": 0}
Count = Annotated[int, Field(ge=0, lt=2**40)]


class _Line(Options):
    """A row, by the parts that its columns play."""

    id: str | None = None
    question: str | None = None
    choices: Any = None
    reference: Any = None
    group: str | None = None
    condition: str | None = None
    model: str | None = None
    seed: Count = 0
    agent: str = ""
    round: NonNegativeInt = 0
    prompt: str | None = None
    reply: str | None = None
    score: float | None = None
    prompt_tokens: Count | None = None
    completion_tokens: Count | None = None

    @model_validator(mode="before")
    @classmethod
    def _without_empty_cells(cls, row: Row) -> Row:
        """pandas writes an empty cell as NaN, and the whole numbers of its column as floats."""
        cells = {part: cell.strip() if isinstance(cell, str) else cell for part, cell in row.items()}
        cells = {part: cell for part, cell in cells.items() if cell not in (None, "") and cell == cell}
        return {
            part: str(cell) if isinstance(cell, bool) else int(cell) if _is_whole(cell) else cell
            for part, cell in cells.items()
        }

    @field_validator("question", "prompt", "reply")
    @classmethod
    def _with_plain_line_ends(cls, text: str) -> str:
        return text.replace("\r\n", "\n")

    @field_validator("id", "agent")
    @classmethod
    def _without_a_floats_point(cls, name: str) -> str:
        return re.sub(r"^(\d+)\.0$", r"\1", name)

    @field_validator("score", mode="before")
    @classmethod
    def _truth_as_a_number(cls, given: Any) -> Any:
        return _TRUTH.get(str(given).lower(), given)


def _is_whole(cell: Any) -> bool:
    return isinstance(cell, float) and cell.is_integer()


def read(source: Source) -> Iterator[Record]:
    """Rows with the same condition, question and seed are one episode."""
    for part in source.choices.columns.keys() - _Line.model_fields.keys():
        raise InputError(f"columns: {unknown('part', part, _Line.model_fields)}")
    episodes: dict[tuple[str, str, int], list[tuple[str, _Line]]] = defaultdict(list)
    for file, stem in source.files(_FITS):
        rows = _rows(source, file)
        columns = _columns(source.choices.columns, file, rows)
        # The agents of a debate may each have a model of their own.
        named_by = "model" if not columns.keys() & {"condition", "agent"} else "condition"
        crossed = _has_several_models(rows, columns)
        for place, row in rows:
            with source.record(place):
                cells = {part: row.get(name) for part, name in columns.items()}
                line = _Line.parse(cells, place)
                for part in columns.keys() & {"id" if "id" in columns else "question", named_by, "seed", "round"}:
                    if part not in line.model_fields_set:
                        raise InputError(f"{place}: the column {columns[part]!r} is empty.")
                if "reply" in columns:
                    line = line.model_copy(update={"reply": line.reply or ""})
                name = line.id or digest(line.question, line.choices)[:12]
                condition = f"{line.model}/{line.condition}" if crossed else getattr(line, named_by) or stem
                episodes[condition, name, line.seed].append((place, line))
    records: list[Record] = []
    spellings: dict[str, str] = {}
    for (condition, name, seed), lines in episodes.items():
        folded = unicodedata.normalize("NFKC", condition).casefold().rstrip(".")
        if (first := spellings.setdefault(folded, condition)) != condition:
            raise InputError(
                f"{lines[0][0]}: {condition!r} and {first!r} spell one condition in two ways. Keep to one."
            )
        with source.record(lines[0][0]):
            records.append(_record(condition, name, seed, lines))
    # Only a table may have been through a spreadsheet.
    list(undamaged(((record.place, cast(Row, record.question)) for record in records), source.choices.kind))
    yield from records
    if any(len({line.round for _, line in lines}) > 1 for lines in episodes.values()):
        source.remarks.append(
            "A table does not say who heard whom. The first round is taken to be independent, and each later one to "
            "have heard all of the round before."
        )


def _has_several_models(rows: list[tuple[str, Row]], columns: dict[str, str]) -> bool:
    """Whether a condition of single answers was run on more than one."""
    if "agent" in columns or not {"condition", "model"} <= columns.keys():
        return False
    sides = {(str(row.get(columns["condition"])), str(row.get(columns["model"]))) for _, row in rows}
    return len(sides) > len(dict(sides))


def _rows(source: Source, file: Path) -> list[tuple[str, Row]]:
    """A title may stand above the header, which is found by a column that the table must have."""
    choices = source.choices
    refusals, rows = [], []
    for anchor in [name for name in choices.columns.values() if name][:1] or ["id", "question"]:
        try:
            rows = list(read_rows(file, anchor, choices.encoding, choices.sheet))
        except InputError as refusal:
            refusals.append(refusal)
        if rows and plain(anchor) in map(plain, rows[0][1]):
            return rows
    if refusals:
        raise refusals[0]
    return rows


def _columns(named: dict[str, str | None], file: Path, rows: list[tuple[str, Row]]) -> dict[str, str]:
    """A part that is not named is looked for under its own name, unless that column plays another."""
    if not rows:
        raise InputError(f"{file} holds no rows.")
    names = dict.fromkeys(name for _, row in rows for name in row)
    present = by_plain_name(names, file)
    for name in (name for name in named.values() if name and plain(name) not in present):
        raise InputError(f"{file}: {unknown('column', name, names)}")
    taken = {plain(name) for part, name in named.items() if name and part != "condition"}
    wanted = {part: part for part in _Line.model_fields if part not in taken} | named
    found = {part: present[plain(name)] for part, name in wanted.items() if name and plain(name) in present}
    for parts in (("id", "question"), ("reply", "score"), ("reference", "score")):
        if not found.keys() & set(parts) and parts[0] not in named:
            raise InputError(
                f"{file} has no column for `{parts[0]}` or `{parts[1]}`. Name one, as in --column {parts[0]}=NAME. "
                f"Its columns are {', '.join(names)}."
            )
    return found


def _record(condition: str, name: str, seed: int, lines: list[tuple[str, _Line]]) -> Record:
    places: dict[tuple[int, str], str] = {}
    asked: Row = {}
    for place, line in lines:
        if places.setdefault((line.round, line.agent), place) is not place:
            raise InputError(
                f"{place} repeats question {name} of {condition}, from {places[line.round, line.agent]}. Name the "
                "column that tells them apart as `condition`, `seed`, `agent` or `round`."
            )
        for part, cell in line.model_dump(include={"question", "reference", "choices", "group"}).items():
            if cell is not None and asked.setdefault(part, cell) != cell:
                raise InputError(f"{place} gives question {name} another `{part}` than an earlier row does.")
    question = {"id": name, "question": f"Question {name}", "answer": asked.pop("reference", None)} | asked
    place, first = lines[0]
    record = Record(place, condition, question, seed=seed, model=first.model)
    if first.reply is None and len(lines) > 1:
        raise InputError(f"{place}: question {name} of {condition} has several scores, and no `reply` to vote with.")
    if first.reply is None:
        record.source_score = first.score
    else:
        record.replies = _replies([line for _, line in lines])
    return record


def _replies(lines: list[_Line]) -> list[Reply]:
    """Agents that open, and any with a number, get seats from 0. The others, such as a judge, keep their names."""
    rounds = sorted({line.round for line in lines})
    opened = {line.agent for line in lines if line.round == rounds[0]}
    seated = opened | {line.agent for line in lines if line.agent.isdecimal()}
    seats = sorted(seated, key=lambda agent: (agent not in opened, len(agent), agent))
    replies: list[Reply] = []
    for line in sorted(lines, key=lambda line: (line.round, len(line.agent), line.agent)):
        agent = seats.index(line.agent) if line.agent in seated else line.agent or "final"
        reply = Reply(agent, rounds.index(line.round), line.reply or "", model=line.model, source_score=line.score)
        reply.sees = [other for other in replies if other.round == reply.round - 1]
        reply.messages = [{"role": "user", "content": line.prompt}] if line.prompt else []
        reply.notes = {"name": line.agent} if line.agent not in ("", str(agent)) else {}
        if line.prompt_tokens is not None and line.completion_tokens is not None:
            reply.tokens = line.prompt_tokens, line.completion_tokens
        replies.append(reply)
    return replies
