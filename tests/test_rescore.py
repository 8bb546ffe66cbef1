from pathlib import Path

import pandas as pd
import pytest

import mootlab
from mootlab.analysis.rescore import rescore
from mootlab.errors import InputError
from mootlab.methods.registry import METHODS
from mootlab.tasks.items import Item, Question
from mootlab.tasks.metrics import METRICS

COT = {"cot": {"method": "cot"}}
DEBATE = {"debate": {"method": "debate", "agents": 3, "rounds": 1}}


def test_no_answer_scores_zero_and_stays_in_the_denominator(study, endpoint):
    endpoint.reply = lambda call: "It is 7." if "What is 0 " in call.prompt else "I cannot tell"
    result = mootlab.run(study(COT | DEBATE, n=2))
    assert list(result.summary().score) == [0.5, 0.5]
    assert list(result.episodes.query("item_id == 'q1'").status) == ["unreadable"] * 2
    scores = rescore(result, ["multichoice"], turns=True)
    assert list(scores.summary()["mean"]) == [0.5] * 4
    assert len(scores.turns) == len(result.turns)
    assert list(scores.turns.correct) == list(scores.turns.item_id == "q0")


def test_regrading_mends_what_an_older_reader_missed_and_keeps_the_run(study, endpoint, monkeypatch):
    rows = [{"id": name, "question": f"{name}?", "choices": ["x", "y", "z"], "answer": "C"} for name in ("one", "two")]
    endpoint.reply = lambda call: "Answer: $C$" if "one?" in call.prompt else "Answer: Answer: C"
    with monkeypatch.context() as older:
        older.setattr("mootlab.replies.reader.canonical", lambda text, *_: None if "$" in text else "A")
        result = mootlab.run(study(COT | DEBATE, rows=rows), "run")
    assert set(result.episodes.score) == set(rescore(result).episodes.score) == {0}
    before, calls = {file: file.read_bytes() for file in Path("run").iterdir()}, len(endpoint.calls)

    scores = rescore("run", regrade=True, turns=True)
    scores.save("run")

    for table in (scores.episodes, scores.turns):
        assert set(zip(table.status, table.answer, table.score, strict=True)) == {("ok", "C", 1)}
    assert set(scores.episodes.old_score) == {0}
    assert {file: file.read_bytes() for file in before} == before
    assert len(endpoint.calls) == calls


def test_regrading_with_the_same_reader_changes_nothing(study):
    result = mootlab.run(study(COT | DEBATE | {"vote": {"method": "cot_sc", "agents": 4}}, n=6))
    scores = rescore(result, regrade=True, turns=True)
    assert list(scores.episodes.answer) == list(result.episodes.answer)
    assert list(scores.turns.answer) == list(result.turns.answer)


def test_an_items_metric_scores_the_run_and_an_unscored_item_stays_so(study, endpoint):
    endpoint.reply = lambda call: {"reasoning": "", "answer": "Ann", "confidence": 3}
    items = [Item(Question("a", "Who?"), ("Ann Lee",), metadata={"metric": "squad"}), Item(Question("b", "Who?"))]
    result = mootlab.run(study(COT), items=items)
    assert list(result.episodes.score) == pytest.approx([2 / 3, float("nan")], nan_ok=True)
    assert list(rescore(result, "squad").episodes.exact) == pytest.approx([0, float("nan")], nan_ok=True)


def test_a_metric_cannot_overwrite_a_column(study, monkeypatch):
    monkeypatch.setitem(METRICS, "mine", lambda response, item: {"score": 1.0})
    with pytest.raises(InputError, match="'score', and that name is taken"):
        rescore(mootlab.run(study(COT, n=1)), ["mine"])


def test_the_command_scores_every_turn_with_a_users_metric(study, endpoint, cli):
    endpoint.reply = lambda call: "Answer: 7"
    mootlab.run(study(DEBATE, n=2), "run")
    Path("mine.py").write_text(
        "from mootlab.tasks.metrics import METRICS\nMETRICS['brief'] = lambda text, item: {'brief': len(text) < 5}"
    )
    done = cli("score", "run", "--metrics", "multichoice,includes_answer", "brief", "--turns", "--plugin", "mine.py")
    assert "The score of 0 of 2 episodes changed" in done.stdout, done.stderr
    for name in ("episode_scores", "turn_scores"):
        table = pd.read_parquet(f"run/{name}.parquet")
        assert list(table[["correct", "includes_answer", "brief"]].mean()) == [0.5, 0.5, 1]
        assert table.attrs["format"] == 1


def test_regrading_keeps_an_answer_that_the_method_changed(study, endpoint, monkeypatch):
    monkeypatch.setitem(METHODS, "overruled", None)  # so that the method is gone after the test

    @mootlab.method
    async def overruled(ep):
        turn = await ep.ask(0, "solve")
        ep.amend(turn, answer="7")
        return turn

    endpoint.reply = lambda call: "Answer: 1"
    result = mootlab.run(study({"mine": {"method": "overruled"}}, n=1))
    assert list(rescore(result, regrade=True).episodes.answer) == ["7"]


@pytest.mark.parametrize("kind", ["number", "text"])
def test_regrading_a_fresh_run_changes_nothing_whatever_its_replies_look_like(study, kind):
    """The skeptic's answer is not in its field `answer`, and a raised refusal flag overrules that field."""
    planned = study({"acm_icl": {"method": "acm_icl"}}, n=6)
    planned["data"]["kind"] = kind
    scores = rescore(mootlab.run(planned), turns=True, regrade=True)
    for table in (scores.episodes, scores.turns):
        assert table.answer.notna().any()
        assert list(table.answer.fillna("")) == list(table.old_answer.fillna(""))
