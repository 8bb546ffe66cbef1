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
