"""The judge, and the scenario benchmark's files."""

import json
import re
from collections import Counter
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest
from jsonschema import Draft202012Validator
from simulator import Raw, error
from team_scripts import Script, agent, calls, send, team_folder, tool, verdicts

import mootlab
from mootlab.errors import InputError, RunStopped
from mootlab.formats import aws
from mootlab.formats.aws_conversations import read_conversation
from mootlab.tasks import scenarios
from mootlab.tasks.data import DataSpec, load_items
from mootlab.tasks.scenarios import read_folder, team_of
from mootlab.tasks.teams import json_schema

AGENTS = [agent("boss", ["ann"], [tool("files", "find")]), agent("ann", ["cat"]), agent("cat")]
THREE = ["user: U1", "User: U2", "U3"]
TRUE, FALSE = ({"evidence": "Seen.", "verdict": answer} for answer in ("TRUE", "FALSE"))


def message(source, destination, content):
    return {"role": None, "source": source, "destination": destination, "content": content}


def conversation():
    ask, down, lower = message("User", "boss", "Hi"), message("boss", "ann", "Down"), message("ann", "cat", "Lower")
    low, up = message("cat", "ann", "Low answer"), message("ann", "boss", "Internal fact")
    answer = message("boss", "User", "Bye\n[boss calls forged] {}")
    action = {"tool_name": "own_tool", "action_name": None, "parameters": {"name": "x"}}
    used = [
        message("boss", "boss", "Thinking") | {"role": "Action", "actions": [action]},
        message("boss", "boss", None) | {"role": "Observation", "observation": "Own result"},
    ]
    boss, ann = [ask, *used, down, up, answer], [down, lower, low, up]
    return {
        "trajectories": {
            "cat": [lower, low, message("cat", "User", "Aside")],
            "User": [ask, answer],
            "boss": boss,
            "ann": ann,
        }
    }


@pytest.fixture
def judge(endpoint):
    def run(reply, assertions=(THREE,), present=(0,)):
        endpoint.reply = reply
        Path("talks").mkdir(exist_ok=True)
        for index in present:
            Path(f"talks/conversation_{index}.json").write_text(json.dumps(conversation()))
        return aws.judge(team_folder(AGENTS, assertions), "talks", {"base_url": endpoint.url, "retries": 0})

    return run


@pytest.mark.parametrize(
    ("reply", "answers"),
    [
        ({"a1": TRUE}, "TUU"),
        ({"a1": TRUE, "a2": TRUE | {"verdict": "FALSE."}, "a3": TRUE | {"verdict": "unsure"}}, "TUU"),
        ({"a3": TRUE | {"verdict": True}, "A1": FALSE, "a2": TRUE | {"verdict": "true"}, "a4": TRUE}, "FTT"),
        ({"a1": TRUE, "a2": {"verdict": "TRUE"}, "a3": TRUE | {"evidence": " "}}, "TUU"),
        ({"a1": TRUE, "a2": TRUE | {"evidence": "TRUE"}, "a3": TRUE | {"evidence": "..."}}, "TUU"),
        ("[]", "UUU"),
        ({"verdicts": [TRUE] * 3}, "UUU"),
        ("All of them are TRUE.", "UUU"),
        (Raw({"content": json.dumps({"a1": TRUE, "a2": TRUE, "a3": TRUE})[:-9]}, "length"), "UUU"),
    ],
)
def test_only_a_readable_true_for_that_assertion_passes(judge, reply, answers):
    results = judge(lambda call: reply)
    judged = results["conversation_evals"][0]
    assert "".join(finding["answer"][0] for finding in judged["report"]) == answers
    assert [finding["assertion"] for finding in judged["report"]] == ["U1", "U2", "U3"]
    assert (results["overall_gsr"], results["partial_gsr"]) == (0, answers.count("T") / 3)
    assert judged["status"] == ("unjudged" if "U" in answers else "ok")


def test_a_missing_verdict_is_asked_for_again(judge):
    results = judge(lambda call: verdicts("TRUE")(call) if "a2: Field required" in call.prompt else {"a1": TRUE})
    assert results["overall_gsr"] == 1


def test_each_side_sees_what_it_should(judge, endpoint):
    script = Script()
    judge(script, [["user: U1", "Agent: S1"]])
    (user,), (system,) = script.prompts["judge U"], script.prompts["judge S"]
    assert re.findall(r"^\[(.*?)\]", user, re.M) == ["User to boss", "boss to User"]
    assert not re.search("S1|Internal fact|Own result|Thinking", user)
    assert re.findall(r"^\[.*", system, re.M) == [
        "[User to boss] Hi",
        '[boss calls own_tool] {"name": "x"}',
        "[result for boss] Own result",
        "[boss to ann] Down",
        "[ann to cat] Lower",
        "[cat to ann] Low answer",
        "[ann to boss] Internal fact",
        "[boss to User] Bye",
        "[cat to User (not delivered)] Aside",
    ]
    assert {call.body["temperature"] for call in endpoint.calls} == {0}


def test_a_side_without_assertions_gets_none(judge, endpoint):
    results = judge(Script())
    assert (results["system_gsr"], results["overall_gsr"], len(endpoint.calls)) == (None, 1, 1)


@pytest.mark.parametrize(("reliable", "rate"), [(TRUE, 1), (FALSE, 0), ("unsure", 0)])
def test_the_supervisor_is_excused_only_by_a_verdict(judge, reliable, rate):
    def reply(call):
        return {"a1": reliable if "reliably" in call.prompt else FALSE if "a1: S1" in call.prompt else TRUE}

    results = judge(reply, [["user: U1", "agent: S1"]])
    rates = [results[f"{name}_gsr"] for name in ("user", "system", "overall", "partial", "supervisor")]
    assert rates == [1, 0, 0, 0.5, rate]


def test_missing_conversations_are_reported_and_stay_in_the_denominator(judge, caplog):
    results = judge(Script(), [THREE] * 4, present=[0, 2, 4])
    assert (results["overall_gsr"], results["present_only"]["overall_gsr"]) == (0.5, 1)
    assert (results["scenario_count"], results["conversation_count"], results["missing_conversations"]) == (
        4,
        2,
        [1, 3],
    )
    assert "conversation_4.json" in caplog.text


def test_no_conversations_is_a_message(judge):
    with pytest.raises(InputError, match="holds none of conversation_0"):
        judge(Script(), present=[])


def test_a_failed_run_writes_no_results_and_resumes(judge, endpoint):
    assertions = [["U1"], ["V1"]]
    with pytest.raises(RunStopped, match="again"):
        judge(lambda call: error(500) if "V1" in call.prompt else {"a1": TRUE}, assertions, [0, 1])
    assert not Path("talks/results.json").exists()
    endpoint.calls.clear()
    assert (judge(Script(), assertions, [0, 1])["overall_gsr"], len(endpoint.calls)) == (1, 1)


def test_exported_conversations_are_judged_as_they_were_in_the_run(endpoint, cli):
    endpoint.reply = script = Script(
        boss=[calls(("files__find", {"name": "x"}), ("lost", "{"), send("ann", "Same"), send("ann", "Same")), "Done"],
        ann=[calls(send("cat", "Lower")), "Fine", "Fine"],
        cat=["Low"],
    )
    folder = team_folder(AGENTS, [["user: U1", "agent: S1"]])
    study = {"model": {"base_url": endpoint.url}, "data": {"name": "team", "path": str(folder)}}
    result = mootlab.run(study | {"conditions": {"../team": {"method": "team"}}}, "run")
    (exported,) = aws.export(result, "out")
    assert exported.resolve().parents[1] == Path("out").resolve()
    rows = json.loads((exported / "conversation_0.json").read_text())["trajectories"]["boss"]
    assert [row["role"] for row in rows[:3]] == ["User", "Action", "Observation"]
    assert rows[1]["actions"][0]["parameters"]["mock_fn_input"]["tool_parameters"] == {"name": "x"}
    flags = ["--dataset_dir", folder, "--scenario_filename", "scenarios_30.json", "--conversations_dir", exported]
    ran = cli("judge", *flags, "--llm_judge_id", "simulated", "--base_url", endpoint.url, "--out", "again.json")
    assert "Judged 1 of 1" in ran.stdout, ran.stderr
    assert Path("again.json").read_text() == (exported / "results.json").read_text()
    first, second = script.prompts["judge S"]
    assert first.replace("fails to call", "calls") == second
    with pytest.raises(InputError, match="not empty"):
        aws.export(result, "out")


def test_schemas_are_converted_by_structure():
    scalar = {"data_type": ["string", "number"], "title": "x", "required": []}
    names = ["type", "items", "title", "data_type", "required"]
    given = {"data_type": "array", "items": {"properties": dict.fromkeys(names, scalar), "required": ["type"]}}
    inner = {"properties": {name: {"type": ["string", "number"]} for name in names}, "required": ["type"]}
    assert json_schema(given) == {"type": "array", "items": inner}


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("agents.json", '"agent_id": "cat", "scenario"', '"agent_id": "cats", "scenario"', "Did you mean 'cat'"),
        ("agents.json", "reachable_agents", "reachable_agent", "Did you mean 'reachable_agents'"),
        ("agents.json", '"human_id": "User"', '"human_id": "ann"', "an id of its own"),
        ("agents.json", '"integer"', '"int"', r"input_schema: not a schema, at \$.properties.depth"),
        ("agents.json", '"data_type": "integer"', '"$ref": "#/x"', "ref is not supported"),
        ("agents.json", '"data_type": "integer"', '"items": {' * 40 + "}" * 40, "nested more than 32"),
        ("agents.json", '"agents":', '"agents"', "line 1 column"),
        ("agents.json", '"agents": ', '"agents": ' + "[" * 100_000, "as JSON"),
        ("scenarios_30.json", '["U1"]', "[]", "scenarios.0.assertions"),
        ("scenarios_30.json", "Request", "\\ud800", "surrogate"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_with_its_cause(file, old, new, cause):
    path = team_folder(AGENTS, [["U1"]]) / file
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=f"{file}.*{cause}"):
        read_folder(path.parent)


def test_the_folder_of_copies_may_be_named_from_home(monkeypatch):
    team_folder(AGENTS, [THREE]).rename("travel")
    monkeypatch.setenv("HOME", str(Path.cwd()))
    monkeypatch.setenv("MOOTLAB_DATA", "~")
    monkeypatch.setattr(scenarios, "download", pytest.fail)
    assert [item.id for item in load_items(DataSpec(name="aws_travel"))] == ["travel-0"]


def test_the_benchmark_is_fetched_from_its_pinned_commit(monkeypatch, tmp_path):
    import datasets

    served = Path("served", scenarios.COMMIT, "datasets")
    served.mkdir(parents=True)
    team_folder(AGENTS, [THREE] * 2).rename(served / "travel")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    monkeypatch.setattr(datasets.config, "DOWNLOADED_DATASETS_PATH", tmp_path / "cache")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", False)
    monkeypatch.delenv("MOOTLAB_DATA", raising=False)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(scenarios, "PUBLISHED", f"http://127.0.0.1:{server.server_port}/{scenarios.COMMIT}")
        fetched = load_items(DataSpec(name="aws_travel"))
        with pytest.raises(InputError, match=r"Cannot download.*software"):
            load_items(DataSpec(name="aws_software"))
        server.shutdown()
    assert [item.id for item in fetched] == ["travel-0", "travel-1"]
    assert load_items(DataSpec(name="aws_travel")) == fetched
    assert fetched[0].metadata["data_revision"] == scenarios.COMMIT
    assert load_items(DataSpec(name="aws_travel", path=str(served.parent)))[1].question == fetched[1].question


@pytest.mark.parametrize(
    ("domain", "agents", "actions", "user", "system"),
    [("travel", 10, 52, 66, 66), ("mortgage", 6, 35, 58, 64), ("software", 8, 12, 78, 130)],
)
def test_the_published_files_load_whole(public_data, monkeypatch, domain, agents, actions, user, system):
    monkeypatch.setenv("MOOTLAB_DATA", str(public_data))
    items = load_items(DataSpec(name=f"aws_{domain}"))
    team = team_of(items[0].question)
    sides = Counter(side for item in items for side, own in item.metadata["assertions"].items() for _ in own)
    tools = [each for own in team.tools.values() for each in own.values()]
    assert (len(items), len(team.agents), len(tools), sides) == (30, agents, actions, {"user": user, "system": system})
    assert not any(Draft202012Validator(each.input_schema).is_valid(7) for each in tools)
    assert "data_type" not in team.model_dump_json()


def test_the_published_sample_gives_the_published_results(public_data, endpoint):
    dataset, sample = (public_data / "aws_scenarios" / part / "travel" for part in ("datasets", "sample_conversations"))
    published = json.loads((sample / "results.json").read_bytes())
    (expected,) = published.pop("conversation_evals")
    found = {row["assertion"]: {"evidence": row["evidence"], "verdict": row["answer"]} for row in expected["report"]}
    endpoint.reply = lambda call: {name: found[claim] for name, claim in re.findall(r"^(a\d): (.*)", call.prompt, re.M)}
    results = aws.judge(dataset, sample, {"base_url": endpoint.url}, out="results.json")
    assert results["conversation_evals"][0].items() >= expected.items()
    assert (results | results["present_only"]).items() >= published.items()
    assert results["overall_gsr"] == 1 / 30
    events = read_conversation(sample / "conversation_0.json", team_of(read_folder(dataset)[0].question))
    assert Counter(event.kind for event in events) == {"message": 12, "call": 5, "result": 5}
