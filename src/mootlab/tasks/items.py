"""An item, and the part of it that a method may see."""

import json
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import batched
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from mootlab.errors import InputError
from mootlab.seeds import digest
from mootlab.storage import replacing

_NAMES_OPTIONS = re.compile(r"\b[A-J]\)?(,| and| or| nor| &) \(?[A-J]\b|\b[Oo]ptions? \(?[A-J]\b")
_ASKS_FOR_A_LETTER = re.compile(
    r"\b(?:answer|reply|respond) (?:only )?with (?:only |just )?(?:the|a|one|its) (?:\w+ )?letter", re.I
)


@dataclass(frozen=True, slots=True)
class Question:
    id: str
    text: str
    kind: str = "text"
    choices: tuple[str, ...] = ()
    context: str = ""
    instruction: str = ""
    setting: dict[str, Any] = field(default_factory=dict)  # what a game or a team needs to be played

    @property
    def needs_letters(self) -> bool:
        """Letters cost small models their signal, so options are shown with them only if something refers to one."""
        texts = (self.instruction, self.text, *self.choices)
        asks = "letter" in self.instruction.lower() or bool(_ASKS_FOR_A_LETTER.search(self.text))
        return asks or any(map(_NAMES_OPTIONS.search, texts))


@dataclass(frozen=True, slots=True)
class Item:
    question: Question
    references: tuple[str, ...] | None = None  # None: unscored. Empty: the question has no answer.
    group: str = ""  # related items, which run in order and count as one in statistics
    metadata: dict[str, Any] = field(default_factory=dict)
    private: tuple[str, ...] = ()  # a text for each seat, which only that seat is shown

    @property
    def characters(self) -> int:
        return sum(map(len, [self.question.context, self.question.text, *self.question.choices, *self.private]))

    @property
    def id(self) -> str:
        return self.question.id

    @property
    def cluster(self) -> str:
        return self.group or self.id


def same_questions(items: Sequence[Item]) -> dict[str, str]:
    """For each cluster that repeats a question of another, the first of them: together they count as one.

    Games and teams are left alone, since their items are trials of one task.
    """
    asked: dict[int, str] = {}
    joined: dict[str, str] = {}

    def first(cluster: str) -> str:
        while cluster in joined:
            cluster = joined[cluster]
        return cluster

    for item in (item for item in items if not item.question.setting):
        question = item.question
        parts = [question.instruction, question.context, question.text, *sorted(question.choices), *item.private]
        words = tuple(" ".join(part.casefold().split()) for part in parts)
        if (earlier := first(asked.setdefault(hash(words), item.cluster))) != first(item.cluster):
            joined[first(item.cluster)] = earlier
    return {cluster: first(cluster) for cluster in joined}


def question_hash(item: Item) -> str:
    """As training records name a question: blind to case, spacing, punctuation, the item's id and its options."""
    text = " ".join([item.question.context, item.question.text, *item.private])
    return digest(re.findall(r"\w+", unicodedata.normalize("NFKC", text).casefold()))


MARK, VERSIONS = b"mootlab.items", (b"1", b"2")  # 2 added `private`
CHARACTERS_PER_GROUP = 2_000_000  # a file is written and read a group of rows at a time
_TEXTS = ["item_id", "question", "kind", "context", "instruction", "setting", "group", "metadata"]
ITEMS = pa.schema(
    dict.fromkeys(_TEXTS, pa.string()) | dict.fromkeys(["choices", "references", "private"], pa.list_(pa.string())),
    metadata={MARK: VERSIONS[-1]},
)


def write_items(items: Sequence[Item], path: Path) -> None:
    rows = [
        {
            "item_id": item.id,
            "question": item.question.text,
            "kind": item.question.kind,
            "context": item.question.context,
            "instruction": item.question.instruction,
            "setting": json.dumps(item.question.setting),
            "group": item.group,
            "metadata": json.dumps(item.metadata, default=str),
            "choices": item.question.choices,
            "references": item.references,
            "private": item.private,
        }
        for item in items
    ]
    characters = sum(item.characters for item in items)
    size = max(1, len(rows) * CHARACTERS_PER_GROUP // max(1, characters))
    with replacing(path) as file, pq.ParquetWriter(file, ITEMS, compression="zstd") as writer:
        for group in batched(rows, size, strict=False):
            writer.write_table(pa.Table.from_pylist(list(group), ITEMS))


def holds_items(path: Path) -> bool:
    """Whether `write_items` wrote this file."""
    try:
        return MARK in (pq.read_schema(path).metadata or {})
    except pa.ArrowInvalid:
        return False


def read_items(path: Path | pa.NativeFile) -> list[Item]:
    file = pq.ParquetFile(path)
    if (file.schema_arrow.metadata or {}).get(MARK) not in VERSIONS:
        raise InputError(f"{path} does not hold items in format 1 or 2, which this Mootlab reads.")
    return [
        Item(
            Question(
                row["item_id"],
                row["question"],
                row["kind"],
                tuple(row["choices"]),
                row["context"],
                row["instruction"],
                json.loads(row["setting"]),
            ),
            None if row["references"] is None else tuple(row["references"]),
            row["group"],
            json.loads(row["metadata"]),
            tuple(row.get("private", ())),
        )
        for group in range(file.num_row_groups)
        for row in file.read_row_group(group).to_pylist()
    ]
