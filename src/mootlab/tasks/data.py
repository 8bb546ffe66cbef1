"""The `data` block of a study, and the items that it names."""

import logging
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pydantic import PositiveInt

from mootlab.errors import InputError, unknown
from mootlab.options import Options, Registry
from mootlab.seeds import digest
from mootlab.tasks.catalogue import CATALOGUE
from mootlab.tasks.columns import Columns
from mootlab.tasks.files import read_rows
from mootlab.tasks.hub import hub_rows
from mootlab.tasks.items import Item
from mootlab.tasks.rows import Reading

log = logging.getLogger("mootlab")


class DataSpec(Options):
    name: str | None = None  # in the catalogue or in SOURCES, or a repository on the Hub
    path: str | None = None  # the user's file; with a name, a local copy
    kind: str | None = None
    split: str | None = None
    limit: PositiveInt | None = None
    seed: int = 0
    sequence: PositiveInt | None = None  # puts each run of this many items into one group
    options: dict[str, Any] = {}  # for a source in SOURCES
    config: str | None = None
    revision: str | None = None
    columns: dict[str, str | list[str] | None] = {}
    instruction: str | None = None
    metric: str | None = None
    shuffle_options: bool | None = None
    first_index: Literal[0, 1] | None = None
    encoding: str | None = None
    sheet: str | None = None


# Sources that build their own items, such as games and teams.
SOURCES: Registry[Callable[[DataSpec], list[Item]]] = Registry("data set")


def load_items(spec: DataSpec) -> list[Item]:
    if spec.name in SOURCES:
        items = SOURCES[spec.name](spec)
    elif spec.name in CATALOGUE:
        entry = CATALOGUE[spec.name]
        split = spec.split or entry.split
        pattern = entry.copy.format(split=split)
        folder = Path(spec.path or os.environ.get("MOOTLAB_DATA", "."))
        files = [folder] if folder.is_file() else sorted(folder.glob(pattern))
        parts = [(file.stem, read_rows(file)) for file in files] or [
            ("", hub_rows(entry.source, next(iter(entry.configs), None), split, None)[0])
        ]
        rows = ((place, made) for part, each in parts for place, row in each for made in entry.layout(row, part))
        items = [item for _, item in Reading(entry.kind, shuffle=entry.shuffle).items(rows).values()]
    elif spec.name and spec.name != "starter":
        raise InputError(unknown("data set", spec.name, [*SOURCES, *CATALOGUE, "starter"]))
    else:
        path = Path(spec.path or Path(__file__).with_name("starter.jsonl"))
        rows = Columns.parse(spec.columns, "columns").renamed(read_rows(path, "question"))
        items = [item for _, item in Reading(spec.kind).items(rows).values()]
    if spec.limit:
        items = sorted(items, key=lambda item: digest(spec.seed, item.id))[: spec.limit]
    if spec.sequence:
        items = [replace(item, group=f"sequence-{i // spec.sequence}") for i, item in enumerate(items)]
    return items
