"""Every method family on the simulated endpoint with 64 slots, small and large, by command and in Python."""

import sys
import time
from pathlib import Path

import yaml
from harness import endpoint, questions, run_command, served, study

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

if __name__ == "__main__":
    print("Targets: 92% busy, given enough items; 2 ms of CPU a call.")
    print(
        f"{'':12}{'small: command':>15}{'large: calls':>14}{'command':>9}{'Python':>8}{'busy':>7}{'cached':>8}{'CPU ms':>8}"
    )
    with endpoint() as url:
        for name in sys.argv[1:] or FAMILIES:
            condition, data, large = FAMILIES[name]

            def sized(items, name=name, condition=condition, data=data):
                given = study(url, data | {"limit": items} if data else questions(items), {name: condition})
                if name == "team":  # it has only a few scenarios, so seeds make up the number
                    given["seeds"] = list(range(max(1, items // 6)))
                    Path("study.yaml").write_text(yaml.safe_dump(given))
                return given

            sized(2)
            small = run_command()[0]
            mootlab.run(sized(1))  # imports are not counted below
            sized(large)
            command = run_command()[0]
            given, _ = sized(large), served(url)
            began, cpu = time.monotonic(), time.process_time()
            mootlab.run(given)
            wall, cpu, load = time.monotonic() - began, time.process_time() - cpu, served(url)
            print(
                f"{name:12}{small:13.1f} s{load['calls']:14,}{command:7.1f} s{wall:6.1f} s{load['busy']:7.1%}"
                f"{load['cached']:8.0%}{1000 * cpu / load['calls']:8.2f}",
                flush=True,
            )
