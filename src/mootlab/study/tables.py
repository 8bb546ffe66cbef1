"""A run's folder. Given the same replies, `episodes` and `turns` are the same; timings are kept in `calls`."""

import json
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import yaml
from pydantic_core import to_json

from mootlab.episode import Episode, Turn
from mootlab.errors import InputError
from mootlab.models.calls import Completion
from mootlab.models.journal import Journal
from mootlab.storage import require_format
from mootlab.tasks.grading import score
from mootlab.tasks.items import Item, write_items

FORMAT = 1
RETRY = ("error", "crashed")  # statuses that another run may mend
FAILED_TURNS = ("unreadable", "truncated", "overflow", "filtered")
DERIVED = ("viewer.html", "episode_scores.parquet", "turn_scores.parquet")  # made from a run's tables, beside them
ROWS_PER_WRITE = 5000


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
    ),
}  # fmt: skip
Row = dict[str, Any]


@dataclass
class Rows:
    """The rows of some finished episodes."""

    episodes: list[Row] = field(default_factory=list)
    turns: list[Row] = field(default_factory=list)
    calls: dict[str, Row] = field(default_factory=dict)

    def add(self, labels: Row, outcome: Row, ep: Episode, item: Item) -> None:
        turns = sorted(ep.turns, key=lambda turn: turn.position)
        charged = [turn.completion for turn in turns if turn.key and turn.charged]
        statuses = Counter(turn.status for turn in turns)
        self.episodes.append(
            labels
            | outcome
            | {status: statuses[status] for status in FAILED_TURNS}
            | {
                "cluster": item.cluster,
                "calls": len(charged),
                "prompt_tokens": sum(call.prompt_tokens for call in charged),
                "completion_tokens": sum(call.completion_tokens for call in charged),
                "tie": bool(ep.notes.get("tie")),
                "oracle": ep.used_oracle,
                "notes": _json(ep.notes),
            }
        )
        self.turns += [labels | _turn_row(turn, item) for turn in turns]
        self.calls |= {turn.key: {"key": turn.key, **vars(turn.completion)} for turn in turns if turn.key}


def _turn_row(turn: Turn, item: Item) -> Row:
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
        "score": None if turn.answer is None else score(item, turn.answer, turn.said),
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


class RunWriter:
    """Streams rows to a scratch folder, so that an earlier run stands untouched until this one is whole."""

    def __init__(self, folder: Path) -> None:
        if folder.is_file():
            raise InputError(f"{folder} is a file, and a run needs a folder.")
        folder.mkdir(parents=True, exist_ok=True)
        for left_by_a_killed_run in folder.glob(".partial-*"):
            shutil.rmtree(left_by_a_killed_run, ignore_errors=True)
        self._folder, self._scratch = folder, Path(tempfile.mkdtemp(dir=folder, prefix=".partial-"))
        self._writers = {
            name: pq.ParquetWriter(self._scratch / f"{name}.parquet", schema, compression="zstd")
            for name, schema in SCHEMAS.items()
        }
        self._pending: dict[str, list[Row]] = {name: [] for name in SCHEMAS}
        self.statuses: Counter[str] = Counter()
        self.used: Counter[str] = Counter()

    def add(self, rows: Rows) -> None:
        for name, new in (("episodes", rows.episodes), ("turns", rows.turns), ("calls", rows.calls.values())):
            self._pending[name] += new
            if len(self._pending[name]) >= ROWS_PER_WRITE:
                self._flush(name)

    def add_table(self, name: str, table: pa.Table) -> None:
        if name == "episodes":
            self.statuses.update(table["status"].to_pylist())
            self.used.update({column: sum(table[column].to_pylist()) for column in ("calls", *_TOKENS)})
        self._writers[name].write_table(table)

    def finish(self, study: dict[str, Any], items: Sequence[Item], **facts: Any) -> None:
        for name, writer in self._writers.items():
            self._flush(name)
            writer.close()
        write_items(items, self._scratch / "items.parquet")
        # A study file that the user keeps in this folder is theirs, so the resolved one has another name.
        (self._scratch / "resolved.yaml").write_text(yaml.safe_dump(study, sort_keys=False), "utf-8")
        about = {"format": FORMAT, "mootlab": version("mootlab"), "statuses": self.statuses, "used": self.used}
        (self._scratch / "run.json").write_text(json.dumps(about | facts, indent=2))
        # run.json vouches for the rest, so it goes first and comes back last.
        for stale in ("run.json", *DERIVED):
            (self._folder / stale).unlink(missing_ok=True)
        for file in sorted(self._scratch.iterdir(), key=lambda file: file.name == "run.json"):
            file.replace(self._folder / file.name)

    def close(self) -> None:
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _flush(self, name: str) -> None:
        self.add_table(name, pa.Table.from_pylist(self._pending[name], SCHEMAS[name]))
        self._pending[name] = []


def read_about(folder: Path) -> dict[str, Any]:
    """A finished run's run.json."""
    if not (folder / "run.json").is_file():
        raise InputError(f"{folder} holds no finished run: it has no run.json.")
    about = json.loads((folder / "run.json").read_bytes())
    require_format(f"The run in {folder}", about["format"], FORMAT)
    return about


def batches(folder: Path, table: str) -> Iterator[pa.Table]:
    for batch in pq.ParquetFile(folder / f"{table}.parquet").iter_batches(ROWS_PER_WRITE):
        yield pa.Table.from_batches([batch])


def restore(folder: Path, journal: Journal, item_ids: Sequence[str]) -> None:
    """Copy a run's replies on some items into a journal, so that they can be replayed on another machine."""
    for address, identity in read_about(folder).get("identities", {}).items():
        journal.set_identity(address, journal.identity(address) or identity)
    turns = pq.read_table(folder / "turns.parquet", columns=["key"], filters=[("item_id", "in", item_ids)])
    keys = set(turns["key"].to_pylist())
    for batch in batches(folder, "calls"):
        wanted = batch.filter([key in keys for key in batch["key"].to_pylist()])
        journal.restore((row.pop("key"), Completion(**row)) for row in wanted.to_pylist())
