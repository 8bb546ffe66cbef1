"""Lists and mappings inside a cell, as JSON, Python, pandas and NumPy write them."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

QUOTED = re.compile(r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\"""")
QUOTED_LIST = re.compile(rf"\[\s*+(?:(?:{QUOTED.pattern})[,\s]*+)*+\]")
ELEMENT = re.compile(rf"{QUOTED.pattern}|[-+]?\d[\d.]*+(?:e[-+]?\d+)?|True|False|None|nan")
ARRAY = re.compile(rf"\[\s*+(?:(?:{ELEMENT.pattern})(?:\s++|(?=\])))*+\]")
NUMPY_CALL = re.compile(rf"({QUOTED.pattern})|\b(?:array|np\.\w+)(?=\()|,\s*dtype=[^)]*")


def literal(cell: str) -> Any:
    """The list or mapping that a cell spells; any other cell as it is."""
    for parse in (_quoted, _array, json.loads, _python) if len(cell) < 2**20 else ():
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if isinstance(parsed := parse(cell), list | dict):
                return parsed
    return cell


def _quoted(cell: str) -> list[str] | None:
    """NumPy leaves out the commas, and Python would join such strings into one. This is also far quicker."""
    if not QUOTED_LIST.fullmatch(cell):
        return None
    decode = json.loads if "'" not in cell[:2] else ast.literal_eval
    return [decode(each) if "\\" in each else each[1:-1] for each in QUOTED.findall(cell)]


def _array(cell: str) -> list[Any] | None:
    if not ARRAY.fullmatch(cell):
        return None
    return [None if each == "nan" else ast.literal_eval(each) for each in ELEMENT.findall(cell)]


def _python(cell: str) -> Any:
    """Inside a list or a mapping, NumPy's values are written as calls: array([3, 4], dtype=object), np.int64(3)."""
    return ast.literal_eval(NUMPY_CALL.sub(r"\1", cell))
