"""Grading's agreement with other people's labels, and its speed.

Run `python benchmarks/grading.py`. Agreement needs MOOTLAB_TEST_DATA, the folder of public benchmarks.
"""

import os
import runpy
import time
from itertools import cycle, islice
from pathlib import Path
from types import SimpleNamespace

from mootlab.tasks.grading import grade

published = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "tests/published.py")))

OPTIONS = ["Paris", "New York", "Rome", "Oslo"]
WORKING = "She sells 16 - 3 - 4 = 9 eggs a day, at $2 each, and the market is open all week. " * 4
REFERENCES = {"number": "18", "choice": "B", "math": "18", "text": "18"}
MISLABELLED = (3, 72)  # MATH questions with replies that give the reference and are labelled wrong
# Prose, then what a looping model writes, then text that is hard on regular expressions.
FILLERS = [
    WORKING,
    "Answer: ",
    "A or ",
    "1,",
    "9",
    " ",
    "\n",
    "\\boxed{",
    "$",
    "(",
    "*",
    "<think>",
    '"answer": "',
    "é½",
    "Confidence: ",
    "\nQuestion:",
    "sqrt(",
]


def timed(name, target, cases):
    wall, cpu = time.perf_counter(), time.process_time()
    for case in cases:
        grade(*case)
    return time.process_time() - cpu, f"{name:<46}{time.perf_counter() - wall:7.3f} s", target


def show(cpu, line, target):
    print(f"{line} ({cpu:.3f} s of this process's CPU); target: {target}")


def ten_thousand(name, cases):
    show(*timed(f"10,000 {name}", "under 2 s", list(islice(cycle(cases), 10_000))))


def speed():
    ten_thousand("numeric replies", ((f"{WORKING}The answer is ${i:,}.", i, "number") for i in range(10_000)))
    ten_thousand("numeric replies with no label", ((f"{WORKING}She makes ${i}.", i, "number") for i in range(10_000)))
    ten_thousand("choice replies", [(f"{WORKING}Answer: **B**", "B", "choice", OPTIONS)])
    ten_thousand("choice replies with no label", [(f"{WORKING}It must be New York.", "B", "choice", OPTIONS)])
    for kind, reference in REFERENCES.items():
        replies = (filler * (10**6 // len(filler)) + end for filler in FILLERS for end in ("", f" Answer: {reference}"))
        name = f"1 MB reply, {kind}, slowest of {2 * len(FILLERS)}"
        show(*max(timed(name, "under 1 s", [(reply, reference, kind, OPTIONS)]) for reply in replies))
    show(*timed("first algebra, which starts its process", "none", [("1+x", "x+1", "math")]))
    show(*timed("100 new expressions", "none", [(rf"\frac{{{i}}}{{\sqrt2}}", r"\sqrt2", "math") for i in range(100)]))
    show(*timed("algebra that never ends", "bounded", [("9^{9^{9^{9}}}", "1", "math")]))


def agreement(folder):
    ifeval, math = published.ifeval(folder), published.math(folder)
    for name, verdicts, target in [
        ("GSM8K", published.gsm8k(folder), 0.995),
        ("MATH", math, 0.99),
        ("MATH, the rest", [verdict for verdict in math if verdict.key[0] not in MISLABELLED], 0.99),
        ("MMLU-Pro", [verdict for verdict in published.mmlu_pro(folder) if verdict.theirs], 0.98),
        ("IFEval, strict", ifeval["strict"], 0.99),
        ("IFEval, loose", ifeval["loose"], 0.99),
    ]:
        print(f"{name:<16}{published.agreement(verdicts):8.2%} of {len(verdicts):,}; target: {target:.1%}")
    print("SQuAD 2: exact match {}, F1 {}; target: 76.837, 79.763".format(*published.squad(folder)))
    ten_thousand("GSM8K solutions", [(reply, gold, "number") for reply, gold, _ in published.gsm8k_replies(folder)])
    replies = published.mmlu_pro_replies(folder)
    ten_thousand("MMLU-Pro replies", [(reply, row["answer"], "choice", row["options"]) for reply, row in replies])


if __name__ == "__main__":
    speed()
    if folder := os.environ.get("MOOTLAB_TEST_DATA"):
        agreement(Path(folder))
    else:
        print("Agreement is not measured, since MOOTLAB_TEST_DATA is not set.")
