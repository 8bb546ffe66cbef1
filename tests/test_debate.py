from collections import Counter
from itertools import cycle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mootlab
from mootlab.methods.topologies import Network


def heard(result, round, item="q0"):
    turns = result.turns.query("round == @round and item_id == @item")
    return {
        int(t.agent): sorted({int(seen.split("/")[2]) for seen in t.sees} - {int(t.agent)}) for t in turns.itertuples()
    }


@pytest.mark.parametrize(
    ("topology", "expected"),
    [
        ("clique", {0: [1, 2, 3], 1: [0, 2, 3], 2: [0, 1, 3], 3: [0, 1, 2]}),
        ("star", {0: [1, 2, 3], 1: [0], 2: [0], 3: [0]}),
        ("chain", {0: [], 1: [0], 2: [1], 3: [2]}),
        ("ring", {0: [3], 1: [0], 2: [1], 3: [2]}),
    ],
)
def test_who_hears_whom(study, topology, expected):
    assert heard(mootlab.run(study({"d": {"method": "debate", "agents": 4, "topology": topology}}, n=1)), 2) == expected


@pytest.mark.parametrize(("topology", "graphs"), [("k_regular", 2), ("random", 4)])
def test_graphs_are_drawn_for_each_item_or_each_round(study, topology, graphs):
    result = mootlab.run(study({"d": {"method": "debate", "agents": 7, "topology": topology}}, n=2))
    assert len({str(heard(result, round, item)) for round in (1, 2) for item in ("q0", "q1")}) == graphs


@given(st.integers(1, 14), st.integers(1, 14), st.sampled_from(["equal", "uneven"]), st.integers(0, 99))
def test_regular_graphs_have_their_degrees_and_silence_nobody(n, degree, out_degrees, seed):
    edges = Network(topology="k_regular", degree=degree, out_degrees=out_degrees).draw(n, np.random.default_rng(seed))
    k, spoken = min(degree, n - 1), Counter(source for source, _ in edges)
    assert len(set(edges)) == n * k
    assert all(source != target for source, target in edges)
    assert set(Counter(target for _, target in edges).values()) <= {k}
    assert len(spoken) == (n if k else 0)
    assert (len(set(spoken.values())) > 1) == (out_degrees == "uneven" and 1 < k < n - 1)


@given(st.lists(st.sampled_from(["A", "B", "C", None]), max_size=9), st.randoms(), st.integers(0, 99))
def test_a_vote_is_blind_to_order_and_picks_a_commonest_answer(votes, random, seed):
    winner = mootlab.plurality(votes, np.random.default_rng(seed))
    assert winner == mootlab.plurality(random.sample(votes, len(votes)), np.random.default_rng(seed))
    counts = Counter(filter(None, votes))
    assert counts[winner] == max(counts.values(), default=0)


def test_ties_are_fair():
    winners = Counter(mootlab.plurality("ABBA", np.random.default_rng(seed)) for seed in range(400))
    assert 160 < winners["A"] < 240


@pytest.mark.parametrize(
    ("replies", "winner"),
    [
        (["7", "7", "18", "18.0", "$18"], "18"),
        (["1/4", "0.25", r"\frac{1}{4}", "3", "3"], "1/4"),
        (["", "", "", "5", "5"], "5"),
    ],
)
def test_votes_count_canonical_answers(study, endpoint, replies, winner):
    answers = cycle(replies)
    endpoint.reply = lambda call: {"answer": next(answers)}
    rows = [{"id": "q", "question": "How much?", "answer": winner}]
    assert mootlab.run(study({"vote": {"method": "cot_sc", "reasks": 0}}, rows=rows)).episodes.score.tolist() == [1]


def test_decisions_by_vote_confidence_and_a_judge_with_its_own_model(study, endpoint):
    replies = cycle([{"answer": 1, "confidence": 1}, {"answer": 1, "confidence": 2}, {"answer": 2, "confidence": 5}])
    endpoint.reply = lambda call: {"answer": 3} if call.body["model"] == "wise" else next(replies)
    panel = {"method": "debate", "rounds": 0, "models": {"judge": {"name": "wise"}}}
    result = mootlab.run(study({name: panel | {"decision": name} for name in ("vote", "confidence", "llm_judge")}, n=1))
    assert result.episodes.answer.tolist() == ["1", "2", "3"]


def test_a_debate_can_stop_once_agents_agree(study, endpoint):
    endpoint.reply = lambda call: {"answer": 7 if "0 + 7" in call.prompt else call.body["seed"]}
    result = mootlab.run(study({"d": {"method": "debate", "stop_at_agreement": 1}}, n=2))
    assert result.episodes.calls.tolist() == [3, 9]


def test_chance_differs_between_items_and_makes_no_call(study, endpoint):
    rows = [{"id": i, "question": "Which?", "choices": ["w", "x", "y", "z"], "answer": "A"} for i in range(40)]
    assert set(mootlab.run(study({"r": {"method": "random"}}, rows=rows)).episodes.answer) == set("ABCD")
    numbers = mootlab.run(study({"r": {"method": "random"}}, n=20)).episodes
    assert numbers.oracle.all()
    assert numbers.answer.nunique() > 5
    assert set(numbers.answer.astype(int)) <= set(range(7, 27))
    assert endpoint.calls == []
