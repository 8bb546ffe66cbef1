"""The client's cost: a debate of 5 agents and 3 rounds on the simulated endpoint, with 256 slots."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.request import urlopen

import mootlab

SLOTS = 256
SIMULATOR = [sys.executable, Path(__file__).parents[1] / "tests/simulator.py", "--slots", str(SLOTS)]


def measure(url: str, questions: int) -> tuple[int, float, float]:
    with tempfile.TemporaryDirectory() as folder:
        rows = [{"id": i, "question": f"What is {i} + 7?", "answer": i + 7} for i in range(questions)]
        (data := Path(folder, "questions.jsonl")).write_text("\n".join(map(json.dumps, rows)))
        study = {
            "model": {"base_url": url, "concurrency": SLOTS},
            "data": {"path": data, "kind": "number"},
            "journal": folder,
            "conditions": {"debate": {"method": "debate", "agents": 5, "rounds": 3}},
        }
        began = time.process_time()
        mootlab.run(study)
        cpu = time.process_time() - began
    served = json.load(urlopen(url.removesuffix("/v1") + "/stats"))
    return served["calls"], 1000 * cpu / served["calls"], served["calls"] / served["seconds"]


if __name__ == "__main__":
    with subprocess.Popen(SIMULATOR, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as simulator:
        url = simulator.stdout.readline().strip()
        measure(url, 1)  # imports are not counted
        for questions in (100, 400):
            calls, cpu, rate = measure(url, questions)
            print(f"{calls:>6} calls: {cpu:.2f} ms of CPU a call (at most 2), {rate:.0f} calls a second (at least 480)")
