"""Every notebook and every profile."""

import json
import re
from pathlib import Path
from urllib.parse import unquote

import pytest
import yaml
from latex import compile_tables
from tiny_model import write_model
from workspaces import ROOT, built, make_workspace, sh

import mootlab
from mootlab.training.conditions import read_study
from mootlab.workspace.profiles import environment, settings_for, study_file, training_settings

TASKS = yaml.safe_load((ROOT / "pipeline.yaml").read_text())["tasks"]


def test_the_whole_dag_builds_a_report(endpoint, tmp_path):
    """Only local weights can be trained, so that leg gets a model small enough to mean nothing."""
    training = {"backbones": [str(write_model(tmp_path / "tiny"))], "lora": {"top_layers": None}}
    make_workspace(endpoint, training=training, studies={"pressure": {"model.max_field_chars": 4}})
    assert built() == {task["name"] for task in TASKS}
    page = Path("reports/quick/report.html").read_text()
    assert page.count("<section") == 12
    assert page.count("<img") >= 15
    assert all(Path("reports/quick", target).exists() for target in re.findall(r'href="([^"#]+)#', page))
    assert "ring against a vote of" in Path("reports/quick/verdict.txt").read_text()

    summary = Path("reports/quick/summary")
    text = (summary / "README.md").read_text()
    assert "acm_icl_trained against acm_icl" in text.partition("## 1.")[0]
    assert text.count("Rebuild: `") == text.count("![Figure") == page.count('<figure class="plot')
    assert all((summary / unquote(target)).exists() for target in re.findall(r"\]\((.*?)\)", text))
    shared = " ".join(file.read_text() for file in summary.rglob("*") if file.suffix in (".md", ".csv"))
    questions = mootlab.load("data/quick/debate").items.question
    assert any(question in page for question in questions)
    assert not any(question in shared for question in questions)

    assert compile_tables(sorted(Path("reports/quick").rglob("*.tex"))) == []

    sh("papermill notebooks/explore.ipynb tour.ipynb")
    assert "arbiter against vote" in json.dumps(json.loads(Path("tour.ipynb").read_text())["cells"])


@pytest.mark.parametrize("profile", ["quick", "cpu", "gpu"])
def test_each_profile_gives_a_dag_and_valid_studies(profile, monkeypatch):
    sh(f"mootlab init work && cd work && mootlab profile {profile}")
    monkeypatch.chdir("work")
    env = environment()
    assert env["profile"] == profile
    studies = [
        mootlab.Study.read(study_file(name, env), settings_for(name, env)) for name in TASKS[0]["params"]["studies"]
    ]
    studies.append(read_study(study_file("pressure", env), training_settings("pressure", env))[0])
    assert {study.model.where for study in studies} == {"vllm" if profile == "gpu" else "embedded"}
