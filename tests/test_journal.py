import asyncio
import re
import resource
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

import mootlab
from mootlab.cli import app, journal  # noqa: F401  (the import adds the command)
from mootlab.errors import RunStopped

COT = {"cot": {"method": "cot"}}
JOURNAL = Path("data/journal/journal.sqlite")
PAGE = 4096


def sql(statement):
    with closing(sqlite3.connect(JOURNAL, isolation_level=None)) as db:
        return db.execute(statement).fetchall()


def overwrite(offset, content):
    with JOURNAL.open("r+b") as file:
        file.seek(offset)
        file.write(content)


def test_a_full_disk_stops_the_run_and_loses_nothing_written(endpoint, study, cli):
    Path("study.yaml").write_text(yaml.safe_dump(study(COT, n=60, model={"concurrency": 2})))
    endpoint.reply = lambda call: asyncio.sleep(0.1)  # replies that took no time would race the stop

    stopped = cli("run", "study.yaml", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50 * PAGE,) * 2))

    assert stopped.returncode == 1
    assert re.match("Error: The journal .* If the disk is full", stopped.stderr.splitlines()[-1])
    assert "Traceback" not in stopped.stderr
    ((kept,),) = sql("SELECT count(*) FROM replies")
    assert 0 < kept < 60
    assert len(endpoint.calls) <= kept + 2 * 2
    assert mootlab.run("study.yaml").about["paid"]["calls"] == 60 - kept


DAMAGE = {
    "header": lambda: overwrite(0, bytes(PAGE)),
    "page": lambda: overwrite(JOURNAL.stat().st_size - 2 * PAGE, bytes(PAGE)),
    "cut short": lambda: JOURNAL.write_bytes(JOURNAL.read_bytes()[: -2 * PAGE]),
    "row": lambda: sql("UPDATE replies SET value = substr(value, 9) WHERE rowid = 5"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_journal_is_named_left_alone_and_salvaged(study, damage):
    sixty = study(COT, n=60)
    whole = mootlab.run(sixty, "out")
    DAMAGE[damage]()
    damaged = JOURNAL.read_bytes()

    with pytest.raises(RunStopped, match=r"journal\.sqlite cannot be used.*It is damaged"):
        mootlab.run(sixty, "out")
    assert JOURNAL.read_bytes() == damaged
    assert mootlab.load("out").turns.equals(whole.turns)
    assert mootlab.run("out", overrides={"journal": "new"}).about["paid"]["calls"] == 0

    output = CliRunner().invoke(app, ["salvage"], catch_exceptions=False).stdout
    salvaged = mootlab.run(sixty)
    assert salvaged.turns.equals(whole.turns)
    assert (lost := salvaged.about["paid"]["calls"]) <= {"header": 0, "row": 1}.get(damage, 16)
    assert f"Saved {60 - lost} replies" in output
    assert [file.read_bytes() for file in JOURNAL.parent.glob("damaged-*/journal.sqlite")] == [damaged]


def test_a_newer_format_is_refused(study):
    mootlab.run(study(COT))
    sql("PRAGMA user_version = 99")
    with pytest.raises(mootlab.MootlabError, match="format 99; it needs a newer Mootlab"):
        mootlab.run(study(COT))


def test_samples_are_independent_and_settings_are_part_of_the_key(study):
    def paid(**model):
        return mootlab.run(study({"vote": {"method": "cot_sc", "agents": 5}}, n=1, model=model)).about["paid"]["calls"]

    assert [paid(), paid(), paid(concurrency=2, requests_per_minute=9, timeout=5)] == [5, 0, 0]
    assert [paid(temperature=0.8), paid(max_tokens=9), paid(name="other"), paid(extra_body={"top_k": 3})] == [5] * 4


def test_offline_replay_says_what_is_missing(study):
    mootlab.run(study(COT, n=1))
    with pytest.raises(RunStopped, match="no reply for a call on item 'q1'"):
        mootlab.run(study(COT, n=2), offline=True)
