"""Every method family on the simulated endpoint with 64 slots, small and large, beside the rivals."""

import sys
import time

from harness import endpoint, questions, record, rivals, run_command, run_rival, served, study

import mootlab

# A condition, its data (None: questions), and the items of the large run.
FAMILIES = {
    "pear": ({"method": "pear", "agents": 5, "rounds": 3}, None, 100),
    "cot_sc": ({"method": "cot_sc", "agents": 5}, None, 600),
    "debate": ({"method": "debate", "agents": 5, "rounds": 3, "topology": "ring"}, None, 150),
    "discussion": ({"method": "discussion", "decision": "simple_voting", "max_turns": 3}, None, 200),
    "acm_icl": ({"method": "acm_icl"}, None, 1500),
    "collective": ({"method": "collective", "policy": "llm", "agents": 2, "steps": 8}, {"name": "crafting"}, 200),
    "team": (
        {"method": "team", "tool_calls": "structured", "max_steps": 2, "max_user_turns": 1},
        {"name": "tiny_team"},
        300,
    ),
}
SLOTS, CONCURRENCY = 64, 96


def measured(url, name, items):
    condition, data, _ = FAMILIES[name]
    seeds = max(1, items // 6) if name == "team" else 1  # it has only six scenarios

    def fresh():
        return study(url, data | {"limit": items} if data else questions(items), {name: condition}, seeds)

    given = fresh()
    seconds = {"command": run_command()[0]}
    record(given)
    seconds |= {rival: run_rival(rival, url, CONCURRENCY)[0] for rival in rivals()}
    given, _ = fresh(), served(url)
    began, cpu = time.monotonic(), time.process_time()
    mootlab.run(given)
    seconds["Python"], cpu, load = time.monotonic() - began, time.process_time() - cpu, served(url)
    times = "".join(f"{seconds[way]:8.1f} s" for way in ["command", "Python", *rivals()])
    return (
        f"{name:12}{load['calls']:7,}{times}{load['busy']:8.1%}{load['cached']:8.0%}{1000 * cpu / load['calls']:8.2f}"
    )


if __name__ == "__main__":
    print("Targets: 92% busy, given enough items; 2 ms of CPU a call.")
    ways = "".join(f"{way:>10}" for way in ["command", "Python", *rivals()])
    print(f"{'':12}{'calls':>7}{ways}{'busy':>8}{'cached':>8}{'CPU ms':>8}")
    with endpoint(SLOTS) as url:
        mootlab.run(study(url, questions(1), {"cot": {"method": "cot"}}))  # Python's times leave out its imports
        for name in sys.argv[1:] or FAMILIES:
            for items in (2, FAMILIES[name][2]):
                print(measured(url, name, items), flush=True)
