"""Finding the rows that a `data` block names: in the user's file, a local copy, the Hub or the web."""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path, PurePosixPath

from mootlab.errors import InputError
from mootlab.seeds import digest
from mootlab.tasks.catalogue import CATALOGUE, Entry
from mootlab.tasks.columns import Columns
from mootlab.tasks.damage import undamaged
from mootlab.tasks.files import DELIMITED, READABLE, Rows, read_rows, unpacked_name
from mootlab.tasks.hub import download, hub_rows
from mootlab.tasks.inline import with_options
from mootlab.tasks.items import Item, holds_items, read_items
from mootlab.tasks.rows import Reading
from mootlab.tasks.spec import DataSpec

Found = Iterator[tuple[str, Item]]  # each with the place that a message names it by

# What authors call a split in their files' names.
FILE_SPLITS = {"validation": ("dev", "val"), "murder_mysteries": ("murder_mystery",)}
READING_KEYS = {"name", "split", "config", "revision", "kind", "columns", "first_index"}
MISFIT = (LookupError, TypeError, ValueError, AttributeError, SyntaxError)


def split_of(spec: DataSpec) -> str:
    return spec.split or (CATALOGUE[spec.name].split if spec.name in CATALOGUE else "test")


def copy_name(spec: DataSpec) -> str:
    """The file that `mootlab data get` writes, and that a folder of local copies is searched for first.

    Settings that change the items are in the name, so that a sample or a variant never stands in for the whole set.
    """
    changes = spec.model_dump(exclude_defaults=True, exclude={"name", "split", "path", "encoding", "sheet"})
    parts = [spec.name, split_of(spec), changes and digest(json.dumps(changes, sort_keys=True))[:8], "parquet"]
    return ".".join(map(str, filter(None, parts))).replace("/", "--")


def from_file(spec: DataSpec, path: Path) -> Found:
    if not path.is_file():
        raise InputError(f"{path} is a folder: name a file in it." if path.is_dir() else f"There is no file {path}.")
    if holds_items(path):
        spec.refuse("columns first_index", "to items that Mootlab wrote")
        return _saved(path)
    return Reading(_stamp([path]), spec.kind, spec.first_index).items(_table(spec, path))


def from_hub(spec: DataSpec, repository: str) -> Found:
    split = split_of(spec)
    if saved := _saved_copy(spec):
        return _saved(saved)
    if spec.path:
        return from_file(spec, Path(spec.path))
    rows, commit = hub_rows(repository, spec.config, split, spec.revision, name_labels=spec.first_index is None)
    stamp = _hub_stamp(repository, [spec.config], split, commit)
    return Reading(stamp, spec.kind, spec.first_index).items(_own(spec, rows))


def from_catalogue(spec: DataSpec, entry: Entry) -> Found:
    split = split_of(spec)
    if saved := _saved_copy(spec):
        return _saved(saved)
    if files := _local_copy(spec, entry, split):
        spec.refuse("config revision", f"to the local copy {files[0]}; `where` selects among its rows")
        if holds_items(files[0]):
            return from_file(spec, files[0])
        stamp, rows = _stamp(files), _copied_rows(spec, entry, files)
    elif entry.url or entry.files:
        spec.refuse("config revision", f"to {spec.name}, which comes as plain files")
        if split != entry.split and "{split}" not in entry.copy:
            raise InputError(f"{spec.name} has only the split {entry.split}.")
        urls = entry.files(split) if entry.files else [entry.url.format(split=split)]
        files = list(map(download, urls))
        found = entry.join(files) if entry.join else read_rows(files[0], name=PurePosixPath(urls[0]).name)
        stamp, rows = _stamp(files) | {"data_source": " ".join(urls)}, _laid_out(entry, "", found)
    else:
        configs: Sequence[str | None] = [spec.config] if spec.config else entry.configs or [None]
        parts = {config: hub_rows(entry.source, config, split, spec.revision) for config in configs}
        commits = " ".join(dict.fromkeys(commit for _, commit in parts.values()))
        stamp = _hub_stamp(entry.source, configs, split, commits)
        rows = chain.from_iterable(_laid_out(entry, config or "", found) for config, (found, _) in parts.items())
    return Reading(stamp, spec.kind or entry.kind, spec.first_index, published=True).items(rows)


def _saved(path: Path) -> Found:
    return ((f"{path}, row {number}", item) for number, item in enumerate(read_items(path), 1))


def _copies(spec: DataSpec) -> Path | None:
    """The file or folder in which a local copy is looked for."""
    given = spec.path or os.environ.get("MOOTLAB_DATA")
    if given and not Path(given).expanduser().exists():
        raise InputError(f"There is no {given}, which {'data.path' if spec.path else 'MOOTLAB_DATA'} names.")
    return Path(given).expanduser() if given else None


def _saved_copy(spec: DataSpec) -> Path | None:
    folder = _copies(spec)
    whole = DataSpec(**spec.model_dump(include=READING_KEYS))
    return folder / copy_name(whole) if folder and (folder / copy_name(whole)).is_file() else None


def _local_copy(spec: DataSpec, entry: Entry, split: str) -> list[Path]:
    folder = _copies(spec)
    if folder is None or (not spec.path and (spec.config or spec.revision)):  # only the Hub has those
        return []
    if spec.path and folder.is_file():
        return [folder]
    if "{split}" in entry.copy or split == entry.split:
        for name in (split, *FILE_SPLITS.get(split, ())):
            pattern = entry.copy.format(split=name)
            # `path` may also name the set's own folder.
            for inner in (pattern, pattern.partition("/")[2]) if spec.path else (pattern,):
                if files := sorted(folder.glob(inner)):
                    return files
    if spec.path:
        raise InputError(f"{folder} holds no {entry.copy.format(split=split)}. Name a file, or another `split`.")
    return []


def _copied_rows(spec: DataSpec, entry: Entry, files: list[Path]) -> Rows:
    """A copy has the source's columns or, failing that, those of any user's table."""
    if entry.join and unpacked_name(files[0]).suffix not in READABLE:
        if len(files) != 2:
            raise InputError(f"A copy of {spec.name} is a folder with two files that match {entry.copy}.")
        yield from _laid_out(entry, "", entry.join(files))
        return
    spec = spec.model_copy(update={"kind": spec.kind or entry.kind})
    for file in files:
        rows = _laid_out(entry, file.stem, read_rows(file, None, spec.encoding, spec.sheet))
        if spec.columns or spec.first_index is not None:
            rows = _table(spec, file)
        else:
            try:
                rows = chain([next(rows)], rows)
            except StopIteration:
                continue
            except InputError as misfit:
                try:
                    rows = iter(list(_table(spec, file)))
                except InputError:
                    raise misfit from None
        yield from rows


def _table(spec: DataSpec, path: Path) -> Rows:
    question = Columns.model_validate(spec.columns).question.partition(".")[0]
    rows = _own(spec, read_rows(path, question, spec.encoding, spec.sheet))
    return undamaged(rows, spec.kind) if unpacked_name(path).suffix.lower() in DELIMITED else rows


def _own(spec: DataSpec, rows: Rows) -> Rows:
    """Rows in the user's columns. A metric, or `choices: null`, takes each question as it is written."""
    columns = Columns.model_validate(spec.columns)
    renamed = columns.renamed(rows)
    return renamed if spec.metric or columns.choices is None else with_options(renamed, spec.kind)


def _laid_out(entry: Entry, part: str, rows: Rows) -> Rows:
    place = entry.source
    try:
        for place, row in rows:
            for made in entry.layout(row, part):
                yield place, made
    except InputError:
        raise
    except MISFIT as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"{place} is not laid out as {entry.source} is: {cause}.") from None


def _stamp(files: Sequence[Path]) -> dict[str, str]:
    """For one file, the revision is what `sha256sum` prints."""
    contents = hashlib.sha256()
    for file in files:
        contents.update(file.read_bytes())
    return {"data_source": " ".join(file.name for file in files), "data_revision": f"sha256:{contents.hexdigest()}"}


def _hub_stamp(repository: str, configs: Sequence[str | None], split: str, commit: str) -> dict[str, str]:
    return {"data_source": f"{repository} ({', '.join(filter(None, [*configs, split]))})", "data_revision": commit}
