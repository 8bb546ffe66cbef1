"""A run's folder. Given the same replies, `episodes` and `turns` are the same; timings are kept in `calls`."""

import json
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import yaml
from filelock import FileLock, Timeout
from pydantic_core import to_json

from mootlab.episode import Episode
from mootlab.errors import InputError
from mootlab.methods.measures import measure_of
from mootlab.methods.voting import final_tie
from mootlab.models.calls import EFFECT
from mootlab.storage import withdraw
from mootlab.tasks.grading import score
from mootlab.tasks.items import Item, write_items
from mootlab.turns import Turn

FORMAT = 2
CELLS = "cells"  # the folder of a grid's runs
RETRY = ("error", "crashed")  # statuses that another run may mend
FAILED_TURNS = ("unreadable", "truncated", "overflow", "filtered", "rejected", "refused")
DERIVED = ("viewer.html", "episode_scores.parquet", "turn_scores.parquet")  # made from a run's tables, beside them
ROWS_PER_WRITE, BYTES_PER_WRITE = 5000, 8_000_000
BYTES_PER_ROW = 1500  # apart from its texts


def note(notes: str, key: str, kind: type = object) -> Any:
    """One of an episode's notes, or None. A method of the user's may note something of another kind under our name."""
    noted = json.loads(notes).get(key) if f'"{key}"' in notes else None  # most lack it, and need no parsing
    return noted if isinstance(noted, kind) else None


def _schema(**columns: str) -> pa.Schema:
    kinds = {"str": pa.string(), "int": pa.int64(), "float": pa.float64(), "bool": pa.bool_()}
    return pa.schema({name: kinds.get(kind, pa.list_(pa.string())) for name, kind in columns.items()})


_EPISODE = {"episode": "int", "condition": "str", "item_id": "str", "seed": "int", "perm_seed": "int"}
_TOKENS = {"prompt_tokens": "int", "completion_tokens": "int"}
SCHEMAS = {
    "episodes": _schema(
        **_EPISODE, method="str", cluster="str", answer="str", response="str", score="float", status="str",
        calls="int", **_TOKENS, **dict.fromkeys(FAILED_TURNS, "int"), tie="bool", oracle="bool", error="str",
        notes="str",
    ),
    "turns": _schema(
        **_EPISODE, turn="str", agent="str", step="str", round="int", position="str", sees="list", status="str",
        answer="str", response="str", confidence="float", score="float", text="str", thinking="str", messages="str",
        model="str", key="str", charged="bool", **_TOKENS, logprob="float", notes="str",
    ),
    "calls": _schema(
        key="str", status="str", text="str", thinking="str", tool_calls="str", logprob="float", **_TOKENS,
        cached_tokens="int", reasoning_tokens="int", seconds="float", served="str", adjustments="str",
        error="str", created="float", weights="str",
    ),
}  # fmt: skip
FILES = (*(f"{name}.parquet" for name in [*SCHEMAS, "items"]), "resolved.yaml", "run.json", *DERIVED)
Row = dict[str, Any]


@dataclass
class Rows:
    """The rows of some finished episodes."""

    episodes: list[Row] = field(default_factory=list)
    turns: list[Row] = field(default_factory=list)
    calls: dict[str, Row] = field(default_factory=dict)
    size: int = 0  # about how many bytes they take

    def add(self, labels: Row, outcome: Row, ep: Episode, item: Item) -> None:
        turns = sorted(ep.turns, key=lambda turn: turn.position)
        charged = [turn.completion for turn in turns if turn.key and turn.charged]
        statuses = Counter(turn.status for turn in turns)
        rows = [labels | _turn_row(turn, item, outcome.get("scores")) for turn in turns]
        tied = tied_scores(final_tie(ep, outcome.get("answer")), rows)
        self.episodes.append(
            labels
            | outcome
            | {status: statuses[status] for status in FAILED_TURNS}
            | {
                "cluster": item.cluster,
                "calls": len(charged),
                "prompt_tokens": sum(call.prompt_tokens for call in charged),
                "completion_tokens": sum(call.completion_tokens for call in charged),
                "tie": bool(tied or ep.notes.get("tie")),
                "oracle": ep.used_oracle,
                "notes": _json(ep.notes | tied),
            }
        )
        self.turns += rows
        self.size += BYTES_PER_ROW + len(self.episodes[-1]["notes"])
        self.size += sum(BYTES_PER_ROW + len(row["messages"]) + len(row["text"]) + len(row["thinking"]) for row in rows)
        calls = {turn.key: turn.completion for turn in turns if turn.key} | dict(sorted(ep.effects.items()))
        self.calls |= {key: {"key": key, **vars(completion)} for key, completion in calls.items()}


def tied_scores(tied: Sequence[str], turns: Sequence[Row]) -> dict[str, dict[str, float]]:
    """The note that gives the score of each answer in a tie, if all of them have one."""
    scores = {turn["answer"]: turn["score"] for turn in turns if turn["answer"] in tied and turn["score"] is not None}
    return {"tied": dict(sorted(scores.items()))} if tied and len(scores) == len(tied) else {}


def _turn_score(turn: Turn, item: Item, graded: dict[str | None, float | None] | None) -> float | None:
    if turn.answer is None:
        return None
    return score(item, turn.answer, turn.said) if graded is None else graded.get(turn.said)


def _turn_row(turn: Turn, item: Item, graded: dict[str | None, float | None] | None) -> Row:
    return {
        "turn": turn.id,
        "agent": str(turn.agent),
        "step": turn.step,
        "round": turn.round,
        "position": ".".join(map(str, turn.position)),
        "sees": turn.sees,
        "status": turn.status,
        "answer": turn.answer,
        "response": turn.said,
        "confidence": turn.confidence,
        "score": _turn_score(turn, item, graded),
        "text": turn.completion.text,
        "thinking": turn.completion.thinking,
        "messages": to_json(turn.messages),
        "model": turn.model,
        "key": turn.key,
        "charged": turn.charged and turn.key is not None,
        "prompt_tokens": turn.completion.prompt_tokens,
        "completion_tokens": turn.completion.completion_tokens,
        "logprob": turn.completion.logprob,
        "notes": _json(turn.notes) if turn.notes else "{}",
    }


_json = json.JSONEncoder(
    ensure_ascii=False, default=lambda value: value.tolist() if hasattr(value, "tolist") else str(value)
).encode


@contextmanager
def reserved(folder: Path, inputs: Sequence[Path] = ()) -> Iterator[None]:
    """Keeps other commands out of a run's folder, and refuses one where a run would replace the user's files."""
    if folder.is_file():
        raise InputError(f"{folder} is a file, and a run needs a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".run.lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"Another command is writing a run to {folder}. Wait for it, or choose another folder."
        ) from None
    try:
        ours = about_run(folder) or any(folder.glob(".partial-*/run.json"))  # the last was killed as it moved in
        for file in (folder / name for name in FILES if (folder / name).exists()):
            if any(path.exists() and path.samefile(file) for path in inputs):
                raise InputError(f"The run would replace {file}, which is its own data. Choose another folder.")
            if not ours:
                raise InputError(f"The run would replace {file}, which is not from a run. Choose another folder.")
        for left_by_a_killed_run in folder.glob(".partial-*"):
            shutil.rmtree(left_by_a_killed_run, ignore_errors=True)
        yield
    finally:
        Path(lock.lock_file).unlink(missing_ok=True)
        lock.release()


def about_run(folder: Path) -> dict[str, Any] | None:
    """A folder's run.json, if it is ours."""
    with suppress(FileNotFoundError, NotADirectoryError, ValueError, AttributeError):
        about = json.loads((folder / "run.json").read_bytes())
        return about if about.keys() >= {"format", "mootlab"} else None
    return None


@contextmanager
def scratch_in(folder: Path) -> Iterator[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".partial-") as scratch:
        yield Path(scratch)


def move_in(scratch: Path, folder: Path) -> None:
    """Put a finished run in place of any earlier one. run.json vouches for the rest, so it goes first and is last."""
    _clear(folder)
    written = [*scratch.glob(f"{CELLS}/*/*"), *(scratch / name for name in FILES if (scratch / name).exists())]
    for file in written:
        (target := folder / file.relative_to(scratch)).parent.mkdir(parents=True, exist_ok=True)
        file.replace(target)


def _clear(folder: Path) -> None:
    cells = [folder / CELLS / Path(name).name for name in (about_run(folder) or {}).get("cells", ())]
    for name in ("run.json", *FILES):
        (folder / name).unlink(missing_ok=True)
    withdraw(folder / "report")
    for cell in filter(about_run, cells):
        _clear(cell)
    for empty in [*cells, folder / CELLS] if cells else ():
        with suppress(OSError):
            empty.rmdir()


def write_about(folder: Path, study: dict[str, Any], about: dict[str, Any]) -> None:
    # A study file that the user keeps in this folder is theirs, so the resolved one has another name.
    (folder / "resolved.yaml").write_text(yaml.safe_dump(study, sort_keys=False), "utf-8")
    (folder / "run.json").write_text(json.dumps({"format": FORMAT, "mootlab": version("mootlab")} | about, indent=2))


class RunWriter:
    """Streams rows to a scratch folder, so that an earlier run stands untouched until this one is whole."""

    def __init__(self, folder: Path, started: float | None = None) -> None:
        """Replies from before the command `started` count as reused."""
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self.scratch = folder, Path(tempfile.mkdtemp(dir=folder, prefix=".partial-"))
        self._started, self._bytes = started or time.time(), 0
        self._replies = self._undated = 0
        self._dates: list[float] = []
        self._writers = {
            name: pq.ParquetWriter(self.scratch / f"{name}.parquet", schema, compression="zstd")
            for name, schema in SCHEMAS.items()
        }
        self._pending: dict[str, list[Row]] = {name: [] for name in SCHEMAS}
        self.statuses: Counter[str] = Counter()
        self.used: Counter[str] = Counter()

    def add(self, rows: Rows) -> None:
        for name, new in (("episodes", rows.episodes), ("turns", rows.turns), ("calls", rows.calls.values())):
            self._pending[name] += new
        self._bytes += rows.size
        if self._bytes >= BYTES_PER_WRITE:
            self._flush()

    def add_table(self, name: str, table: pa.Table) -> None:
        if name == "episodes":
            self.statuses.update(table["status"].to_pylist())
            self.used.update({column: sum(table[column].to_pylist()) for column in ("calls", *_TOKENS)})
        if name == "calls":
            created = table.filter(pc.field("status") != EFFECT)["created"]
            self._replies, self._undated = self._replies + len(created), self._undated + created.null_count
            self._dates += filter(None, pc.min_max(created.filter(pc.less(created, self._started))).as_py().values())
        self._writers[name].write_table(table)

    def finish(self, study: dict[str, Any], items: Sequence[Item], **facts: Any) -> None:
        self._flush()
        for writer in self._writers.values():
            writer.close()
        write_items(items, self.scratch / "items.parquet")
        about: dict[str, Any] = {"statuses": self.statuses, "used": self.used}
        about["measures"] = {name: vars(measure_of(condition)) for name, condition in study["conditions"].items()}
        about["reused"] = {
            "calls": max(0, self._replies - facts.get("paid", {}).get("calls", 0)),
            "oldest": min(self._dates, default=None),
            "newest": max(self._dates, default=None),
            "undated": self._undated,
        }
        write_about(self.scratch, study, about | facts)
        move_in(self.scratch, self._folder)

    def close(self) -> None:
        shutil.rmtree(self.scratch, ignore_errors=True)

    def _flush(self) -> None:
        for name, rows in self._pending.items():
            self.add_table(name, pa.Table.from_pylist(rows, SCHEMAS[name]))
            rows.clear()
        self._bytes = 0
        pa.default_memory_pool().release_unused()
