"""Speed of scripted collectives, and the baselines' inventories: python benchmarks/collective.py [RECIPES.json]

With Little Alchemy 2's alchemy2.json, the inventories are printed beside those measured in CoLLM's environment.
"""

import resource
import sys
import tempfile
import time
from pathlib import Path

import mootlab
from mootlab.analysis.collective_tables import Plays

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from simulator import Endpoint

BOOK = sys.argv[1] if len(sys.argv) > 1 else None
STEPS = [10, 50, 100, 200]
BASELINES = {  # a condition, its tasks, and its inventories in CoLLM's environment
    "random": ({"policy": "random"}, 500, [12.35, 20.43, 26.23, 33.90]),
    "random, no repeats": ({"policy": "random", "forbid_repeats": True}, 500, [12.72, 21.75, 28.39, 37.30]),
    "empowerment": ({"policy": "empowerment"}, 1, [14, 37, 59, 83]),
    "empowerment_new": ({"policy": "empowerment_new"}, 1, [18, 58, 108, 208]),
}
COPIERS = {"policy": "random", "imitation": 1}

with Endpoint() as endpoint, tempfile.TemporaryDirectory() as journal:

    def timed(label, condition, tasks, seeds=1, target="", **options):
        study = {
            "model": {"base_url": endpoint.url},  # never called
            "data": {"name": "crafting", "path": BOOK, "limit": tasks, "options": options},
            "seeds": list(range(seeds)),
            "journal": journal,
            "conditions": {"only": {"method": "collective", "steps": 200} | condition},
        }
        wall, cpu = time.perf_counter(), time.process_time()
        result = mootlab.run(study)
        print(f"{label:<48}{time.perf_counter() - wall:6.2f} s ({time.process_time() - cpu:.2f} s of CPU) {target}")
        return result

    timed("500 seeds of 200 steps, random", {"policy": "random"}, 1, seeds=500, target="target: under 10 s")
    timed("5,000 seeds", {"policy": "random"}, 1, seeds=5000)
    timed("20 tasks, 6 copiers, dynamic", COPIERS | {"agents": 6, "topology": "dynamic"}, 20)
    timed("1 task, 100 copiers, clique", COPIERS | {"agents": 100}, 1)
    solved = timed("2,000 targeted tasks of 6 steps", {"policy": "random", "steps": 6}, 2000, task="targeted")
    print(f"    solved: {solved.episodes.score.mean():.1%} (CoLLM, on its own book: 16.8%)")
    for name, (condition, tasks, reference) in BASELINES.items():
        result = timed(f"{name}, {tasks} tasks", condition, tasks, products="last" if BOOK else "all")
        sizes = Plays(result).inventory().groupby("step")["mean"].mean()[STEPS].round(2).tolist()
        print(f"    items after {STEPS} steps: {sizes}" + (f" (CoLLM, on alchemy2.json: {reference})" if BOOK else ""))
print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MiB")
