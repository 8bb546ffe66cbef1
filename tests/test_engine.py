import asyncio
import json
from pathlib import Path

import pandas as pd
import pytest
import yaml
from simulator import Raw, error

import mootlab
from mootlab import Answer, Episode, MootlabError, plurality
from mootlab.errors import RunStopped

COT, VOTE = {"method": "cot"}, {"method": "cot_sc", "agents": 5}
RING = {"method": "debate", "agents": 3, "rounds": 2, "topology": "ring"}


def same_tables(a, b):
    pd.testing.assert_frame_equal(a.episodes, b.episodes)
    pd.testing.assert_frame_equal(a.turns, b.turns)


def test_the_command_writes_both_tables(study, cli, endpoint):
    endpoint.reply = lambda call: call.invent(answer="8")
    Path("study.yaml").write_text(yaml.safe_dump(study({"cot": COT, "ring": RING}, n=5)))
    done = cli("run", "study.yaml", "--out", "out", "--set", "seeds=[0, 1]")
    assert done.returncode == 0, done.stderr
    result = mootlab.load("out")
    assert len(result.episodes) == 2 * 5 * 2
    assert result.episodes.groupby("item_id").score.mean().to_dict() == {"q0": 0, "q1": 1, "q2": 0, "q3": 0, "q4": 0}
    by_episode = result.turns.groupby("episode").agg(calls=("key", "size"), prompt_tokens=("prompt_tokens", "sum"))
    assert (by_episode.to_numpy() == result.episodes[["calls", "prompt_tokens"]].to_numpy()).all()
    assert result.study["conditions"]["ring"]["decision"] == "vote"


def test_conditions_share_calls_in_flight_but_are_charged_as_if_alone(study, endpoint):
    result = mootlab.run(study({"cot": COT, "vote": VOTE, "ring": RING}))
    assert result.episodes.groupby("condition").calls.first().to_dict() == {"cot": 1, "vote": 5, "ring": 9}
    assert len(endpoint.calls) == result.about["paid"]["calls"] == 3 * (5 + 6)


def test_samples_stay_independent_and_a_rerun_is_free(study, endpoint):
    given = study({"vote": VOTE}, n=1, seeds=[1, 2])
    first = mootlab.run(given)
    assert len({call.body["seed"] for call in endpoint.calls}) == 10
    same_tables(first, mootlab.run(given))
    assert len(endpoint.calls) == 10


def test_a_condition_keeps_its_calls_under_another_name(study, endpoint):
    mootlab.run(study({"ring": RING}))
    assert mootlab.run(study({"renamed": RING})).about["paid"]["calls"] == 0


@pytest.mark.parametrize("change", [{"temperature": 0.1}, {"name": "other"}, {"max_tokens": 99}, {"revision": "b"}])
def test_another_model_or_setting_is_another_call(study, change):
    mootlab.run(study({"cot": COT}))
    assert mootlab.run(study({"cot": COT}, model=change)).about["paid"]["calls"] == 3


def test_tables_do_not_depend_on_timing(study, endpoint):
    @mootlab.method
    async def chains(ep):
        async def chain(agent):
            return await ep.ask(agent, "revise", sees=[await ep.ask(agent, "solve")])

        return plurality(await ep.each(4, chain), ep.rng("tie"))

    prompt = mootlab.run(study({"chains": {"method": "chains"}}))
    endpoint.reply = lambda call: asyncio.sleep(call.rng.random() / 20)
    same_tables(prompt, mootlab.run(study({"chains": {"method": "chains"}}, journal="other")))


def test_offline_replay_needs_no_server_and_names_what_is_missing(study, endpoint):
    first = mootlab.run(study({"ring": RING}))
    endpoint.reply = lambda call: error(500)
    same_tables(first, mootlab.run(study({"ring": RING}), offline=True))
    with pytest.raises(MootlabError, match=r"no reply .* 'q3'"):
        mootlab.run(study({"ring": RING}, n=4), offline=True)
    assert len(endpoint.calls) == 27


def test_a_runs_folder_replays_without_its_journal_or_data(study):
    first = mootlab.run(study({"ring": RING}), "first")
    Path("questions.jsonl").unlink()
    same_tables(first, mootlab.run("first", overrides={"journal": "empty"}, offline=True))


def test_a_failed_run_leaves_the_earlier_tables(study, endpoint):
    before = mootlab.run(study({"cot": COT}), "out").episodes
    endpoint.reply = lambda call: error(401, "bad key")
    with pytest.raises(MootlabError, match="key"):
        mootlab.run(study({"vote": VOTE}), "out")
    pd.testing.assert_frame_equal(before, mootlab.load("out").episodes)


def test_all_calls_run_at_once_under_one_limit(study, endpoint):
    endpoint.reply = lambda call: asyncio.sleep(0.3)
    mootlab.run(study({"vote": VOTE, "hot": VOTE | {"model": {"temperature": 1}}}, model={"concurrency": 12}))
    assert endpoint.most_at_once == 12


def test_each_agent_may_have_its_own_model(study, endpoint):
    mixed = {"method": "cot_sc", "agents": 3, "models": ["big", {"temperature": 0.1}]}
    mootlab.run(study({"mixed": mixed}, n=1, models={"big": {"name": "large"}}))
    sent = sorted((call.body["model"], call.body["temperature"]) for call in endpoint.calls)
    assert sent == [("large", 0.7), ("simulated", 0.1), ("simulated", 0.7)]


def test_a_method_defined_in_a_running_loop_runs_beside_ours(study):
    async def notebook_cell():
        @mootlab.method
        async def second_opinion(ep: Episode, agents: int = 3) -> str | None:
            assert "references" not in dir(ep.question)
            first = await ep.each(agents, lambda i: ep.ask(i, "solve", reply=Answer))
            final = await ep.each(agents, lambda i: ep.ask(i, "revise", sees=[first[i], first[i - 1]], reply=Answer))
            return plurality(final, ep.rng("tie"))

        return mootlab.run(study({"mine": {"method": second_opinion, "agents": 4}, "cot": COT}, n=1))

    result = asyncio.run(notebook_cell())
    assert result.episodes.status.tolist() == ["ok", "ok"]
    assert result.turns.set_index("turn").sees["revise/1/0"].tolist() == ["solve/0/0", "solve/0/3"]


def test_a_bug_in_a_method_is_a_row_to_retry(study, caplog):
    @mootlab.method
    async def buggy(ep):
        return str(1 // int(ep.question.id[1]))

    result = mootlab.run(study({"buggy": {"method": "buggy"}}))
    assert result.episodes.status.tolist() == ["crashed", "ok", "ok"]
    assert result.left_to_retry == 1
    assert "ZeroDivisionError" in caplog.text


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (lambda call: "I cannot tell", "unreadable"),
        (lambda call: '{"reasoning": "7 is likely", "answer": ', "unreadable"),
        (lambda call: Raw({"content": '{"answer": "7"}'}, "length"), "truncated"),
        (lambda call: Raw({"content": None, "reasoning": "Perhaps 7"}, "length"), "truncated"),
        (lambda call: error(400, "The maximum context length is 7.") if "+ 7" in call.prompt else None, "overflow"),
    ],
)
def test_an_unusable_reply_is_never_an_answer(study, endpoint, reply, status):
    endpoint.reply = reply
    given = study({"cot": COT, "ring": RING}, n=1)
    result = mootlab.run(given)
    assert set(result.episodes.status) == set(result.turns.status) == {status}
    assert result.episodes.answer.isna().all()
    assert result.episodes.score.tolist() == [0, 0]
    assert result.left_to_retry == 0
    same_tables(result, mootlab.run(given, offline=True))


def test_an_unreadable_reply_is_asked_for_again_with_the_reason(study, endpoint):
    endpoint.reply = lambda call: {"answer": "7"} if "cannot be used" in call.prompt else "Hmm."
    episode = mootlab.run(study({"cot": COT}, n=1)).episodes.iloc[0]
    assert (episode.status, episode.score, episode.calls, episode.unreadable) == ("ok", 1, 2, 1)


def test_an_agent_whose_revision_fails_keeps_its_answer(study, endpoint):
    endpoint.reply = lambda call: Raw({"content": "99"}, "length") if "so far" in call.prompt else {"answer": 7}
    episode = mootlab.run(study({"ring": RING}, n=1)).episodes.iloc[0]
    assert (episode.answer, episode.truncated) == ("7", 6)


def test_hidden_thinking_is_kept_from_peers(study, endpoint):
    endpoint.reply = lambda call: 'secret 3</think>{"answer": "7"}'
    result = mootlab.run(study({"ring": RING}, n=1))
    assert set(result.turns.thinking) == {"secret 3"}
    assert not any("secret" in call.prompt for call in endpoint.calls)


def test_errors_are_rows_that_the_next_run_mends(study, endpoint, cli):
    Path("study.yaml").write_text(yaml.safe_dump(study({"ring": RING}, model={"retries": 0})))
    endpoint.reply = lambda call: error(500, "down") if "1 + 7" in call.prompt and "so far" in call.prompt else None
    assert cli("run", "study.yaml", "--out", "out").returncode == 1
    assert mootlab.load("out").episodes.status.tolist() == ["ok", "error", "ok"]
    endpoint.reply = lambda call: None
    mended = mootlab.run("study.yaml", "out")
    assert (set(mended.episodes.status), mended.about["paid"]["calls"]) == ({"ok"}, 6)


@pytest.mark.parametrize(("budget", "calls"), [({"max_calls": 4}, 4), ({"max_tokens": 300}, 6)])
def test_an_episode_over_budget_fails_alike_on_replay(study, endpoint, budget, calls):
    endpoint.reply = lambda call: {"reasoning": "x" * 40, "answer": "7"}
    given = study({"ring": RING | budget}, n=1)
    result = mootlab.run(given)
    assert result.episodes[["status", "calls", "score"]].to_numpy().tolist() == [["budget", calls, 0]]
    same_tables(result, mootlab.run(given))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"sedes": [1]}, "Did you mean 'seeds'"),
        ({"model.temprature": 1}, "Did you mean 'temperature'"),
        ({"conditions.ring.round": 1}, "Did you mean 'rounds'"),
        ({"conditions.ring.method": "debat"}, "Did you mean 'debate'"),
        ({"conditions.ring.topology": "rings"}, "Did you mean 'ring'"),
        ({"conditions.ring.agents": 0}, "agents"),
        ({"conditions.ring.models": {5: {}}}, "seat that does not exist"),
        ({"conditions.ring.model": "big"}, "unknown model 'big'"),
        ({"conditions.*.round": 2}, "none of them has"),
        ({"prompts.solv": "x"}, "Did you mean 'solve'"),
        ({"prompts.solve": "{% if %}"}, "line 1"),
        ({"prompts.solve": "{{ tsak }}"}, "tsak"),
        ({"conditions.rign": None}, "Did you mean 'ring'"),
        ({"conditions.ring.models": {"judeg": {}}}, "Did you mean 'judge'"),
        ({"seeds": [1, 1]}, "repeated"),
    ],
)
def test_a_mistake_is_refused_before_any_call(study, endpoint, overrides, message):
    with pytest.raises(MootlabError, match=message):
        mootlab.run(study({"ring": RING}), overrides=overrides)
    assert endpoint.calls == []


def test_a_repeated_condition_is_refused():
    Path("study.yaml").write_text("data: {name: starter}\nconditions:\n  a: {method: cot}\n  a: {method: debate}\n")
    with pytest.raises(MootlabError, match=r"'a' is repeated.*line 4"):
        mootlab.run("study.yaml")


def test_prompts_can_be_replaced_and_text_is_never_a_template(study, endpoint):
    Path("mine.j2").write_text("Think hard. {{ task }}")
    endpoint.reply = lambda call: {"reasoning": "{{ 6 * 7 }}", "answer": "7"}
    rows = [{"id": "a", "question": "{% raw %} {{ 6 * 7 }}?", "answer": 7}]
    mootlab.run(study({"ring": RING}, rows=rows, prompts={"solve": "mine.j2"}))
    assert all(call.prompt.startswith("Think hard. {% raw %} {{ 6 * 7 }}?") for call in endpoint.calls)
    assert not any("42" in call.prompt for call in endpoint.calls)


def test_options_are_asked_for_by_text_and_recorded_by_letter(study, endpoint):
    endpoint.reply = lambda call: call.invent(answer="A")
    rows = [{"id": "a", "question": "Which blood group?", "choices": ["O", "B", "A"], "answer": "C"}]
    episode = mootlab.run(study({"vote": VOTE}, rows=rows)).episodes.iloc[0]
    assert endpoint.calls[0].schema["properties"]["answer"]["enum"] == ["O", "B", "A"]
    assert (episode.answer, episode.response, episode.score) == ("C", "A", 1)


def test_a_newer_format_is_refused(study):
    about = mootlab.run(study({"cot": COT}), "out").about
    Path("out/run.json").write_text(json.dumps(about | {"format": 99}))
    with pytest.raises(MootlabError, match="newer Mootlab"):
        mootlab.load("out")


def test_a_run_replays_with_its_own_replies_where_the_journal_has_others(study, endpoint):
    endpoint.reply = lambda call: {"answer": 7}
    theirs = mootlab.run(study({"ring": RING}, n=1, journal="theirs"), "theirs-run")
    endpoint.reply = lambda call: {"answer": 1}
    assert mootlab.run(study({"ring": RING}, n=1)).episodes.answer.tolist() == ["1"]
    same_tables(theirs, mootlab.run("theirs-run", overrides={"journal": "data/journal"}, offline=True))
    assert mootlab.run(study({"ring": RING}, n=1)).episodes.answer.tolist() == ["1"]


def test_a_key_set_for_all_conditions_reaches_those_that_left_it_at_its_default(study):
    resolved = mootlab.Study.read(study({"cot": COT, "debate": {"method": "debate"}}), {"conditions.*.rounds": 0})
    assert resolved.conditions["debate"].options.rounds == 0


@pytest.mark.parametrize(("last", "shown"), [("Neither", "- Neither"), ("Both A and B", "C) Both A and B")])
def test_options_have_letters_only_if_one_refers_to_another(study, endpoint, last, shown):
    mootlab.run(
        study({"cot": COT}, rows=[{"id": "a", "question": "Which?", "choices": ["x", "y", last], "answer": "C"}])
    )
    assert shown in endpoint.calls[0].prompt


def test_a_model_that_cannot_start_stops_the_run_and_blames_no_method(study, monkeypatch):
    def broken(*arguments, **options):
        raise OverflowError("timeout is too large")

    monkeypatch.setattr("mootlab.models.weights.snapshot_download", broken)
    given = study({"cot": {"method": "cot"}}) | {"model": {"name": "owner/model"}}
    with pytest.raises(RunStopped, match="owner/model could not be started: OverflowError"):
        mootlab.run(given)


def test_a_methods_own_notes_may_use_our_names(study):
    @mootlab.method
    async def noting(ep):
        names = ["private", "tied", "grader_check", "source_score", "stopped_before"]
        ep.notes["mine"] = {name: {"a": 1} for name in names}
        return await ep.ask(1, "revise", sees=[await ep.ask(0, "solve")])

    result = mootlab.run(study({"mine": {"method": "noting"}}))
    assert result.facts().empty and result.disagreements().empty and not result.grader_agreement()
