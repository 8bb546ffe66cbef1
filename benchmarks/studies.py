"""Whole studies beside a bare script on the SDK and Inspect AI, and a replay from the journal."""

import time

import yaml
from harness import ROOT, endpoint, questions, record, rivals, run_command, run_rival, served, study

import mootlab

ABLATIONS = yaml.safe_load((ROOT / "studies/pear_ablation.yaml").read_text())["conditions"]
del ABLATIONS["cot"], ABLATIONS["pear_uniform"]


def compare(url, conditions, items, concurrency, against):
    given = study(url, questions(items), conditions, concurrency=concurrency)
    times = {"Mootlab": (run_command(), served(url))}
    record(given)
    times |= {name: (run_rival(name, url, concurrency), served(url)) for name in against}
    for name, ((wall, cpu, megabytes), load) in times.items():
        print(
            f"  {name:8}{wall:7.1f} s ({wall / times['Mootlab'][0][0]:4.1f}x){load['calls']:8,} calls"
            f"{load['calls'] / load['seconds']:6.0f} a second{load['busy']:7.1%} busy{cpu:7.1f} CPU s{megabytes:6.0f} MB",
            flush=True,
        )
    began = time.monotonic()
    used = mootlab.run(given).about["used"]["calls"]
    print(f"  Replay of its {used:,} calls: {used / (time.monotonic() - began):,.0f} a second (target: 5,000)")


if __name__ == "__main__":
    with endpoint(64) as url:
        print("Seven ablations, 100 questions (targets: 4 times the bare script, 10 times Inspect AI)")
        compare(url, ABLATIONS, 100, 96, rivals())
    with endpoint(256) as url:
        print("One condition, 256 slots (target: 1.5 times the bare script's calls a second)")
        compare(url, {"pear_full": ABLATIONS["pear_full"]}, 300, 256, ["bare"])
