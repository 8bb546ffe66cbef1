"""Whole studies beside a bare script on the SDK and Inspect AI: python benchmarks/studies.py [PYTHON_WITH_INSPECT]"""

import json
import sys
import time
from itertools import groupby
from pathlib import Path

import yaml
from harness import ROOT, endpoint, questions, run_command, served, study, timed

import mootlab
from mootlab.methods.pear.critiques import reviews_of, update_after
from mootlab.models.calls import Request
from mootlab.replies import Answer, schema_for

ABLATIONS = yaml.safe_load((ROOT / "studies/pear_ablation.yaml").read_text())["conditions"]
del ABLATIONS["cot"], ABLATIONS["pear_uniform"]


def recorded():
    """The run's calls, by episode and phase, for the rivals."""

    def call(turn):
        others = tuple(sorted({int(seen.split("/")[2]) for seen in turn.sees} - {int(turn.agent)}))
        reply = {"solve": lambda _: Answer, "critique": reviews_of, "update": update_after}[turn.step](others)
        return Request(json.loads(turn.messages), int(turn.key[:7], 16), schema_for(reply, "number", (), None)).body()

    episodes = [
        [list(map(call, phase)) for _, phase in groupby(turns.itertuples(), lambda turn: (turn.round, turn.step))]
        for _, turns in mootlab.load("out").turns.groupby("episode")
    ]
    Path("calls.json").write_text(json.dumps(episodes))


def compare(url, conditions, items, concurrency, rivals):
    given = study(url, questions(items), conditions, concurrency=concurrency)
    times = {"Mootlab": (run_command(), served(url))}
    recorded()
    for name, python in rivals.items():
        times[name] = timed(python, ROOT / "benchmarks/rivals.py", name, url, concurrency, "calls.json"), served(url)
    for name, ((wall, cpu, megabytes), load) in times.items():
        print(
            f"  {name:8}{wall:7.1f} s ({wall / times['Mootlab'][0][0]:4.1f}x){load['calls']:8,} calls"
            f"{load['calls'] / load['seconds']:6.0f} a second{load['busy']:7.1%} busy{cpu:7.1f} CPU s{megabytes:6.0f} MB",
            flush=True,
        )
    return given


if __name__ == "__main__":
    inspect = {"inspect": sys.argv[1]} if sys.argv[1:] else {}
    with endpoint(64) as url:
        print("Seven ablations, 100 questions (targets: 4 times the bare script, 10 times Inspect AI)")
        given = compare(url, ABLATIONS, 100, 96, {"bare": sys.executable} | inspect)
        mootlab.run(given, overrides={"data.limit": 1})
        began = time.monotonic()
        used = mootlab.run(given).about["used"]["calls"]
        print(f"  Replay of its {used:,} calls: {used / (time.monotonic() - began):,.0f} a second (target: 5,000)")
    with endpoint(256) as url:
        print("One condition, 256 slots (target: 1.5 times the bare script's calls a second)")
        compare(url, {"pear_full": ABLATIONS["pear_full"]}, 300, 256, {"bare": sys.executable})
