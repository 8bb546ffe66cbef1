"""Whatever interrupts a run, the same command ends with the same tables."""

import asyncio
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path
from random import Random

import pandas as pd
import psutil
import pytest
import yaml
from simulator import error

import mootlab

CONDITIONS = {"vote": {"method": "cot_sc"}, "pear": {"method": "pear", "agents": 4, "rounds": 2}}


def start(*arguments, out="out"):
    command = [sys.executable, "-m", "mootlab", "run", "study.yaml", "--out", out, *arguments]
    interruptible = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job passes on SIG_IGN
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, preexec_fn=interruptible
    )


def wait_until(condition, process=None, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        assert process is None or process.poll() is None, process.stdout.read()
        time.sleep(0.01)


def finish(process):
    output = process.communicate(timeout=300)[0]
    assert process.returncode == 0, output


def assert_same(clean, folder):
    other = mootlab.load(folder)
    pd.testing.assert_frame_equal(clean.episodes, other.episodes)
    pd.testing.assert_frame_equal(clean.turns, other.turns)


@pytest.fixture
def clean(study, endpoint):
    given = study(CONDITIONS, n=20, model={"concurrency": 8, "timeout": 2, "retries": 12})
    Path("study.yaml").write_text(yaml.safe_dump(given, sort_keys=False))
    result = mootlab.run(given | {"journal": "clean"})
    endpoint.calls.clear()
    return result


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_repeats_only_the_calls_in_flight(clean, endpoint, stop):
    endpoint.reply = lambda call: asyncio.sleep(0.02)
    process = start()
    wait_until(lambda: len(endpoint.calls) >= 100, process)
    process.send_signal(stop)
    said = process.communicate(timeout=60)[0]
    assert "Traceback" not in said and ("running this again resumes" in said) == (stop == signal.SIGINT)
    assert process.returncode != 0
    finish(start())
    assert_same(clean, "out")
    assert len(endpoint.calls) <= clean.about["paid"]["calls"] + 8
    assert not list(Path("out").glob(".*"))


def test_a_soak_of_errors_stalls_drops_and_kills(clean, endpoint):
    tries = Counter()

    async def flaky(call):
        tries[call.body["seed"]] += 1
        draw = Random(f"{call.body['seed']} {tries[call.body['seed']]}").random()
        if draw < 0.01:
            await asyncio.sleep(3)
        elif draw < 0.06:
            call.request.transport.abort()
        elif draw < 0.2:
            return error(503 if draw < 0.18 else 429, headers={"retry-after-ms": "10"})
        return None

    endpoint.reply = flaky
    for kill in range(1, 6):
        process = start()
        wait_until(lambda: len(tries) >= 60 * kill, process)  # noqa: B023
        process.kill()
        process.communicate()
    finish(start())
    assert_same(clean, "out")


def test_two_processes_share_a_journal(clean, endpoint):
    """The server ignores seeds, so the two agree only because the journal's first reply stands."""
    endpoint.reply = lambda call: call.invent(reasoning=str(len(endpoint.calls)))
    for process in [start(out="a"), start(out="b")]:
        finish(process)
    assert_same(mootlab.load("a"), "b")
    assert set(mootlab.load("a").episodes.status) == {"ok"}


def test_ray_gives_the_same_tables_though_a_worker_is_killed(clean, endpoint, monkeypatch):
    pytest.importorskip("ray")
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    endpoint.reply = lambda call: asyncio.sleep(0.05)
    process = start("--executor", "ray", "--set", "model.timeout=120")  # a time-out would add calls
    wait_until(lambda: len(endpoint.calls) >= 40, process)
    cluster = psutil.Process(process.pid).children(recursive=True)
    sockets = [socket for each in cluster for socket in each.net_connections("tcp")]
    assert {socket.laddr.ip.removeprefix("::ffff:") for socket in sockets} <= {"127.0.0.1", "::1"}
    port = int(endpoint.url.split(":")[2].split("/")[0])
    worker = next(
        each for each in cluster if any(s.raddr and s.raddr.port == port for s in each.net_connections("tcp"))
    )
    worker.kill()
    finish(process)
    assert_same(clean, "out")
    assert len(endpoint.calls) <= clean.about["paid"]["calls"] + 8


def test_the_embedded_model_answers_and_dies_with_its_parent():
    question = '{"id": 1, "question": "What is the capital of France?", "choices": ["Rome", "Paris"], "answer": "B"}'
    Path("questions.jsonl").write_text(question)
    given = {
        "model": {
            "name": "HuggingFaceTB/SmolLM2-135M-Instruct",
            "temperature": 0,
            "max_field_chars": 40,
            "concurrency": 1,
        },
        "data": {"path": "questions.jsonl"},
        "conditions": {"cot": {"method": "cot"}},
    }
    episode = mootlab.run(given).episodes.iloc[0]
    assert episode.status == "ok"
    assert episode.response in ("Rome", "Paris")
    assert not [child for child in psutil.Process().children() if "llama_server" in " ".join(child.cmdline())]

    Path("study.yaml").write_text(yaml.safe_dump(given | {"conditions": {"many": {"method": "cot_sc", "agents": 500}}}))
    process = start()
    wait_until(lambda: any(child.net_connections() for child in psutil.Process(process.pid).children()), process)
    servers = psutil.Process(process.pid).children()
    os.kill(process.pid, signal.SIGKILL)
    process.communicate()
    wait_until(
        lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in servers), seconds=30
    )
