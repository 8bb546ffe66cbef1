"""Nothing is lost, mixed or stale."""

import asyncio
import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

import mootlab
from mootlab.analysis.reporting.section import provenance
from mootlab.errors import InputError
from mootlab.tasks.items import question_hash
from mootlab.training.conditions import trained
from mootlab.training.recipe import Recipe
from mootlab.training.splits import Splits

COT = {"cot": {"method": "cot"}}
RING = {"ring": {"method": "debate", "rounds": 1}}
ROOT = Path(__file__).parents[1]


def test_a_second_run_into_a_folder_in_use_is_refused(endpoint, study):
    asked, go_on = threading.Event(), threading.Event()

    async def held(call):
        asked.set()
        await asyncio.to_thread(go_on.wait)

    endpoint.reply, first, second = held, study(COT), study(RING)
    with ThreadPoolExecutor() as thread:
        running = thread.submit(mootlab.run, first, "out")
        asked.wait()
        try:
            with pytest.raises(InputError, match="Another command is writing"):
                mootlab.run(second, "out")
        finally:
            go_on.set()
    assert running.result().episodes.condition.tolist() == ["cot"] * 3


@pytest.mark.parametrize("name", ["items.parquet", "run.json", "resolved.yaml", "viewer.html"])
def test_a_run_replaces_no_file_of_the_users(endpoint, study, name):
    Path(name).write_text('{"mine": 1}')
    with pytest.raises(InputError, match=f"would replace {name}"):
        mootlab.run(study(COT, match_voting=True), ".")
    assert (Path(name).read_text(), endpoint.calls) == ('{"mine": 1}', [])


def test_a_run_does_not_replace_its_own_data(study):
    mootlab.run(study(COT, n=20), "out")
    with pytest.raises(InputError, match="its own data"):
        mootlab.run(study(COT) | {"data": {"path": "out/items.parquet", "limit": 3}}, "out")
    assert len(mootlab.load("out").items) == 20


@pytest.mark.parametrize("arguments", [("init", "."), ("profile",)])
def test_a_dvc_yaml_of_the_users_is_left_alone(command, arguments):
    for name in ("pipeline.yaml", "env.yaml", "env.quick.yaml") if "profile" in arguments else ():
        shutil.copy(ROOT / name, name)
    Path("dvc.yaml").write_text("precious")
    with pytest.raises(InputError, match=r"dvc\.yaml"):
        command(*arguments)
    assert Path("dvc.yaml").read_text() == "precious"


def test_a_result_keeps_its_data_when_its_folder_gets_another_run(study):
    a = mootlab.run(study(RING, n=2), "x")
    b = mootlab.run(study(COT, n=5), "x")
    assert (list(a.study["conditions"]), len(a.episodes), len(a.turns), len(a.items)) == (["ring"], 2, 12, 2)
    assert len(a.verdicts()) == 2
    assert mootlab.fork(a, 0, drop="solve/0/1").result.turns.text[:6].equals(a.turns.text[:6])
    assert len(b.episodes) == 5


def register(answer):
    async def mine(ep):
        return answer

    mootlab.method(mine)


def test_runs_that_differ_are_never_read_as_one(study):
    for name, answer in (("before", "1"), ("again", "1"), ("after", "7")):
        register(answer)
        mootlab.run(study(COT | {"mine": {"method": "mine"}}, n=1), f"runs/{name}")
    scores = mootlab.load("runs/*").summary().score
    assert (len(scores), scores["mine (after)"], scores["mine (again)"]) == (3, 1, 0)


def test_seeds_from_before_and_after_an_edit_are_not_pooled(study):
    for seed, answer in enumerate(("'1'", "'7'")):
        exec(f"@mootlab.method\nasync def mine(ep): return {answer}")
        mootlab.run(study({"mine": {"method": "mine"}}, n=1, seeds=seed), f"runs/{seed}")
    assert mootlab.load("runs/*").summary().score.to_dict() == {"mine (0)": 0, "mine (1)": 1}


def test_a_debate_is_set_against_the_pool_of_its_own_run(endpoint, study):
    for name, answer in (("a", 7), ("b", 1)):
        endpoint.reply = lambda call, answer=answer: {"answer": answer}
        mootlab.run(study(RING, n=1, match_voting=True, journal=name), f"runs/{name}")
    verdicts = mootlab.load("runs/*").verdicts()
    assert ({each.a for each in verdicts}, {each.difference.mean for each in verdicts}) == (
        {"ring (a)", "ring (b)"},
        {0},
    )


def test_a_report_replaces_an_earlier_one_and_nothing_else(study):
    def names():
        return {file.as_posix() for file in Path("report").rglob("*") if not file.name.startswith(".")}

    plain = mootlab.run(study(COT))
    mootlab.report(plain, "report")
    fresh = names()
    mootlab.report(mootlab.run(study({"talk": {"method": "discussion", "max_turns": 1}})), "report")
    assert {"report/verdicts.csv", "report/protocols"} <= names()
    Path("report/mine.csv").write_text("precious")
    mootlab.report(plain, "report")
    assert names() == fresh | {"report/mine.csv"}

    Path("summary.csv").write_text("precious")
    with pytest.raises(InputError, match=r"summary\.csv is not from an earlier report"):
        mootlab.report(plain, ".")
    assert Path("summary.csv").read_text() == "precious"


def test_a_report_of_format_1_is_replaced_and_a_new_run_takes_its_stale_report_away(study):
    mootlab.report(mootlab.run(study(RING)), "out/report")
    Path("out/report/.written.json").unlink()
    mootlab.report(mootlab.run(study(COT), "out"), "out/report")
    assert not list(Path("out/report").glob("verdicts.*"))
    mootlab.run(study(RING), "out")
    assert not Path("out/report").exists()


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ("await ep.each(2, lambda i: ep.ask(i, 'solve'))", "returned a list, and must return one turn"),
        ("ep.ask(0, 'solve')", "Is an `await` missing"),
        ("(await ep.ask(0, 'solve')).reply", "must return one turn"),
        ("{'answer': 7}", "returned a dict"),
    ],
)
def test_a_method_that_returns_no_answer_is_told_what_to_return(study, returned, message):
    exec(f"@mootlab.method\nasync def mine(ep): return {returned}")
    with pytest.raises(InputError, match=message):
        mootlab.run(study({"mine": {"method": "mine"}}))


def test_a_number_is_an_answer(study):
    register(7)
    assert mootlab.run(study({"mine": {"method": "mine"}}, n=1)).episodes.score[0] == 1


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ({"method": "acm_icl", "models": {"sceptic": {}}}, "Did you mean 'skeptic'"),
        ({"method": "cot", "models": {"judge": {}}}, "unknown agent 'judge'"),
        ({"method": "self_consistency", "samples": 2, "models": {2: {}}}, "unknown agent '2'"),
        ({"method": "discussion", "models": {"moderator": {}}}, "unknown agent 'moderator'"),
    ],
)
def test_a_role_that_the_method_lacks_is_refused(endpoint, study, condition, message):
    with pytest.raises(InputError, match=message):
        mootlab.run(study({"it": condition}))
    assert not endpoint.calls


def test_a_teams_roles_come_from_its_data(study):
    given = study({"it": {"method": "team", "models": {"juge": {}}}}) | {"data": {"name": "tiny_team"}}
    with pytest.raises(InputError, match="Did you mean 'judge'"):
        mootlab.plan(given)


def test_a_model_that_no_episode_asked_is_reported(study, caplog):
    @mootlab.method
    async def critic(ep):
        return await ep.ask("critic", "solve")

    given = study({"it": {"method": "critic", "models": {"critc": {"name": "big"}}}}, models={"spare": {}})
    assert "gives a model to 'critc'" in repr(mootlab.plan(given))
    page = mootlab.report(mootlab.run(given), "report").read_text()
    assert "no episode asked an agent of that name" in page
    assert "gives a model to 'critc'" in caplog.text
    assert "No condition uses the model 'spare'" in caplog.text


@pytest.mark.parametrize("name", ["starter", "gsm8k"])
def test_a_file_set_over_a_name_is_captioned_as_the_file(study, name):
    result = mootlab.run(study(COT) | {"data": {"name": name}}, overrides={"data.path": "questions.jsonl"})
    assert "Data: questions.jsonl." in provenance(result)


def test_repeated_questions_count_once(endpoint, study):
    rows = [{"id": i, "question": f"What is {i % 4}{' ' * (1 + i // 4)}+ 7?", "answer": i % 4 + 7} for i in range(40)]
    endpoint.reply = lambda call: {"answer": 7 if "so far" in call.prompt else 8}
    given = study(COT | RING, rows=rows)
    result = mootlab.run(given)
    assert result.compare("ring", "cot").difference.questions == mootlab.plan(given).questions == 4
    assert result.summary().high["cot"] - result.summary().low["cot"] > 0.5
    assert mootlab.fork(result, 79, drop="solve/0/1").original.episode["item_id"] == "39"


@pytest.mark.parametrize(
    ("overrides", "limits"),
    [
        ({}, (80, 80)),
        ({"model.base_url": "http://127.0.0.1:9/v1"}, (None, None)),
        ({"model.name": "big.gguf"}, (None, None)),
        ({"model.base_url": "http://127.0.0.1:9/v1", "model.max_field_chars": 160}, (160, 160)),
        ({"model.max_field_chars": 500}, (500, 500)),
        ({"model.max_field_chars": None}, (None, None)),
        ({"conditions.ring.models": {"judge": {"backend": "vllm", "name": "qwen2.5-7b"}}}, (80, None)),
    ],
)
def test_shipped_limits_hold_for_the_embedded_model_alone(overrides, limits):
    shipped = mootlab.Study.read(ROOT / "studies/debate.yaml")
    for source in (ROOT / "studies/debate.yaml", shipped, shipped.model_dump(mode="json")):
        study = mootlab.Study.read(source, overrides)
        shared, own = study.models_for(study.conditions["ring"])
        assert (shared.max_field_chars, own.get("judge", shared).max_field_chars) == limits


def test_no_shipped_limit_reaches_an_endpoint():
    from mootlab.study.files import read_yaml
    from mootlab.workspace.profiles import settings_for

    for profile in ("quick", "cpu"):
        env = read_yaml(ROOT / f"env.{profile}.yaml") | {"base_url": "http://127.0.0.1:9/v1"}
        for file in ROOT.glob("studies/*.yaml"):
            settings = {key: value for key, value in settings_for(file.stem, env).items() if key.startswith("model")}
            model = mootlab.Study.read(file, settings).model
            assert (model.max_field_chars, model.max_tokens >= 512) == (None, True)


def test_an_adapter_is_not_scored_on_its_training_questions(endpoint, study):
    endpoint.models.append({"id": "tuned", "root": "/box/sft", "parent": "simulated"})
    given = study(COT | {"tuned": {"method": "cot", "model": {"adapter": "sft"}}})
    Path("sft").mkdir()
    seen = mootlab.run(study(COT)).read_items()[:2]
    Path("sft/training.json").write_text(json.dumps({"format": 1, "questions": list(map(question_hash, seen))}))
    with pytest.raises(InputError, match="trained on 2 of the 3 questions"):
        mootlab.run(given)
    assert mootlab.run(given | {"trained_questions": "skip"}).episodes.item_id.tolist() == ["q2", "q2"]
    assert len(mootlab.run(given | {"trained_questions": "keep"}).episodes) == 6


@pytest.mark.parametrize("role", ["cold", {"temperature": 0.1, "max_tokens": 77}])
def test_the_trained_arm_keeps_its_roles_settings(role):
    conditions = {"acm": {"method": "acm_icl", "models": {"skeptic": role}}}
    given = {"models": {"cold": {"temperature": 0.1, "max_tokens": 77}}, "data": {"name": "starter", "limit": 2}}
    study = mootlab.Study.read(given | {"conditions": conditions})
    Path("base/dpo").mkdir(parents=True)
    Path("base/dpo/training.json").write_text(json.dumps({"format": 1, "questions": []}))
    skeptic = trained(study, Recipe(), Splits([], [], []), Path("base"))["acm_trained"]["models"]["skeptic"]
    assert skeptic == {"temperature": 0.1, "max_tokens": 77, "adapter": "base/dpo"}


def test_a_hung_call_holds_up_no_other_and_the_tables_keep_their_order(endpoint, study, monkeypatch):
    monkeypatch.setattr("mootlab.study.backlog.BYTES_IN_MEMORY", 50_000)
    given = study(COT, n=400, model={"concurrency": 2, "timeout": 60})

    async def last_of_all(call):
        while "is 0 + 7" in call.prompt and len(endpoint.calls) < 400:
            await asyncio.sleep(0.05)

    endpoint.reply = last_of_all
    result = mootlab.run(given)
    assert len(endpoint.calls) == 400
    pd.testing.assert_frame_equal(result.turns, mootlab.run(given).turns)
    assert result.episodes.item_id.tolist() == [f"q{i}" for i in range(400)]


def test_slow_algebra_holds_up_no_other_item(endpoint, study, monkeypatch):
    from mootlab.tasks.reading import algebra

    others_asked = threading.Event()
    monkeypatch.setattr(algebra, "simplified", lambda latex: latex if others_asked.wait(60) else "timed out")

    def reply(call):
        if len(endpoint.calls) == 40:
            others_asked.set()
        return {"answer": "q^{77}+q" if "is 0 + 7" in call.prompt else "8"}

    endpoint.reply = reply
    result = mootlab.run(study(COT, n=40, model={"concurrency": 2}), overrides={"data.kind": "math"})
    assert result.episodes.answer[0] == "q^{77}+q"


def test_runs_that_were_scored_by_different_metrics_are_not_pooled(study):
    mootlab.run(study(COT), "a")
    mootlab.run(study(COT, seeds=[1]), "b", overrides={"data.metric": "rouge"})
    with pytest.raises(mootlab.MootlabError, match="another metric"):
        mootlab.load("a", "b")


def test_a_report_with_no_manifest_goes_with_the_run_that_it_described(study):
    mootlab.report(mootlab.run(study(COT), "run"), "run/report")
    for manifest in Path("run/report").rglob(".written.json"):
        manifest.unlink()
    Path("run/report/notes.txt").write_text("mine")
    mootlab.run(study(COT, n=2), "run")
    assert [file.name for file in Path("run/report").iterdir()] == ["notes.txt"]


def test_many_copies_of_one_question_do_not_narrow_the_interval(endpoint, study):
    endpoint.reply = lambda call: call.invent(answer="7")
    rows = [
        {"id": f"q{n}", "question": f"What is {i} + 7?", "answer": i + 7} for n, i in enumerate([0] * 40 + [1, 2, 3])
    ]
    assert mootlab.run(study(COT, rows=rows)).summary().low.cot < 0.25
