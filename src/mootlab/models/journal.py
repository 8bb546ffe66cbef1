"""Every reply ever paid for, by the content of its request."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic_core import from_json

from mootlab.errors import RunStopped
from mootlab.models.calls import REFUSALS, Completion
from mootlab.storage import require_format

FILE, FORMAT = "journal.sqlite", 1
SCHEMA = f"""
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS refusals (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS identities (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS served (key TEXT PRIMARY KEY, value TEXT NOT NULL);
PRAGMA user_version = {FORMAT};
"""
_NO_ROOM = "If the disk is full, free some space and run again."
_NO_ACCESS = "Check that you may write to its folder, and that the disk is not full."
ADVICE = {
    sqlite3.SQLITE_FULL: _NO_ROOM,
    sqlite3.SQLITE_IOERR: _NO_ROOM,
    sqlite3.SQLITE_CANTOPEN: _NO_ACCESS,
    sqlite3.SQLITE_READONLY: _NO_ACCESS,
    sqlite3.SQLITE_BUSY: "Another program has kept it locked for a minute. Close that, and run again.",
}


class Journal:
    """A SQLite file that survives a killed process, and that several processes may share.

    A `preferred` journal is read first. It holds the replies of a run that is being replayed, which may differ from
    this one's under the same keys, since servers vary even at a fixed seed.
    """

    def __init__(self, folder: Path, preferred: Path | None = None) -> None:
        self._preferred = Journal(preferred) if preferred else None
        folder.mkdir(parents=True, exist_ok=True)
        self.path = folder / FILE
        self._served: dict[str, str] = {}
        # SQLite does not wait for a busy file while it switches to WAL.
        with self._explained(), FileLock(folder / "journal.lock"):
            self._db = sqlite3.connect(self.path, isolation_level=None, timeout=60)
            (found,) = self._db.execute("PRAGMA user_version").fetchone()
            require_format(f"The journal {self.path}", found, FORMAT)
            self._db.executescript((SCHEMA if found < FORMAT else "") + "PRAGMA synchronous = NORMAL;")

    def reply(self, key: str) -> Completion | None:
        return (self._preferred and self._preferred.reply(key)) or self._get("replies", key, _completion)

    def refusal(self, key: str) -> Completion | None:
        """Kept for offline replay only: a server with a longer context may yet answer."""
        return (self._preferred and self._preferred.refusal(key)) or self._get("refusals", key, _completion)

    def add(self, key: str, completion: Completion) -> Completion:
        """Returns the reply that stands, which is another process's if that came first."""
        return completion if self._keep(key, completion) else self._get("replies", key, _completion)

    def restore(self, completions: Iterable[tuple[str, Completion]]) -> int:
        """Returns how many were new."""
        with self._explained(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            return sum(self._keep(key, completion) for key, completion in completions)

    def identity(self, address: str) -> dict[str, Any] | None:
        """What the model at this address last reported of itself."""
        return (self._preferred and self._preferred.identity(address)) or self._get("identities", address, dict)

    def set_identity(self, address: str, identity: dict[str, Any]) -> None:
        if identity != self._get("identities", address, dict):  # so that a replay needs no room on the disk
            self._put("REPLACE", "identities", address, identity)

    def first_served(self, identity: str, served: str) -> str:
        """The model named by the first reply under this identity."""
        if identity not in self._served:
            self._put("IGNORE", "served", identity, served)
            self._served[identity] = self._get("served", identity, str)
        return self._served[identity]

    def close(self) -> None:
        self._db.close()
        if self._preferred:
            self._preferred.close()

    def _keep(self, key: str, completion: Completion) -> bool:
        """The first reply stands, and the latest refusal."""
        if completion.status in REFUSALS:
            return self._put("REPLACE", "refusals", key, vars(completion))
        return self._put("IGNORE", "replies", key, vars(completion))

    def _get(self, table: str, key: str, build: Callable[[Any], object]) -> Any:
        try:
            row = self._db.execute(f"SELECT value FROM {table} WHERE key = ?", (key,)).fetchone()
            return row and build(from_json(row[0]))
        except (sqlite3.Error, ValueError, TypeError) as error:
            raise self._unusable(error) from error

    def _put(self, on_conflict: str, table: str, key: str, value: object) -> bool:
        try:
            statement = f"INSERT OR {on_conflict} INTO {table} VALUES (?, ?)"
            return self._db.execute(statement, (key, json.dumps(value))).rowcount > 0
        except sqlite3.Error as error:
            raise self._unusable(error) from error

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise self._unusable(error) from error

    def _unusable(self, error: Exception) -> RunStopped:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        advice = ADVICE.get(code, f"It is damaged; `mootlab salvage {self.path.parent}` saves what can be read.")
        return RunStopped(f"The journal {self.path} cannot be used: {error}. Nothing in it was removed. {advice}")


def _completion(fields: dict[str, Any]) -> Completion:
    return Completion(**fields)
