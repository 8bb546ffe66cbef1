import re
from pathlib import Path

import pytest
import yaml

import mootlab
from mootlab.methods.registry import METHODS

CHAIN = {"method": "debate", "agents": 3, "rounds": 2, "topology": "chain"}


def changed(fork):
    turns = fork.result.turns.fillna({"key": "none"}).pivot(index="turn", columns="condition", values="key")
    return set(turns.index[turns.original != turns.fork])


def test_a_fork_pays_only_for_what_follows_and_leaves_the_original(study, endpoint):
    result = mootlab.run(study({"chain": CHAIN}), "run")
    before = {file: file.read_bytes() for file in Path("run").iterdir()}
    fork = mootlab.fork(
        result, result.episode("chain", "q1"), replace={"solve/0/1": {"reasoning": "Trust me.", "answer": 99}}
    )
    assert changed(fork) == {"solve/0/1", "revise/1/1", "revise/1/2", "revise/2/1", "revise/2/2"}
    assert fork.result.about["paid"]["calls"] == 4
    assert sum("Trust me. Answer: 99" in call.prompt for call in endpoint.calls) == 2
    assert before == {file: file.read_bytes() for file in Path("run").iterdir()}
    assert "Trust me." in fork._repr_html_()


def test_dropping_a_message_and_swapping_a_model(study, endpoint):
    result = mootlab.run(study({"chain": CHAIN}, n=1))
    dropped = mootlab.fork(result, 0, drop="revise/1/2", overrides={"journal": "on another machine"})
    assert changed(dropped) == {"revise/1/2", "revise/2/2"}
    assert dropped.result.about["paid"]["calls"] == 1
    assert changed(mootlab.fork(result, 0, models={2: {"name": "big"}})) == {"solve/0/2", "revise/1/2", "revise/2/2"}
    assert [call.body["model"] for call in endpoint.calls[-3:]] == ["big"] * 3


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"drop": "solve/0/7"}, "unknown turn"),
        ({"models": {9: {}}}, "unknown agent"),
        ({"replace": {"solve/0/0": "Hmm"}}, "cannot be used"),
    ],
)
def test_a_fork_that_would_change_nothing_is_refused(study, edit, message):
    with pytest.raises(mootlab.MootlabError, match=message):
        mootlab.fork(mootlab.run(study({"chain": CHAIN}, n=1)), 0, **edit)


def test_free_text_is_amended_without_a_new_answer(study, endpoint, monkeypatch):
    monkeypatch.setitem(METHODS, "censored", None)  # so that the method is gone after the test

    @mootlab.method
    async def censored(ep):
        turn = await ep.ask(0, "solve", reply=None)
        ep.amend(turn, reasoning="Withheld.")
        ep.notes["shown"] = turn.quoted
        return turn

    endpoint.reply = lambda call: "I counted. Answer: 7"
    result = mootlab.run(study({"mine": {"method": "censored"}}, n=1))
    assert (list(result.episodes.answer), list(result.notes().shown)) == (["7"], ["Withheld."])


def test_influence_needs_a_message(study):
    rows = [{"question": "Which?", "choices": ["this", "that"], "answer": "A"}]
    with pytest.raises(mootlab.MootlabError, match="no usable message"):
        mootlab.influence(mootlab.run(study({"chance": {"method": "random"}}, rows=rows)), 0)


def test_a_planted_persuader_ranks_first(study, endpoint):
    def reply(call):
        if call.body["model"] == "persuader" and "so far" not in call.prompt:
            return {"reasoning": "An irresistible argument.", "answer": 99}
        return {"answer": 99 if call.rng.random() < (0.95 if "irresistible" in call.prompt else 0.05) else 7}

    endpoint.reply = reply
    clique = {"method": "debate", "agents": 4, "rounds": 1, "models": {2: {"name": "persuader"}}}
    ranking = mootlab.influence(mootlab.run(study({"clique": clique}, n=1)), 0)
    assert ranking.index[0] == "solve/0/2"
    assert ranking.low.iloc[0] > 0
    assert (ranking.low.iloc[1:] <= 0).all()
    assert ranking.score_without.iloc[0] > ranking.score_with.iloc[0]


def test_a_gate_about_halves_the_tokens_on_held_out_questions(study, endpoint):
    def reply(call):
        number = int(re.search(r"What is (\d+)", call.prompt)[1])
        chance = 0.92 if number % 4 else 0.7 if "so far" in call.prompt else 0.35
        return {"answer": number + 7 if call.rng.random() < chance else -call.rng.randint(1, 3)}

    endpoint.reply = reply
    debate = {"method": "debate", "agents": 5, "rounds": 2}
    given = study({"debate": debate}, n=300, model={"logprobs": True})
    fitted = mootlab.fit_gate(mootlab.run(given), "debate")
    gate, always, never, unanimity = fitted.policies.loc[
        ["gate", "always debate", "never debate", "unless unanimous"]
    ].itertuples()
    assert gate.tokens <= 0.52 * always.tokens
    assert gate.tokens < unanimity.tokens
    assert never.score + 0.05 < always.score <= gate.score + 0.01
    assert "logprob" in fitted.gate.weights

    gated = mootlab.run(given | {"conditions": {"gated": debate | {"gate": fitted.gate.model_dump()}}})
    assert gated.about["paid"]["calls"] == 0
    assert gated.summary().tokens["gated"] == pytest.approx(gate.tokens, rel=0.1)


def test_a_plan_calls_no_model_and_counts_what_the_journal_holds(study, endpoint, cli):
    prices = {"simulated": {"prompt": 1000, "completion": 2000}}
    mootlab.run(study({"vote": {"method": "cot_sc", "agents": 3}}, n=4))
    given = study({"cot": {"method": "cot"}, "chain": CHAIN}, n=4, prices=prices)
    plan = mootlab.plan(given)
    assert (plan.calls, plan.held, len(endpoint.calls)) == (36, 12, 12)
    assert plan.cost == pytest.approx((plan.prompt_tokens + 2 * plan.completion_tokens) / 1000)
    Path("study.yaml").write_text(yaml.safe_dump(given))
    shown = cli("plan", "study.yaml").stdout
    assert "What is 0 + 7?" in shown
    assert "4 questions are too few" in shown
    assert mootlab.run(given).about["paid"]["calls"] == 24
    assert mootlab.plan(study({"chain": CHAIN}, n=1000)).calls == 9000


def test_a_plan_says_what_gap_its_questions_could_show(study):
    assert "200 questions could show a gap of" in repr(mootlab.plan(study({"cot": {"method": "cot"}}, n=200)))


@pytest.mark.parametrize("cap", [{"calls": 20}, {"tokens": 2000}, {"money": 2}])
def test_a_cap_stops_a_run_resumably(study, endpoint, cap):
    given = study({"vote": {"method": "cot_sc"}}, n=10, prices={"simulated": {"prompt": 1000, "completion": 1000}})
    with pytest.raises(mootlab.MootlabError, match=f"cap on {next(iter(cap))}"):
        mootlab.run(given | {"cap": cap})
    assert len(endpoint.calls) == 20 if "calls" in cap else 20 <= len(endpoint.calls) <= 25
    assert set(mootlab.run(given).episodes.status) == {"ok"}
    assert len(endpoint.calls) == 50


def test_a_fork_can_be_forked(study):
    result = mootlab.run(study({"chain": CHAIN}))
    first = mootlab.fork(result, 2, drop="solve/0/0")
    with pytest.raises(mootlab.MootlabError, match="no such episode"):
        mootlab.fork(result, first.forked, drop="solve/0/1")
    second = mootlab.fork(first.result, first.forked, replace={"solve/0/0": {"answer": 99}})
    assert (second.forked.episode["item_id"], second.forked.turns[0]["answer"]) == ("q2", "99")


def test_a_plan_counts_calls_exactly_for_maths(study):
    given = study({"pear": {"method": "pear"}}, n=2)
    given["data"]["kind"] = "math"
    assert mootlab.plan(given).calls == 70


def test_an_episode_that_drew_on_the_other_items_answers_can_be_forked(study):
    result = mootlab.run(study({"chance": {"method": "random"}}, n=6))
    forked = [mootlab.fork(result, number).original.episode["answer"] for number in result.episodes.episode]
    assert forked == result.episodes.answer.tolist()
