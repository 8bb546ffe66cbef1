"""A sheet's cells, as the person who typed them sees them."""

import re
import zipfile
from pathlib import Path
from typing import Any

Cells = list[list[Any]]

_PERCENT_STYLE = re.compile(rb'formatCode="[^"]*%|cellXfs(?:(?!cellXfs).)*?numFmtId="(?:9|10)"', re.DOTALL)
_LITERAL = re.compile(r'"[^"]*"|\\.')  # a quoted sign in a number's format scales nothing


def cells_of(sheet: Any, merges: bool) -> Cells:
    """A cell that is merged down over several rows, such as a shared passage, belongs to each."""
    cells: Cells = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges else ():
        for row in cells[top + 1 : bottom + 1]:
            if left < len(row) and any(cell != "" for cell in row):
                row[left] = cells[top][left]
    return cells


def restore_percentages(cells: Cells, path: Path, sheet: str) -> None:
    """Excel stores 25% as 0.25. Only openpyxl sees a cell's format, and it is slow, so it is spared where it can be."""
    if not cells or not _has_percent_style(path):
        return
    from openpyxl import load_workbook

    with path.open("rb") as file:
        styled = load_workbook(file, read_only=True)[sheet].iter_rows(1, len(cells), 1, len(cells[0]))
        for row, own in zip(cells, styled, strict=False):
            for at, cell in enumerate(own):
                if type(row[at]) in (int, float) and "%" in _LITERAL.sub("", cell.number_format or ""):
                    row[at] = f"{100 * row[at]:.12g}%"


def _has_percent_style(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return "xl/styles.xml" in archive.namelist() and bool(_PERCENT_STYLE.search(archive.read("xl/styles.xml")))
