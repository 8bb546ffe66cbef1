import re
import sys
import time

import mootlab


def test_a_resumed_run_does_not_take_its_replay_for_the_models_pace(study, endpoint, capsys, monkeypatch):
    conditions = {"cot": {"method": "cot"}}
    mootlab.run(study(conditions, n=400))
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr("mootlab.study.progress.TICK", 0.01)
    endpoint.reply = lambda call: time.sleep(2)
    mootlab.run(study(conditions, n=401))
    waiting = re.findall(r"400 of 401 episodes in \S+, 0 calls paid for([^\r]*)", capsys.readouterr().err)
    assert {rest.strip() for rest in waiting} == {""}
