"""Every reply ever paid for, by the content of its request."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from mootlab.errors import RunStopped
from mootlab.models.calls import REFUSALS, Completion

FORMAT = 1
SCHEMA = f"""
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS refusals (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS identities (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS served (key TEXT PRIMARY KEY, value TEXT NOT NULL);
PRAGMA user_version = {FORMAT};
"""


class Journal:
    """A SQLite file that survives a killed process, and that several processes may share."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.path = folder / "journal.sqlite"
        # SQLite does not wait for a busy file while it switches to WAL.
        with self._explained(), FileLock(folder / "journal.lock"):
            self._db = sqlite3.connect(self.path, isolation_level=None, timeout=60)
            (found,) = self._db.execute("PRAGMA user_version").fetchone()
            if found > FORMAT:
                raise RunStopped(f"The journal {self.path} has format {found}; it needs a newer Mootlab.")
            self._db.executescript((SCHEMA if found < FORMAT else "") + "PRAGMA synchronous = NORMAL;")

    def reply(self, key: str) -> Completion | None:
        found = self._get("replies", key)
        return None if found is None else Completion(**found)

    def refusal(self, key: str) -> Completion | None:
        """Kept for offline replay only: a server with a longer context may yet answer."""
        found = self._get("refusals", key)
        return None if found is None else Completion(**found)

    def add(self, key: str, completion: Completion) -> Completion:
        """Returns the reply that stands, which is another process's if that came first."""
        return Completion(**self._first(_table(completion), key, vars(completion)))

    def restore(self, completions: Iterable[tuple[str, Completion]]) -> None:
        with self._explained(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            for key, completion in completions:
                self._put("IGNORE", _table(completion), key, vars(completion))

    def identity(self, address: str) -> dict[str, Any] | None:
        """What the model at this address last reported of itself."""
        return self._get("identities", address)

    def set_identity(self, address: str, identity: dict[str, Any]) -> None:
        self._put("REPLACE", "identities", address, identity)

    def first_served(self, identity: str, served: str) -> str:
        """The model named by the first reply under this identity."""
        return self._get("served", identity) or self._first("served", identity, served)

    def close(self) -> None:
        self._db.close()

    def _get(self, table: str, key: str) -> Any:
        with self._explained():
            row = self._db.execute(f"SELECT value FROM {table} WHERE key = ?", (key,)).fetchone()
            return row and json.loads(row[0])

    def _put(self, on_conflict: str, table: str, key: str, value: object) -> bool:
        with self._explained():
            statement = f"INSERT OR {on_conflict} INTO {table} VALUES (?, ?)"
            return self._db.execute(statement, (key, json.dumps(value))).rowcount > 0

    def _first(self, table: str, key: str, value: object) -> Any:
        return value if self._put("IGNORE", table, key, value) else self._get(table, key)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, json.JSONDecodeError) as error:
            raise RunStopped(
                f"The journal {self.path} cannot be used: {error}. Nothing in it was removed. If the disk is full, "
                "free some space and run again; if the file is damaged, see 'The journal' in docs/models.md."
            ) from error


def _table(completion: Completion) -> str:
    return "refusals" if completion.status in REFUSALS else "replies"
