"""The simulated endpoint in a process of its own, and timed commands against it."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, contextmanager
from itertools import groupby
from pathlib import Path
from unittest.mock import patch
from urllib.request import urlopen

import yaml

import mootlab
from mootlab.models.pool import Pool

ROOT = Path(__file__).parents[1]
MOOTLAB = [sys.executable, "-m", "mootlab"]


@contextmanager
def endpoint(slots=64):
    """Yields its URL, with a scratch folder as the working directory."""
    command = [sys.executable, ROOT / "tests/simulator.py", "--slots", str(slots)]
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server,
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
    ):
        yield server.stdout.readline().strip()


def served(url):
    """What the endpoint did since this was last asked: calls, seconds, and the shares busy and cached."""
    return json.load(urlopen(url.removesuffix("/v1") + "/stats"))


def questions(count):
    """Word problems of about the length of GSM8K's."""
    story = "A market stall sold {} pears in the morning, and in the afternoon it sold {} more than that. " * 2
    rows = [
        {"id": f"q{i}", "question": story.format(i, i % 7, i + 1, i % 5) + "How many in all?", "answer": i % 4 + 1}
        for i in range(count)
    ]
    Path("questions.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return {"path": "questions.jsonl", "kind": "number"}


def study(url, data, conditions, seeds=1, **model):
    """Each study has an empty journal."""
    given = {"model": {"base_url": url, **model}, "data": data, "conditions": conditions}
    given |= {"seeds": list(range(seeds)), "journal": tempfile.mkdtemp(dir=".")}
    Path("study.yaml").write_text(yaml.safe_dump(given, sort_keys=False))
    return given


def timed(*command):
    """A whole process: wall seconds, CPU seconds and peak megabytes."""
    began = time.monotonic()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            sys.exit(log.read()[-3000:])
    return time.monotonic() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def run_command():
    return timed(*MOOTLAB, "run", "study.yaml", "--out", "out")


def rivals():
    """Their interpreters, by name. Inspect AI has an environment of its own, which INSPECT_PYTHON names."""
    return {"bare": sys.executable} | ({"inspect": python} if (python := os.environ.get("INSPECT_PYTHON")) else {})


def run_rival(name, url, concurrency):
    """The calls that `record` wrote down, made without Mootlab."""
    return timed(rivals()[name], ROOT / "benchmarks/rivals.py", name, url, concurrency, "calls.json")


def record(given):
    """Replays a study, and writes down each episode's requests with the order in which they may be sent."""
    bodies, complete = {}, Pool.complete

    async def noted(pool, spec, request):
        key, completion = await complete(pool, spec, request)
        bodies[key] = request.body()
        return key, completion

    def nested(calls, depth=0):
        """A turn's position alternates between steps in a sequence and branches that run at once."""
        if len(calls[0][0]) == depth:
            return calls[0][1]
        return [nested(list(part), depth + 1) for _, part in groupby(calls, lambda call: call[0][depth])]

    with patch.object(Pool, "complete", noted):
        turns = mootlab.run(given, offline=True).turns.dropna(subset="key")
    episodes = [
        nested([(turn.position.split("."), bodies[turn.key]) for turn in own.itertuples()])
        for _, own in turns.groupby("episode")
    ]
    Path("calls.json").write_text(json.dumps(episodes))


def made_up_replies(reply):
    """Puts a function from a request to its text in place of the HTTP client. The journal and tables stay real."""
    from mootlab.models.calls import Completion
    from mootlab.models.remote import Remote

    async def identify(self, spec):
        return {"name": "made up"}

    async def complete(self, spec, request):
        text = reply(request)
        return Completion(text=text, prompt_tokens=len(str(request.messages)) // 4, completion_tokens=len(text) // 4)

    Remote.identify, Remote.complete = identify, complete
