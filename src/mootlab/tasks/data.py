"""The `data` block of a study, and the items that it names."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import PositiveInt

from mootlab.options import Options, Registry
from mootlab.seeds import digest
from mootlab.tasks.items import Item, Question


class DataSpec(Options):
    name: str | None = None
    path: str | None = None
    kind: str | None = None
    split: str | None = None
    limit: PositiveInt | None = None
    seed: int = 0
    sequence: PositiveInt | None = None  # puts each run of this many items into one group
    options: dict[str, Any] = {}  # for a source in SOURCES


# Sources that build their own items, such as games and teams.
SOURCES: Registry[Callable[[DataSpec], list[Item]]] = Registry("data set")


def load_items(spec: DataSpec) -> list[Item]:
    items = SOURCES[spec.name](spec) if spec.name else _read(Path(str(spec.path)), spec.kind)
    if spec.limit:
        items = sorted(items, key=lambda item: digest(spec.seed, item.id))[: spec.limit]
    if spec.sequence:
        items = [replace(item, group=f"sequence-{i // spec.sequence}") for i, item in enumerate(items)]
    return items


def _read(path: Path, kind: str | None) -> list[Item]:
    rows = map(json.loads, path.read_text().splitlines())
    return [
        Item(
            Question(
                str(row["id"]),
                row["question"],
                kind or ("choice" if row.get("choices") else "number"),
                tuple(row.get("choices") or ()),
            ),
            (str(row["answer"]),),
        )
        for row in rows
    ]


SOURCES["starter"] = lambda spec: _read(Path(__file__).with_name("starter.jsonl"), None)
