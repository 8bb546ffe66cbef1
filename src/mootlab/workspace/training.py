"""The training leg as a study file, a profile and a notebook's parameters set it."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mootlab.study.files import anchored, overridden, parse_overrides, read_yaml
from mootlab.study.schema import Study
from mootlab.training.leg import Leg
from mootlab.workspace.profiles import study_file
from mootlab.workspace.stage import Stage


def read_leg(file: Path, env: Mapping[str, Any], overrides: Mapping[str, Any], offline: bool = False) -> Leg:
    """The study and its `training` block, under the profile's settings and then `overrides`."""
    studies = env.get("studies") or {}
    settings = {**(studies.get("all") or {}), **(studies.get(file.stem) or {})}
    settings |= {f"training.{key}": value for key, value in (env.get("training") or {}).items()}
    # Only weights on this machine can be trained, so the profile's endpoint and its model's name are not used.
    if env.get("model") and not env.get("base_url"):
        settings["training.backbones"] = [env["model"]]
    given = overridden(anchored(read_yaml(file), file.parent), settings | dict(overrides))
    recipe = given.pop("training", None)
    return Leg(Study.parse(anchored(given, Path()), str(file)), recipe, offline)


def leg_of(stage: Stage, notebook: Mapping[str, Any]) -> Leg:
    """From a notebook's parameters `study`, `limit` and `settings`."""
    overrides = parse_overrides(shlex.split(notebook.get("settings") or ""))
    overrides |= {"data.limit": notebook["limit"]} if notebook.get("limit") else {}
    return read_leg(study_file(notebook["study"]), stage.env, overrides, bool(stage.env.get("offline")))
