"""A study of 100,000 and of 1,000,000 calls, then a report: python benchmarks/scale.py [CALLS ...]

Made-up replies stand in for the HTTP client here, whose cost does not grow with the study; the journal and the tables
are real.
"""

import json
import sys
import tempfile
from contextlib import chdir
from random import Random

from harness import MOOTLAB, made_up_replies, questions, study, timed

CONDITIONS = {"cot": {"method": "cot"}, "ring": {"method": "debate", "agents": 5, "rounds": 3, "topology": "ring"}}
CALLS_PER_ITEM = 20


def run():
    import mootlab
    from mootlab.models.invent import invent

    made_up_replies(lambda request: json.dumps(invent(json.loads(request.schema), Random(request.seed))))
    mootlab.run("study.yaml", "out")


if __name__ == "__main__" and sys.argv[1:] == ["run"]:
    run()
elif __name__ == "__main__":
    for calls in map(int, sys.argv[1:] or [100_000, 1_000_000]):
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            items = calls // CALLS_PER_ITEM
            study("http://127.0.0.1/v1", questions(items), CONDITIONS)
            wall, cpu, megabytes = timed(sys.executable, __file__, "run")
            print(
                f"{calls:,} calls: {1000 * wall / calls:.3f} ms a call ({1000 * cpu / calls:.3f} CPU), {megabytes:.0f} MB (target: 1 GB)"
            )
            wall, cpu, megabytes = timed(*MOOTLAB, "report", "out")
            print(
                f"  report on {2 * items:,} episodes: {wall:.1f} s ({cpu:.1f} CPU), {megabytes:.0f} MB (targets at 100,000: 30 s, 2 GB)"
            )
