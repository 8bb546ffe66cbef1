"""Run and judge the benchmark's 90 scenarios against the simulated endpoint: python benchmarks/teams.py [LOCAL_COPY]

The endpoint has a real server's timing and 64 slots. Its agents follow a script, so that the work resembles a real
run: three user turns, in each of which a leader messages two agents and an agent with tools calls two.
"""

import json
import multiprocessing
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from simulator import Endpoint, Raw, invent

TARGET_SECONDS, USER_TURNS, CALLS_PER_STEP = 60, 3, 2


def scripted(call):
    if "done" in call.fields:
        return call.invent(done=call.prompt.count("\n[User to ") >= USER_TURNS)
    rng, last = call.rng, call.body["messages"][-1]
    answering = last["role"] == "tool" or last["content"].startswith("Result of ")
    if "calls" in call.fields:
        forms = call.schema["properties"]["calls"]["items"]["anyOf"]
        sending = [form for form in forms if form["properties"]["name"]["enum"] == ["send_message"]]
        made = [invent(form, rng) for form in rng.choices(sending or forms, k=CALLS_PER_STEP)]
        return call.invent(calls=[] if answering else made)
    if "tools" not in call.body or answering:
        return None
    tools = [tool["function"] for tool in call.body["tools"]]
    sending = [tool for tool in tools if tool["name"] == "send_message"]
    made = [
        {"name": tool["name"], "arguments": json.dumps(invent(tool["parameters"], rng))}
        for tool in rng.choices(sending or tools, k=CALLS_PER_STEP)
    ]
    return Raw({"tool_calls": [{"id": f"c{i}", "function": each} for i, each in enumerate(made)]}, "tool_calls")


def serve(pipe):
    with Endpoint(scripted, slots=64) as endpoint:
        pipe.send(endpoint.url)
        pipe.recv()


def main(url, copy):
    import mootlab

    conditions = {
        "team": {"method": "team"},
        "team, structured": {"method": "team", "tool_calls": "structured"},
        "single agent": {"method": "single_agent"},
    }
    print(f"{'':18}{'judged':>8}{'calls':>8}{'seconds':>9}{'CPU':>7}{'replay':>8}   target: {TARGET_SECONDS} s")
    for name, condition in conditions.items():
        with tempfile.TemporaryDirectory() as journal:
            study = {"model": {"base_url": url}, "data": {"name": "aws_scenarios", "path": copy}, "journal": journal}
            study["conditions"] = {name: condition}
            began, cpu = time.monotonic(), time.process_time()
            result = mootlab.run(study)
            ran, cpu = time.monotonic(), time.process_time() - cpu
            mootlab.run(study, offline=True)
            replay = time.monotonic() - ran
        judged, calls = result.about["statuses"].get("ok", 0), result.about["paid"]["calls"]
        print(f"{name:18}{judged:8}{calls:8}{ran - began:9.1f}{cpu:7.1f}{replay:8.1f}", flush=True)


if __name__ == "__main__":
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=[theirs], daemon=True).start()
    main(ours.recv(), sys.argv[1] if len(sys.argv) > 1 else None)
