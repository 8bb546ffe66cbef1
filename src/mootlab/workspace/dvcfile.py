"""dvc.yaml, generated from pipeline.yaml for the profile in use."""

import os
import re
from pathlib import Path
from typing import Any

import yaml

from mootlab.errors import InputError
from mootlab.workspace.pipeline import LIBRARY
from mootlab.workspace.profiles import environment, profile_file, root, sidecar

HEADER = "# Generated from pipeline.yaml by `mootlab profile`. Edit that, not this.\n"


def switch(profile: str | None = None) -> str:
    os.chdir(root())
    os.environ.pop("PLOOMBER_ENV_FILENAME", None)
    before, env = environment()["profile"], Path("env.yaml")
    if profile:
        text, found = re.subn(r"(import_from: *)[\w.-]+", rf"\g<1>{profile_file(profile)}", env.read_text("utf-8"))
        if not found:
            raise InputError("env.yaml must name a profile, as in `meta: {import_from: env.quick.yaml}`.")
        env.write_text(text, "utf-8")
    Path("dvc.yaml").write_text(render(), "utf-8")
    if profile and profile != before and Path(".dvc/tmp").exists():
        _release_outputs()
    return profile or before


def render() -> str:
    from ploomber.spec import DAGSpec

    profile = environment()["profile"]
    dag = DAGSpec("pipeline.yaml").to_dag()
    dag.render(force=True, show_progress=False)
    sources = [task["source"] for task in yaml.safe_load(Path("pipeline.yaml").read_bytes())["tasks"]]
    stages: dict[str, Any] = {}
    metrics, library = [], Path(os.path.relpath(LIBRARY)).as_posix()
    for name, task in dag.items():
        source, own = os.path.relpath(task.source.loc), _products(task)
        earlier = [path for upstream in task.upstream.values() for path in _products(upstream).values()]
        watched = [stamp.rpartition("@")[0] for stamp in task.params.get("watch") or [] if "@" in stamp]
        stage = {
            # PYTHONPATH makes an experiment's copy of the workspace use its own copy of the library.
            "cmd": f"PYTHONPATH=src:$PYTHONPATH PLOOMBER_ENV_FILENAME=env.yaml ploomber task {name} --force",
            # A sidecar among the dependencies keeps Ploomber's timestamps in order.
            "deps": [
                source,
                "env.yaml",
                library,
                *watched,
                *sorted(earlier + [str(sidecar(Path(path))) for path in earlier]),
            ],
            "params": [{str(profile_file(profile)): None}, {"pipeline.yaml": [f"tasks.{sources.index(source)}"]}],
            # Data persists, since a stage resumes from its earlier replies and checkpoints.
            "outs": [{path: {"persist": True}} if key == "data" else path for key, path in own.items()]
            + [str(sidecar(Path(path))) for path in own.values()],
        }
        # Named NAME@PROFILE, so that dvc.lock keeps every profile's versions.
        stages[name] = {"foreach": [profile], "do": stage}
        metrics += [path for key, path in own.items() if key == "metrics"]
    return HEADER + yaml.safe_dump({"stages": stages, "metrics": metrics}, sort_keys=False, width=120)


def _products(task: Any) -> dict[str, str]:
    return {key: os.path.relpath(path) for key, path in task.product.to_json_serializable().items()}


def _release_outputs() -> None:
    """`dvc checkout` and `dvc pull` delete the outputs that they placed once dvc.yaml no longer lists them."""
    from dvc.repo import Repo

    with Repo(".") as repo:
        repo.state.links.clear()
