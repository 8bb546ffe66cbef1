"""What every stored file shares: it is replaced whole, and a newer format is refused."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mootlab.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields the file to write. One that is already at `path` stands until that is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def require_format(what: str, found: int, newest: int) -> None:
    if found > newest:
        raise InputError(f"{what} has format {found}; it needs a newer Mootlab.")


def write_json(path: Path, value: object, indent: int | None = None) -> None:
    with replacing(path) as file:
        file.write_text(json.dumps(value, indent=indent))
