"""A study with a list of data sets or a `grid` is a plain study for each cell: each data set, model and the like.

Settings of conditions make variants within a cell, so that all of them share one vote at equal cost.
"""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from mootlab.errors import InputError, unknown
from mootlab.models.spec import NAMED
from mootlab.study.files import anchored, overridden
from mootlab.study.schema import Study, keys_of
from mootlab.study.tables import SCHEMAS
from mootlab.tasks.items import Item
from mootlab.tasks.spec import dataset_names

MOST_VARIANTS = 10_000
TAKEN = {
    *SCHEMAS["episodes"].names,
    "dataset",
    "money",
    "tokens",
    "anytime",
    "measure",
    "against",
    "questions",
    "low",
    "high",
}
Labels = dict[str, Any]  # by axis


@dataclass(frozen=True)
class Cell:
    study: Study
    labels: Labels = field(default_factory=dict)
    variants: dict[str, Labels] = field(default_factory=dict)  # each has its `condition`, as the user named it
    items: Sequence[Item] = ()
    answers: Sequence[str] = ()  # the references of all its items, even where only some are played

    primaries: int = 0  # the comparisons of the whole study that share its 5%, if it stops itself

    @property
    def facts(self) -> dict[str, Any]:
        """For its run.json."""
        facts = {"labels": self.labels, "variants": self.variants, "primaries": self.primaries}
        return {key: value for key, value in facts.items() if value}


def answers_of(items: Sequence[Item]) -> list[str]:
    return [item.references[0] for item in items if item.references]


def axes_of(study: Study) -> list[str]:
    """The columns that the study adds to its tables. A plain study has none."""
    axes = [key.rpartition(".")[2] for key in study.grid]
    for key, axis in zip(study.grid, axes, strict=True):
        if (
            key.partition(".")[0] in ("grid", "journal", "cap", "prices", "compare", "margin", "stop_when_settled")
            or key == "data"
        ):
            raise InputError(f"grid: {key} cannot be swept.{' `data` may itself be a list.' * (key == 'data')}")
        if axis in TAKEN or axes.count(axis) > 1:
            raise InputError(f"grid: the last word of {key} names its column, and another column is named {axis!r}.")
    return ["dataset", *axes] if axes or isinstance(study.data, list) else []


def cells_of(study: Study) -> list[Cell]:
    """Models vary slowest, so that each is served once."""
    if not axes_of(study):
        return [Cell(study)]
    size = len(study.sources) * len(study.conditions) * math.prod(map(len, study.grid.values()))
    if size > MOST_VARIANTS:
        raise InputError(f"The grid has up to {size:,} variants, and a study may have {MOST_VARIANTS:,}.")
    given: dict[str, Any] = study.model_dump(mode="json") | {"grid": {}}
    labelled = {key: list(zip(labels_for(key, values), values, strict=True)) for key, values in study.grid.items()}
    inner = {key: own for key, own in labelled.items() if key.startswith("conditions.") and key != "conditions.*.model"}
    outer = {key: own for key, own in labelled.items() if key not in inner}
    given["conditions"], variants = _variants(study, inner)
    given["compare"] = [pair for a, b in study.compare for pair in _meetings(variants, a, b)]
    sources = [source.model_dump(mode="json") for source in study.sources]
    cells = []
    for *chosen, (dataset, data) in product(*outer.values(), zip(dataset_names(sources), sources, strict=True)):
        own, labels = given | {"data": data}, {"dataset": dataset}
        for key, (label, value) in zip(outer, chosen, strict=True):
            labels[key.rpartition(".")[2]] = label
            own = _with_model(own, value) if key.rpartition(".")[2] == "model" else overridden(own, {key: value})
        cells.append(Cell(Study.parse(anchored(own, Path()), f"The grid's cell {described(labels)}"), labels, variants))
    return cells


def _variants(study: Study, axes: Mapping[str, list[tuple[Any, Any]]]) -> tuple[dict[str, Any], dict[str, Labels]]:
    """Each condition at every combination of the axes that it has."""
    conditions, variants, unused = {}, {}, set(axes)
    for name, condition in study.conditions.items():
        given = condition.model_dump(mode="json")
        keys = set(keys_of(given)) - condition.refused
        places = {key: key.removeprefix("conditions.*.").removeprefix(f"conditions.{name}.") for key in axes}
        own = {key: place for key, place in places.items() if place != key and place.partition(".")[0] in keys}
        unused -= own.keys()
        for chosen in product(*(axes[key] for key in own)):
            labels = {key.rpartition(".")[2]: label for key, (label, _) in zip(own, chosen, strict=True)}
            variant = f"{name} ({described(labels)})" if labels else name
            conditions[variant] = overridden(
                given, dict(zip(own.values(), (value for _, value in chosen), strict=True))
            )
            variants[variant] = {"condition": name, **labels}
    for key in sorted(unused):
        known = {each for condition in study.conditions.values() for each in keys_of(condition.model_dump())}
        raise InputError(f"grid: no condition takes {key}: {unknown('key', key.split('.', 2)[-1], known)}")
    return conditions, variants


def _meetings(variants: Mapping[str, Labels], a: str, b: str) -> list[tuple[str, str]]:
    """The variants of two conditions that agree on every axis that both have."""
    mine, theirs = (
        {name: own for name, own in variants.items() if own["condition"] == side} or {side: {}} for side in (a, b)
    )
    return [
        (one, other)
        for one, other in product(mine, theirs)
        if all(
            mine[one][axis] == theirs[other][axis] for axis in mine[one].keys() & theirs[other].keys() - {"condition"}
        )
    ]


def _with_model(study: dict[str, Any], choice: Any) -> dict[str, Any]:
    """It goes to the conditions, so that the grader and the named models stay as they are."""
    named = study["models"]
    if isinstance(choice, str) and named and choice not in (*named, *NAMED) and "/" not in choice:
        raise InputError(f"grid.model: {unknown('model', choice, named)} Name it under the study's `models`.")
    if not isinstance(choice, str | dict):
        raise InputError("grid.model lists names, or changes to the study's `model`.")
    changes = named.get(choice, {"name": choice}) if isinstance(choice, str) else choice
    conditions = {
        name: own if isinstance(own["model"], str) else own | {"model": changes | own["model"]}
        for name, own in study["conditions"].items()
    }
    return study | {"conditions": conditions}


def labels_for(key: str, values: Sequence[Any]) -> list[Any]:
    """Values as a column holds them: as they are if they are all numbers or all truths, and otherwise as text."""
    kinds = {float if type(value) is int else type(value) for value in values}
    labels = list(values) if kinds in ({float}, {bool}) else list(map(_as_text, values))
    if len(set(labels)) < len(labels):
        raise InputError(f"grid: {key} lists a value twice.")
    return labels


def _as_text(value: Any) -> str:
    if isinstance(value, dict):
        return described({key: _as_text(own) for key, own in value.items()}) or "default"
    if isinstance(value, list):
        return "+".join(map(_as_text, value)) or "empty"
    return value if isinstance(value, str) else json.dumps(value).replace("null", "none")


def described(labels: Mapping[str, Any]) -> str:
    return ", ".join(f"{axis}={label}" for axis, label in labels.items())
