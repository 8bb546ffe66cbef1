"""A profile, env.NAME.yaml, sizes each study and picks its model. env.yaml names the profile in use."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mootlab.errors import InputError, unknown
from mootlab.home import workspace
from mootlab.study.files import merged, read_yaml


def root() -> Path:
    """The workspace that holds the working directory."""
    if folder := workspace():
        return folder
    raise InputError(f"{Path.cwd()} is not in a workspace: no pipeline.yaml above it. `mootlab init DIR` makes one.")


def _top() -> Path:
    return workspace() or Path()


def profile_file(name: str) -> Path:
    known = [file.name.split(".")[1] for file in _top().glob("env.*.yaml")]
    if name not in known:
        raise InputError(unknown("profile", name, known))
    return Path(f"env.{name}.yaml")


def environment(profile: str | None = None) -> dict[str, Any]:
    """What Ploomber sees: a profile, by default the one in use, under the keys that env.yaml sets itself."""
    own = read_yaml(_top() / os.environ.get("PLOOMBER_ENV_FILENAME", "env.yaml"))
    imported = own.pop("meta", {}).get("import_from")
    if profile and not imported:
        own = {}
    file = profile_file(profile) if profile else imported
    return merged(read_yaml(_top() / file) if file else {}, own)


def study_file(study: str, env: Mapping[str, Any]) -> Path:
    """A profile may name another study to take this one's place."""
    if isinstance(other := (env.get("studies") or {}).get(study), str):
        study = other
    return Path(study if study.endswith((".yaml", ".yml")) else f"studies/{study}.yaml")


def settings_for(study: str, env: Mapping[str, Any]) -> dict[str, Any]:
    """The profile's overrides: first for all studies, then for this one, then the endpoint."""
    studies = env.get("studies") or {}
    own = studies.get(study_file(study, {}).stem)
    settings = {**(studies.get("all") or {}), **(own if isinstance(own, dict) else {})}
    if env.get("base_url"):
        settings |= {"model.base_url": env["base_url"], "model.name": None}
    if env.get("model"):
        settings["model.name"] = env["model"]
    if env.get("revision"):
        settings["model.revision"] = env["revision"]
    return settings


def training_settings(study: str, env: Mapping[str, Any]) -> dict[str, Any]:
    """Only weights on this machine can be trained, so an endpoint and the name of its model are left out."""
    settings = settings_for(study, {"studies": env.get("studies")})
    settings |= {f"training.{key}": value for key, value in (env.get("training") or {}).items()}
    return settings | ({"training.backbones": [env["model"]]} if env.get("model") and not env.get("base_url") else {})


def sidecar(product: Path) -> Path:
    """Where Ploomber records what a product was built from."""
    return product.with_name(f".{product.name}.metadata")
