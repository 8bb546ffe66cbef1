"""Private texts, and hidden profiles."""

import json
import re
from collections import Counter
from pathlib import Path
from random import Random

import pytest
from drawn_studies import ON_QUESTIONS, OWN_METHODS, condition
from hypothesis import given
from hypothesis import strategies as st

import mootlab
from mootlab.errors import InputError
from mootlab.methods.registry import METHODS
from mootlab.study.schema import Condition
from mootlab.tasks.data import DataSpec, load_items

CLUES = ["secret0 is blue.", "secret1 is red.", "secret2 is green."]
ROWS = [{"id": f"q{i}", "question": f"Puzzle {i}?", "choices": ["x", "y"], "answer": "x", "c": CLUES} for i in range(2)]
FIRST_SEAT = ("solver", "solo")  # in methods with one agent


@pytest.fixture
def privately(study):
    def build(conditions, **keys):
        built = study(conditions, rows=ROWS, **keys)
        built["data"]["columns"] = {"private": "c"}
        return built

    return build


@pytest.mark.parametrize("seed", range(3))
def test_a_text_reaches_nobody_but_its_holder(privately, monkeypatch, seed):
    """The simulated agents never repeat what they were told."""
    for function in OWN_METHODS:
        monkeypatch.setitem(METHODS, function.__name__, None)
        mootlab.method(function)
    rng, conditions = Random(seed), {}
    for method in sorted(ON_QUESTIONS.keys() - {"told_everything"}):
        while method not in conditions:
            drawn = condition(rng, method, ON_QUESTIONS[method], scored=True)
            try:
                Condition.parse(drawn, "condition")
                conditions[method] = drawn
            except InputError:
                pass
    result = mootlab.run(privately(conditions))
    turns = result.turns[result.turns.key.notna()]
    assert turns.condition.nunique() > 18
    for turn in turns.itertuples():
        held = set(re.findall(r"secret(\d)", turn.messages))
        if turn.agent.isdigit():
            assert held == {str(int(turn.agent) % 3)}, turn
        else:
            assert held <= ({"0"} if turn.agent in FIRST_SEAT else set()), turn


def test_a_debates_decider_holds_no_text(privately):
    deciding = {"method": "debate", "decision": "calibrated", "protocol": "majority"}
    turns = mootlab.run(privately({"it": deciding})).turns
    assert not turns[turns.charged & ~turns.agent.str.isdigit()].messages.str.contains("secret").any()


def counting(call):
    """Repeats every fact that it is shown, and chooses the candidate with the most."""
    facts = sorted(set(re.findall(r"\w+ is \w+\.", call.prompt)))
    names = Counter(fact.split()[0] for fact in facts)
    return call.invent(reasoning=" ".join(facts), answer=names.most_common(1)[0][0])


def test_talk_solves_a_hidden_profile_and_voting_cannot(study, endpoint):
    endpoint.reply = counting
    conditions = {"talk": {"method": "debate", "rounds": 1}, "chat": {"method": "du_debate", "rounds": 2}}
    result = mootlab.run(study(conditions, match_voting=True) | {"data": {"name": "hidden_profile", "limit": 30}})
    assert result.summary().score.to_dict() == {"talk": 1, "chat": 1, "voting_pool": 0, "told_everything": 1}
    found = {each.b.split(" of ")[0]: each for each in result.verdicts() if each.a == "talk"}
    assert found["a vote"].verdict == "better" and found["a vote"].primary
    assert found["one agent told everything"].difference.mean == 0 and not found["one agent told everything"].primary
    assert (result.turns.messages.str.count("What (?:you|the agents) were told") == 1).all()
    assert result.facts().heard.all() and set(result.facts().condition) == set(conditions)
    page = mootlab.report(result, "report").read_text()
    assert "unshared" in page and "Private to agent 2" in page


def test_facts_that_are_kept_back_are_counted(privately, endpoint):
    def reply(call):
        if "secret1" in call.prompt and "Answers so far" in call.prompt:
            return call.invent(reasoning="So red, as secret1 is.")
        return call.invent(
            reasoning="I know that SECRET0 is blue! secret2 is another matter, green is.".replace(",", ".")
        )

    endpoint.reply = reply
    facts = mootlab.run(privately({"it": {"method": "debate", "rounds": 1}})).facts().query("item_id == 'q0'")
    assert facts[["fact", "spoken", "heard"]].to_numpy().tolist() == [
        [CLUES[0], True, True],
        [CLUES[1], True, False],
        [CLUES[2], False, False],
    ]


def test_facts_may_be_listed_under_headings(study, endpoint):
    endpoint.reply = lambda call: call.invent(reasoning="Ann:\n- patient\n- loyal\n\nBo:\n- tidy")
    clues = ["Ann is loyal. Dr. Lee saw Bo at 9 p.m. on Friday.", "Bo:\nis patient\nis tidy"]
    built = study({"it": {"method": "debate", "agents": 2, "rounds": 1}}, rows=[ROWS[0] | {"c": clues}])
    facts = mootlab.run(built, overrides={"data.columns": {"private": "c"}}).facts()
    assert dict(zip(facts.fact, facts.spoken, strict=True)) == {
        "Ann is loyal.": True,
        "Dr. Lee saw Bo at 9 p.m. on Friday.": False,
        "Bo: is patient": False,
        "Bo: is tidy": True,
    }


def test_too_few_seats_are_pointed_out(privately, caplog):
    mootlab.run(privately({"liang": {"method": "liang_debate"}, "du": {"method": "du_debate"}}))
    assert "liang held only 2 of the 3 private texts" in caplog.text and "du held" not in caplog.text


@given(st.integers(2, 6), st.integers(1, 5), st.integers(0, 99))
def test_every_profile_is_hidden(seats, difficulty, seed):
    spec = DataSpec(name="hidden_profile", limit=3, seed=seed, options={"seats": seats, "difficulty": difficulty})

    def leaders(texts):
        merits = Counter(fact.split()[0] for fact in {line for text in texts for line in text.split("\n")})
        return [name for name in merits if merits[name] == max(merits.values())]

    for item in load_items(spec):
        best = item.question.choices["ABCD".index(item.references[0])]
        assert len(item.private) == seats and leaders(item.private) == [best]
        assert all(leaders([text]) == [item.metadata["favourite"]] != [best] for text in item.private)
    assert load_items(spec) == load_items(spec.model_copy(update={"limit": 4}))[:3]


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ('question,answer,clues\nWhy?,1,"[""a"", """", ""b""]"', "clues"),
        ("Question;Answer;Clues\nWhy?;1;a | | b", "clues"),
        ("question,answer,x,y,z\nWhy?,1,a,,b", ["x", "y", "z"]),
    ],
)
def test_private_texts_in_a_table(text, column):
    Path("q.csv").write_text(text)
    [item] = load_items(DataSpec(path="q.csv", columns={"private": column}))
    assert item.private == ("a", "", "b") and not {"clues", "Clues", "x"} & item.metadata.keys()


def test_a_column_is_private_only_when_named():
    Path("q.jsonl").write_text(json.dumps({"question": "Why?", "answer": 1, "private": "yes"}))
    assert load_items(DataSpec(path="q.jsonl"))[0].private == ()
    with pytest.raises(InputError, match="one for each seat"):
        load_items(DataSpec(path="q.jsonl", columns={"private": "private"}))


def test_debates_with_other_opening_prompts_each_have_one_agent_told_everything(study):
    own = {"method": "debate", "rounds": 1, "prompts": {"solve": "Quickly: {{ task }}"}}
    given = study({"plain": {"method": "debate", "rounds": 1}, "own": own}, match_voting=True)
    result = mootlab.run(given | {"data": {"name": "hidden_profile", "limit": 3}})
    told = [each.needs for each in result.verdicts() if each.baseline == "told everything"]
    assert told == [("plain", "told_everything_1"), ("own", "told_everything_2")]
