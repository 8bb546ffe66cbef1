"""The gate in a simulation where debate helps on the hard quarter of the questions only."""

import json
import re
import tempfile
from contextlib import chdir
from random import Random

from harness import made_up_replies, questions, study

import mootlab

QUESTIONS = 2000


def reply(request):
    prompt, rng = request.messages[0]["content"], Random(request.seed)
    number = int(re.search(r"sold (\d+)", prompt)[1])
    chance = 0.92 if number // 4 % 4 else 0.7 if "so far" in prompt else 0.35
    return json.dumps({"answer": number % 4 + 1 if rng.random() < chance else -rng.randint(1, 3)})


if __name__ == "__main__":
    made_up_replies(reply)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        conditions = {"debate": {"method": "debate", "agents": 5, "rounds": 2}}
        result = mootlab.run(study("http://127.0.0.1/v1", questions(QUESTIONS), conditions))
        print("Target: half the tokens, for at most one point.")
        print(mootlab.fit_gate(result, "debate").policies.round(4).to_string())
