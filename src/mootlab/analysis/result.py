"""A finished run, as data frames."""

import json
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow.parquet as pq

from mootlab.study.files import read_yaml
from mootlab.study.tables import RETRY, read_about

if TYPE_CHECKING:
    import pandas as pd


class Result:
    """Tables are read when first used."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).absolute()
        self.about = read_about(Path(folder))

    @cached_property
    def study(self) -> dict[str, Any]:
        """The resolved study. It is plain data, so a run opens without the code of its methods."""
        return read_yaml(self.folder / "resolved.yaml")

    @cached_property
    def episodes(self) -> "pd.DataFrame":
        return self.table("episodes")

    @cached_property
    def turns(self) -> "pd.DataFrame":
        return self.table("turns")

    @cached_property
    def calls(self) -> "pd.DataFrame":
        """One row for each distinct call, with its time and cached tokens."""
        return self.table("calls")

    @cached_property
    def items(self) -> "pd.DataFrame":
        return self.table("items")

    @property
    def left_to_retry(self) -> int:
        return sum(self.about["statuses"].get(status, 0) for status in RETRY)

    def table(self, name: str, columns: list[str] | None = None, filters: list[Any] | None = None) -> "pd.DataFrame":
        """Part of a table. The text of `turns` is most of a large run, so name the columns that you need."""
        return pq.read_table(self.folder / f"{name}.parquet", columns=columns, filters=filters).to_pandas()

    def notes(self) -> "pd.DataFrame":
        """The episodes, with a column for each thing that their methods noted."""
        import pandas as pd

        noted = pd.DataFrame([json.loads(notes) for notes in self.episodes.notes], index=self.episodes.index)
        return self.episodes.drop(columns="notes").join(noted[noted.columns.difference(self.episodes.columns)])

    def summary(self) -> "pd.DataFrame":
        """Each condition's mean score with its 95% interval, its cost for each episode, and its failures."""
        from mootlab.analysis.statistics import summarise

        return summarise(self.episodes)

    def __repr__(self) -> str:
        return f"<Result: {sum(self.about['statuses'].values())} episodes of {', '.join(self.study['conditions'])}>"


def load(folder: str | Path) -> Result:
    return Result(folder)
