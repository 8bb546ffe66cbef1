"""Every notebook, every profile, and the examples in the docs."""

import json
import re
import shutil
from pathlib import Path

import pytest
import yaml
from tiny_model import write_model
from workspaces import ROOT, built, make_workspace, sh

import mootlab
from mootlab.workspace.profiles import environment, settings_for
from mootlab.workspace.training import read_leg

TASKS = yaml.safe_load((ROOT / "pipeline.yaml").read_text())["tasks"]


def test_the_whole_dag_builds_a_report(endpoint, tmp_path):
    """Only local weights can be trained, so that leg gets a model small enough to mean nothing."""
    training = {"backbones": [str(write_model(tmp_path / "tiny"))], "lora": {"top_layers": None}}
    make_workspace(endpoint, training=training, studies={"pressure": {"model.max_field_chars": 4}})
    assert built() == {task["name"] for task in TASKS}
    page = Path("reports/quick/report.html").read_text()
    assert page.count("<section") == 10
    assert page.count("<img") >= 15
    assert all(Path("reports/quick", target).exists() for target in re.findall(r'href="([^"#]+)#', page))
    assert "ring against a vote of" in Path("reports/quick/verdict.txt").read_text()

    sh("papermill notebooks/explore.ipynb tour.ipynb")
    assert "mine against vote" in json.dumps(json.loads(Path("tour.ipynb").read_text())["cells"])


@pytest.mark.parametrize("profile", ["quick", "cpu", "gpu"])
def test_each_profile_gives_valid_studies(profile, monkeypatch):
    monkeypatch.chdir(ROOT)
    env = environment(profile)
    assert env["profile"] == profile
    studies = [
        mootlab.Study.read(f"studies/{name}.yaml", settings_for(name, env)) for name in TASKS[0]["params"]["studies"]
    ]
    studies.append(read_leg(Path("studies/pressure.yaml"), env, {}).study)
    assert {study.model.where for study in studies} == {"vllm" if profile == "gpu" else "embedded"}


@pytest.mark.parametrize(
    "page", ["README", *(f"docs/{name}" for name in ["studies", "methods", "statistics", "workbench", "extending"])]
)
def test_the_examples_run(page, endpoint, monkeypatch):
    shutil.copytree(ROOT / "studies", "studies")
    read = mootlab.Study.read.__func__

    def on_the_endpoint(cls, source, overrides=None):
        return read(cls, source, {"model.base_url": endpoint.url, **(overrides or {})})

    monkeypatch.setattr(mootlab.Study, "read", classmethod(on_the_endpoint))
    for language, code in re.findall(r"```(python|yaml)\n(.*?)```", (ROOT / f"{page}.md").read_text(), re.S):
        if language == "python":
            exec(code, {"__name__": "example"})
        else:
            assert set(mootlab.run(yaml.safe_load(code)).episodes.status) == {"ok"}
    assert endpoint.calls
