"""How long the viewer takes to write and to open, on a large run: python benchmarks/viewer.py [--episodes N]

The run is made up, with no model: a third each of single answers, votes of five, and debates of five agents over three
rounds on a ring. Each reply is 100 words drawn by Zipf's law.
"""

import argparse
import json
import resource
import shutil
import string
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

import mootlab
from mootlab.analysis.display import Transcript
from mootlab.analysis.viewer import link, write_viewer
from mootlab.study.tables import Rows, RunWriter
from mootlab.tasks.items import Item, Question

CONDITIONS = {"cot": (1, 0), "vote": (5, 0), "ring": (5, 3)}  # agents, rounds
OFFLINE = ["--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update"]


def make_run(folder, episodes):
    rng = np.random.default_rng(0)
    vocabulary = np.array(["".join(rng.choice(list(string.ascii_lowercase), rng.integers(2, 9))) for _ in range(5000)])

    def prose(words):
        return " ".join(vocabulary[(len(vocabulary) ** rng.random(words)).astype(int)].tolist())

    def turn(question, agent, round, heard):
        answer = str(rng.choice(3, p=[0.6, 0.3, 0.1]))
        text = json.dumps({"reasoning": prose(100), "answer": answer, "confidence": 3})
        prompt = "\n".join([question, *(other["text"] for other in heard)])
        return {
            "turn": f"solve/{round}/{agent}", "agent": str(agent), "step": "solve", "round": round, "status": "ok",
            "sees": [other["turn"] for other in heard], "answer": answer, "response": answer, "confidence": 3,
            "score": float(answer == "0"), "text": text, "messages": json.dumps([{"role": "user", "content": prompt}]),
            "model": "none", "key": "none", "charged": True, "prompt_tokens": len(prompt) // 4,
            "completion_tokens": len(text) // 4, "notes": "{}",
        }  # fmt: skip

    writer, items = RunWriter(folder), []
    for number in range(episodes):
        condition, (agents, rounds) = list(CONDITIONS.items())[number % 3]
        if number % 3 == 0:
            items.append(Item(Question(f"q{len(items)}", prose(50), "number"), ("0",)))
            question = items[-1].question
            opening = [turn(question.text, agent, 0, []) for agent in range(5)]
        turns = opening[:agents]
        for round in range(1, rounds + 1):
            last = turns[-agents:] * 2
            turns += [turn(question.text, agent, round, last[agent : agent + 3]) for agent in range(agents)]
        labels = {"episode": number, "condition": condition, "item_id": question.id, "seed": 0, "perm_seed": 0}
        outcome = {"method": condition, "cluster": question.id, "calls": len(turns), "tie": False}
        writer.add(Rows([turns[-1] | labels | outcome], [each | labels for each in turns]))
    writer.finish({"data": {"name": "made up"}, "conditions": {name: {"method": name} for name in CONDITIONS}}, items)
    writer.close()


def timed(label, act, target=""):
    began = time.perf_counter()
    act()
    print(f"{label:<44}{time.perf_counter() - began:7.2f} s  {target}")


def main(episodes):
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        make_run(Path(scratch), episodes)
        result, file = mootlab.load(scratch), Path(scratch, "viewer.html")
        print(f"{episodes:,} episodes, {result.about['used']['calls']:,} turns")
        timed("write the page", lambda: write_viewer(result, file))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{file.stat().st_size / 10**6:.1f} MB; peak memory of the main process {peak:.0f} MB")
        timed("show one episode in a notebook", lambda: Transcript.of(result, episodes - 2).html())
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE).new_page()
        page.set_default_timeout(120_000)

        def visit(fragment, until):
            page.goto(file.as_uri() + fragment, wait_until="commit")
            page.wait_for_selector(until, state="attached")

        def browser_cpu():
            return sum(process["cpuTime"] for process in probe.send("SystemInfo.getProcessInfo")["processInfo"])

        probe = page.context.browser.new_browser_cdp_session()
        before = browser_cpu()
        timed("open it, until episodes are listed", lambda: visit("", ".row"), "target: 3 s at 10,000")
        page.wait_for_load_state()
        print(f"the browser's CPU, until all of it is read  {browser_cpu() - before:7.2f} s")
        page.goto("about:blank")
        timed("open a link to its last episode", lambda: visit(link(episode=episodes - 1), "#reading :is(article, p)"))
        pair = link(condition="ring", against="vote", ready="disagree")
        timed("filter, and show two episodes side by side", lambda: visit(pair, ".ml-pair"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=10_000)
    main(parser.parse_args().episodes)
