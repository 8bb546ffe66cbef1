"""Finished rows that wait for an earlier item, so that the tables keep their order and no slow item holds up a run."""

import pickle
import tempfile

from mootlab.study.tables import Rows, RunWriter

BYTES_IN_MEMORY = 16_000_000


class Backlog:
    """What does not fit in memory waits in a file with no name."""

    def __init__(self, writer: RunWriter) -> None:
        self._writer, self._next, self._bytes = writer, 0, 0
        self._waiting: dict[int, Rows | int] = {}  # by place: the rows, or where they are in the file
        self._file = tempfile.TemporaryFile(dir=writer.scratch)  # noqa: SIM115  (closed in `close`)

    def add(self, place: int, rows: Rows) -> None:
        if place == self._next or self._bytes + rows.size <= BYTES_IN_MEMORY:
            self._waiting[place], self._bytes = rows, self._bytes + rows.size
        else:
            self._waiting[place] = self._file.seek(0, 2)
            pickle.dump(rows, self._file)
        while (held := self._waiting.pop(self._next, None)) is not None:
            if isinstance(held, Rows):
                self._bytes -= held.size
            else:
                self._file.seek(held)
            self._writer.add(held if isinstance(held, Rows) else pickle.load(self._file))
            self._next += 1
        if not self._waiting and self._file.tell():
            self._file.truncate(self._file.seek(0))

    def close(self) -> None:
        self._file.close()
