"""The published paper, from what Git holds."""

import os
import shutil
from pathlib import Path

import yaml
from workspaces import ROOT, sh

import mootlab
from mootlab.training.conditions import read_study

CLONED = ["Makefile", "pipeline.yaml", "env.yaml", "env.quick.yaml", "notebooks", "studies", "data/published"]


def test_make_paper_rebuilds_the_committed_paper_with_no_model():
    for name in CLONED:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, name)
    Path("reports").mkdir()
    sh("HF_HUB_OFFLINE=1 make paper BIN=$(dirname $(command -v papermill)) --old-file=.venv/.installed")
    assert not Path("data/journal").exists()
    assert Path("reports/published/README.md").read_text() == (ROOT / "reports/published/README.md").read_text()
    ours, theirs = (
        {os.path.relpath(file, top) for file in top.glob("reports/published/*/*")} for top in (Path(), ROOT)
    )
    assert ours == theirs


def test_each_published_run_is_of_its_committed_study():
    runs = {folder.name: mootlab.load(folder) for folder in ROOT.glob("data/published/*")}
    assert all(run.is_published for run in runs.values())
    for name, run in ((name, run) for name, run in runs.items() if not run.is_imported):
        file = ROOT / f"studies/paper/{name}.yaml"
        trains = "training" in yaml.safe_load(file.read_text())
        study, planned = read_study(file) if trains else (mootlab.Study.read(file),) * 2
        assert run.study["compare"] == list(map(list, planned.compare))
        assert (run.margin, run.study["seeds"]) == (study.margin, study.seeds)
        assert run.study["data"] == study.data.model_dump(mode="json")
        assert sum(each.primary for each in run.verdicts()) == len(planned.compare)


def test_the_gate_skips_every_debate_where_debating_loses_on_the_whole():
    run = mootlab.load(ROOT / "data/published/mallm")
    policies = mootlab.fit_gate(run, run.episodes.condition[0]).policies
    assert policies.change["never debate"] > 0
    assert policies.debated["gate"] == 0
