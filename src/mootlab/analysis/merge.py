"""Several runs, such as those of a sweep, read as one."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mootlab.analysis.result import Result
from mootlab.analysis.states import KEYS
from mootlab.errors import InputError
from mootlab.study.matching import POOL
from mootlab.study.tables import RETRY, RunWriter, batches
from mootlab.tasks.items import Item, read_items

# These change how a model is reached, not what it says.
OPERATIONAL = {
    "base_url", "api_key_env", "concurrency", "timeout", "retries", "requests_per_minute", "tokens_per_minute",
}  # fmt: skip


def merge(runs: Sequence[Result], out: Path) -> None:
    """A condition keeps its name if it is the same in every run; otherwise each variant gains its run's name.

    An episode that several runs share is counted once.
    """
    items = _items(runs)
    settings = [{name: _standalone(run, name) for name in run.study["conditions"]} for run in runs]
    names = _names(runs, settings)
    kept = _kept(runs, names)
    conditions = {renamed[name]: own[name] for own, renamed in zip(settings, names, strict=True) for name in own}
    for name in (name for name in conditions if name.startswith(POOL)):
        conditions[name] = conditions[name] | {"agents": int(kept.agents[kept.condition == name].min())}
    keys: set[str] = set()
    paid: Counter[str] = Counter()
    with closing(RunWriter(out)) as writer:
        for number, (run, renamed) in enumerate(zip(runs, names, strict=True)):
            numbers = np.full(run.episodes.episode.max() + 1, -1)
            numbers[kept.episode[kept.run == number]] = kept.index[kept.run == number]
            for table in ("episodes", "turns"):
                for batch in batches(run.folder, table):
                    writer.add_table(table, _relabelled(batch, numbers, renamed))
            for batch in batches(run.folder, "calls"):
                writer.add_table("calls", batch.filter([key not in keys for key in batch["key"].to_pylist()]))
                keys.update(batch["key"].to_pylist())
            paid.update(run.about["paid"])
        identities = {address: found for run in runs for address, found in run.about.get("identities", {}).items()}
        study = runs[0].study | {"conditions": conditions, "prompts": {}}
        writer.finish(study | _shared_models(runs), items, paid=paid, identities=identities)


def _kept(runs: Sequence[Result], names: list[dict[str, str]]) -> pd.DataFrame:
    """The episodes that stand, in their new order. Of twins, that is one that finished, from the largest pool."""
    frames = [
        run.episodes[["episode", *KEYS]].assign(
            run=number,
            condition=run.episodes.condition.map(renamed),
            finished=~run.episodes.status.isin(RETRY),
            agents=run.episodes.condition.map(
                {name: own.get("agents") for name, own in run.study["conditions"].items()}
            ),
        )
        for number, (run, renamed) in enumerate(zip(runs, names, strict=True))
    ]
    ranked = pd.concat(frames).sort_values(["finished", "agents"], ascending=False, kind="stable")
    return ranked.drop_duplicates(["condition", *KEYS]).sort_values(["run", "episode"]).reset_index(drop=True)


def _shared_models(runs: Sequence[Result]) -> dict[str, Any]:
    return {"models": {name: model for run in runs for name, model in run.study.get("models", {}).items()}}


def _standalone(run: Result, name: str) -> dict[str, Any]:
    """A condition with the study's model and prompts written into it."""
    study = run.study
    condition = study["conditions"][name]
    own = condition.get("model") or {}
    model = study.get("model", {}) | (study["models"][own] if isinstance(own, str) else own)
    return condition | {"model": model, "prompts": study.get("prompts", {}) | condition.get("prompts", {})}


def _names(runs: Sequence[Result], settings: list[dict[str, dict[str, Any]]]) -> list[dict[str, str]]:
    def essence(run: Result, name: str, condition: dict[str, Any]) -> str:
        if name.startswith(POOL):  # each run sized its own, but all draw the same samples
            condition = condition | {"agents": None}
        model = {key: value for key, value in condition["model"].items() if key not in OPERATIONAL}
        weights = list(run.about.get("identities", {}).values())[:1]
        return repr((condition | {"model": model}, run.study.get("models"), weights))

    variants: dict[str, dict[str, str]] = defaultdict(dict)
    for run, own in zip(runs, settings, strict=True):
        for name, condition in own.items():
            variants[name].setdefault(essence(run, name, condition), _label(run, runs))
    return [
        {
            name: f"{name} ({variants[name][essence(run, name, own[name])]})" if len(variants[name]) > 1 else name
            for name in own
        }
        for run, own in zip(runs, settings, strict=True)
    ]


def _label(run: Result, runs: Sequence[Result]) -> str:
    return run.folder.relative_to(os.path.commonpath([each.folder.parent for each in runs])).as_posix()


def _items(runs: Sequence[Result]) -> list[Item]:
    items: dict[str, Item] = {}
    for run in runs:
        for item in read_items(run.folder / "items.parquet"):
            known = items.setdefault(item.id, item)
            if (known.question, known.references) != (item.question, item.references):
                raise InputError(
                    f"Item {item.id!r} in {run.folder} is not the item with that id in an earlier run, so the runs "
                    "cannot be paired. Load runs on different data one at a time."
                )
    return list(items.values())


def _relabelled(table: pa.Table, numbers: np.ndarray, renamed: dict[str, str]) -> pa.Table:
    names = pa.array(renamed.values()).take(pc.index_in(table["condition"], pa.array(renamed)))
    table = table.set_column(0, "episode", pa.array(numbers[table["episode"].to_numpy()]))
    return table.set_column(1, "condition", names).filter(pc.field("episode") >= 0)
