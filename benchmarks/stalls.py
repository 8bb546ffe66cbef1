"""One slow thing must hold nothing else up: a hung call, heavy algebra, long contexts, a sweep and a busy machine.

Name the parts to run; all but `busy`, which needs the embedded model, run by default.
"""

import asyncio
import json
import subprocess
import sys
import time
from contextlib import chdir
from itertools import pairwise
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from harness import MOOTLAB, ROOT, endpoint, questions, run_command, served, study, timed

sys.path.append(str(ROOT / "tests"))
from simulator import Endpoint

import mootlab

COT = {"cot": {"method": "cot"}}


def hung():
    async def reply(call):
        if "sold 0 pears" in call.prompt:
            await asyncio.sleep(20)
            print(f"hung: {len(server.calls):,} of 3,000 questions were asked while one call hung for 20 s")

    with Endpoint(reply) as server, TemporaryDirectory() as folder, chdir(folder):
        study(server.url, questions(3000), COT, concurrency=16)
        run_command()


def algebra():
    arrivals, heavy = [], ", ".join(f"(x+y+{n})^{{400}}" for n in range(12))

    async def reply(call):
        arrivals.append(time.monotonic())
        await asyncio.sleep(0.2)
        return {"answer": heavy if "sold 100 pears" in call.prompt else f"x+{call.rng.randrange(50)}"}

    with Endpoint(reply) as server, TemporaryDirectory() as folder, chdir(folder):
        study(server.url, questions(2000) | {"kind": "math"}, COT, concurrency=16)
        seconds, *_ = run_command()
    idle = max(later - earlier for earlier, later in pairwise(arrivals[100:]))
    print(
        f"algebra: after a reply with 12 heavy elements, the server waited {idle:.1f} s at most; {seconds:.0f} s in all"
    )


def contexts():
    words = [f"{Random(n).getrandbits(24):x}" for n in range(5000)]
    rows = (
        {"question": f"What is {n} + 1?", "context": " ".join(Random(n).choices(words, k=17_300)), "answer": n + 1}
        for n in range(192)
    )
    with endpoint() as url:
        size = Path("long.jsonl").write_text("\n".join(map(json.dumps, rows))) / 1e6
        for seeds in (1, 3):
            study(url, {"path": "long.jsonl"}, COT | {"ring": {"method": "debate", "topology": "ring"}}, seeds)
            seconds, _, megabytes = run_command()
            busy = served(url)["busy"]
            print(
                f"contexts: {size:.0f} MB of data, {seeds} seeds: {megabytes:.0f} MB, {seconds:.0f} s, {busy:.0%} busy"
            )
        for command in (["plan", "study.yaml"], ["report", "out"]):
            seconds, _, megabytes = timed(*MOOTLAB, *command)
            print(f"contexts: `{command[0]}` takes {megabytes:.0f} MB and {seconds:.0f} s")


def sweep():
    with endpoint() as url:
        study(url, questions(10), {"ring": {"method": "debate", "topology": "ring"}})
        commands = [
            ["run", "study.yaml", "--out", f"runs/{n}", "--set", f"conditions.ring.rounds={n}"] for n in range(1, 9)
        ]
        for member in [
            subprocess.Popen([*MOOTLAB, *each], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            for each in commands
        ]:
            member.wait()
        print(
            f"sweep: 8 members sent {served(url)['calls']} requests for {len(mootlab.load('runs/*').calls)} distinct calls"
        )


def busy():
    """Each spinning process ends by itself."""
    spin = "import time\nend = time.time() + 400\nwhile time.time() < end: pass"
    for load, limit in ((0, 16), (2, 16), (12, 8)):
        spinning = [subprocess.Popen([sys.executable, "-c", spin]) for _ in range(load)]
        try:
            with TemporaryDirectory() as folder, chdir(folder):
                study(None, {"name": "starter", "limit": limit}, COT, max_field_chars=100)
                seconds, *_ = run_command()
        finally:
            for process in spinning:
                process.kill()
        print(f"busy: {limit} calls to the embedded model take {seconds:.0f} s beside {load} busy processes")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["hung", "algebra", "contexts", "sweep"]:
        globals()[part]()
