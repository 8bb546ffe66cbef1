"""Copies of runs with no text. Every drawn study is published too, in test_whole_studies."""

from pathlib import Path

import pandas as pd
import pytest

import mootlab
from mootlab.analysis import pressure
from mootlab.methods.registry import METHODS

RING = {"ring": {"method": "debate", "topology": "ring", "rounds": 1}}


def all_text(folder):
    files = [file for file in Path(folder).rglob("*") if file.is_file()]
    return " ".join(pd.read_parquet(file).to_csv() if file.suffix == ".parquet" else file.read_text() for file in files)


def test_a_grid_gives_the_same_table_and_names_no_server_folder_or_prompt(study, endpoint, tmp_path, command):
    given = study(RING, n=6, match_voting=True, grid={"model.temperature": [0.2, 1.0]})
    given["data"]["path"] = str(tmp_path / "questions.jsonl")
    given["prompts"] = {"solve": "Example: the secret is 12.\n{{ task }}"}
    result = mootlab.run(given, "run")
    assert "kB" in command("publish", "run", "--out", "public")
    copy = mootlab.load("public")
    assert copy.table().to_latex() == result.table().to_latex()
    assert repr(copy.verdicts()) == repr(result.verdicts())
    assert not [text for text in ("127.0.0.1", str(tmp_path), "secret", "What is") if text in all_text("public")]
    assert mootlab.report(copy, "report").exists()


@pytest.mark.parametrize("key", ["model.base_url", "data.path", "prompts.revise", "conditions.ring.prompts.revise"])
def test_the_labels_of_a_grid_give_nothing_away(key, study, endpoint, tmp_path):
    given = study(RING, match_voting=True)
    Path("own.j2").write_text("{{ task }} the secret")
    values = {"base_url": [endpoint.url], "path": [str(tmp_path / "questions.jsonl")]}
    values["revise"] = ["{{ task }} a secret", str(tmp_path / "own.j2")]
    result = mootlab.run(given | {"grid": {key: values[key.rpartition(".")[2]]}})
    copy = mootlab.publish(result, "public")
    stored = all_text("public") + str([*Path("public").rglob("*")])
    assert not [text for text in ("127.0.0.1", tmp_path.name, "secret") if text in stored]
    assert [each.difference for each in copy.verdicts()] == [each.difference for each in result.verdicts()]


def test_imported_models_that_are_paths_give_nothing_away():
    rows = [{"model": f"/home/ann/{name}/llama", "id": n, "score": n % 2} for name in "ab" for n in range(4)]
    pd.DataFrame(rows).to_csv("scores.csv", index=False)
    copy = mootlab.publish(mootlab.import_logs("table", "scores.csv"), "public")
    assert "/ann/" not in all_text("public")
    assert len(copy.summary()) == 2
    assert mootlab.report(copy, "report").exists()


def test_groups_and_agents_that_are_named_after_the_text_give_nothing_away(study, monkeypatch):
    monkeypatch.setitem(METHODS, "advocates", None)

    @mootlab.method
    async def advocates(ep):
        cases = await ep.each(ep.question.choices, lambda option: ep.ask(f"for_{option}", "solve"))
        return await ep.ask("judge", "revise", sees=cases)

    rows = [
        {"question": f"Which is {n}?", "choices": ["zebra", "yak"], "answer": "A", "story": f"Once upon {n % 3}"}
        for n in range(6)
    ]
    given = study({"mine": {"method": "advocates"}}, rows=rows, match_voting=True)
    given["data"]["columns"] = {"group": "story", "id": "question"}
    result = mootlab.run(given)
    copy = mootlab.publish(result, "public")
    assert not [text for text in ("zebra", "Once upon", "Which is") if text in all_text("public")]
    assert repr(copy.verdicts()) == repr(result.verdicts())
    assert set(copy.turns.sees.explode().dropna()) <= set(copy.turns.turn)


def test_what_a_method_notes_stays_out(study, monkeypatch):
    monkeypatch.setitem(METHODS, "gossip", None)

    @mootlab.method
    async def gossip(ep):
        ep.notes |= {"asked": ep.question.text, "routes": [{"why": ep.question.text, ep.question.text: 1}]}
        return await ep.ask(0, "solve")

    mootlab.publish(mootlab.run(study({"mine": {"method": "gossip"}})), "public")
    assert "What is" not in all_text("public")


def test_the_gate_herding_and_spoken_facts_come_out_the_same(study, endpoint):
    peers = {f"{method}@majority": {"method": method, "protocol": "majority"} for method in ("vanilla", "acm_icl")}
    endpoint.reply = lambda call: call.invent(reasoning=call.prompt.rpartition("told:\n")[2].partition("\nIn your")[0])
    clues = {"name": "hidden_profile", "limit": 12, "options": {"difficulty": 0}}
    result = mootlab.run(study(RING | peers) | {"data": clues})
    copy = mootlab.publish(result, "public")
    for table in (
        lambda run: mootlab.fit_gate(run, "ring").policies,
        lambda run: pressure.answers(run)[["arm", *pressure.MAIN, *pressure.TRUST]],
        lambda run: pressure.judge_calibration(run)[0],
        lambda run: run.facts().drop(columns="fact"),
    ):
        pd.testing.assert_frame_equal(table(copy), table(result))
    assert copy.facts().heard.any()
    assert " took " not in all_text("public")


def test_a_copy_replaces_no_run_and_is_never_replayed(study, command):
    mootlab.run(study(RING), "run")
    with pytest.raises(mootlab.MootlabError, match="holds a run with its text"):
        mootlab.publish("run", "run")
    mootlab.publish("run", "public")
    mootlab.publish("run", "public")
    for use in (
        ["run", "public", "--out", "again"],
        ["score", "public"],
        ["export", "public", "--out", "chats.jsonl"],
        ["journal", "merge", "public"],
    ):
        with pytest.raises(mootlab.MootlabError, match="published copy"):
            command(*use)
