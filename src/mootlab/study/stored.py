"""A finished run's folder, as it was when it was opened, and in today's format whichever it was written in."""

import json
import resource
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mootlab.episode import effect_key
from mootlab.errors import InputError
from mootlab.models.calls import EFFECT, Completion
from mootlab.models.identity import Known, fingerprint
from mootlab.storage import require_format
from mootlab.study.files import parse_yaml
from mootlab.study.tables import FORMAT, ROWS_PER_WRITE, SCHEMAS, about_run
from mootlab.tasks.items import Item, read_items, same_questions

_ADDED_IN_FORMAT_2 = {"rejected": 0, "refused": 0, "error": "", "created": None, "weights": ""}


class StoredRun:
    """Its files are held open, so that a later run into the same folder changes nothing here."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).absolute()
        if not (about := about_run(self.folder)):
            raise InputError(f"{folder} holds no finished run: it has no run.json of Mootlab's.")
        require_format(f"The run in {folder}", about["format"], FORMAT)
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
        return parse_yaml(self._study, self.folder / "resolved.yaml")

    def read_items(self) -> list[Item]:
        return read_items(self._files["items"])

    def read(self, name: str, columns: list[str] | None = None, filters: Any = None) -> pa.Table:
        if name not in self._files:
            return pq.read_table(self.folder / f"{name}.parquet", columns=columns, filters=filters)
        if name in ("episodes", "calls") and self.about["format"] == 1:
            table = self._upgraded(name, pq.read_table(self._files[name], filters=filters))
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
                yield self._upgraded(name, pa.Table.from_batches([batch]))

    def models(self) -> dict[str, Known]:
        """By fingerprint."""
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
            yield from self._tool_results()

    @cached_property
    def _repeats(self) -> dict[str, str]:
        return same_questions(self.read_items())

    def _upgraded(self, name: str, table: pa.Table) -> pa.Table:
        for column in (column for column in SCHEMAS[name] if column.name not in table.column_names):
            table = table.append_column(
                column, pa.repeat(pa.scalar(_ADDED_IN_FORMAT_2[column.name], column.type), len(table))
            )
        return table.select(SCHEMAS[name].names)

    def _tool_results(self) -> Iterator[tuple[str, Completion]]:
        """Format 1 has what a team's real tools gave only in its conversations: each call, and then its result."""
        for name in (name for name, condition in self.study["conditions"].items() if condition.get("bind")):
            own = pc.field("condition") == name
            turns = self.read("turns", ["episode", "turn", "key", "text", "notes"], own).to_pylist()
            causes = {(turn["episode"], turn["turn"]): turn for turn in turns}
            for row in self.read("episodes", filters=own).to_pylist():
                events, made = json.loads(row["notes"]).get("conversation", []), Counter[str]()
                for call, result in pairwise(events):
                    if call["kind"] == "call":
                        cause = causes[row["episode"], call["turn"]]
                        said = (
                            cause["turn"],
                            cause["key"],
                            cause["text"],
                            json.loads(cause["notes"]).get("tool_calls"),
                        )
                        episode = (name, row["item_id"], row["seed"], row["perm_seed"])
                        key = effect_key(episode, call["destination"], *said, made[call["turn"]])
                        made[call["turn"]] += 1
                        outcome = {"error": result["content"].removeprefix("Error: ")} if call["failed"] else {}
                        if call["destination"] in self.study["conditions"][name]["bind"]:
                            yield key, Completion(EFFECT, "" if outcome else result["content"], **outcome)


def _allow_many_open_files() -> None:
    """The usual limit of 1,024 would end a sweep's `load` at 250 runs."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 65_536)), hard))
