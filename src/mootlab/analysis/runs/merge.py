"""Several runs, such as those of a sweep, read as one."""

import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mootlab.analysis.kit.contrast import KEYS
from mootlab.analysis.runs.run import Run
from mootlab.errors import InputError
from mootlab.methods.measures import departures, sampling_of
from mootlab.models.identity import fingerprint
from mootlab.models.spec import ModelSpec
from mootlab.seeds import digest
from mootlab.study.assembly import Part, add_calls, interleave
from mootlab.study.cells import TAKEN
from mootlab.study.matching import voting_model_of
from mootlab.study.schema import POOL
from mootlab.study.tables import RETRY, RunWriter
from mootlab.tasks.items import Item

# These change how a model is reached, not what it says.
OPERATIONAL = {
    "base_url", "api_key_env", "concurrency", "timeout", "retries", "requests_per_minute", "tokens_per_minute",
}  # fmt: skip
OUTCOME = ["answer", "score", "status", "prompt_tokens", "completion_tokens"]


def merge(runs: Sequence[Run], out: Path) -> None:
    """A condition keeps its name if its settings and outcomes agree in every run; else each variant gains its run's.

    An episode that several runs share is counted once.
    """
    _require_one_grader(runs)
    items = _items(runs)
    settings = [{name: _standalone(run, own) for name, own in run.study["conditions"].items()} for run in runs]
    names = _names(runs, settings)
    kept = _kept(runs, names)
    conditions = {renamed[name]: own[name] for own, renamed in zip(settings, names, strict=True) for name in own}
    measures = {
        renamed[name]: _measure(run, name) for run, renamed in zip(runs, names, strict=True) for name in renamed
    }
    for name in (name for name in conditions if name.startswith(POOL) and measures[name]["pool"]):
        conditions[name] = conditions[name] | {measures[name]["pool"]: int(kept.agents[kept.condition == name].min())}
    paid: Counter[str] = Counter()
    parts = []
    with closing(RunWriter(out)) as writer:
        for number, (run, renamed) in enumerate(zip(runs, names, strict=True)):
            numbers = np.full(run.episodes.episode.max() + 1, -1)
            numbers[kept.episode[kept.run == number]] = kept.index[kept.run == number]
            parts.append(Part(run, numbers, partial(_relabelled, renamed=renamed)))
            interleave(parts[-1:], writer)
            paid.update(run.about["paid"])
        add_calls(parts, writer)
        identities = {address: found for run in runs for address, found in run.about.get("identities", {}).items()}
        study = runs[0].study | {"conditions": conditions, "prompts": {}, "voting_model": {}, "prices": _prices(runs)}
        study["stop_when_settled"] = any(run.study.get("stop_when_settled") for run in runs)
        pairs = (
            tuple(renamed.get(name, name) for name in pair)
            for run, renamed in zip(runs, names, strict=True)
            for pair in run.study.get("compare", ())
        )
        study["compare"] = list(map(list, dict.fromkeys(pairs)))
        origins = {name: [number for number, own in enumerate(names) if name in own.values()] for name in conditions}
        stems = {new: old for renamed in names for old, new in renamed.items()}
        variants = {name: own for run in runs for name, own in run.variants.items()}
        facts: dict[str, Any] = {"origins": origins, "measures": measures, "stems": stems, "variants": variants}
        facts["primaries"] = max(run.about.get("primaries", 0) for run in runs)
        for key in ("imported", "remarks") if any(run.is_imported for run in runs) else ():
            facts[key] = [each for run in runs for each in run.about.get(key, ())]
        writer.finish(study | _shared_models(runs), items, paid=paid, identities=identities, **facts)


def settings_of(run: Run, name: str) -> dict[str, Any]:
    """What a sweep may have varied in a condition, by the column that it would have."""
    condition = _standalone(run, run.study["conditions"][name])
    model, sized = condition.pop("model"), name.startswith(POOL) and run.measures[name].pool
    own = {key: value for key, value in _essential(model).items() if key not in ("name", "adapter", "revision")}
    own = {"model": ModelSpec.model_construct(**model).label} | own
    own |= {key if key not in own else f"{key}_of_episode": value for key, value in condition.items() if key != sized}
    if changes := _voting_model(run, name):
        own["voting_model"] = ", ".join(f"{key}={value}" for key, value in changes.items())
    own["prompts"] = digest(own["prompts"])[:6] if own["prompts"] else "built in"
    return {key: value for key, value in own.items() if key not in TAKEN - {"method"}}


def _prices(runs: Sequence[Run]) -> dict[str, Any]:
    prices: dict[str, Any] = {}
    for name, price in (each for run in runs for each in run.study.get("prices", {}).items()):
        if any(prices.setdefault(name, price)[key] != price[key] for key in ("prompt", "completion")):
            raise InputError(f"These runs give {name} different prices. Run them again with the same; that is free.")
    return prices


def _kept(runs: Sequence[Run], names: list[dict[str, str]]) -> pd.DataFrame:
    """The episodes that stand, in their new order. Of twins, that is one that finished, from the largest pool."""
    frames = [
        run.episodes[["episode", *KEYS]].assign(
            run=number,
            condition=run.episodes.condition.map(renamed),
            finished=~run.episodes.status.isin(RETRY),
            agents=run.episodes.condition.map(
                {name: own.get(run.measures[name].pool) for name, own in run.study["conditions"].items()}
            ),
        )
        for number, (run, renamed) in enumerate(zip(runs, names, strict=True))
    ]
    ranked = pd.concat(frames).sort_values(["finished", "agents"], ascending=False, kind="stable")
    return ranked.drop_duplicates(["condition", *KEYS]).sort_values(["run", "episode"]).reset_index(drop=True)


def _shared_models(runs: Sequence[Run]) -> dict[str, Any]:
    return {"models": {name: model for run in runs for name, model in run.study.get("models", {}).items()}}


def _measure(run: Run, name: str) -> dict[str, Any]:
    baseline = run.measures[name].baseline
    baseline = baseline and {**baseline, **sampling_of(_standalone(run, baseline))}
    return vars(run.measures[name]) | {"baseline": baseline, "voting_model": _voting_model(run, name)}


def _voting_model(run: Run, name: str) -> dict[str, Any]:
    measure = run.measures[name]
    return dict(voting_model_of(run.study, measure)) if measure.baseline and not measure.pool else {}


def _standalone(run: Run, condition: Mapping[str, Any]) -> dict[str, Any]:
    """A condition with the study's model and prompts written into it."""
    study = run.study
    own = condition.get("model") or {}
    defaults = ModelSpec().model_dump(mode="json")  # an older run lacks the newer settings
    model = defaults | study.get("model", {}) | (study["models"][own] if isinstance(own, str) else own)
    return {**condition, "model": model, "prompts": study.get("prompts", {}) | condition.get("prompts", {})}


def _names(runs: Sequence[Run], settings: list[dict[str, dict[str, Any]]]) -> list[dict[str, str]]:
    def essence(run: Run, name: str, condition: dict[str, Any]) -> str:
        if name.startswith(POOL):  # each run sized its own, but all draw the same samples
            condition = {key: value for key, value in condition.items() if key != run.measures[name].pool}
        model = _essential(condition["model"])
        weights = list(map(fingerprint, run.about.get("identities", {}).values()))[:1]
        return repr(
            (departures(condition | {"model": model}), run.study.get("models"), weights, _voting_model(run, name))
        )

    variants: dict[str, list[_Variant]] = defaultdict(list)
    labels: list[dict[str, str]] = [{} for _ in runs]
    for run, own, labelled in zip(runs, settings, labels, strict=True):
        for name, condition in own.items():
            code = run.about.get("code", {}).get(condition["method"])
            new = _Variant(_label(run, runs), essence(run, name, condition), code, _outcomes(run, name))
            if same := next((variant for variant in variants[name] if variant.admits(new)), None):
                same.outcomes = new.outcomes | same.outcomes
            else:
                variants[name].append(new)
            labelled[name] = (same or new).label
    return [{name: f"{name} ({own[name]})" if len(variants[name]) > 1 else name for name in own} for own in labels]


def _essential(model: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in model.items() if key not in OPERATIONAL}


@dataclass
class _Variant:
    """A condition as some of the runs have it."""

    label: str
    settings: str
    code: str | None  # of a method of the user's
    outcomes: dict[tuple[Any, ...], tuple[Any, ...]]  # by item and seeds

    def admits(self, other: _Variant) -> bool:
        """Episodes that both have must have come out alike. Without any, the code must not have changed."""
        shared = self.outcomes.keys() & other.outcomes.keys()
        alike = all(self.outcomes[key] == other.outcomes[key] for key in shared)
        edited = None not in (self.code, other.code) and self.code != other.code
        return self.settings == other.settings and (alike if shared else not edited)


def _outcomes(run: Run, name: str) -> dict[tuple[Any, ...], tuple[Any, ...]]:
    """Of the finished episodes. Pools differ in size, so theirs are those of their first samples."""
    own = pc.field("condition") == name
    table, wanted = ("turns", pc.field("agent") == "0") if name.startswith(POOL) else ("episodes", own)
    rows = run.read(table, [*KEYS, *OUTCOME], own & wanted & ~pc.field("status").isin(RETRY))
    return {row[: len(KEYS)]: row[len(KEYS) :] for row in zip(*rows.to_pydict().values(), strict=True)}


def _label(run: Run, runs: Sequence[Run]) -> str:
    return run.folder.relative_to(os.path.commonpath([each.folder.parent for each in runs])).as_posix()


def _require_one_grader(runs: Sequence[Run]) -> None:
    graders = [_standalone(run, {"model": run.study["grader"]}) for run in runs if run.study.get("grader") is not None]
    if len({repr(_essential(grader["model"])) for grader in graders}) > 1:
        raise InputError(
            "These runs have different graders, so their scores cannot be pooled. Load them one at a time."
        )


def _items(runs: Sequence[Run]) -> list[Item]:
    items: dict[str, Item] = {}
    for run in runs:
        for item in run.read_items():
            known = items.setdefault(item.id, item)
            if (known.question, known.references, known.private) != (item.question, item.references, item.private):
                raise InputError(
                    f"Item {item.id!r} in {run.folder} is not the item with that id in an earlier run, so the runs "
                    "cannot be paired. Load runs on different data one at a time."
                )
            if any(known.metadata.get(key) != item.metadata.get(key) for key in ("metric", "rubric")):
                raise InputError(
                    f"Item {item.id!r} in {run.folder} is scored by another metric or rubric than in an earlier run, "
                    "so their scores cannot be pooled. Load them one at a time."
                )
    return list(items.values())


def _relabelled(table: pa.Table, renamed: dict[str, str]) -> pa.Table:
    names = pa.array(renamed.values()).take(pc.index_in(table["condition"], pa.array(renamed)))
    return table.set_column(1, "condition", names)
