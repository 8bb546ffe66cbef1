"""A workspace's own package and files, wherever in the workspace a command is given."""

import os
import sys
from pathlib import Path

import pandas as pd
import pytest

import mootlab
from mootlab.errors import InputError
from mootlab.lab import load_lab
from mootlab.methods.registry import METHODS

PARTS = """
from mootlab.methods.topologies import TOPOLOGIES
from .words import WORD
import mootlab

TOPOLOGIES["pairs"] = lambda n, options, rng: [(seat, seat ^ 1) for seat in range(n - n % 2)]

@mootlab.method
async def fixed(ep):
    await ep.ask(0, "solve")
    return WORD
"""


@pytest.fixture(autouse=True)
def _workspace(tmp_path):
    for name, text in {
        "pipeline.yaml": "",
        "env.yaml": "",
        "env.quick.yaml": "",
        "src/lab/parts.py": PARTS,
        "src/lab/words.py": "WORD = '7'",
    }.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    yield
    os.chdir(tmp_path.parent)
    load_lab()
    assert "fixed" not in METHODS and "lab" not in sys.modules


def test_an_edit_counts_at_once_and_a_mistake_is_named(study):
    given = study({"mine": {"method": "fixed"}})
    assert set(mootlab.run(given).episodes.answer) == {"7"}
    Path("src/lab/words.py").write_text("WORD = '8'")
    assert set(mootlab.run(given).episodes.answer) == {"8"}
    Path("src/lab/words.py").write_text("WORD = nine")
    with pytest.raises(InputError, match=r"(?s)words.py\", line 1.*NameError"):
        mootlab.run(given)
    Path("src/lab/words.py").write_text("WORD = '9'")
    Path("src/lab/parts.py").write_text(PARTS.replace("def fixed", "def renamed"))
    with pytest.raises(InputError, match="unknown method 'fixed'"):
        mootlab.run(given)


def test_a_method_from_a_cell_replaces_the_packages(study, monkeypatch):
    @mootlab.method
    async def fixed(ep):
        return "3"

    assert set(mootlab.run(study({"mine": {"method": "fixed"}})).episodes.answer) == {"3"}
    del METHODS["fixed"]


def test_commands_and_ray_load_it_from_any_folder(study, cli):
    pytest.importorskip("ray")
    conditions = {"mine": {"method": "fixed"}, "pairs": {"method": "debate", "agents": 4, "topology": "pairs"}}
    Path("study.yaml").write_text(repr(study(conditions, match_voting=True)))
    Path("deep").mkdir()
    assert "mine" in cli("plan", "study.yaml", cwd="deep").stdout
    done = cli("run", "study.yaml", "--executor", "ray", cwd="deep")
    assert done.returncode == 0, done.stderr
    here = mootlab.run("study.yaml")
    assert here.about["paid"]["calls"] == 0
    pd.testing.assert_frame_equal(mootlab.load("deep/runs/study").turns, here.turns)
    assert "simulated" in cli("journal", cwd="deep").stdout


def test_plans_and_runs_count_the_replies_that_were_pulled(study, endpoint):
    given = study({"vote": {"method": "cot_sc", "agents": 4}})
    mootlab.run(given | {"journal": "theirs"}, "data/quick/debate")
    more = {"conditions.vote.agents": 5}
    plan = mootlab.plan(given, overrides=more)
    assert (plan.calls, plan.held) == (15, 12)
    assert mootlab.run(given, overrides=more).about["paid"]["calls"] == 3
    assert mootlab.plan(given | {"journal": "apart"}).held == 0


def test_a_matched_study_plays_each_episode_once(study, monkeypatch):
    played = []
    monkeypatch.setitem(METHODS, "counted", None)

    @mootlab.method
    async def counted(ep):
        played.append(ep.question.id)
        return await ep.ask(0, "revise", sees=[await ep.ask(0, "solve")])

    result = mootlab.run(study({"mine": {"method": "counted"}}, match_voting=True), "run")
    assert sorted(played) == ["q0", "q1", "q2"]
    assert result.episodes.condition.tolist() == ["mine", "voting_pool"] * 3
    assert sorted(file.name for file in Path("run").iterdir() if file.is_dir()) == []
