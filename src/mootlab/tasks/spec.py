"""The `data` block of a study."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveInt, field_validator

from mootlab.errors import InputError, unknown
from mootlab.options import Options
from mootlab.tasks.columns import Columns
from mootlab.tasks.grading import KINDS

Scalar = str | bool | int | float


class DataSpec(Options):
    name: str | None = None  # in the catalogue or in SOURCES, or a repository on the Hub
    path: str | None = None  # the user's file; with a name, a local copy
    kind: str | None = None
    split: str | None = None
    limit: PositiveInt | None = None
    seed: int = 0
    sequence: PositiveInt | None = None  # puts each run of this many items into one group
    where: dict[str, Scalar | Annotated[list[Scalar], Field(min_length=1)]] = {}  # keeps items by their metadata
    max_chars: PositiveInt | None = None  # leaves out longer questions, with their context and options
    instruction: str | None = None
    metric: str | None = None
    rubric: str | list[str] | None = None  # the criteria of the metric `rubric`
    shuffle_options: bool | None = None  # None: as the catalogue says
    options: dict[str, Any] = {}  # for a source in SOURCES
    config: str | None = None  # of a repository on the Hub
    revision: str | None = None
    columns: dict[str, str | list[str] | None] = {}
    first_index: Literal[0, 1] | None = None  # answers are positions among the options, counted from this
    encoding: str | None = None
    sheet: str | None = None

    @field_validator("path", mode="before")
    @classmethod
    def _path_as_text(cls, given: Any) -> Any:
        return str(given) if hasattr(given, "__fspath__") else given

    @field_validator("kind")
    @classmethod
    def _known_kind(cls, kind: str | None) -> str | None:
        if kind is not None and kind not in KINDS:
            raise ValueError(unknown("kind", kind, KINDS))
        return kind

    @field_validator("columns")
    @classmethod
    def _known_parts(cls, columns: dict[str, Any]) -> dict[str, Any]:
        Columns.parse(columns, "parts")
        return columns

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            "".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError(f"unknown encoding {encoding!r}") from None
        return encoding

    def refuse(self, keys: str, because: str) -> None:
        """A key that would be ignored is refused, since the user would believe in its effect."""
        for key in keys.split():
            if getattr(self, key) not in (None, {}):
                raise InputError(f"data.{key} does not apply {because}.")


def dataset_names(blocks: Sequence[Mapping[str, Any]], repeats: bool = False) -> list[str]:
    """Each block's name or file stem, with what tells it from others of that name. `repeats` may be the same set."""
    stems = [block.get("name") or Path(block.get("path") or "given items").stem for block in blocks]
    keys = ["split", "config", "where", "options", "sheet"]
    keys += [] if repeats else ["path", "metric", "shuffle_options", "limit"]
    names = []
    for stem, block in zip(stems, blocks, strict=True):
        rivals = [other for name, other in zip(stems, blocks, strict=True) if name == stem]
        differing = [key for key in keys if len({repr(other.get(key) or None) for other in rivals}) > 1]
        own = [value for key in differing if (value := block.get(key))]
        words = [
            ", ".join(f"{key}={at}" for key, at in each.items()) if isinstance(each, dict) else each for each in own
        ]
        names.append(f"{stem} ({', '.join(map(str, words))})" if words else stem)
    if not repeats and len(set(names)) < len(names):
        raise InputError(f"`data` lists {max(names, key=names.count)} twice. To vary one of its keys, use `grid`.")
    return names


def data_name(data: Mapping[str, Any] | list[Any]) -> str:
    """For captions. A file goes by its own name, since nothing shows that it holds the set named beside it."""
    if isinstance(data, list):
        return "; ".join(map(data_name, data))
    path, name = Path(data.get("path") or ""), data.get("name")
    source = path.name if path.suffix or name in (None, "starter") else name
    short = data.get("max_chars") and f"at most {data['max_chars']:,} characters"
    return ", ".join(filter(None, [source or name or "given items", None if path.suffix else data.get("split"), short]))
