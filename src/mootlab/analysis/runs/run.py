"""A finished run, as data frames. `Result` adds the analyses that read them."""

import json
import re
from collections.abc import Callable
from functools import cached_property
from statistics import fmean
from typing import TYPE_CHECKING, Any

from mootlab.errors import InputError
from mootlab.study.matching import mostly_open, spec_of
from mootlab.study.schema import MARGIN, POOL
from mootlab.study.stored import StoredRun
from mootlab.study.tables import RETRY, note
from mootlab.tasks.items import Item

if TYPE_CHECKING:
    import pandas as pd

    from mootlab.analysis.debate.states import States

DERIVED_COLUMNS = {
    "episodes": ["dataset", "tokens", "money", "expected_score", "anytime"],
    "turns": ["dataset", "anytime"],
    "items": ["dataset"],
}


class Run(StoredRun):
    """Tables are read when first used."""

    lease: object = None  # a temporary folder lasts as long as this does

    @cached_property
    def episodes(self) -> "pd.DataFrame":
        """One row for each condition, question and seed, with its answer, score, status and cost."""
        return self.table("episodes")

    @cached_property
    def turns(self) -> "pd.DataFrame":
        """One row for each thing that an agent said, with what it was sent."""
        return self.table("turns")

    @cached_property
    def calls(self) -> "pd.DataFrame":
        """One row for each distinct call, with its time and cached tokens."""
        return self.table("calls")

    @cached_property
    def items(self) -> "pd.DataFrame":
        return self.table("items")

    @cached_property
    def items_by_id(self) -> dict[str, Item]:
        return {item.id: item for item in self.read_items()}

    @cached_property
    def has_open_answers(self) -> bool:
        return mostly_open(list(self.items_by_id.values()))

    @property
    def margin(self) -> float:
        return self.study.get("margin", MARGIN)

    @property
    def left_to_retry(self) -> int:
        return sum(self.about["statuses"].get(status, 0) for status in RETRY)

    @property
    def axes(self) -> list[str]:
        """The columns that tell its cells and variants apart. A plain run has none."""
        return []

    @property
    def cells(self) -> list[Any]:
        """A plain result for each data set, model and the like."""
        return [self]

    def cell(self, **labels: Any) -> Any:
        """The first of the `cells` with these labels, as in `cell(dataset="gsm8k")`."""
        for axis in (axis for axis, label in labels.items() if self.labels.get(axis) != label):
            raise InputError(f"This run has no {axis} {labels[axis]!r}.")
        return self

    def only(self) -> Any:
        """Its one cell. It is refused if there are several."""
        return self

    def gathered(self, table_of: "Callable[[Any], pd.DataFrame]") -> "pd.DataFrame":
        """The table that a function gives for each cell, as one, with a column for each axis."""
        return table_of(self)

    def locate(self, episode: int) -> tuple[Any, int]:
        """An episode's cell, and its number there."""
        return self, episode

    def places(self, labels: dict[str, Any], condition: str) -> list[tuple[Any, str]]:
        """Each cell that has the condition at these labels, and its name there."""
        return [(self, condition)] if condition in self.study["conditions"] else []

    def rows(self, name: str, columns: list[str] | None = None, filters: Any = None) -> "pd.DataFrame":
        """Part of a table. The text of `turns` is most of a large run, so name the columns that you need."""
        wanted = [own for own in DERIVED_COLUMNS.get(name, ()) if own in (columns or [own])]
        sources = ["episode", "prompt_tokens", "completion_tokens", "score", "tie", "notes"]
        stored = columns and [own for own in columns if own not in wanted] + sources * (
            name == "episodes" and bool(wanted)
        )
        table = self.read(name, list(dict.fromkeys(stored)) if stored else None, filters).to_pandas()
        if "anytime" in wanted and self.study.get("stop_when_settled"):
            table["anytime"] = True
        if "expected_score" in wanted:
            ties = table.notes[table.tie & table.score.notna()].apply(note, args=("tied", dict)).dropna()
            means = ties.map(lambda tied: fmean(tied.values()) if tied else None)
            table["expected_score"] = means.astype(float).reindex(table.index).fillna(table.score)
        if self.margin != MARGIN:
            table.attrs["margin"] = self.margin
        if "dataset" in wanted:
            table["dataset"] = self.labels["dataset"]
        if "tokens" in wanted:
            table["tokens"] = table.prompt_tokens + table.completion_tokens
        if "money" in wanted and self.money is not None:
            table["money"] = self.money[table.episode]
        return table[columns] if columns and wanted else table

    def table(self, name: str, columns: list[str] | None = None, filters: Any = None) -> Any:
        return self.rows(name, columns, filters)

    def bill(self) -> "pd.DataFrame":
        """By model, what the run's distinct calls cost: `money` at list prices, and `billed` with its cached tokens."""
        from mootlab.analysis.runs.billing import bill

        return bill(self.cells)

    def with_voters(self, table: "pd.DataFrame") -> "pd.DataFrame":
        """The table with the model in the `condition` of each pool whose model is not a condition's own."""
        models = {name: spec_of(self.study, each.get("model")).label for name, each in self.study["conditions"].items()}
        own = {model for name, model in models.items() if not name.startswith(POOL)}
        named = {
            name: POOL + f" ({model})" * (model not in own)
            for name, model in models.items()
            if re.fullmatch(rf"{POOL}(_\d+)?", name)
        }
        named = {name: label for name, label in named.items() if list(named.values()).count(label) == 1}
        return table.assign(condition=table.condition.replace({} if self.about.get("origins") else named))

    def notes(self) -> "pd.DataFrame":
        """The episodes, with a column for each thing that their methods noted."""
        import pandas as pd

        noted = pd.DataFrame([json.loads(notes) for notes in self.episodes.notes], index=self.episodes.index)
        return self.episodes.drop(columns="notes").join(noted[noted.columns.difference(self.episodes.columns)])

    def summary(self, common: bool = False) -> "pd.DataFrame":
        """Each condition's mean score with its 95% interval, its cost for each episode, and its failures.

        In a study that stops itself, `common` keeps to the questions that every condition met.
        """
        from mootlab.analysis.kit.tables import in_common, summarise

        return self.gathered(lambda cell: summarise(in_common(cell.episodes) if common else cell.episodes))

    @cached_property
    def states(self) -> "dict[str, States]":
        from mootlab.analysis.debate.states import states_of

        return states_of(self, self.episodes)
