"""Helpers for scripting a discussion whose panelists have plain, numbered personas."""

import json
import re

import mootlab


def seat(call):
    found = re.search(r"Speak as: Participant (\d+)", call.prompt)
    return int(found[1]) - 1 if found else None


def says(call, answer, agree=False, **more):
    return call.invent(reasoning=f"note of {seat(call)}", agree=agree, answer=str(answer), **more)


def own_answer(call, **more):
    """Seat i insists on 10 + i."""
    return says(call, 10 + (seat(call) or 0), **more)


class Played:
    """The one episode of a discussion of "What is 0 + 7?"."""

    def __init__(self, study, model=None, rows=None, **options):
        condition = {"method": "discussion", "personas": "nopersona", **options}
        self.result = mootlab.run(study({"it": condition}, n=1, model=model, rows=rows))
        self.episode = self.result.episodes.iloc[0]
        self.notes = json.loads(self.episode.notes)
        self.turns = self.result.turns.set_index("turn")
        self.messages = self.turns[self.turns.step.isin(["draft", "improve"])]
        assert self.episode.status != "crashed", self.episode.error

    def heard(self, turn):
        return list(self.turns.sees[turn])

    def prompt(self, turn):
        return "\n".join(message["content"] for message in json.loads(self.turns.messages[turn]))
