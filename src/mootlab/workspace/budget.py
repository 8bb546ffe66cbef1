"""`mootlab plan --profile`: what each stage of the pipeline would cost, before a GPU is rented."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from mootlab.analysis.kit.frame import Frame
from mootlab.errors import MootlabError
from mootlab.planning import WORDS_PER_FIELD, Plan, plan
from mootlab.study.files import read_yaml
from mootlab.training import steps
from mootlab.training.conditions import across, backbones, pupils, read_study
from mootlab.training.splits import split
from mootlab.workspace.profiles import environment, root, settings_for, study_file, training_settings

READ_FASTER = 10  # a server reads a prompt's tokens about this many times as fast as it writes


def budget(profile: str, rate: float, overrides: Mapping[str, Any]) -> str:
    """A row for each study that a stage runs. `rate` is the tokens that the server writes in a second."""
    env, rows, remarks = environment(profile), [], []
    for task in read_yaml(root() / "pipeline.yaml")["tasks"]:
        params = task.get("params", {})
        watch = params.get("watch", {}) if "base_url" in params else {}  # only such a stage is given a model
        for study in watch.get("studies", ()):
            file = study_file(study, env)
            try:
                if "training" in watch.get("read", {}):
                    plans = list(_training(task["name"], file, training_settings(study, env) | dict(overrides)))
                else:
                    plans = [plan(file, overrides=settings_for(study, env) | dict(overrides))]
            except MootlabError as error:
                remarks.append(f"{study}, in {task['name']}, is left out: {error}")
                continue
            remarks += [f"{study}: {warning}" for own in plans for warning in own.warnings]
            rows += [
                (task["name"], study, own.calls - own.held, own.prompt_tokens, own.completion_tokens) for own in plans
            ]
    table = pd.DataFrame(rows, columns=["stage", "study", "calls", "prompt_tokens", "completion_tokens"])
    table = table.groupby(["stage", "study"], sort=False).sum().astype(float)
    table.loc[("all", ""), :] = table.sum()
    table["hours"] = (table.completion_tokens + table.prompt_tokens / READ_FASTER) / rate / 3600
    note = (
        f"Hours are at {rate:,.0f} tokens written, or {READ_FASTER * rate:,.0f} read, in a second (--rate). Replies "
        f"are taken to have {WORDS_PER_FIELD} words in each free-text field, and a large model often writes several "
        "times that. Starting servers and training are not counted, and a call that two stages share counts in both. "
        "A study with no calls has its replies already, or asks no model."
    )
    return "\n\n".join([repr(Frame(table)), note, *remarks])


def _training(stage: str, file: Path, overrides: Mapping[str, Any]) -> Iterator[Plan]:
    """No adapter exists yet, so the base model, under another label, stands in for each."""
    study, recipe = read_study(file, overrides)
    splits = split(study.sources[0], recipe)
    for own in backbones(study, recipe).values():
        trained = {
            f"{condition}_{phase}": given | {"models": given["models"] | {recipe.role: {"revision": phase}}}
            for condition, given in pupils(own, recipe).items()
            for phase in recipe.evaluate_adapters
        }
        calibrated = trained if recipe.role == "skeptic" else {}
        runs = {
            "trajectories": [(steps.traces(own, recipe), splits.train)],
            "pressure": [
                (across(calibrated, recipe.calibrate_on), splits.calibration),
                (across(own.model_dump()["conditions"] | trained, recipe.evaluate_on), splits.test),
            ],
        }
        for conditions, items in runs.get(stage, ()):
            if conditions and items:
                yield plan(own.model_dump() | {"conditions": conditions}, items=items)
