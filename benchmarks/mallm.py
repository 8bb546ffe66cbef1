"""`mootlab mallm run` beside MALLM 1.0.5: the same flags, samples and simulated endpoint, each as a whole process.

    python -m venv ../mallm && ../mallm/bin/pip install mallm==1.0.5 "pyarrow<21"
    python benchmarks/mallm.py ../mallm/bin/python

MALLM stays on loopback. What it downloads at start is stood in for: its Wikipedia package and SQuAD scorer by stubs,
and its two sentence encoders by untrained ones of their size. These runs use none of them.
Without the argument, only Mootlab runs.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.request import urlopen

from aiohttp import web

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from simulator import Endpoint

TARGET = 8
SETTINGS = [("memory", "simple_voting"), ("collective_refinement", "ranked_voting")]
ORIGINAL = """
import sys, types
import evaluate, sentence_transformers, transformers
shape = transformers.BertConfig(hidden_size=384, num_hidden_layers=6, intermediate_size=1536)
sentence_transformers.SentenceTransformer = lambda name: transformers.BertModel(shape)
evaluate.load = lambda name: None
sys.modules["contextplus"] = types.SimpleNamespace(context=lambda query: "")
from mallm.scheduler import main
main()
"""


def reply(call):
    """Both get thirty words of dissent for a message, and ballots that settle the first vote."""
    if call.schema:
        return call.invent(agree=False, vote=0, votes=[0, 1, 2])
    words, last = call.invent(), call.body["messages"][-1]["content"]
    if "next persona" in last:
        text = json.dumps({"role": f"Expert {call.rng.randrange(999)}", "description": words})
    elif "rankings" in last:
        text = "0 1 2"
    else:
        text = "0" if "voting for" in last else f"[DISAGREE] {words}"
    events = (f"data: {json.dumps(chunk(word))}\n\n" for word in re.findall(r"\s*\S+", text))
    return web.Response(text="".join(events) + "data: [DONE]\n\n", content_type="text/event-stream")


def chunk(word):
    """MALLM asks for a stream, which a server sends token by token."""
    logprobs = {"content": [{"token": word, "logprob": -0.1, "top_logprobs": []}]}
    return {"choices": [{"index": 0, "delta": {"content": word}, "logprobs": logprobs}]}


def samples(n):
    rng = random.Random(0)
    for number in range(n):
        a, b = rng.randrange(10, 99), rng.randrange(10, 99)
        options = "\n".join(f"{letter}) {a + b + offset}" for offset, letter in enumerate("ABCD", -(number % 4)))
        text = f"A shelf holds {a} books, and {b} more are added. How many are there now?\n\n{options}"
        yield {
            "example_id": f"e{number}",
            "dataset_id": None,
            "inputs": [text],
            "context": None,
            "references": ["ABCD"[number % 4]],
        }


def timed(command, endpoint, n, paradigm, protocol):
    flags = {
        "input_json_file_path": "in.json",
        "output_json_file_path": "out.json",
        "task_instruction_prompt_template": "mmlu_pro",
        "endpoint_url": endpoint.url,
        "model_name": "simulated",
        "discussion_paradigm": paradigm,
        "decision_protocol": protocol,
    }
    closed = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "no_proxy": "127.0.0.1"}
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as errors:
        Path(folder, "in.json").write_text(json.dumps(list(samples(n))))
        began = time.monotonic()
        process = subprocess.Popen(
            [*command, *(f"--{name}={value}" for name, value in flags.items())],
            cwd=folder,
            env=os.environ | closed,
            stdout=subprocess.DEVNULL,
            stderr=errors,
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - began
        if status:
            errors.seek(0)
            sys.exit(errors.read().decode())
        decided = sum(record["decisionSuccess"] for record in json.loads(Path(folder, "out.json").read_bytes()))
    calls = json.load(urlopen(re.sub("v1$", "stats", endpoint.url)))["calls"]
    cpu, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    cost = f"{seconds:5.1f} s, {cpu:5.1f} s of CPU, {megabytes:4.0f} MB"
    return seconds, f"{cost}, {calls / n:.0f} calls a debate, {decided} of {n} decided"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("python", nargs="?", type=Path, help="the Python of an environment that has mallm 1.0.5")
    parser.add_argument("--samples", type=int, default=100)
    given = parser.parse_args()
    with Endpoint(reply, slots=64) as endpoint:
        for setting in SETTINGS:
            print(" + ".join(setting))
            ours, figures = timed([sys.executable, "-m", "mootlab", "mallm", "run"], endpoint, given.samples, *setting)
            print(f"  Mootlab {figures}", flush=True)
            if given.python:
                theirs, figures = timed([given.python.absolute(), "-c", ORIGINAL], endpoint, given.samples, *setting)
                print(f"  MALLM   {figures}\n  {theirs / ours:.1f} times faster (target: {TARGET})", flush=True)


if __name__ == "__main__":
    main()
