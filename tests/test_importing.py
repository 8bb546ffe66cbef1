"""Other tools' logs as runs, and runs as training data.

Inspect AI 0.3.299 and lm-eval 0.4.13 wrote the files in `logs`, against the simulated endpoint and lm-eval's dummy
model. To "What is n + 7?" the model `small` says 99 for n = 3, and for n = 2 adds a remark that ends in a number. Asked
to check, it is always right.
"""

import gzip
import json
import shutil
import zipfile
from itertools import pairwise
from pathlib import Path

import pandas as pd
import pytest

import mootlab
from mootlab import export, import_logs
from mootlab.analysis.debate.findings import headline
from mootlab.analysis.reporting.report import sections
from mootlab.errors import InputError

LOGS = Path(__file__).with_name("logs")


def says(answer, agent=0):
    return f"Agent {agent} added them up. The answer is {answer}."


def debate(question, reference, *rounds, kept=None):
    """A record in Du et al.'s layout, from each round's answers. Only the agents in `kept` have their histories."""
    histories = []
    for agent in kept or range(len(rounds[0])):
        history = [
            {"role": "user", "content": question},
            {"role": "assistant", "content": says(rounds[0][agent], agent)},
        ]
        for before, now in pairwise(rounds):
            others = [
                f"\n\n One agent solution: ```{says(each, at)}```" for at, each in enumerate(before) if at != agent
            ]
            history.append({"role": "user", "content": f"Others say:{''.join(others)}\n\nAnswer again."})
            history.append({"role": "assistant", "content": says(now[agent], agent)})
        histories.append(history)
    return {question: [histories, f"Some working.\n#### {reference}"]}


def write(name, *debates):
    Path(name).parent.mkdir(exist_ok=True)
    text = json.dumps({key: value for each in debates for key, value in each.items()}).encode()
    Path(name).write_bytes(gzip.compress(text) if name.endswith(".gz") else text)
    return name


def table(rows, name="log.csv"):
    pd.DataFrame(rows).to_csv(name, index=False)
    return name


def gaps(result):
    return {(each.a, each.b): round(each.difference.mean, 4) for each in result.verdicts()}


def said(result):
    return " ".join(headline(result))


MENDED = debate("What is 1 + 1?", 2, [2, 3, 3], [2, 2, 3])
TIED = debate("What is 2 + 2?", 4, [4, 4, 5], [4, 5, 6])


def test_debates_get_a_verdict_diagnostics_a_gate_and_a_report(command):
    printed = command("import", "du", write("ring.json.gz", MENDED, TIED), "--out", "run")
    result = mootlab.load("run")
    assert gaps(result) == {("ring", "one answer"): 0.1667, ("ring", "its opening vote"): 0.1667}
    assert list(result.episodes.expected_score.round(2)) == [1, 0.33]
    assert list(result.turns.sees[3]) == ["solve/0/0", "solve/0/1", "solve/0/2"]
    assert result.diagnostics().loc["ring", ["w2r_rate", "r2w_rate"]].round(2).tolist() == [0.33, 0.33]
    assert mootlab.fit_gate(result, "ring").policies.score["never debate"] == 0.5
    assert "Voting at equal cost is left out for ring" in printed and "match_voting" not in printed
    assert "no token counts for 12 of 12 replies" in sections(result)["verdict"].html()
    assert set(result.calls.adjustments) == {"usage_estimated"} and result.turns.completion_tokens[0] == 10
    assert not (scores := mootlab.rescore(result, regrade=True).episodes).score.ne(scores.old_score).any()
    with pytest.raises(InputError, match="was imported from logs"):
        mootlab.run("run")


def test_the_opening_vote_counts_the_agents_that_were_dropped():
    result = import_logs("du", write("a.json", debate("What is 1 + 1?", 2, [2, 3, 3, 3], [2, 2, 2, 2], kept=[0, 1])))
    assert sorted(result.turns.query("round == 0").answer) == ["2", "3", "3", "3"]
    assert gaps(result) == {("a", "one answer"): 0.75, ("a", "its opening vote"): 1}
    assert "2 of their opening answers were recovered from the quotations, and 0 are lost" in said(result)


def test_a_debate_with_fewer_agents_can_be_unanimous():
    result = import_logs("du", write("a.json", MENDED, debate("What is 3 + 3?", 6, [6, 6])))
    assert mootlab.fit_gate(result, "a").policies.debated["unless unanimous"] == 0.5


def test_a_dropped_agents_revision_is_not_taken_for_its_opening():
    def history(agent, *shown):
        quotations = "".join(f"\n\nOne agent solution: ```{says(answer, other)}```" for other, answer in shown)
        texts = ["What is 1 + 1?", says(3, agent), f"Others say:{quotations}", says(2, agent)]
        return [{"role": role, "content": text} for role, text in zip(["user", "assistant"] * 2, texts, strict=True)]

    # Four agents open with 3 and revise in turn to 2. Only the middle two are kept.
    histories = [history(1, (0, 2), (2, 3), (3, 3)), history(2, (0, 2), (1, 2), (3, 3))]
    result = import_logs("du", write("a.json", {"What is 1 + 1?": [histories, "2"]}))
    assert list(result.turns.answer) == ["3", "3", "3", "2", "2"] and result.notes().lost_openings[0] == 1
    assert result.turns.turn[3] in result.turns.sees[4]


def test_files_are_one_condition_unless_they_share_a_question():
    write("shards/a.json", debate("An example.\n\nWhat is 1 + 1?", 2, [2, 2]))
    write("shards/b.json", debate("An example.\n\nWhat is 1 + 2?", 3, [2, 2]))
    Path("shards/settings.json").write_text('{"agents": 3}')
    for path in ("shards", *(shutil.make_archive("shards", form, "shards") for form in ("zip", "gztar"))):
        result = import_logs("du", path)
        assert result.summary().score.to_dict() == {"shards": 0.5}
        assert list(result.items.question) == ["What is 1 + 1?", "What is 1 + 2?"]
        assert "passed over: settings.json" in said(result)
    write("rivals/a.json", MENDED, TIED), write("rivals/b.json", debate("What is 1 + 1?", 2, [3, 3], [3, 3]))
    rivals = import_logs("du", "rivals")
    assert [(each.a, each.b, each.difference.mean) for each in rivals.verdicts() if each.primary] == [("b", "a", -1)]
    assert "only one side met: 1 for b" in said(rivals)


def test_a_bad_record_is_named_and_left_out_only_on_request():
    write("a.json", MENDED, {"What?": [[[{"role": "user"}]], "1"]}, TIED)
    with pytest.raises(InputError, match=r"a\.json, record 2: histories\.0\.0\.content.*--skip-bad"):
        import_logs("du", "a.json", "run")
    assert not Path("run/run.json").exists()
    result = import_logs("du", "a.json", "run", skip_bad=True)
    assert len(result.episodes) == 2 and "record 2" in result.about["skipped"][0] and "left out: 1" in said(result)


@pytest.mark.parametrize("format", ["du", "mallm", "inspect", "lm-eval", "table"])
def test_a_file_of_another_kind_is_refused(format):
    Path("other.json").write_text('{"colour": "green"}')
    with pytest.raises(InputError, match=r"other\.json (is not|has no column)"):
        import_logs(format, "other.json")


def test_damage_and_bombs_are_refused(monkeypatch):
    Path("cut.json.gz").write_bytes(Path(write("a.json.gz", MENDED)).read_bytes()[:-40])
    Path("cut.eval").write_bytes(next(LOGS.glob("inspect/*.eval")).read_bytes()[:-40])
    with pytest.raises(InputError, match=r"cut\.json\.gz cannot be unpacked"):
        import_logs("du", "cut.json.gz")
    with pytest.raises(InputError, match=r"cut\.eval is not a readable log"):
        import_logs("inspect", "cut.eval")
    monkeypatch.setattr("mootlab.tasks.files.MAX_BYTES", 2**20)
    Path("bomb.json.gz").write_bytes(gzip.compress(b" " * 2**22))
    for name in ("bomb.zip", "bomb.eval"):
        with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("header.json", b" " * 2**22)
    for name in ("bomb.json.gz", "bomb.zip", "bomb.eval"):
        with pytest.raises(InputError, match=f"{name} holds more than the limit"):
            import_logs("inspect", name)


def test_nothing_of_the_users_is_replaced(study):
    mootlab.run(study({"cot": {"method": "cot"}}, n=1), "paid")
    with pytest.raises(InputError, match="a run that was not imported"):
        import_logs("du", write("logs/a.json", MENDED), "paid")
    with pytest.raises(InputError, match="the folder of the logs"):
        import_logs("du", "logs", "logs")
    with pytest.raises(InputError, match="exists already"):
        export("paid", "logs/a.json")
    for _ in range(2):  # its own earlier run is not taken for logs
        assert import_logs("du", "logs", "logs/run").about["imported"] == ["a.json"]


def test_inspects_logs_are_conditions_and_its_epochs_are_seeds():
    result = import_logs("inspect", LOGS / "inspect")
    summary = result.summary()
    assert summary.score.to_dict() == {"once": 0.75, "twice": 1, "colours": 0.5, "debate": 1}
    assert sorted(result.episodes.query("condition == 'once'").seed) == [0] * 4 + [1] * 4
    assert gaps(result)["twice", "once"] == gaps(result)["debate", "its opening vote"] == 0.25
    # Inspect's own totals for `twice` are 166 and 82 tokens. The grader of `debate` is not counted.
    assert (summary.tokens["twice"] * 8, summary.calls["debate"]) == (166 + 82, 6)
    assert set(result.calls.adjustments) == {""} and "no verdict on colours" in said(result)
    differing = result.disagreements()
    assert differing[["condition", "our_score", "source_score"]].to_numpy().tolist() == [["once", 1, 0]] * 2
    last = result.turns.query("condition == 'debate'").iloc[-1]
    assert (last.turn, len(last.sees)) == ("revise/1/2", 3) and "what they wrote: The answer" in last.messages
    theirs = import_logs("inspect", LOGS / "inspect", scores="source", against="twice")
    assert gaps(theirs)["once", "twice"] == -0.5 and "opening vote are left out for twice, debate" in said(theirs)
    assert len(theirs.disagreements()) == 2


def test_an_inspect_sample_that_failed_scores_nothing_and_blocks_no_verdict():
    log = json.loads(gzip.decompress(next(LOGS.glob("inspect/*.gz")).read_bytes()))
    log["samples"][0] |= {"error": {"message": "the server hung up"}, "scores": {}}
    Path("log.json").write_text(json.dumps(log | {"status": "cancelled"}))
    result = import_logs("inspect", "log.json")
    assert result.episodes.loc[0, ["status", "score", "error"]].tolist() == ["failed", 0, "the server hung up"]
    assert "status 'cancelled'" in said(result) and "retry" not in said(result)


def test_lm_evals_samples_are_paired_by_document():
    result = import_logs("lm-eval", LOGS / "lm-eval")
    scores = {"dummy/colours": 0.5, "large/sums": 1, "small/sums": 0.75, "small/sums_thrice": 0.75}
    assert result.summary().score.to_dict() == scores
    assert gaps(result) == {("small/sums", "large/sums"): -0.25, ("small/sums_thrice", "large/sums"): -0.25}
    assert len(result.disagreements()) == 3 and len(result.voting_curve("small/sums_thrice")) == 3
    assert json.loads(result.turns.messages[0]) == [{"role": "user", "content": "What is 0 + 7?"}]
    assert import_logs("lm-eval", LOGS / "lm-eval/large", scorer="exact_match,first").disagreements().empty
    with pytest.raises(InputError, match="unknown scorer 'acc'"):
        import_logs("lm-eval", LOGS / "lm-eval/large", scorer="acc")


def test_free_text_keeps_the_sources_scores():
    rows = [["a", 1, "Be kind.", "Try to be nice.", 1], ["b", 1, "Be kind.", "Be kind.", None]]
    name = table(pd.DataFrame(rows, columns=["model", "id", "reference", "reply", "score"]))
    assert list((result := import_logs("table", name)).episodes.score) == [1, 0]
    assert "did not score count as 0: question 1 of b" in said(result)
    assert list(import_logs("table", name, scores="ours").episodes.score) == [0, 1]


def test_a_table_of_scores_gives_paired_verdicts(command):
    rows = [{"Model": model, "item": n, "ok": n < right} for model, right in (("a", 10), ("b", 30)) for n in range(40)]
    printed = command("import", "table", table(rows), "--column", "id=item,score=ok", "--out", "run")
    assert "b against a: better. +50.0 points" in printed and "on 40 questions." in printed
    assert "accuracy" not in sections(mootlab.load("run"))["verdict"].files


def test_a_table_of_replies_sets_a_debate_against_its_samples():
    def row(condition, agent, round, answer):
        cells = {"condition": condition, "id": 1, "reference": 2, "agent": agent, "round": round, "reply": says(answer)}
        return cells | {"prompt_tokens": 5, "completion_tokens": 5, "score": int(answer == 2)}

    rows = [row("judged", 1, 1, 3), row("judged", 2, 1, 2), row("judged", "judge", 2, 2)]
    rows += [row("samples", agent, 1, answer) for agent, answer in enumerate([3, 3, 3, 2])]
    result = import_logs("table", table(rows))
    assert list(result.turns.agent[:3]) == ["0", "1", "judge"] and result.disagreements().empty
    assert list(gaps(result).items())[1:] == [
        (("judged", "its opening vote"), 0.5),
        (("judged", "a vote of 3 (equal tokens)"), 1),
    ]
    other = import_logs("table", table([each | {"model": each["condition"]} for each in rows]))
    assert "Voting at equal cost is left out for judged" in said(other)


def test_an_id_with_two_references_is_paired_only_with_itself():
    rows = [["a", 1, "A", "A"], ["a", 2, "B", None], ["b", 1, "C", "C"], ["b", 2, "B", "B"]]
    result = import_logs("table", table(pd.DataFrame(rows, columns=["model", "id", "reference", "reply"])))
    assert result.episodes.status.value_counts().to_dict() == {"ok": 3, "no_answer": 1}
    assert gaps(result) == {("b", "a"): 1} and "references in different records: 1." in said(result)


@pytest.mark.parametrize(
    ("text", "columns", "complaint"),
    [
        ("id,score\n1,1\n1,0", {}, "line 3 repeats question 1 of log, from log.csv, line 2"),
        ("model,id,score\na,1,1\nA,2,0", {}, "line 3: 'A' and 'a' spell one condition in two ways"),
        ("id,reply,reference\n1,4,#REF!", {}, "line 2: the answer is the spreadsheet error #REF!"),
        ("id,score\n1,7", {}, "line 2: the score 7 is not between 0 and 1"),
        ("id,score\n1,good", {}, "line 2: score: Input should be a valid number"),
        ("id,score\n,1", {}, "line 2: the column 'id' is empty"),
        ("id,reply,answer\n1,4,4", {}, "no column for `reference` or `score`"),
        ("id,score\n1,1", {"reply": "text"}, "unknown column 'text'"),
        ("id,score\n1,1", {"repyl": "id"}, "Did you mean 'reply'"),
        ("id,agent,reference,reply\n1,0,4,4\n1,1,5,4", {}, "line 3 gives question 1 another `reference`"),
    ],
)
def test_a_bad_table_is_refused(text, columns, complaint):
    Path("log.csv").write_text(text)
    with pytest.raises(InputError, match=complaint):
        import_logs("table", "log.csv", columns=columns)


def test_a_number_in_place_of_the_options_is_refused():
    Path("log.jsonl").write_text(json.dumps({"id": 1, "reply": "5", "reference": "5", "choices": 4}))
    with pytest.raises(InputError, match="2 to 26 options"):
        import_logs("table", "log.jsonl")


def lines(name):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


def test_replies_are_exported_in_trls_layouts(command):
    result = import_logs("du", write("a.json", MENDED, TIED), "run")
    prompt = [{"role": "user", "content": "What is 1 + 1?"}]
    right, wrong = ([{"role": "assistant", "content": says(*each)}] for each in ((2, 0), (3, 1)))
    assert "Wrote 6 lines" in command("export", "run", "--out", "chats.jsonl")
    assert lines("chats.jsonl")[0] == {"messages": prompt + right}
    assert export(result, "some.jsonl", "completion", episodes=result.episodes[:1], turns="round == 0") == 3
    assert lines("some.jsonl")[1] == {"prompt": prompt, "completion": wrong}
    assert export(result, "pairs.jsonl", "preference") == 2
    assert lines("pairs.jsonl")[0] == {"prompt": prompt, "chosen": right, "rejected": wrong}
    assert export(result, "tied.jsonl", episodes="episode == 1") == 3
    with pytest.raises(InputError, match="no prompt has two replies"):
        export(result, "none.jsonl", "preference", turns="round > 0")
    with pytest.raises(InputError, match="The query 'colour == 1' on the turns failed"):
        export(result, "none.jsonl", turns="colour == 1")


def test_recorded_debates_of_a_large_model(public_data):
    file = public_data / "recorded/dylan_math/algebra_1_248_4_3.json.gz"
    result = import_logs("du", file)
    openings = result.turns.query("round == 0").groupby("episode").size()
    assert len(openings) == 100 and openings.between(2, 4).all() and openings.mean() > 3.5
    assert result.items.question.str.len().median() < 400  # without the worked examples
    assert [each.b for each in result.verdicts()] == ["one answer", "its opening vote"]


def test_one_answer_is_the_mean_of_the_openings_that_there_are():
    rows = [
        {"id": n, "agent": seat, "round": round, "reply": int(round or seat == 2), "reference": 1}
        for n in range(4) for seat in range(3) for round in range(2) if (n, seat) != (0, 0)
    ]  # fmt: skip
    pd.DataFrame(rows).to_csv("debates.csv", index=False)
    one = mootlab.import_logs("table", "debates.csv").verdicts()[0]
    assert one.b == "one answer" and one.difference.mean == pytest.approx(1 - (1 / 2 + 3 / 3) / 4)


def test_models_by_conditions_and_several_sheets():
    rows = pd.DataFrame([{"model": m, "condition": c, "id": 1, "score": 1} for m in "ab" for c in "xy"])
    with pd.ExcelWriter("scores.xlsx") as book:
        for sheet in ("first", "second"):
            rows.to_excel(book, sheet_name=sheet, index=False)
    with pytest.raises(mootlab.MootlabError, match="Choose one with `sheet`"):
        mootlab.import_logs("table", "scores.xlsx")
    result = mootlab.import_logs("table", "scores.xlsx", sheet="second")
    assert list(result.study["conditions"]) == ["a/x", "a/y", "b/x", "b/y"]
