"""Every reply ever paid for, by the content of its request."""

import fcntl
import json
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from filelock import FileLock
from pydantic_core import from_json

from mootlab.errors import RunStopped
from mootlab.models.calls import DECLINED, EFFECT, Completion
from mootlab.models.identity import Identity, Known, claims_in, fingerprint
from mootlab.storage import require_format

FILE, FORMAT = "journal.sqlite", 2
TABLES = ("replies", "refusals", "identities", "served")
SCHEMA = "".join(f"CREATE TABLE IF NOT EXISTS {name} (key TEXT PRIMARY KEY, value TEXT NOT NULL);" for name in TABLES)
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

    Nothing is created or changed until there is something to keep. A `preferred` journal is read first. It holds the
    replies of a run that is being replayed, which may differ from this one's under the same keys, since servers vary
    even at a fixed seed.
    """

    def __init__(self, folder: Path, preferred: Path | None = None) -> None:
        self.path = folder / FILE
        self._preferred = Journal(preferred) if preferred else None
        self._served: dict[str, str] = {}
        self._unsaved: dict[str, Known] = {}  # by address
        self._claims: IO[bytes] | None = None  # open once this process writes
        self._db = sqlite3.connect(":memory:")
        self._db.executescript(SCHEMA)
        if self.path.exists():
            self._connect("mode=rw" if os.access(folder, os.W_OK) else "immutable=1")

    def reply(self, key: str) -> Completion | None:
        if self._preferred and (replayed := self._preferred.reply(key)):
            return replayed
        if (own := self._get("replies", key, Completion.stored)) and self._unsaved:
            self._save_identities()
        return own

    def recorded(self, key: str) -> Completion | None:
        """For an offline replay, in which refusals count too. Online, a server with a longer context may yet answer."""
        replayed = self._preferred and self._preferred.recorded(key)
        return replayed or self.reply(key) or self._get("refusals", key, Completion.stored)

    def holds(self, keys: Iterable[str]) -> bool:
        """Whether it has a reply or a refusal for every key."""
        query = "SELECT 1 FROM replies WHERE key = ?1 UNION ALL SELECT 1 FROM refusals WHERE key = ?1"
        return all(self.execute(query, key).fetchone() for key in keys)

    def is_replay(self) -> bool:
        return self._preferred is not None

    def add(self, key: str, completion: Completion) -> Completion:
        """Returns what stands: the first reply, which may be another process's, or the latest refusal or effect."""
        self._save_identities()
        kept = self.put(_table_for(completion), key, vars(completion), replace=completion.status in (*DECLINED, EFFECT))
        return completion if kept else self._get("replies", key, Completion.stored)

    def restore(self, completions: Iterable[tuple[str, Completion]]) -> int:
        """Returns how many were new. Nothing is replaced."""
        with self.transaction():
            return sum(self.put(_table_for(each), key, vars(each), replace=False) for key, each in completions)

    def claim(self, key: str) -> bool:
        """Whether this process is the one to pay for the call. A claim ends with its process, however that dies."""
        try:
            fcntl.lockf(self._writable(), fcntl.LOCK_EX | fcntl.LOCK_NB, 1, int(key[:15], 16))
        except BlockingIOError, PermissionError:
            return False
        return True

    def release(self, key: str) -> None:
        fcntl.lockf(self._writable(), fcntl.LOCK_UN, 1, int(key[:15], 16))

    def identity(self, address: str) -> Identity | None:
        """The weights that were last found at this address."""
        return (self._preferred and self._preferred.identity(address)) or self._get("identities", address, dict)

    def models(self) -> dict[str, Known]:
        """By fingerprint."""
        models = {key: _known(value) for key, value in self.rows("served")}
        for address, identity in self.rows("identities"):
            model = models.setdefault(fingerprint(identity), Known())
            model.identity, model.addresses = identity, list(dict.fromkeys([*model.addresses, address]))
        return models

    def candidates(self, address: str) -> dict[str, Known]:
        """The models that may be at an address: a replayed run's, then the last one found there, then the rest."""
        models, latest = self.models(), self._get("identities", address, fingerprint)
        replayed = self._preferred.candidates(address) if self._preferred else {}
        for key, model in replayed.items():
            own = models.pop(key, Known())
            model.forgotten, model.claims = own.forgotten, own.claims
            model.addresses = [*own.addresses, *model.addresses]
        return replayed | dict(sorted(models.items(), key=lambda each: each[0] != latest))

    def set_identity(self, address: str, identity: Identity, claims: dict[str, Any]) -> None:
        """It is saved when this journal is first of use, so that a replay leaves no trace."""
        known = claims_in(identity) | (self._get("served", fingerprint(identity), _known) or Known()).claims
        new = {key: value for key, value in claims.items() if key not in known}
        if new or identity != self._get("identities", address, dict):
            self._unsaved[address] = Known(dict(identity), [address], claims=new)

    def save_model(self, model: Known, latest: bool = True) -> None:
        """Adds to what is known of a model. If it is the `latest` at its addresses, it takes any other's place."""
        assert model.identity is not None
        key = fingerprint(model.identity)
        with self.transaction():
            models = self.models()
            own = models.get(key, Known())
            addresses = list(dict.fromkeys([*own.addresses, *model.addresses]))
            models[key] = Known(model.identity, addresses, own.served or model.served, claims=model.claims | own.claims)
            # All are written, since format 1 has an identity only for as long as it is the latest.
            for each, known in models.items():
                self.put("served", each, vars(known))
            for address in model.addresses:
                self.put("identities", address, model.identity, replace=latest)

    def first_served(self, model: str, served: str) -> str:
        """The name in the first reply under this fingerprint."""
        if model not in self._served:
            self._save_identities()
            with self.transaction():
                known = self._get("served", model, _known) or Known()
                known.served = self._served[model] = known.served or served
                self.put("served", model, vars(known))
        return self._served[model]

    def replies(self) -> Iterator[tuple[str, Completion]]:
        """By key, with the refusals."""
        return ((key, Completion.stored(fields)) for table in TABLES[:2] for key, fields in self.rows(table))

    def rows(self, table: str) -> Iterator[tuple[str, Any]]:
        with self._explained():
            for key, value in self._db.execute(f"SELECT key, value FROM {table}"):
                yield key, from_json(value)

    def put(self, table: str, key: str, value: object, replace: bool = True) -> bool:
        statement = f"INSERT OR {'REPLACE' if replace else 'IGNORE'} INTO {table} VALUES (?, ?)"
        self._writable()
        return self.execute(statement, key, json.dumps(value)).rowcount > 0

    def execute(self, statement: str, *values: object) -> sqlite3.Cursor:
        try:
            return self._db.execute(statement, values)
        except sqlite3.Error as error:
            raise self._unusable(error) from error

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self._writable()
        with self._explained(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    def close(self) -> None:
        for part in (self._db, self._claims, self._preferred):
            if part:
                part.close()

    def _connect(self, mode: str) -> None:
        with self._explained():
            db = sqlite3.connect(f"{self.path.absolute().as_uri()}?{mode}", uri=True, isolation_level=None, timeout=60)
            (found,) = db.execute("PRAGMA user_version").fetchone()
            require_format(f"The journal {self.path}", found, FORMAT)
            if mode == "mode=rwc":
                upgrade = f"PRAGMA journal_mode = WAL; {SCHEMA} PRAGMA user_version = {FORMAT};"
                db.executescript((upgrade if found < FORMAT else "") + "PRAGMA synchronous = NORMAL;")
            elif not found:  # another process is still creating it
                db, self._db = self._db, db
            self._db.close()
            self._db = db

    def _writable(self) -> IO[bytes]:
        if not self._claims:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            # SQLite does not wait for a busy file while it switches to WAL.
            with FileLock(self.path.with_name("journal.lock")):
                self._connect("mode=rwc")
            self._claims = self.path.with_name("claims.lock").open("ab")
        return self._claims

    def _save_identities(self) -> None:
        while self._unsaved:
            self.save_model(self._unsaved.popitem()[1])

    def _get(self, table: str, key: str, build: Callable[[Any], object]) -> Any:
        try:
            row = self._db.execute(f"SELECT value FROM {table} WHERE key = ?", (key,)).fetchone()
            return row and build(from_json(row[0]))
        except (sqlite3.Error, ValueError, TypeError) as error:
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


def _table_for(completion: Completion) -> str:
    return "refusals" if completion.status in DECLINED else "replies"


def _known(value: Any) -> Known:
    """Format 1 kept only the name in the first reply."""
    return Known(served=value) if isinstance(value, str) else Known(**value)
