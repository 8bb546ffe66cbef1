"""A finished run's folder, as it was when it was opened, and in today's format whichever it was written in."""

import resource
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mootlab.errors import InputError
from mootlab.home import located
from mootlab.methods.measures import measure_of
from mootlab.methods.registry import Measure
from mootlab.models.calls import EFFECT, Completion
from mootlab.models.identity import Known, fingerprint
from mootlab.storage import require_format
from mootlab.study import format_1
from mootlab.study.files import parse_yaml
from mootlab.study.spending import Price, label_for_prices, price_of
from mootlab.study.tables import CELLS, FORMAT, ROWS_PER_WRITE, SCHEMAS, about_run
from mootlab.tasks.items import Item, read_items, same_questions
from mootlab.tasks.spec import dataset_names


class StoredRun:
    """Its files are held open, so that a later run into the same folder changes nothing here."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = located(folder).absolute()
        if not (about := about_run(self.folder)):
            raise InputError(f"{folder} holds no finished run: it has no run.json of Mootlab's.")
        require_format(f"The run in {folder}", about["format"], FORMAT)
        if "cells" in about:
            raise InputError(
                f"{folder} holds a grid. Name one of the runs in its folder `{CELLS}`, or use `mootlab.load`."
            )
        _allow_many_open_files()
        self.about, self._study = about, (self.folder / "resolved.yaml").read_bytes()
        self._files = {name: pa.OSFile(str(self.folder / f"{name}.parquet")) for name in [*SCHEMAS, "items"]}
        if about_run(self.folder) != about:
            raise InputError(f"The run in {folder} was replaced while it was being opened. Open it again.")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.folder,)

    @cached_property
    def study(self) -> dict[str, Any]:
        """The resolved study. It is plain data, so a run opens without the code of its methods."""
        study = parse_yaml(self._study, self.folder / "resolved.yaml")
        return format_1.upgraded_study(study) if self.about["format"] == 1 else study

    @property
    def is_imported(self) -> bool:
        """Whether it was made from another tool's logs."""
        return "imported" in self.about

    @property
    def is_published(self) -> bool:
        """Whether it is a copy with no text."""
        return "published" in self.about

    def require_text(self) -> None:
        if self.is_published:
            raise InputError(f"The run in {self.folder} is a published copy, which holds no questions or replies.")

    @cached_property
    def measures(self) -> dict[str, Measure]:
        """What each condition's method declared."""
        stored, conditions = self.about.get("measures", {}), self.study["conditions"]
        return {name: Measure(**stored[name]) if stored else measure_of(conditions[name]) for name in conditions}

    @cached_property
    def labels(self) -> dict[str, Any]:
        """Its data set and, if it is a cell of a grid, its place on the other axes."""
        return self.about.get("labels") or {"dataset": dataset_names([self.study["data"]])[0]}

    @cached_property
    def variants(self) -> dict[str, dict[str, Any]]:
        """For each condition that a grid varied: its name in the study, and its place on the axes."""
        return self.about.get("variants", {})

    def price(self, label: str) -> Price | None:
        prices = {name: Price(**own) for name, own in self.study.get("prices", {}).items()}
        return price_of(label, prices) or price_of(label_for_prices(label, self.about["identities"].values()), prices)

    def money_of(self, turns: pa.Table) -> np.ndarray:
        """What each turn costs at list prices. It is not a number if its model has no price."""
        money, models = np.zeros(len(turns)), turns["model"].cast(pa.string())
        for label in pc.unique(models.drop_null()).to_pylist():
            own, price = pc.equal(models, label).fill_null(False).to_numpy(), self.price(label)
            tokens = (turns[name].to_numpy()[own] for name in ("prompt_tokens", "completion_tokens"))
            money[own] = price.of(*tokens) if price else np.nan
        return money

    @cached_property
    def money(self) -> np.ndarray | None:
        """By episode. There is none unless every model that a method is charged for has a price."""
        if not self.study.get("prices"):
            return None
        turns = self.read("turns", ["episode", "model", "prompt_tokens", "completion_tokens"], pc.field("charged"))
        money = np.bincount(turns["episode"].to_numpy(), self.money_of(turns), sum(self.about["statuses"].values()))
        return None if np.isnan(money).any() else money

    def mean_costs(self) -> dict[str, dict[str, float]]:
        """In tokens and in any money, for each condition."""
        episodes = self.read("episodes", ["condition", "prompt_tokens", "completion_tokens"])
        names, codes = np.unique(episodes["condition"].to_numpy(), return_inverse=True)
        costs = {"tokens": pc.add(episodes[1], episodes[2]).to_numpy(), "money": self.money}
        return {
            unit: {} if own is None else dict(zip(names, np.bincount(codes, own) / np.bincount(codes), strict=True))
            for unit, own in costs.items()
        }

    def read_items(self) -> list[Item]:
        return read_items(self._files["items"])

    def read(self, name: str, columns: list[str] | None = None, filters: Any = None) -> pa.Table:
        if name not in self._files:
            return pq.read_table(self.folder / f"{name}.parquet", columns=columns, filters=filters)
        if name != "items" and self.about["format"] == 1:
            needed = [*dict.fromkeys([*columns, "step", "key"])] if columns and name == "turns" else None
            table = self._upgraded(name, pq.read_table(self._files[name], columns=needed, filters=filters))
            table = table.select(columns or table.column_names)
        else:
            table = pq.read_table(self._files[name], columns=columns, filters=filters)
        if name == "episodes" and "cluster" in table.column_names and self._repeats:
            clusters = [self._repeats.get(cluster, cluster) for cluster in table["cluster"].to_pylist()]
            table = table.set_column(table.column_names.index("cluster"), "cluster", pa.array(clusters, pa.string()))
        return table

    def batches(self, name: str) -> Iterator[pa.Table]:
        file = pq.ParquetFile(self._files[name])
        for group in range(file.num_row_groups):  # one at a time, since they are sized by their bytes
            for batch in file.iter_batches(ROWS_PER_WRITE, [group]):
                table = pa.Table.from_batches([batch])
                yield self._upgraded(name, table) if self.about["format"] == 1 else table

    def _upgraded(self, name: str, table: pa.Table) -> pa.Table:
        table = format_1.upgraded(name, table)
        return format_1.with_ties(table, self.study, self.read) if name == "episodes" else table

    def models(self) -> dict[str, Known]:
        """By fingerprint."""
        self.require_text()
        models: dict[str, Known] = {}
        for address, identity in self.about.get("identities", {}).items():
            models.setdefault(fingerprint(identity), Known(identity)).addresses.append(address)
        return models

    def replies(self, item_ids: Sequence[str] | None = None) -> Iterator[tuple[str, Completion]]:
        """By key: all that a replay of these items needs, or of every item."""
        wanted = None if item_ids is None else pc.field("item_id").isin(pa.array(item_ids, pa.string()))
        keys, models = set(self.read("turns", ["key"], wanted)["key"].to_pylist()), list(self.models())
        for batch in self.batches("calls"):
            for row in batch.to_pylist():
                if row["key"] in keys or row["status"] == EFFECT:
                    if len(models) == 1 and row["status"] != EFFECT:
                        row["weights"] = models[0]
                    yield row.pop("key"), Completion(**row)
        if self.about["format"] == 1:
            yield from format_1.tool_results(self.study, self.read)

    @cached_property
    def _repeats(self) -> dict[str, str]:
        return same_questions(self.read_items())


def cell_folders(folder: str | Path) -> list[Path]:
    """The plain runs in a folder: a grid's cells, or else the folder itself."""
    about = about_run(folder := located(folder)) or {}
    require_format(f"The run in {folder}", about.get("format", 0), FORMAT)
    return [folder / CELLS / Path(name).name for name in about["cells"]] if "cells" in about else [folder]


def _allow_many_open_files() -> None:
    """The usual limit of 1,024 would end a sweep's `load` at 250 runs."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 65_536)), hard))
