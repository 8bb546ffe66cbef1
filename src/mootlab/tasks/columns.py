"""Which column of a user's table plays which part."""

import re
from collections.abc import Collection
from difflib import get_close_matches
from itertools import takewhile
from string import ascii_lowercase

from mootlab.errors import InputError, unknown
from mootlab.options import Options
from mootlab.tasks.files import LAYOUTS, Row, Rows, plain

# Left unnamed, these would make a study run unscored, or without its options or its passage.
LOOKS_LIKE = {
    "answer": re.compile(
        r"(\w+_)?(ans|answer|label|target|gold|reference|solution|truth|correct|expected)(s|key|_\w+)?"
    ),
    "choices": re.compile(r"(\w+_)?(options|choices|endings)(_\w+)?"),
    "context": re.compile(r"contexts|passage|paragraph|story|article|narrative"),
}
BOOLEANS = {spelt: word == "true" for word in ("true", "false") for spelt in (word, word.title(), word.upper())}
OPTION_COLUMN = re.compile(r"(?:option|choice)_?(\d+|[a-z])|([a-z])")


class Columns(Options):
    """A part that is left out is looked for under its own name; one set to null is not looked for."""

    question: str = "question"
    id: str | None = "id"
    answer: str | None = "answer"
    choices: str | list[str] | None = "choices"  # one column that holds them all, or a column for each
    context: str | None = "context"
    instruction: str | None = "instruction"
    metric: str | None = "metric"
    group: str | None = None
    kind: str | None = None
    private: str | list[str] | None = None  # like `choices`

    def renamed(self, rows: Rows) -> Rows:
        """Each row under the parts' names, with its other columns as metadata. `answers.text` reaches inside a cell."""
        listed = list(rows)
        if not listed:
            return
        present = dict.fromkeys(name for _, row in listed for name in row)
        found = self._find(present, listed[0][0])
        used = {paths[0] for each in found.values() for paths in each}
        others = [name for name in present if name not in used and name != "metric"]
        answer = found["answer"][0][0] if "answer" in found else None
        # Options may be letters themselves, such as blood groups, so the whole column says what an answer of A means.
        by_text = any(
            len(str(row.get(answer) or "").strip()) > 1 for _, row in listed if answer and _has_choices(row, found)
        )
        big_bench = (plain(found["question"][0][0]), plain(answer)) == ("input", "target")
        for place, row in listed:
            if answer and answer not in row and (typos := get_close_matches(answer, row.keys() & others, cutoff=0.8)):
                raise InputError(f"{place}: the column {answer!r} is missing. Is {typos[0]!r} meant for it?")
            parts: Row = {"by_text": by_text, "big_bench": big_bench}
            parts["metadata"] = {name: _typed(row[name]) for name in others if name in row}
            for part, paths in found.items():
                parts[part] = _cell(row, paths[0], place) if len(paths) == 1 else [_cell(row, p, place) for p in paths]
            yield place, parts

    def _find(self, present: Collection[str], place: str) -> dict[str, list[list[str]]]:
        names = by_plain_name(present, place)

        def path(name: str) -> list[str] | None:
            first, *inner = [name] if plain(name) in names else name.split(".")
            return [names[plain(first)], *inner] if plain(first) in names else None

        # MATH's and BIG-Bench Hard's names, where the file has none of ours.
        layout = next((each for each in LAYOUTS if set(each.values()) <= names.keys()), {})
        taken = {*names, *self.model_fields_set}
        usual = {part: name for part, name in layout.items() if part not in taken and "question" not in names}
        found = {}
        for part, named in dict(self, **usual).items():
            wanted = [named] if isinstance(named, str) else named or []
            missing = [name for name in wanted if not path(name)]
            if missing and (part == "question" or part in self.model_fields_set):
                raise InputError(
                    f"{place}: {unknown('column', missing[0], present)} Name the right one with "
                    f"`columns: {{{part}: NAME}}`."
                )
            if wanted and not missing:
                found[part] = [path(name) or [] for name in wanted]
        if "choices" not in found and "choices" not in self.model_fields_set and (options := _option_columns(names)):
            found["choices"] = [[name] for name in options]
        used = {paths[0] for each in found.values() for paths in each}
        for part in sorted(LOOKS_LIKE.keys() - found.keys() - self.model_fields_set):
            alike = [name for name in present if name not in used and LOOKS_LIKE[part].fullmatch(plain(name))]
            if list(map(plain, alike)) in (["correct_answer"], ["right_answer"]):
                found[part] = [alike]
            elif alike:
                raise InputError(
                    f"{place}: there is no column {part!r}. Set `columns: {{{part}: {alike[0]}}}` to use that one, "
                    f"or `columns: {{{part}: null}}` to run without."
                )
        return found


def by_plain_name(columns: Collection[str], place: object) -> dict[str, str]:
    """Each column under its plain name. Two that share one are refused."""
    names = {plain(name): name for name in columns}
    if len(names) < len(columns):
        twice = next(name for name in columns if names[plain(name)] != name)
        raise InputError(f"{place}: {twice!r} and {names[plain(twice)]!r} spell one column in two ways.")
    return names


def has_options(row: Row) -> bool:
    """Whether a renamed row gives options; pandas writes an empty cell as NaN."""
    cells = row.get("choices")
    return any(cell not in (None, "") and cell == cell for cell in (cells if isinstance(cells, list) else [cells]))


def answer_of(row: Row) -> str:
    return "" if row.get("answer") is None else str(row["answer"]).strip()


def _option_columns(names: dict[str, str]) -> list[str]:
    """`options`, or a column for each option: A, B, C; option_a, option_b; choice0, choice1."""
    if "options" in names:
        return [names["options"]]
    labels = {found[1] or found[2]: name for key, name in names.items() if (found := OPTION_COLUMN.fullmatch(key))}
    for run in (ascii_lowercase, map(str, range(26)), map(str, range(1, 27))):
        columns = [labels[label] for label in takewhile(lambda label: label in labels, run)]
        if len(columns) > 1:
            return columns
    return []


def _has_choices(row: Row, found: dict[str, list[list[str]]]) -> bool:
    return "choices" in found and bool(row.get(found["choices"][0][0]))


def _typed(cell: object) -> object:
    return BOOLEANS.get(cell, cell) if isinstance(cell, str) else cell


def _cell(row: Row, path: list[str], place: str) -> object:
    cell = row.get(path[0])
    for key in path[1:]:
        if not isinstance(cell, dict) or key not in cell:
            raise InputError(f"{place}: {path[0]!r} holds no {key!r}.")
        cell = cell[key]
    return cell
