"""A study that trains: its backbones, and the conditions in which a role gets the adapter."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mootlab.errors import InputError, unknown
from mootlab.home import located, shown
from mootlab.lab import load_lab
from mootlab.models.spec import DEFAULT_MODEL, repository
from mootlab.study.cells import axes_of
from mootlab.study.files import anchored, overridden, read_yaml
from mootlab.study.schema import Study
from mootlab.training.checkpoints import read_record
from mootlab.training.recipe import Recipe
from mootlab.training.splits import Splits, require_disjoint

UNTRAINED = "untrained"  # marks a folder whose training was skipped
Conditions = dict[str, dict[str, Any]]


def read_study(file: str | Path, overrides: Mapping[str, Any] | None = None) -> tuple[Study, Recipe]:
    """A study of peer pressure, and the `training` block that its file may have."""
    load_lab()
    given = overridden(anchored(read_yaml(located(file)), located(file).parent), overrides or {})
    recipe = Recipe.parse(given.pop("training", None) or {}, "training")
    study = Study.parse(anchored(given, Path()), str(file))
    if study.compare or study.stop_when_settled:
        raise InputError(
            "A study that trains tests every question, so it takes no `stop_when_settled`. Its `compare` goes under "
            "`training`, with names such as vanilla_trained@majority."
        )
    if axes_of(study):
        raise InputError(
            "A study that trains has no grid or list of data sets. Use training.backbones and training.data."
        )
    if not pupils(study, recipe):
        raise InputError(
            f"No condition has a {recipe.role} to train. Add one of acm_icl for the skeptic, or of vanilla for the "
            "solver."
        )
    if strays := [name for name, each in study.conditions.items() if "pressure" not in each.measure.sections]:
        raise InputError(f"Training is evaluated under peer pressure, and the condition {strays[0]} has no peers.")
    if study.model.base_url:
        raise InputError("An endpoint's weights cannot be trained. Leave out model.base_url, and name the weights.")
    for condition in pupils(study, recipe):
        _role_in(study, condition, recipe.role)
    arms = [
        *study.conditions,
        *(_arm(name, phase) for name in pupils(study, recipe) for phase in recipe.evaluate_adapters),
    ]
    tested = across({arm: {} for arm in arms}, recipe.evaluate_on)
    for stray in (name for pair in recipe.compare for name in pair if name not in tested):
        raise InputError(f"training.compare: {unknown('condition', stray, tested)}")
    return study, recipe


def backbones(study: Study, recipe: Recipe) -> dict[str, Study]:
    """The study on each model that is to be trained, by the name of that model's folder."""
    names = list(map(repository, recipe.backbones or [study.model.name or DEFAULT_MODEL]))
    found = {re.sub(r"[^\w.-]", "-", located(name).resolve().name): name for name in names}
    if len(found) < len(names):
        raise InputError("training.backbones must differ in the last part of their names.")
    return {own: study.model_copy(update={"model": study.model.changed({"name": name})}) for own, name in found.items()}


def pupils(study: Study, recipe: Recipe) -> Conditions:
    """The conditions that have the role which is trained."""
    return {name: each.model_dump() for name, each in study.conditions.items() if each.measure.trains == recipe.role}


def trained(study: Study, recipe: Recipe, splits: Splits, adapters: Path) -> Conditions:
    """The pupils with their adapters. Only one role gets it, so peers and distractors stay as for the base model."""
    found = {}
    for phase in () if (adapters / UNTRAINED).exists() else recipe.evaluate_adapters:
        require_disjoint(read_record(adapters / phase)["questions"], splits.calibration + splits.test)
        for name, given in pupils(study, recipe).items():
            adapted = {recipe.role: _role_in(study, name, recipe.role) | {"adapter": shown(adapters / phase)}}
            found[_arm(name, phase)] = given | {"models": given["models"] | adapted}
    return found


def _arm(condition: str, phase: str) -> str:
    return f"{condition}_{'trained' if phase == 'dpo' else phase}"


def across(conditions: Conditions, protocols: Sequence[str]) -> Conditions:
    """Every condition under every protocol, named CONDITION@PROTOCOL."""
    return {f"{name}@{each}": given | {"protocol": each} for name, given in conditions.items() for each in protocols}


def _role_in(study: Study, condition: str, role: str) -> dict[str, Any]:
    """How the trained role's model differs from its condition's."""
    shared, own = study.models_for(study.conditions[condition])
    spec = own.get(role, shared)
    if (spec.where, spec.name) != (study.model.where, study.model.name):
        raise InputError(
            f"In {condition}, the {role} has weights of its own, so the adapter would not be for them. Name those "
            "weights in the study's `model`, or in training.backbones."
        )
    return {key: value for key, value in spec if value != getattr(shared, key) and key != "embedded_limits"}
