"""Copies what can still be read of a damaged journal into a new one."""

import json
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from mootlab.errors import InputError
from mootlab.models.calls import Completion
from mootlab.models.journal import FILE, FORMAT, Journal
from mootlab.storage import require_format

SMALLEST_REPLY = 256  # bytes
REPLACED_ROWS = 100_000  # a replaced row leaves a gap in the row numbers


def salvage(folder: Path) -> tuple[int, Path]:
    """Returns the number of replies saved, and the folder in which the old files are kept, unchanged."""
    if not (folder / FILE).is_file():
        raise InputError(f"There is no journal in {folder}.")
    old_files = [file for file in folder.glob(f"{FILE}*") if file.is_file()]
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        new = Path(scratch, "new")
        with closing(Journal(new)) as empty:
            empty.restore([])
        for file in old_files:
            shutil.copy(file, scratch)
        _mend_first_page(Path(scratch, FILE), new / FILE)
        with closing(sqlite3.connect(Path(scratch, FILE))) as old, closing(Journal(new)) as journal:
            last = sum(file.stat().st_size for file in old_files) // SMALLEST_REPLY + REPLACED_ROWS
            saved = journal.restore(_completions(_rows(old, "replies", last)))
            journal.restore(_completions(_rows(old, "refusals", last)))
            for table in ("identities", "served"):
                for key, value in _rows(old, table, last):
                    journal.put(table, key, value)
        kept = Path(tempfile.mkdtemp(dir=folder, prefix="damaged-"))
        for file in old_files:
            file.rename(kept / file.name)
        (new / FILE).rename(folder / FILE)
    return saved, kept


def _mend_first_page(copy: Path, empty: Path) -> None:
    """The first page holds the header and the schema, which are the same in every journal of this format."""
    page = bytearray(empty.read_bytes())
    del page[int.from_bytes(page[16:18]) :]
    page[28:32] = bytes(4)  # no page count, so that SQLite goes by the file's size
    with copy.open("r+b") as file:
        header = file.read(100)
        if header.startswith(page[:16]):
            require_format("The journal", int.from_bytes(header[60:64]), FORMAT)
        file.seek(0)
        file.write(page)


def _rows(db: sqlite3.Connection, table: str, last: int) -> Iterator[tuple[str, Any]]:
    """Row by row, since a scan ends at the first damaged page."""
    number = 0
    while number < last:
        number += 1
        with suppress(sqlite3.DatabaseError, ValueError, TypeError):
            query = f"SELECT rowid, key, value FROM {table} WHERE rowid >= ? ORDER BY rowid LIMIT 1"
            if (row := db.execute(query, (number,)).fetchone()) is None:
                return
            number = max(number, row[0])
            yield row[1], json.loads(row[2])


def _completions(rows: Iterator[tuple[str, Any]]) -> Iterator[tuple[str, Completion]]:
    for key, fields in rows:
        with suppress(TypeError, ValueError):
            yield key, Completion.stored(fields)
