"""The journal gives back only what this model said, and pays for nothing twice."""

import asyncio
import itertools
import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
import yaml
from simulator import Endpoint
from team_scripts import Script, agent, calls, team_folder, tool

import mootlab
from mootlab.errors import InputError, RunStopped
from mootlab.methods.discussion import RETRIEVERS
from mootlab.methods.team import FUNCTIONS

COT = {"cot": {"method": "cot"}}
RELEASED = Path(__file__).with_name("released") / "0.1.0"


def paid(study, **options):
    return mootlab.run(study, **options).about["paid"]["calls"]


def files():
    return {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}


def test_another_server_with_the_same_name_is_asked_until_it_is_declared_the_same(endpoint, study, caplog, command):
    endpoint.reply = lambda call: {"answer": 7}
    assert mootlab.run(study(COT, n=1), "first").episodes.score[0] == 1
    with Endpoint(lambda call: {"answer": 1}) as other, Endpoint() as moved:
        elsewhere = {"model.base_url": other.url}
        assert mootlab.run("first", overrides=elsewhere).episodes.score[0] == 0
        assert mootlab.run(study(COT, n=1), overrides=elsewhere).episodes.score[0] == 0
        assert f"mootlab journal moved {endpoint.url} {other.url}" in caplog.text
        assert mootlab.run(study(COT, n=1)).episodes.score[0] == 1

        command("journal", "moved", endpoint.url, moved.url)
        assert mootlab.run(study(COT, n=1, model={"base_url": moved.url})).episodes.score[0] == 1
        assert not moved.calls
        assert [paid(study(COT, model={"base_url": each.url, "revision": "v1"})) for each in (other, moved)] == [3, 0]


def test_a_fork_keeps_its_replies_on_a_server_that_has_moved(study):
    result = mootlab.run(study({"ring": {"method": "debate", "rounds": 1}}, n=1))
    with Endpoint() as moved:
        mootlab.fork(result, 0, drop="solve/0/1", overrides={"model.base_url": moved.url})
    assert len(moved.calls) == 3


def test_only_fields_that_speak_of_the_weights_make_another_model(endpoint, study, caplog):
    def paid_with(**card):
        endpoint.models[0] |= card
        return paid(study(COT))

    assert paid_with(meta={"n_params": 7}) == 3
    assert [paid_with(shutdown_date=day, top_provider={"context_length": day}) for day in (None, 1, 2)] == [0] * 3
    assert paid_with(meta={"n_params": 8}) == 3
    assert "n_params was 7" in caplog.text


def test_a_journal_of_format_1_is_found_for_every_model_that_its_server_had(endpoint, study, command):
    shutil.copytree(RELEASED / "endpoint_journal", "data/journal")
    with closing(sqlite3.connect("data/journal/journal.sqlite", isolation_level=None)) as db:
        db.execute("UPDATE identities SET key = ?", (f"{endpoint.url} simulated",))
    endpoint.models[0] |= {"object": "model", "root": "/weights/a"}
    before = files()
    assert mootlab.plan(study(COT)).held == 3
    assert "simulated" in command("journal")
    assert before.items() <= files().items()

    assert paid(study(COT)) == 0
    endpoint.models[0] |= {"root": "/weights/b", "shutdown_date": "2030"}
    assert paid(study(COT)) == 0
    with Endpoint() as other:
        other.models = endpoint.models
        assert paid(study(COT, model={"base_url": other.url})) == 3


def test_a_forgotten_model_is_asked_again_even_beside_its_earlier_run(endpoint, study, command):
    endpoint.reply = lambda call: {"answer": 7}
    mootlab.run(study(COT | {"other": {"method": "cot", "model": {"name": "other"}}}, n=1), "old")
    endpoint.reply = lambda call: {"answer": 1}
    with pytest.raises(InputError, match="several models, so nothing was deleted"):
        command("journal", "forget", endpoint.url)
    assert "Deleted 1 replies of simulated" in command("journal", "forget", "simulated")

    assert mootlab.run("old").episodes.answer.tolist() == ["1", "7"]
    assert mootlab.run("old", offline=True).episodes.answer.tolist() == ["7", "7"]
    assert (mootlab.run(study(COT, n=1)).episodes.answer[0], len(endpoint.calls)) == ("1", 3)


@pytest.mark.parametrize("source", ["run", "theirs"])
def test_merging_puts_replies_back(study, command, source):
    mootlab.run(study(COT, journal="theirs"), "run")
    assert "Added 3" in command("journal", "merge", source)
    assert "Added 0" in command("journal", "merge", source)
    assert paid(study(COT), offline=True) == paid(study(COT)) == 0
    assert command("journal").splitlines()[1].split()[1:4:2] == ["simulated", "3"]
    command("journal", "forget", "simulated")
    command("journal", "merge", source)
    assert paid(study(COT)) == 0


def test_a_run_says_how_many_replies_it_reused_and_how_old_they_are(study, caplog):
    mootlab.run(study(COT, n=2))
    assert "Reused" not in caplog.text
    with closing(sqlite3.connect("data/journal/journal.sqlite", isolation_level=None)) as db:
        db.execute("UPDATE replies SET value = json_set(value, '$.created', value ->> 'created' - 86400 * rowid)")
    assert mootlab.run(study(COT, n=5)).about["reused"]["calls"] == 2
    assert "Reused 2 earlier replies: from 1 day to 2 days old." in caplog.text


@pytest.mark.parametrize("own_journal", [False, True])
def test_a_plan_and_a_replay_write_nothing(study, own_journal):
    mootlab.run(study(COT, journal="their/place"), "theirs")
    shutil.rmtree("their")
    if own_journal:
        mootlab.run(study(COT, model={"name": "mine"}))
    unseen = study(COT, journal="nowhere")
    before = files()
    assert mootlab.plan("theirs").held == 3
    assert mootlab.plan(unseen).held == 0
    assert paid("theirs") == paid("theirs", offline=True) == 0
    assert files() == before
    assert not Path("their").exists()


def test_the_members_of_a_sweep_share_calls_in_flight(endpoint, study):
    endpoint.reply = lambda call: asyncio.sleep(1)
    Path("study.yaml").write_text(yaml.safe_dump(study({"ring": {"method": "debate"}}, n=10)))
    command = [sys.executable, "-m", "mootlab", "run", "study.yaml", "--out"]
    members = [subprocess.Popen([*command, f"runs/{n}", "--set", f"conditions.ring.rounds={n}"]) for n in (2, 3, 4)]
    assert [member.wait() for member in members] == [0] * 3
    assert len(endpoint.calls) == 10 * 3 * 5


@pytest.fixture
def tickets(monkeypatch):
    """A real tool with state. It notes each time that it runs."""
    numbers, ran = itertools.count(100), []

    def ticket(name):
        ran.append(name)
        if name == "bad":
            raise ValueError("no such thing")
        return {"ticket": next(numbers)}

    monkeypatch.setitem(FUNCTIONS, "ticket", ticket)
    return ran


@pytest.fixture
def office(endpoint):
    made = [("files__find", {"name": name}) for name in ("x", "bad", "x")]
    endpoint.reply = Script(boss=[calls(*made), "Done"])
    folder = team_folder([agent("boss", tools=[tool("files", "find")])], [["It works"]])
    team = {"method": "team", "bind": {"files__find": "ticket"}, "max_user_turns": 1}
    data = {"name": "team", "path": str(folder)}
    return {"model": {"base_url": endpoint.url}, "data": data, "conditions": {"a": team, "b": team}}


def test_real_tools_run_once_and_never_in_a_plan_or_a_replay(office, tickets, monkeypatch):
    mootlab.plan(office, overrides={"conditions.*.tool_calls": "structured"})
    assert tickets == []
    first = mootlab.run(office, "out")
    assert first.turns[first.turns.agent == "tools"].text.nunique() == 4
    elsewhere = {"overrides": {"journal": "empty"}}
    for again in (mootlab.run(office), mootlab.run(office, offline=True), mootlab.run("out", **elsewhere)):
        assert again.episodes.equals(first.episodes)
    mootlab.fork(first, 1, drop=first.turns.turn.iloc[-1])
    assert len(tickets) == 6

    with pytest.raises(RunStopped, match="no result of ticket"):
        mootlab.run(office, overrides={"conditions.c": office["conditions"]["a"]}, offline=True)
    monkeypatch.setitem(FUNCTIONS, "ticket", lambda name: "edited")
    assert "edited" in mootlab.run(office).episodes.notes[0]


def test_a_tool_that_crashed_runs_again(office, monkeypatch):
    outcomes = iter([ConnectionError] * 6 + [str] * 6)

    def flaky(name):
        if (kind := next(outcomes)) is ConnectionError:
            raise kind
        return "found"

    monkeypatch.setitem(FUNCTIONS, "ticket", flaky)
    assert "ConnectionError" in mootlab.run(office, "out").episodes.notes[0]
    assert "ConnectionError" in mootlab.run("out").episodes.notes[0]
    assert "ConnectionError" not in mootlab.run(office).episodes.notes[0]


def test_a_run_of_format_1_replays_its_real_tools_from_its_conversations(tickets):
    old = mootlab.load(RELEASED / "real_tools")
    assert mootlab.run(old.folder, offline=True).episodes.equals(old.episodes)
    assert tickets == []


def test_a_retriever_of_the_users_does_not_run_in_a_plan_or_a_replay(study, monkeypatch):
    asked = []
    monkeypatch.setitem(RETRIEVERS, "mine", lambda query, url: asked.append(query) or [f"Fact {len(asked)}."])
    given = study({"it": {"method": "discussion", "max_turns": 1, "challenge": True, "retriever": "mine"}}, n=1)
    mootlab.plan(given)
    assert mootlab.run(given, "out").turns.equals(mootlab.run("out", overrides={"journal": "x"}, offline=True).turns)
    assert len(asked) == 1


@pytest.mark.parametrize(
    "name", ["ablations", "collective", "collective_goals", "debate", "pressure", "protocols", "teams"]
)
def test_a_run_of_format_1_opens_and_replays(name):
    old = mootlab.load(RELEASED / name)
    again = mootlab.run(old.folder, offline=True)
    assert again.episodes.drop(columns="notes").equals(old.episodes.drop(columns="notes"))
    assert holds(*(list(map(json.loads, run.episodes.notes)) for run in (again, old)))
    assert again.turns.equals(old.turns)
    assert old.turns.confidence.dropna().between(1, 5).all()
    assert len(mootlab.load(old.folder, again.folder).episodes) == len(old.episodes)
    assert again.about["reused"]["undated"] == len(old.calls)
    assert not Path("data").exists()


def test_the_released_journal_is_listed_merged_and_salvaged(command):
    shutil.copytree(RELEASED / "journal", "old")
    assert "Added 208" in command("journal", "merge", "old")
    assert "SmolLM2-360M-Instruct" in command("journal", "list")
    assert "Saved 208" in command("salvage", "old")
    old = mootlab.load(RELEASED / "debate")
    for journal in ("old", "data/journal"):
        replayed = mootlab.run(old.study | {"journal": journal}, items=old.read_items(), offline=True)
        assert replayed.turns.equals(old.turns)


def test_a_digest_that_a_server_starts_to_report_tells_later_weights_apart(endpoint, study):
    paid = []
    for card in ({}, {"digest": "aa"}, {"digest": "bb"}, {"digest": "aa"}):
        endpoint.models = [{"id": "simulated", "owned_by": "vllm", **card}]
        paid.append(mootlab.run(study({"cot": {"method": "cot"}})).about["paid"]["calls"])
    assert paid == [3, 0, 3, 0]


def holds(new, old):
    """Later releases may note more."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], own) for key, own in old.items())
    return len(new) == len(old) and all(map(holds, new, old, strict=True)) if isinstance(old, list) else new == old
