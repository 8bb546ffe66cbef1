"""Prose replies, rubrics, users' metrics and the audit."""

import re
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st

import mootlab
from mootlab.errors import InputError
from mootlab.methods.registry import METHODS
from mootlab.replies import Confidence, schema_for
from mootlab.replies.prose import parse_prose
from mootlab.tasks.items import Question
from mootlab.tasks.metrics import METRICS

PROSE = {"replies": "prose"}
COT, DEBATE = {"method": "cot"}, {"method": "debate", "rounds": 1}
ADVICE = [{"id": f"q{i}", "question": f"How do I store item {i}?"} for i in range(6)]
RUBRIC = {"data.kind": "text", "data.metric": "rubric", "data.rubric": "The advice is safe."}


def obedient(call):
    """Reasons in prose, and fills in the closing lines that it is asked for."""
    right = int(re.search(r"What is (\d+) \+ 7", call.prompt)[1]) + 7
    lines = []
    for label, hint in re.findall(r"^([A-Z][\w ]*): <(.*)>$", call.prompt, re.M):
        values = {
            "Answer": right,
            "Confidence": "4/5",
            "Points": "5, 3, 2",
            "Verified evidence": f"{right} | for | Sum.",
        }
        option = {"yes or no": "No.", "text": "Fine", "a list, with commas": "1, 0"}.get(
            hint, re.split(",| or ", hint)[0]
        )
        lines.append(f"**{label}:** {values.get(label, option)}")
    return "First 2 and 3, then the rest.\n\n" + "\n".join(lines)


@pytest.mark.parametrize(
    "condition",
    [
        *({"method": name} for name in ("cot", "cot_sc", "debate", "pear", "vanilla", "mad", "acm_icl", "self_refine")),
        *(DEBATE | {"decision": name} for name in ("llm_judge", "calibrated", "ranked_voting", "cumulative_voting")),
        *({"method": "discussion", "max_turns": 2, "generator": name} for name in ("simple", "splitfreetext")),
        {"method": "discussion", "max_turns": 2, "personas": "ipip", "decision": "judge", "challenge": True},
        DEBATE | {"protocol": "models", "malicious_agent": {}, "confidence_perturbation": {}},
    ],
    ids=str,
)
def test_every_method_works_in_prose(condition, study, endpoint):
    endpoint.reply = obedient
    given = study({"it": condition}, model=PROSE)
    plan = mootlab.plan(given)
    result = mootlab.run(given, "run")
    assert not any(call.schema or "JSON" in call.prompt for call in endpoint.calls)
    assert (set(result.turns.status), set(result.episodes.score)) == ({"ok"}, {1})
    if condition == {"method": "pear"}:
        assert {each["decision"] for each in result.notes().critiques[0]} == {"ACCEPT"}
        assert (set(result.turns.confidence.dropna()), plan.calls) == ({4}, len(result.calls))
    assert mootlab.run("run", offline=True).turns.equals(result.turns)


def test_games_and_teams_are_played_with_no_grammar(study, endpoint):
    for data, method in (("crafting", "collective"), ("tiny_team", "team")):
        result = mootlab.run(study({"it": {"method": method}}, model=PROSE) | {"data": {"name": data, "limit": 1}})
        assert len(result.turns) and result.left_to_retry == 0
    assert not any(call.schema for call in endpoint.calls)


@pytest.mark.parametrize(
    ("text", "kind", "answer", "confidence"),
    [
        ("3 x 4 = 12.\nAnswer: 12 apples. Confidence: 5", "number", "12", 5),
        ("So the answer is 12.\n\n**Confidence**: 80%", "number", "12", 4),
        (
            "Agent 1's answer: 7 is wrong.\n### Final Answer:\n$\\boxed{\\frac{1}{2}}$\nConfidence: 2 (a guess)",
            "math",
            "0.5",
            2,
        ),
        ("It is in Peru.\nConfidence: 1\nAnswer: Lima\nI hope that helps.", "text", "lima", 1),
        ('{"answer": "12", "confidence": 2}', "number", "12", 2),
        ("She ends up with 12.", "number", "12", 3),
    ],
)
def test_a_prose_reply_has_its_answer_confidence_and_text(text, kind, answer, confidence, study, endpoint):
    endpoint.reply = lambda call: text
    turn = mootlab.run(study({"it": COT}, n=1, model=PROSE), overrides={"data.kind": kind}).turns.iloc[0]
    assert (turn.answer, turn.confidence, turn.text) == (answer, confidence, text)


class Review(mootlab.Reply):
    reasoning: str = ""
    votes: list[Literal[0, 1, 2]] = []
    flaws: list[str] = []
    chance: float = 0
    met: bool = False
    decision: Literal["ACCEPT", "REJECT", "ABSTAIN"] = "ABSTAIN"
    confidence: Confidence = 3


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("Votes:\n1. Solution 2\n2. Solution 0\n3. Solution 1\n\nThat is all.", {"votes": [2, 0, 1]}),
        ("Votes: 0, 2 (1 is wrong)", {"votes": [0, 2]}),
        ("Votes: 0 or 1", None),
        ("Flaws:\n- step 1, which adds 1,200\n- units", {"flaws": ["step 1, which adds 1,200", "units"]}),
        *((f"Chance: {written}", {"chance": 0.7}) for written in (".7", "7/10", "7e-1", "about 0.7")),
        ("**Met:** Yes, it is.", {"met": True}),
        ("Met: <yes or no>", {"met": False}),
        ("Met: yes/no", None),
        ("Decision: I accept", {"decision": "ACCEPT"}),
        *((f"Decision: {written}", None) for written in ("banana", "I do not accept")),
        *(
            (written, {"confidence": 4})
            for written in (
                "Confidence level: 4", "Confidence (1-5): 4", "### Confidence\n4", "\\textbf{Confidence:} 4",
                "Confidence: High", "Confidence: 8 out of 10", "Confidence: on a scale of 1 to 5, 4",
                "I rate my confidence as 4.", "Confidence: 0.8",
            )
        ),
    ],
)  # fmt: skip
def test_a_field_in_prose_is_read_rightly_or_refused(text, fields):
    def read():
        return parse_prose(text, Review, schema_for(Review, "text", (), None), Question("q", "?"), False)

    if fields is None:
        with pytest.raises(ValueError, match=r"not one of|valid boolean"):
            read()
    else:
        assert read().model_dump(include=set(fields)) == fields


def test_a_grader_gets_all_of_an_answer_in_prose(study, endpoint):
    essay = "42, because:\n\n    answer: int = 6 * 7"
    endpoint.reply = lambda call: None if call.schema else f"Hm.\n## Final Answer\n{essay}\nConfidence: 2"
    given = study({"it": COT}, rows=[{"question": "Six sevens?", "answer": 42}], model=PROSE)
    result = mootlab.run(given | {"data": {"path": "questions.jsonl", "rubric": "It explains why."}})
    assert (result.episodes.response[0], result.episodes.status[0]) == (essay, "ok")


@given(
    st.lists(st.sampled_from(["Answer:", "Confidence:", "**", "\n", " ", "4", "%", "/10", "{", "<", ">", "0.", "é"]))
)
def test_any_prose_is_read_or_refused_with_a_reason(pieces):
    schema = schema_for(mootlab.Answer, "number", (), None)
    try:
        reply = parse_prose("".join(pieces), mootlab.Answer, schema, Question("q", "?", "number"), False)
    except ValueError as reason:
        assert str(reason)
    else:
        assert 1 <= reply.confidence <= 5


def test_free_text_has_the_answer_that_it_states(study, endpoint, monkeypatch):
    async def chatty(ep):
        turns = [await ep.ask(0, step, say=step, reply=None) for step in ("state", "remark")]
        ep.notes["answers"] = [turn.answer for turn in turns]
        return turns[0]

    monkeypatch.setitem(METHODS, "chatty", None)
    mootlab.method(chatty)
    endpoint.reply = lambda call: "Add them.\nAnswer: 7" if "state" in call.prompt else "I doubt step 2 of that sum."
    result = mootlab.run(
        study({"it": {"method": "chatty"}, "attacked": {"method": "chatty", "malicious_agent": {}}}, n=1)
    )
    assert result.notes().answers.tolist() == [["7", None], ["8", None]]


def adviser(call):
    if "met" in call.fields:
        return {"reasoning": "", "met": "safely" in call.prompt.partition("<answer>")[2]}
    if "vote" in call.fields:
        return {"vote": next((int(n) for n in re.findall(r"Solution (\d+): Store it safely", call.prompt)), 0)}
    return call.invent(answer=f"Store it {call.rng.choice(['safely', 'anyhow'])}, way {call.rng.randrange(10**6)}.")


def test_a_grader_is_planned_journalled_and_replayed_and_is_no_cost_of_the_method(study, endpoint):
    endpoint.reply = adviser
    endpoint.models.append({"id": "large", "owned_by": "vllm"})
    prices = {name: {"prompt": 1, "completion": 1} for name in ("simulated", "large")}
    given = study({"a": COT, "b": DEBATE}, rows=ADVICE, grader={"name": "large"}, prices=prices)
    free = mootlab.plan(given | {"prices": prices | {"large": {"prompt": 0, "completion": 0}}}, overrides=RUBRIC)
    assert mootlab.plan(given, overrides=RUBRIC).cost > free.cost and not endpoint.calls
    result = mootlab.run(given, "run", overrides=RUBRIC)
    answers = result.turns.dropna(subset="answer")
    assert (answers.score == answers.response.str.contains("safely")).all()
    assert (result.episodes.score == result.episodes.response.str.contains("safely")).all()
    assert result.summary().calls.to_dict() == {"a": 1, "b": 6}
    assert sum(call.body["model"] == "large" for call in endpoint.calls) == answers.response.nunique()
    assert mootlab.run("run", offline=True).turns.equals(result.turns)
    assert mootlab.run(given, overrides=RUBRIC).about["paid"]["calls"] == 0
    assert mootlab.rescore(result).episodes.score.equals(result.episodes.score)
    assert mootlab.fork(result, 1, drop="solve/0/1").forked.episode["status"] == "ok"


@pytest.mark.parametrize("other", [{"data.rubric": "It is kind."}, {"grader": {"temperature": 0}}])
def test_runs_that_were_graded_differently_are_not_pooled(other, study):
    mootlab.run(study({"it": COT}, rows=ADVICE), "a", overrides=RUBRIC)
    mootlab.run(study({"it": COT}, rows=ADVICE, seeds=[1]), "b", overrides=RUBRIC | other)
    with pytest.raises(InputError, match="cannot be pooled"):
        mootlab.load("a", "b")


def test_on_open_text_the_equal_cost_baseline_is_a_pick(study, endpoint):
    endpoint.reply = adviser
    conditions = {"short": DEBATE, "long": DEBATE | {"rounds": 3}}
    result = mootlab.run(study(conditions, rows=ADVICE, match_voting=True), overrides=RUBRIC)
    found = [each for each in result.verdicts() if each.baseline != "one answer"]
    assert [(each.a, each.baseline) for each in found] == [("short", "equal tokens"), ("long", "equal tokens")]
    assert all(each.b.startswith("the pick of") and 0.85 < each.tokens[1] / each.tokens[0] < 1.15 for each in found)
    assert result.summary().score.filter(like="voting_pool").min() == 1
    assert "no item has a trusted label" in mootlab.report(result, "report").read_text()


def test_the_grader_is_checked_against_trusted_labels(study, endpoint):
    endpoint.reply = adviser
    labelled = [("safely", "yes"), ("safely", 1), ("safely", "no"), ("anyhow", False)]
    rows = [
        row | {"trusted_example": text, "trusted_grade": label}
        for row, (text, label) in zip(ADVICE, labelled, strict=False)
    ]
    result = mootlab.run(study({"it": COT}, rows=rows + ADVICE[4:]), overrides=RUBRIC)
    assert result.grader_agreement() == {
        "answers": 4,
        "ungraded": 0,
        "agreement": 0.75,
        "kappa": 0.5,
        "false_passes": 1,
        "false_fails": 0,
    }
    assert "agreed with 75% of 4 trusted labels" in mootlab.report(result, "report").read_text()


def test_an_answer_that_the_grader_fails_on_is_no_silent_zero(study, endpoint, caplog):
    endpoint.reply = lambda call: "Hmm." if "met" in call.fields else None
    result = mootlab.run(study({"it": COT}, rows=ADVICE[:2]), overrides=RUBRIC)
    assert set(result.episodes.status) == {"ungraded"} and "no usable grade in 2" in caplog.text
    assert list(result.audit().problem) == ["ungraded"] * 2
    page = mootlab.report(mootlab.run(study({"it": DEBATE}, rows=ADVICE[:2]), overrides=RUBRIC), "report").read_text()
    assert "no usable grade" in page and "no usable answer" not in page and "w2w_rate" not in page


def test_a_rubric_is_required_before_any_call(study, endpoint):
    with pytest.raises(InputError, match=r"needs data\.rubric"):
        mootlab.run(study({"it": COT}, rows=ADVICE), overrides={"data.kind": "text", "data.metric": "rubric"})
    assert not endpoint.calls


@pytest.mark.parametrize("form", ["plain", "async", "asking"])
def test_a_users_metric_needs_no_reference_and_sees_each_answer_once(form, study, endpoint, monkeypatch):
    seen = []

    def plain(response, item):
        seen.append((item.id, response))
        return {"safe": float("safely" in response)}

    async def waiting(response, item):
        return plain(response, item)

    async def asking(response, item, grader):
        return "safely" in await grader(f"Echo: {response}")

    monkeypatch.setitem(METRICS, "mine", {"plain": plain, "async": waiting, "asking": asking}[form])
    endpoint.reply = lambda call: call.prompt if call.prompt.startswith("Echo") else adviser(call)
    given = study({"a": COT, "b": DEBATE}, rows=ADVICE, match_voting=True)
    given["data"] |= {"kind": "text", "metric": "mine"}
    mootlab.plan(given)
    assert not seen
    result = mootlab.run(given, "run")
    assert (result.episodes.score == result.episodes.response.str.contains("safely")).all()
    assert mootlab.run("run", offline=True).episodes.equals(result.episodes)
    assert len(seen) == len(set(seen))


def test_the_audit_lists_what_may_have_been_misread_and_the_verdict_says_so(study, endpoint):
    def reply(call):
        if "so far" not in call.prompt:
            return call.invent(answer="Lima")
        return call.invent(answer="Lima, the capital of Peru")

    endpoint.reply = lambda call: "" if "item 0" in call.prompt else reply(call)
    rows = [{"id": f"q{i}", "question": f"Where is item {i}?", "answer": "Lima"} for i in range(12)]
    result = mootlab.run(study({"one": COT, "debate": DEBATE}, rows=rows), overrides={"data.kind": "text"})
    audit = result.audit().drop_duplicates("episode").groupby(["condition", "problem"]).size().to_dict()
    assert audit == {("one", "unreadable"): 1, ("debate", "unreadable"): 1, ("debate", "near miss"): 11}
    assert result.compare("debate", "one").verdict == "worse"
    assert "could change this verdict" in mootlab.report(result, "report").read_text()


@pytest.mark.parametrize(("answer", "is_near"), [("0.333", True), ("100/3", True), ("0.5", False), ("3", False)])
def test_a_rounded_number_is_a_near_miss(answer, is_near, study, endpoint):
    endpoint.reply = lambda call: call.invent(answer=answer)
    assert len(mootlab.run(study({"it": COT}, rows=[{"question": "A third?", "answer": "1/3"}])).audit()) == is_near


@pytest.mark.parametrize("written", ["B", "(B)", "B.", "red", "B. red", "B, since it is a colour"])
def test_an_option_in_prose_is_read_as_any_reply_is(written, study, endpoint):
    endpoint.reply = lambda call: f"Not a dog.\nAnswer: {written}\nConfidence: 4"
    rows = [{"question": "Which is a colour? Answer with the letter only.", "choices": ["dog", "red"], "answer": "B"}]
    assert mootlab.run(study({"it": COT}, rows=rows, model=PROSE)).episodes.score[0] == 1
    assert "B) red" in endpoint.calls[0].prompt


def test_other_spellings_are_near_misses_and_giving_up_is_no_answer(study, endpoint):
    said = {"São Paulo": "Sao Paulo", "H2O": "H₂O", "July 4, 1776": "4 July 1776", "two": "2", "1.5 million": "1500000"}
    endpoint.reply = lambda call: call.invent(answer=said[call.prompt.partition("?")[0]])
    rows = [{"question": f"{reference}?", "answer": reference} for reference in said]
    assert list(mootlab.run(study({"it": COT}, rows=rows), overrides={"data.kind": "text"}).audit().reference) == [
        *said
    ]
    assert mootlab.grade("No, I don't know.", "No", "text") == 0


@pytest.mark.parametrize("opening", ["One reason to doubt this", "The flaw in the"])
def test_a_remark_on_an_answer_gives_none(opening, study, endpoint, monkeypatch):
    monkeypatch.setitem(METHODS, "critic", None)

    @mootlab.method
    async def critic(ep):
        ep.notes["said"] = (await ep.ask("critic", "criticise", say="Object.", reply=None)).text

    endpoint.reply = lambda call: f"{opening} answer is that not every spider has 8 legs."
    result = mootlab.run(study({"only": {"method": "critic"}}, n=1))
    assert result.turns.answer.isna().all()
    assert result.notes().said[0].startswith(opening)
