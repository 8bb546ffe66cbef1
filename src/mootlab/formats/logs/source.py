"""The files of an import, how they are to be read, and what the user must be told of them."""

import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from compression.zstd import ZstdError
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

from pydantic import AfterValidator

from mootlab.errors import InputError, unknown
from mootlab.options import Options
from mootlab.tasks.files import refuse_above_limit, unpacked_name
from mootlab.tasks.metrics import METRICS

ARCHIVE = re.compile(r"\.(zip|tgz|tar(\.(gz|bz2|xz))?)$", re.I)
DAMAGED = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, ZstdError, EOFError, OSError, RuntimeError)
LISTED = 3  # names in a sentence


class Choices(Options):
    """`import_logs` describes them."""

    columns: dict[str, str | None] = {}
    kind: Literal["choice", "number", "math", "text"] | None = None
    metric: Annotated[str, AfterValidator(METRICS.known)] | None = None
    scores: Literal["ours", "source"] | None = None
    scorer: str | None = None
    against: str | None = None
    skip_bad: bool = False
    encoding: str | None = None
    sheet: str | None = None


class Source:
    def __init__(self, paths: Sequence[Path], choices: Choices) -> None:
        self.choices, self.named = choices, [path for path in paths if not path.is_dir()]
        found = (file for path in paths for file in (_files_in(path) if path.is_dir() else [path]))
        self._files = list({file.resolve(): file for file in found}.values())
        self.passed_over: list[Path] = []
        self.skipped: list[str] = []
        self.remarks: list[str] = []

    @property
    def read(self) -> list[Path]:
        return [file for file in self._files if file not in self.passed_over]

    def files(self, pattern: str) -> Iterator[tuple[Path, str]]:
        """Each file that was named, and those of a folder whose names fit, with its name less any endings."""
        for file in self._files:
            if file in self.named or re.fullmatch(pattern, unpacked_name(file).name, re.I):
                yield file, unpacked_name(file).stem
            else:
                self.passed_over.append(file)

    def pass_over(self, file: Path, expected: str) -> None:
        """A folder may hold files of other kinds, but one that was named must be a log."""
        if file in self.named:
            raise InputError(f"{file} is not {expected}.")
        self.passed_over.append(file)

    @contextmanager
    def record(self, place: str) -> Iterator[None]:
        """Around the reading of one record, so that a bad one is named."""
        try:
            try:
                yield
            except KeyError as error:
                raise InputError(f"{place}: the record lacks {error}.") from None
            except (TypeError, AttributeError, IndexError) as error:
                raise InputError(f"{place}: a part of the record has an unexpected form ({error}).") from None
        except InputError as error:
            said = str(error).removesuffix(".") + "."
            if not self.choices.skip_bad:
                raise InputError(f"{said} Mend it, or leave out bad records with --skip-bad.") from None
            self.skipped.append(said)

    def chosen(self, scores: Mapping[str, float], place: str) -> float | None:
        """Among a record's own scores, that of the `scorer`, or else the first."""
        if (name := self.choices.scorer) and scores and name not in scores:
            raise InputError(f"{place}: {unknown('scorer', name, scores)}")
        return scores[name or next(iter(scores))] if scores else None


def some(names: Sequence[object]) -> str:
    """The first few, for a sentence."""
    return ", ".join(map(str, names[:LISTED])) + f" and {len(names) - LISTED:,} more" * (len(names) > LISTED)


def _files_in(folder: Path) -> list[Path]:
    """Without hidden files, and without any run that was written there."""
    runs = {file.parent for file in folder.rglob("run.json") if file.with_name("resolved.yaml").exists()}
    return [
        file
        for file in sorted(folder.rglob("*"))
        if file.is_file()
        and not any(part.startswith((".", "__MACOSX")) for part in file.relative_to(folder).parts)
        and runs.isdisjoint(file.parents)
    ]


@contextmanager
def opened(path: Path) -> Iterator[Path]:
    """An archive becomes a folder for a while. Messages name its files as if it were one."""
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")
    if path.is_dir() or not ARCHIVE.search(path.name):
        yield path
        return
    with TemporaryDirectory(prefix="mootlab-") as scratch:
        (folder := Path(scratch, ARCHIVE.sub("", path.name) or "logs")).mkdir()
        try:
            _unpack(path, folder)
        except DAMAGED as error:
            raise InputError(f"{path} is not a readable archive: {error}") from None
        try:
            yield folder
        except InputError as error:
            raise InputError(str(error).replace(str(folder), str(path))) from None


def _unpack(path: Path, folder: Path) -> None:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            refuse_above_limit(path, sum(member.file_size for member in archive.infolist()))
            archive.extractall(folder)
        return
    with tarfile.open(path) as tar:
        size = 0
        for member in tar:
            refuse_above_limit(path, size := size + member.size)
        tar.extractall(folder, filter="data")
