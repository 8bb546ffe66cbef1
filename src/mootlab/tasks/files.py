"""The rows of a CSV, TSV, Excel, JSON, JSON Lines or Parquet file, as people really save them."""

import csv
import io
import json
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from mootlab.errors import InputError, unknown
from mootlab.tasks.sheets import cells_of, restore_percentages

Row = dict[str, Any]
Rows = Iterator[tuple[str, Row]]  # each with the place that a message names it by

MAX_BYTES = 2 * 2**30  # also after unpacking
HEADER_WITHIN = 50  # rows; a title and notes may come first
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
DELIMITED = (".csv", ".tsv", ".tab", ".txt")
JSON = (".json", ".jsonl", ".ndjson")
READABLE = (*DELIMITED, *WORKBOOKS, *JSON, ".parquet")
COMPRESSED = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}  # may follow the ending of a text file
WRAPPERS = ("data", "examples", "behaviors", "questions", "items", "rows", "records")
LAYOUTS = ({"question": "problem"}, {"question": "input", "answer": "target"})
MMLU_HEADER = ["question", "choice0", "choice1", "choice2", "choice3", "answer"]  # its own files have none

_VALUE_START = re.compile(r"[^\s\ufeff]")


def plain(name: object) -> str:
    """A column's name without the case, spacing and marks that differ between spreadsheets."""
    return "_".join(re.findall(r"[^\W_]+", str(name).casefold()))


def read_rows(
    path: Path,
    column: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    name: str | None = None,
) -> Rows:
    """A table's header is the row that names `column`. `name` is a downloaded file's own, which its cache drops."""
    shown = Path(name or path)
    suffix = unpacked_name(shown).suffix.lower()
    refuse_above_limit(path, path.stat().st_size)
    if suffix == ".parquet":
        return _parquet(path)
    if suffix in WORKBOOKS:
        return _workbook(path, column, sheet)
    if suffix in DELIMITED:
        return _delimited(shown, _text(path, encoding, shown), column)
    if suffix in JSON:
        return _json(shown, _text(path, encoding, shown), column)
    raise InputError(f"{path}: the name must end in one of {', '.join(READABLE)}.")


def unpacked_name(path: Path) -> Path:
    """Without the ending that says how it is compressed."""
    return path.with_suffix("") if path.suffix in COMPRESSED else path


def refuse_above_limit(path: Path, size: int) -> None:
    """For the size of a file, or of what it unpacks to."""
    if size > MAX_BYTES:
        raise InputError(f"{path} holds more than the limit of {MAX_BYTES // 2**30} GiB. Split it.")


def _unpacked(path: Path, codec: str) -> bytes:
    try:
        size = 0
        with pa.input_stream(path, codec) as stream:  # measured first, so that a bomb never fills memory
            while part := stream.read_buffer(2**20).size:
                refuse_above_limit(path, size := size + part)
        with pa.input_stream(path, codec) as stream:
            return stream.read(size)
    except OSError as error:
        raise InputError(f"{path} cannot be unpacked: {error}") from None


def _text(path: Path, encoding: str | None, shown: Path) -> str:
    data = _unpacked(path, COMPRESSED[shown.suffix]) if shown.suffix in COMPRESSED else path.read_bytes()
    try:
        return data.decode(encoding or json.detect_encoding(data))
    except LookupError:
        raise InputError(f"There is no encoding named {encoding!r}.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: the text is not {error.encoding}. Save it as UTF-8, or name its encoding, as in "
            "`encoding: cp1252` for Excel's plain CSV in Western Europe and the Americas."
        ) from None


def _parquet(path: Path) -> Rows:
    try:
        file = pq.ParquetFile(path)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        refuse_above_limit(path, sum(group.total_byte_size for group in groups))
        rows = file.read().to_pylist()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a readable Parquet file: {error}") from None
    return ((f"{path}, row {number}", row) for number, row in enumerate(rows, 1))


def _workbook(path: Path, column: str | None, sheet: str | None) -> Rows:
    from python_calamine import CalamineError, CalamineWorkbook

    merges = path.suffix.lower() != ".ods"  # the library cannot see that format's merged cells
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                refuse_above_limit(path, sum(part.file_size for part in archive.infolist()))
        with CalamineWorkbook.from_path(path) as book:
            if sheet and sheet not in book.sheet_names:
                raise InputError(f"{path}: {unknown('sheet', sheet, book.sheet_names)}")
            names = [sheet] if sheet else book.sheet_names
            sheets = {name: cells_of(book.get_sheet_by_name(name, load_merged_cells=merges), merges) for name in names}
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not a readable workbook: {error}") from None
    column = _as_called(column, list(sheets.values()))
    fitting = [name for name, cells in sheets.items() if _header_at(cells, column) is not None]
    fitting = fitting or [max(names, key=lambda name: _first_wide(sheets[name]) is not None)]
    if len(fitting) > 1:
        raise InputError(f"{path} has questions on the sheets {', '.join(fitting)}. Choose one with `sheet`.")
    restore_percentages(cells := sheets[fitting[0]], path, fitting[0])
    return _table(f"{path}, sheet {fitting[0]}, row", enumerate(cells, 1), cells, column)


def _delimited(path: Path, text: str, column: str | None) -> Rows:
    csv.field_size_limit(MAX_BYTES - 1)
    start = text[: 2**16]
    tops = {
        each: list(islice(csv.reader(io.StringIO(start, newline=""), delimiter=each), HEADER_WITHIN))
        for each in (",;\t|" if unpacked_name(path).suffix.lower() == ".csv" else "\t,;|")
    }
    column = _as_called(column, list(tops.values()))

    def fit(delimiter: str) -> tuple[bool, bool, int]:
        top = tops[delimiter]
        at = _header_at(top, column)
        return _mmlu_at(top) is not None, at is not None, len(top[at or 0]) if top else 0

    # A list of questions alone has a header without any delimiter: the file's name then decides.
    delimiter = max(tops, key=fit)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)

    def numbered() -> Iterator[tuple[int, list[str]]]:
        line = 1
        try:
            for cells in reader:
                yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"{path}, line {line}: a quotation mark is not closed, or not doubled inside a quoted cell ({error})."
            ) from None

    return _table(f"{path}, line", numbered(), tops[delimiter], column)


def _as_called(column: str | None, tables: Sequence[Sequence[Sequence[Any]]]) -> str | None:
    """The name under which these tables hold the column."""
    names = [column, *(layout[column] for layout in LAYOUTS if column in layout)] if column else []
    return next((name for name in names if any(_header_at(rows, name) is not None for rows in tables)), column)


def _mmlu_at(rows: Sequence[Sequence[Any]]) -> int | None:
    """Where rows begin that have no header: each a question that is no mere id, four options and a letter."""
    top = {at: [str(cell).strip() for cell in row] for at, row in enumerate(rows[:10])}
    wide = {at: row for at, row in top.items() if sum(map(bool, row)) > 2}  # unlike a title
    lettered = all(re.fullmatch("[A-D]", "".join(row[5:])) and row[5] for row in wide.values())
    worded = any(not re.fullmatch(r"[\w.-]*", row[0], re.ASCII) for row in wide.values())
    return min(wide) if lettered and worded else None


def _header_at(rows: Sequence[Sequence[Any]], column: str | None) -> int | None:
    """The widest row near the top that names the column, since a title may be that word too."""
    top = rows[:HEADER_WITHIN]
    naming = [at for at, row in enumerate(top) if column is None or plain(column) in map(plain, row)]
    return next((at for at in naming[:2] if sum(map(bool, top[at])) > 1), naming[0] if naming else None)


def _first_wide(rows: Sequence[Sequence[Any]]) -> int | None:
    """Where no row names the column, this is taken for the header, so that the error can list its names."""
    return next((at for at, row in enumerate(rows[:HEADER_WITHIN]) if sum(map(bool, row)) > 1), None)


def _table(
    where: str, rows: Iterable[tuple[int, Sequence[Any]]], top: Sequence[Sequence[Any]], column: str | None
) -> Rows:
    header: list[str] = []
    if (start := _mmlu_at(top)) is None:
        named = _header_at(top, column)
        rows = islice(rows, (_first_wide(top) or 0) if named is None else named, None)
    else:
        rows = chain([(0, MMLU_HEADER)], islice(rows, start, None))
    for number, cells in rows:
        if _blank(cells):
            continue
        if not header:
            header = [str(cell).strip() for cell in cells]
            while not header[-1]:
                header.pop()
            names = list(map(plain, header))
            if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
                raise InputError(f"{where} {number}: the column {repeated[0]!r} is repeated.")
        elif len(cells) > len(header) and not _blank(cells[len(header) :]):
            raise InputError(
                f"{where} {number} has more cells than the header's {len(header)}. "
                "Name every column, and put quotation marks around a cell that holds the delimiter."
            )
        elif len(cells) < len(header):
            raise InputError(f"{where} {number} has {len(cells)} of the header's {len(header)} cells.")
        # Files that were joined repeat their header.
        elif str(cells[len(header) - 1]).strip() != header[-1] or list(map(plain, cells[: len(header)])) != names:
            yield f"{where} {number}", {name: cell for name, cell in zip(header, cells, strict=False) if name}


def _blank(cells: Sequence[Any]) -> bool:
    return not "".join(map(str, cells)).strip()


def _json(path: Path, text: str, column: str | None) -> Rows:
    """One value, or one after another: the file's name says little about which."""
    decode = json.JSONDecoder(strict=False).raw_decode
    values: list[tuple[str, Any]] = []
    line, counted, end = 1, 0, 0
    while found := _VALUE_START.search(text, end):
        line, counted = line + text.count("\n", counted, found.start()), found.start()
        try:
            value, end = decode(text, found.start())
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {error.lineno}, column {error.colno}: not JSON ({error.msg}).") from None
        except RecursionError, ValueError:
            raise InputError(f"{path}, line {line}: a value is nested too deeply or has too many digits.") from None
        values.append((f"{path}, line {line}", value))
    if len(values) == 1:
        values = [(f"{path}, row {number}", row) for number, row in enumerate(_unwrapped(values[0][1], column), 1)]
    for place, row in values:
        if isinstance(row, str) and row.startswith("{"):  # MoCa encodes each row twice
            yield from _json(path, row, column)
        elif isinstance(row, dict):
            yield place, row
        else:
            raise InputError(f'{place}: a row must be an object, such as {{"question": "...", "answer": "..."}}.')


def _unwrapped(value: Any, column: str | None) -> list[Any]:
    """The rows of a whole document, also in the layouts of pandas' `to_json`."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    names, data = value.get("columns"), value.get("data")
    if isinstance(data, list) and all(isinstance(row, list) for row in [names, *data]):
        return [dict(zip(map(str, value["columns"]), row, strict=False)) for row in data]
    column = _as_called(column, [[list(value)]])
    asked = next((cells for name, cells in value.items() if plain(name) == plain(column)), None)
    if isinstance(asked, dict) and all(isinstance(cells, dict) for cells in value.values()):
        return [{name: cells.get(key) for name, cells in value.items()} for key in asked]
    if isinstance(asked, list) and all(
        isinstance(cells, list) and len(cells) == len(asked) for cells in value.values()
    ):
        return [dict(zip(value, cells, strict=True)) for cells in zip(*value.values(), strict=True)]
    if column and asked is None and value and all(isinstance(row, dict) for row in value.values()):
        return [{"id": key} | row for key, row in value.items()]
    lists = [value[key] for key in WRAPPERS if isinstance(value.get(key), list)]
    lists = lists or [rows for rows in value.values() if _holds_questions(rows, column)]
    return lists[0] if asked is None and len(lists) == 1 else [value]


def _holds_questions(rows: Any, column: str | None) -> bool:
    first = rows[0] if isinstance(rows, list) and rows else None
    return isinstance(first, dict) and plain(column) in map(plain, first)
