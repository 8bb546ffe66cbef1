"""The workspace as people use it: Ploomber, papermill, DVC and JupyterLab, on the simulated endpoint."""

import asyncio
import json
import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
import zipfile
from functools import partial
from pathlib import Path
from urllib.error import URLError
from urllib.request import Request, urlopen

import pandas as pd
import pytest
import yaml
from simulator import error
from workspaces import ROOT, built, make_workspace, sh

import mootlab


@pytest.fixture
def small(endpoint):
    """A workspace with the first three stages, and questions and a prompt of the user's own."""
    make_workspace(endpoint)
    pipeline = yaml.safe_load(Path("pipeline.yaml").read_text())
    pipeline["tasks"] = pipeline["tasks"][:3]
    pipeline["tasks"][0]["params"]["studies"][:] = ["debate"]
    Path("pipeline.yaml").write_text(yaml.safe_dump(pipeline))
    Path("studies/mine.csv").write_text("id,question,answer\na,What is 1 + 1?,2\nb,What is 1 + 2?,3\n")
    Path("studies/solve.j2").write_text("{{ task }}")
    conditions = {"ring": {"method": "debate", "rounds": 1}}
    study = {"data": {"path": "mine.csv"}, "prompts": {"solve": "solve.j2"}, "conditions": conditions}
    study["match_voting"] = True
    Path("studies/debate.yaml").write_text(yaml.safe_dump(study))
    sh("mootlab profile")


def append(file, text):
    Path(file).write_text(Path(file).read_text() + text)


def test_dvc_yaml_is_current():
    current = sh("python -c 'from mootlab.workspace.dvcfile import render; print(render(), end=str())'", cwd=ROOT)
    assert current.endswith((ROOT / "dvc.yaml").read_text())


def test_notebooks_are_committed_clean():
    cells = [cell for file in ROOT.glob("notebooks/**/*.ipynb") for cell in json.loads(file.read_bytes())["cells"]]
    assert cells
    assert not any(cell.get("outputs") for cell in cells)


def test_an_edit_reruns_what_depends_on_it(small, endpoint, monkeypatch):
    shutil.copytree(Path(mootlab.__file__).parent, "src/mootlab")
    monkeypatch.setenv("PYTHONPATH", str(Path("src").absolute()))
    assert built() == {"data", "debate", "evaluation"}
    assert built() == set()
    for file in (
        "studies/mine.csv",
        "studies/solve.j2",
        "studies/debate.yaml",
        "src/mootlab/prompts/revise.j2",
        "src/lab/methods.py",
    ):
        before = Path(file).read_text()
        append(file, "\n")
        assert re.search(r"^debate .* outdated", sh("python -c 'from workspaces import status; status()'"), re.M), file
        Path(file).write_text(before)
    append("studies/mine.csv", "c,What is 1 + 3?,4\n")
    assert built() == {"data", "debate", "evaluation"}
    assert json.loads(Path("reports/quick/metrics.json").read_text())["ring"]["questions"] == 3
    assert len(endpoint.calls) == len(mootlab.load("data/quick/debate").calls)


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    """The folder into which a wheel is unpacked."""
    folder = tmp_path_factory.mktemp("wheel")
    sh(f"python -m build --wheel --no-isolation --outdir dist {ROOT}", cwd=folder)
    with zipfile.ZipFile(next(folder.glob("dist/*.whl"))) as built_wheel:
        built_wheel.extractall(folder / "site")
    return folder / "site"


def test_dvc_carries_a_study_to_a_co_author_with_a_wheel_and_no_model(small, endpoint, wheel, tmp_path, monkeypatch):
    sh(f"dvc remote add --default shelf {tmp_path / 'shelf'}")
    sh("dvc repro")
    assert "ring.score" in sh("dvc metrics show --md")
    sh("git add -A && git -c user.name=Test -c user.email=test@example.org commit -qm Run && dvc push")
    first = mootlab.load("data/quick/debate")

    sh("git clone -q . ../far/below/clone")
    os.chdir("../far/below/clone")
    monkeypatch.setenv("PYTHONPATH", str(wheel))
    assert "Running stage" not in sh("dvc pull && mootlab profile && dvc repro")
    assert (built(), sh("git status --short")) == (set(), "")
    assert "voting_curve.csv" in sh("dvc plots show --json")
    assert mootlab.plan("studies/debate.yaml", overrides={"model.base_url": endpoint.url}).held == len(endpoint.calls)

    before = len(endpoint.calls)
    sh("git config user.name Test && git config user.email test@example.org")
    sh("dvc exp run --temp -S studies/debate.yaml:conditions.ring.rounds=2")
    assert before < len(endpoint.calls) == len({repr(call.body) for call in endpoint.calls})
    assert Path("data/journal/journal.sqlite").exists()
    table = sh("mootlab experiments")
    assert "ring.rounds" in table and max(map(len, table.splitlines())) <= 120
    pipeline = Path("pipeline.yaml")
    pipeline.write_text(pipeline.read_text().replace("title: Voting", "title: Votes"))
    assert list(json.loads(sh("dvc status --json"))) == ["evaluation@quick"]
    study = Path("studies/debate.yaml")
    study.write_text(study.read_text().replace("rounds: 1", "rounds: 4"))
    assert re.search(r"conditions.ring.rounds +1 +4", sh("dvc params diff"))

    endpoint.reply = lambda call: error(401)
    sh("git checkout -q . && rm -r data/journal && ploomber build --force --env--offline true")
    pd.testing.assert_frame_equal(first.turns, mootlab.load("data/quick/debate").turns)

    assert "cpu" in sh("mootlab profile cpu")
    assert "data/cpu/debate" in Path("dvc.yaml").read_text()
    sh("dvc checkout --allow-missing")
    assert Path("reports/quick/evaluation/accuracy.png").exists()
    assert Path("data/quick/items/debate.parquet").exists()


def test_a_papermill_sweep_is_read_together_and_a_misspelt_parameter_fails(endpoint):
    make_workspace(endpoint)
    for rounds in (1, 2):
        sh(f"papermill notebooks/debate.ipynb {rounds}.ipynb -p rounds {rounds} -p limit 2 -p out runs/rounds-{rounds}")
    assert mootlab.load("runs/*").summary().calls["starter", 2, "ring"] == 9
    assert "Did you mean 'rounds'" in sh("papermill notebooks/debate.ipynb bad.ipynb -p ronuds 3", fails=True)


def test_the_readme_adds_a_stage_with_a_method_of_ones_own(endpoint):
    make_workspace(endpoint)
    conditions, stage = re.findall(r"```yaml\n(.*?)```", Path("README.md").read_text(), re.S)
    Path("studies/mine.yaml").write_text("data: {name: starter, limit: 2}\n" + conditions)
    Path("notebooks/mine.ipynb").write_text(
        Path("notebooks/debate.ipynb").read_text().replace('\\"debate\\"', '\\"mine\\"')
    )
    append("pipeline.yaml", stage)
    assert re.search(r"^mine +done in .*; see reports/quick/mine$", sh("ploomber build --partially mine"), re.M)
    assert set(mootlab.load("data/quick/mine").episodes.method) == {"second_look"}
    assert Path("reports/quick/mine/cost.pdf").exists()


def test_init_overwrites_nothing(cli):
    Path("mine").mkdir()
    Path("mine/pipeline.yaml").write_text("precious")
    assert "exists already" in cli("init", "mine").stderr
    assert [file.read_text() for file in Path("mine").iterdir()] == ["precious"]


def test_a_wheel_lays_out_a_workspace_and_runs_without_torch(endpoint, wheel, monkeypatch):
    shutil.copytree(wheel, "site")
    needs = next(Path("site").glob("*.dist-info/METADATA")).read_text()
    assert all("extra ==" in line for line in needs.splitlines() if line.startswith("Requires-Dist: torch"))
    Path("site/torch.py").write_text("raise ImportError('not in the base install')")
    monkeypatch.setenv("PYTHONPATH", str(Path("site").absolute()))
    settings = f"--set model.base_url={endpoint.url} --set conditions.mine.method=second_look"
    sh(f"mootlab init new && cd new && mootlab run studies/debate.yaml {settings}")
    assert "Reading data/published/talk" in sh("cd new && papermill notebooks/gate.ipynb gate.ipynb --log-output")
    assert set(mootlab.load("new/runs/debate").episodes.status) == {"ok"}


def test_jupyterlab_opens_a_notebook(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port, token = free.getsockname()[1], secrets.token_hex()
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}"]
    private = {name: str(tmp_path) for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR")}
    server = subprocess.Popen(command, cwd=ROOT, env=os.environ | private | {"JUPYTER_TOKEN": token})
    request = Request(
        f"http://127.0.0.1:{port}/api/contents/notebooks/debate.ipynb", headers={"Authorization": f"token {token}"}
    )
    try:
        for _ in range(600):
            try:
                opened = json.load(urlopen(request))
                break
            except URLError as refused:
                assert isinstance(refused.reason, ConnectionError)
                time.sleep(0.2)
        assert opened["content"]["cells"][0]["source"].startswith("# Debate")
    finally:
        server.terminate()
        server.wait()


def test_a_build_that_fails_gives_the_reason_in_a_few_lines(small, endpoint):
    endpoint.reply = lambda call: error(401, "Wrong key.")
    said = sh("ploomber build", fails=True)
    assert re.search(r"^debate +failed after .*; see reports/quick/notebooks/debate.ipynb$", said, re.M)
    assert "debate failed:\nRunStopped: " in said and len(said.splitlines()) < 10


def test_an_interrupted_build_says_that_it_resumes(small, endpoint):
    endpoint.reply = lambda call: asyncio.sleep(1)
    process = subprocess.Popen(
        [Path(sys.executable).with_name("ploomber"), "build"],
        stderr=subprocess.PIPE,
        text=True,
        process_group=0,
        preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),  # a background job passes on SIG_IGN
    )
    while not endpoint.calls and process.poll() is None:
        time.sleep(0.05)
    os.killpg(process.pid, signal.SIGINT)
    said = process.communicate(timeout=60)[1]
    assert process.returncode == 130 and "Traceback" not in said, said
    assert re.search(r"^debate +interrupted after .*\n.*building again resumes", said, re.M)
