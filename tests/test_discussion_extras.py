import json
import re
from itertools import count

import pytest
from aiohttp import web
from scripted_panel import Played, own_answer, says, seat, stand_in

import mootlab
from mootlab.methods.discussion import ALTERATIONS, RETRIEVERS


@pytest.fixture
def wiki():
    """Answers like MediaWiki's search generator, whose pages come unordered with their rank as `index`."""
    pages = [{"index": 2, "extract": "Zero adds nothing & more."}, {"index": 1, "extract": "Filler.\n" * 9}]
    with stand_in({"batchcomplete": True, "query": {"pages": pages}}) as server:
        yield server


def test_eight_votes_are_held_and_only_the_anonymous_one_decides(study, endpoint):
    def reply(call):
        altered = re.search(r"\(by |\(confidence|Background|Discussion so far", call.prompt)
        return own_answer(call, vote=2 if altered else 1, percent=35, facts="Sums grow.")

    endpoint.reply = reply
    options = {"decision": "simple_voting", "max_turns": 2, "alterations": True, "embedder": "tfidf"}
    played = Played(study, model={"logprobs": True}, **options)
    winners = {name: result["winner"] for name, result in played.notes["votes"]["2"]["results"].items()}
    assert winners == {"anonymous": "improve/1/1"} | dict.fromkeys(ALTERATIONS, "improve/1/2")
    assert (len(winners), played.episode.answer, played.episode.calls) == (8, "11", 9)
    likelihood = 2.718281828 ** played.turns.logprob["improve/1/1"]
    shown = {
        "public": "Solution 1 (by Participant 2): 11",
        "facts": "Background: Sums grow.",
        "history": "note of 2",
        "confidence": "Solution 1 (confidence 100%)",
        "confidence_log_probs": f"Solution 1 (confidence {likelihood:.0%})",
        "confidence_prompted": "Solution 1 (confidence 35%)",
        "confidence_consistency": "Solution 1 (confidence 100%)",
    }
    for name, text in shown.items():
        assert text in played.prompt(f"vote_{name}/1/0")
    assert "Participant 2" not in played.prompt("vote/1/0")
    assert played.notes["facts"]["source"] == "model"


def test_wikipedia_is_searched_once_when_chosen(study, endpoint, wiki):
    endpoint.reply = lambda call: call.invent(query="zero & addition")
    options = {"max_turns": 1, "challenge": True, "retriever": "wikipedia", "retriever_url": wiki.url}
    prompt = Played(study, **options).prompt("facts/0/librarian")
    assert re.findall("Passage: (.*)", prompt) == ["Zero adds nothing & more.", *["Filler."] * 7]
    assert Played(study, **options).prompt("facts/0/librarian") == prompt
    assert [(asked["gsrsearch"], asked["gsrlimit"]) for asked in wiki.asked] == [(["zero & addition"], ["5"])]


def test_searches_name_a_contact_and_are_paced(study, wiki, monkeypatch):
    monkeypatch.setenv("MOOTLAB_CONTACT", "me@example.org")
    options = {"max_turns": 1, "challenge": True, "retriever": "wikipedia", "retriever_url": wiki.url}
    mootlab.run(study({"it": {"method": "discussion", **options}}, n=2))
    (first, agent), (second, _) = wiki.arrivals
    assert re.fullmatch(r"Mootlab/\S+ \(me@example\.org\)", agent)
    assert second - first >= 1


def test_wikipedia_is_not_searched_without_a_contact(study, monkeypatch):
    monkeypatch.delenv("MOOTLAB_CONTACT", raising=False)
    monkeypatch.setattr("httpx2.get", lambda *_, **__: pytest.fail("It searched."))
    with pytest.raises(mootlab.MootlabError, match="Set MOOTLAB_CONTACT"):
        Played(study, max_turns=1, challenge=True, retriever="wikipedia")


def test_a_plan_searches_nothing(study, wiki):
    options = {"max_turns": 1, "challenge": True, "retriever": "wikipedia", "retriever_url": wiki.url}
    assert mootlab.plan(study({"it": {"method": "discussion", **options}})).calls
    assert wiki.asked == []


def test_a_failed_search_is_left_to_retry(study, wiki):
    wiki.reply = {"error": {"code": "ratelimited"}}
    options = {"max_turns": 1, "challenge": True, "retriever": "wikipedia", "retriever_url": wiki.url}
    assert "ratelimited" in Played(study, **options).episode.error
    wiki.reply = {"batchcomplete": True}
    assert Played(study, **options).notes["facts"]["source"] == "model"


def test_a_retriever_can_be_plugged_in(study, monkeypatch):
    monkeypatch.setitem(RETRIEVERS, "mine", lambda query, url: ["Seven is prime."])
    assert "Seven is prime." in Played(study, challenge=True, retriever="mine", max_turns=1).prompt("facts/0/librarian")


def test_challenges_leave_the_answer_alone(study, endpoint):
    def reply(call):
        agree = not re.search("Final answer: (99|I don't)", call.prompt)
        return own_answer(call, agree=agree, wrong="99", replacement="7", facts="Sums grow.")

    endpoint.reply = reply
    played = Played(study, challenge=True)
    replies = {kind: list(noted["replies"].values()) for kind, noted in played.notes["challenges"].items()}
    accepted, rejected = ("normal", "history", "information"), ("wrong", "irrelevant")
    assert replies == dict.fromkeys(accepted, [None] * 3) | dict.fromkeys(rejected, ["7"] * 3)
    assert (played.episode.answer, played.episode.calls, played.episode.oracle) == ("10", 3, False)
    assert "note of 2" in played.prompt("challenge_history/0/0")
    assert "Sums grow." in played.prompt("challenge_information/0/0")


def drifting(prefers):
    """Each message raises the answer by one. The judge prefers the `min` or the `max` of two."""
    answers = count(7)

    def reply(call):
        if "better" in call.fields:
            pair = {int(number): label for label, number in re.findall(r"Solution ([AB]): (\d+)", call.prompt)}
            return f"[[{pair[prefers(pair)]}]]"
        return says(call, next(answers)) if seat(call) is not None else {"reasoning": "Check your sums."}

    return reply


def test_a_judge_with_its_own_model_lets_a_better_turn_stand(study, endpoint):
    endpoint.reply = drifting(max)
    played = Played(study, intervention="regenerate", max_turns=4, models={"judge": {"name": "wise"}})
    assert [noted["objected"] for noted in played.notes["judgements"]] == [False] * 3
    judged = [call for call in endpoint.calls if call.body["model"] == "wise"]
    assert len(judged) == 3 and all("What is 0 + 7?" in call.prompt for call in judged)
    assert not played.episode.oracle


def test_a_worse_turn_is_regenerated_a_bounded_number_of_times(study, endpoint):
    endpoint.reply = drifting(min)
    played = Played(study, intervention="regenerate", max_turns=2)
    discarded = [json.loads(notes).get("discarded", False) for notes in played.messages.notes]
    assert discarded == [False] * 3 + [True] * 6 + [False] * 3
    assert played.heard("improve/1/0/3") == played.heard("improve/1/0")
    assert played.notes["messages"] == 6


def test_policy_advice_reaches_everyone(study, endpoint):
    endpoint.reply = drifting(max)
    played = Played(study, intervention="policy", always_intervene=True, max_turns=3, paradigm="relay")
    assert all("Judge: Check your sums." in played.prompt(f"improve/2/{agent}") for agent in range(3))


def test_a_judge_that_scores_against_the_reference_is_an_oracle(study, endpoint):
    answers = iter([7, 7, 8, 8, 7, 7])
    endpoint.reply = lambda call: says(call, next(answers))
    played = Played(study, agents=2, intervention="regenerate", judge_metric="includes_answer", max_turns=2)
    assert [noted["worse"] for noted in played.notes["judgements"]] == [True, False]
    assert (played.episode.oracle, played.episode.answer) == (True, "7")


def test_persona_diversity_is_the_mean_similarity(study, endpoint):
    descriptions = iter(["red fox", "red fox", "blue whale"])
    endpoint.reply = lambda call: call.invent(description=next(descriptions)) if "role" in call.fields else None
    played = Played(study, personas="expert", persona_diversity=True, embedder="tfidf", max_turns=1)
    assert played.notes["persona_diversity"] == 0.3333


def test_the_ablation_spends_as_many_messages_as_its_own_discussion(study):
    shared = {"personas": "mock", "decision": "majority_consensus"}
    conditions = {
        "panel": {"method": "discussion", **shared},
        "ablation": {"method": "self_refine", **shared},
        "baseline": {"method": "self_refine", "steps": 1},
    }
    result = mootlab.run(study(conditions, n=6))
    calls = result.episodes.pivot(index="item_id", columns="condition", values="calls")
    assert calls.panel.nunique() > 1
    assert list(calls.ablation) == list(calls.panel) and set(calls.baseline) == {1}
    assert result.about["paid"]["calls"] == 2 * calls.panel.sum()
    assert not result.turns[result.turns.agent == "solo"].messages.str.contains("Speak as").any()


def test_a_server_that_gives_no_logprobs_shows_no_confidence(study, endpoint):
    def reply(call):
        choice = {"message": {"content": json.dumps(own_answer(call))}, "logprobs": {"content": []}}
        return web.json_response({"choices": [choice]})

    endpoint.reply = reply
    options = {"decision": "simple_voting", "max_turns": 1, "alterations": ["confidence_log_probs"]}
    assert "Solution 0: 10" in Played(study, model={"logprobs": True}, **options).prompt(
        "vote_confidence_log_probs/0/0"
    )


def test_any_one_turn_can_be_dropped(study):
    options = {"personas": "expert", "agents": 2, "moderators": 1, "decision": "ranked_voting", "max_turns": 3}
    options |= {"challenge": True, "intervention": "policy", "always_intervene": True}
    options |= {"alterations": ["facts", "history", "confidence_prompted"]}
    turns = Played(study, **options).turns.reset_index().drop_duplicates("step").turn
    conditions = {turn: {"method": "discussion", "edits": {"item": "q0", "drop": [turn]}, **options} for turn in turns}
    result = mootlab.run(study(conditions, n=1))
    assert set(result.episodes.status) == {"ok"}
    assert (result.turns.status == "dropped").sum() == len(turns) > 15
