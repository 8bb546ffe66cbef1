import json
import re
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted_panel import Played, own_answer, says, seat

import mootlab
from mootlab.methods.ballots import approval, ballot_form, borda, cumulative, totals
from mootlab.methods.discussion import PROTOCOLS
from mootlab.replies import parse


def voting(ballots, speak=own_answer):
    def reply(call):
        return ballots[seat(call)] if {"vote", "votes", "points"} & set(call.fields) else speak(call)

    return reply


@pytest.mark.parametrize(
    ("decision", "ballots", "winner"),
    [
        ("simple_voting", ["0 (not 1)", "Solution 0", "1"], "10"),
        ("simple_voting", ["7", "none of them", {"vote": 2}], "12"),
        ("approval_voting", ["0,0,0", "1", "1"], "11"),
        ("ranked_voting", ["0 0 0", "1 2 0", "1 2 0"], "11"),
        ("ranked_voting", ["0 2 1", "1 2 0", "2"], "12"),
        ("cumulative_voting", ["[7,3,0]", '```json\n{"1": 6, "2": 4}\n```', {"points": [0, 5, 5]}], "11"),
        ("cumulative_voting", ["[1000,0,0]", "[0,10,0]", "[0,6,4]"], "11"),
        ("consensus_voting", ["2", "2", "0"], "12"),
    ],
)
def test_ballots_decide(study, endpoint, decision, ballots, winner):
    endpoint.reply = voting(ballots)
    played = Played(study, decision=decision, max_turns=1)
    assert (played.episode.answer, played.notes["decided"]) == (winner, True)
    assert played.turns[played.turns.step == "vote"].answer.isna().all()


@pytest.mark.parametrize("text", ["I reject 1, so I pick 0", "0 1", "", "1.5"])
def test_an_unclear_ballot_is_not_guessed_at(text):
    with pytest.raises(ValueError):
        parse(text, ballot_form("vote", 3))


@given(st.text(alphabet='0123 ,-.()[]{}":ab', max_size=20), st.sampled_from(["vote", "votes", "points"]))
def test_any_ballot_is_read_as_whole_numbers_or_refused(text, form):
    try:
        cast = getattr(parse(text, ballot_form(form, 3)), form)
    except ValueError as reason:
        assert str(reason)
    else:
        assert all(isinstance(number, int) for number in ([cast] if form == "vote" else cast))


@given(st.lists(st.integers(0, 6), min_size=1, max_size=12), st.sampled_from([approval, borda]))
def test_naming_a_candidate_again_earns_nothing(ballot, rule):
    assert rule(ballot + ballot, 7) == rule(ballot, 7)
    assert rule(ballot, 7)[ballot[0]] == max(rule(ballot, 7)) <= 5


@given(st.lists(st.integers(0, 100), min_size=1, max_size=8).filter(any))
def test_every_voter_has_ten_points(ballot):
    points = cumulative(ballot, len(ballot))
    assert sum(totals([points], ["a", "b"] * (len(ballot) // 2) + ["a"] * (len(ballot) % 2), sum).values()) == (
        pytest.approx(10)
    )


def test_ranks_earn_from_five_down():
    assert borda([6, 5, 4, 3, 2, 1, 0], 7) == [0, 0, 1, 2, 3, 4, 5]
    assert borda([1, 2, 0], 3) == [1, 3, 2]


def test_equal_candidates_do_not_split_the_vote(study, endpoint):
    answers = ["1/4", "0.25", "3"]
    endpoint.reply = voting(["0", "1", "2"], lambda call: says(call, answers[seat(call)]))
    played = Played(study, decision="simple_voting", max_turns=1)
    assert (Fraction(played.episode.answer), played.notes["decided"]) == (0.25, True)


@pytest.mark.parametrize("decision", ["simple_voting", "judge"])
def test_the_debate_paradigm_decides_in_turn_three(study, endpoint, decision):
    endpoint.reply = lambda call: own_answer(call, vote=0)
    played = Played(study, decision=decision, paradigm="debate")
    assert (played.episode.answer, played.notes["turns"], list(played.notes["votes"])) == ("10", 3, ["3"])


def test_a_tie_adds_turns_and_is_broken_by_lot_at_the_cap(study, endpoint):
    endpoint.reply = voting(["0", "1", "2"])
    played = Played(study, decision="simple_voting", max_turns=4)
    assert list(played.notes["votes"]) == ["3", "4"]
    assert (played.episode.status, played.episode.tie, played.notes["decided"]) == ("ok", True, False)
    assert Played(study, decision="simple_voting", max_turns=2).episode.answer == played.episode.answer


def test_consensus_voting_merges_only_equal_answers(study, endpoint):
    answers = ["f(x)=1", "F(x)=1", "f(x)=2"]
    endpoint.reply = voting(["1"] * 3, lambda call: says(call, answers[seat(call)]))
    given = study({"it": {"method": "discussion", "personas": "mock", "decision": "consensus_voting"}}, n=1)
    result = mootlab.run(given, overrides={"data.kind": "text"})
    assert len(re.findall(r"Solution \d", endpoint.calls[-1].prompt)) == 2
    assert (result.episodes.response[0], result.notes().turns[0]) == ("f(x)=2", 1)


def test_the_judge_has_no_persona_and_a_failed_one_is_undecided(study, endpoint):
    endpoint.reply = lambda call: "" if seat(call) is None else says(call, min(seat(call), 1))
    played = Played(study, decision="judge", max_turns=1)
    assert (played.episode.answer, played.notes["decided"]) == ("1", False)


@pytest.mark.parametrize("method", ["debate", "pear"])
def test_personas_and_protocols_work_in_other_debates(study, endpoint, method):
    conditions = {name: {"method": method, "agents": 4, "personas": "expert", "decision": name} for name in PROTOCOLS}
    result = mootlab.run(study(conditions, n=1))
    assert set(result.episodes.status) == {"ok"}
    spoken = result.turns[result.turns.agent.str.isdigit()]
    assert all("Speak as:" in json.loads(messages)[0]["content"] for messages in spoken.messages)
    assert (spoken[spoken.condition == "ranked_voting"].step == "vote").sum() == 4


def test_a_threshold_ends_another_debate_early(study, endpoint):
    endpoint.reply = lambda call: says(call, min(seat(call), 1))
    shared = {"method": "debate", "personas": "nopersona", "rounds": 2}
    conditions = {name: shared | {"decision": name} for name in ("majority_consensus", "unanimity_consensus")}
    episodes = mootlab.run(study(conditions, n=1)).notes()
    assert episodes[["answer", "calls", "decided"]].to_numpy().tolist() == [["1", 3, True], ["1", 9, False]]
