"""A study of 100,000 and of 1,000,000 calls, then a report: python benchmarks/scale.py [CALLS ...]"""

import sys

from harness import MOOTLAB, endpoint, questions, run_command, study, timed

CONDITIONS = {"cot": {"method": "cot"}, "ring": {"method": "debate", "agents": 5, "rounds": 3, "topology": "ring"}}
CALLS_PER_ITEM, SLOTS = 20, 256

if __name__ == "__main__":
    for calls in map(int, sys.argv[1:] or [100_000, 1_000_000]):
        with endpoint(SLOTS) as url:
            items = calls // CALLS_PER_ITEM
            study(url, questions(items), CONDITIONS, concurrency=SLOTS)
            wall, cpu, megabytes = run_command()
            print(
                f"{calls:,} calls: {1000 * wall / calls:.3f} ms a call ({1000 * cpu / calls:.3f} CPU), {megabytes:.0f} MB (target: 1 GB)"
            )
            wall, cpu, megabytes = timed(*MOOTLAB, "report", "out")
            print(
                f"  report on {2 * items:,} episodes: {wall:.1f} s ({cpu:.1f} CPU), {megabytes:.0f} MB (targets at 100,000: 30 s, 2 GB)",
                flush=True,
            )
