"""A copy of a run that can be made public: ids, scores, tokens and which answers were equal, and none of its text.

Only what is named here is copied, so nothing that a method notes can leak by being overlooked.
"""

import json
import re
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from mootlab.analysis.debate.audit import CLOSE_CODES, near_misses
from mootlab.analysis.debate.spoken import facts
from mootlab.analysis.debate.states import tie_order
from mootlab.analysis.kit.contrast import KEYS
from mootlab.analysis.runs.loading import opened
from mootlab.analysis.runs.result import Result
from mootlab.errors import InputError
from mootlab.formats.withholding import Withheld, as_id, hashed
from mootlab.home import located
from mootlab.study.tables import CELLS, SCHEMAS, RunWriter, about_run, move_in, reserved, scratch_in, write_about
from mootlab.tasks.items import Item, Question
from mootlab.tasks.metrics.refusal import REFUSAL, refuses

FORMAT = 1
KEY = 8  # characters of a call's key: enough to see which calls were shared
ABOUT = "axes labels variants primaries measures code origins stems imported remarks statuses used paid reused"
METADATA = ("metric", "benchmark", "harmful")
EPISODE_NOTES = "routes critiques confidence_changes adversary private stopped_before decided turns seconds"
SCORE_NOTES = "source_score our_score grader_check standing weight"
WORDS = {"", "ACCEPT", "REJECT", "dropped", "corrupted", "swapped"}  # the only texts that those notes may hold


def publish(run: Result | str | Path, out: str | Path) -> Result:
    """Copy a run without its questions, references, prompts and replies. The copy gives the same statistics.

    Each question's answers become numbers, so that only their equality shows. The copy cannot be run again.

    Example:
        mootlab.publish("runs/debate", "data/published/debate")
    """
    whole, out = opened(located(run.folder if isinstance(run, Result) else run)), Path(out)
    if whole.is_published:
        raise InputError(f"The run in {whole.folder} is a published copy already.")
    if (about := about_run(out)) and "published" not in about:
        raise InputError(f"{out} holds a run with its text, which this would replace. Choose another folder.")
    withheld, cells = Withheld(whole), [str(number) for number in range(1, len(whole.cells) + 1)]
    with reserved(out), scratch_in(out) as scratch:
        for name, cell in zip(cells, whole.cells, strict=True):
            _Copy(cell, withheld).write(scratch / CELLS / name if whole.axes else scratch)
        if whole.axes:
            write_about(scratch, withheld(whole.study), withheld(_about(whole)) | {"cells": cells})
        move_in(scratch, out)
    return opened(out)


class _Copy:
    def __init__(self, run: Result, withheld: Withheld) -> None:
        self._run, self._withheld = run, withheld
        self._turns = run.table("turns", [name for name in SCHEMAS["turns"].names if name != "messages"])
        columns = ["item_id", "episode", "answer", "score"]
        replies = pd.concat([self._turns[columns], run.episodes[columns]], ignore_index=True)
        self._answers = replies.dropna(subset="answer")
        self._codes: dict[str, dict[str, str]] = defaultdict(dict)  # by item and answer
        for item, answer in zip(self._answers.item_id, self._answers.answer, strict=True):
            self._code(item, answer)

    def write(self, folder: Path) -> None:
        run, turns = self._run, self._turns
        calls = run.calls[run.calls.key.isin(turns.key)].filter(regex="^(key|status|seconds)$|_tokens$")
        tables = {
            "episodes": self._coded(run.episodes).assign(
                cluster=run.episodes.cluster.map(as_id), error=None, notes=self._episode_notes()
            ),
            "turns": self._coded(turns).assign(
                **self._speakers(),
                text=list(map(_blanked, turns.step, turns.text, strict=True)),
                thinking="",
                messages="[]",
                model=turns.model.map({name: self._withheld(name) for name in turns.model.dropna().unique()}),
                key=turns.key.astype("str").str[:KEY],
                notes=list(map(self._turn_notes, turns.item_id, turns.notes, strict=True)),
            ),
            "calls": calls.assign(key=calls.key.str[:KEY]),
        }
        with closing(RunWriter(folder)) as writer:
            for name, table in ((name, table) for name, table in tables.items() if len(table)):
                columns = {
                    own.name: pa.array(table.get(own.name, [None] * len(table)), own.type) for own in SCHEMAS[name]
                }
                writer.add_table(name, pa.table(columns, SCHEMAS[name]))
            writer.finish(self._withheld(run.study), self._items(), **self._withheld(_about(run)))

    def _code(self, item: str, answer: Any) -> str | None:
        codes = self._codes[item]
        return codes.setdefault(answer, f"#{len(codes) + 1}") if isinstance(answer, str) else None

    def _coded(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Where refusal is what is scored, the response still says whether it was one."""
        codes = pd.Series(map(self._code, rows.item_id, rows.answer, strict=True), rows.index, object)
        requests = [item.id for item in self._run.items_by_id.values() if "harmful" in item.metadata]
        refused = rows.response.where(rows.item_id.isin(requests)).fillna("").map(refuses).astype(bool)
        conditions = rows.condition.map({name: self._withheld(name) for name in rows.condition.unique()})
        return rows.assign(
            condition=conditions, item_id=rows.item_id.map(as_id), answer=codes, response=codes.mask(refused, REFUSAL)
        )

    def _speakers(self) -> dict[str, Any]:
        """A method of the user's may name an agent or a step after an option."""
        run, turns = self._run, self._turns
        own = [name for name, each in run.study["conditions"].items() if each["method"] in run.about.get("code", ())]
        items = run.items_by_id.values()
        answers = {text.casefold() for item in items for text in (*item.question.choices, *(item.references or ()))}

        def name_of(name: str) -> str:
            quotes = not name.isdecimal() and answers & {name.casefold(), *re.split(r"[\W_]+", name.casefold())}
            return hashed(name) if quotes else as_id(name)

        theirs = turns.condition.isin(own) & (turns.step != "peer")
        names = {part: turns[part].mask(theirs, turns[part][theirs].map(name_of)) for part in ("agent", "step")}
        ids = {
            turn: hashed(turn) for turn in turns.turn[(names["agent"] != turns.agent) | (names["step"] != turns.step)]
        }
        return names | {
            "turn": [ids.get(turn, turn) for turn in turns.turn],
            "sees": [[ids.get(turn, turn) for turn in seen] for seen in turns.sees],
        }

    def _episode_notes(self) -> list[str]:
        given, found = self._answers.groupby("episode").answer.unique(), []
        spoken = {number: own[["shared", "spoken", "heard"]] for number, own in facts(self._run).groupby("episode")}
        for row in self._run.episodes.to_dict("records"):
            noted, item, number = json.loads(row["notes"]), row["item_id"], row["episode"]
            notes = _kept(noted, f"{EPISODE_NOTES} {SCORE_NOTES}")
            if row["tie"] and isinstance(tied := noted.get("tied"), dict):
                notes["tied"] = {self._code(item, answer): _numbers(score) for answer, score in tied.items()}
            if len(answers := given.get(number, ())) > 1:  # a tie is broken by the answers' text
                notes["tie_order"] = [
                    self._code(item, own) for own in sorted(answers, key=tie_order(*map(row.get, KEYS)))
                ]
            if number in spoken:
                notes["facts_spoken"] = spoken[number].to_dict("records")
            found.append(json.dumps(notes))
        return found

    def _turn_notes(self, item: str, text: str) -> str:
        noted = json.loads(text)
        own = {"self_answer": self._code(item, noted["self_answer"])} if "self_answer" in noted else {}
        return json.dumps(_kept(noted, SCORE_NOTES) | own)

    def _items(self) -> list[Item]:
        close = self._answers[near_misses(self._run, self._answers)].groupby("item_id").answer.unique()
        return [
            Item(
                Question(as_id(item.id), f"Question {as_id(item.id)} is not published.", item.question.kind),
                group=as_id(item.group),
                metadata={key: item.metadata[key] for key in METADATA if key in item.metadata}
                | {CLOSE_CODES: [self._code(item.id, answer) for answer in close.get(item.id, ())]},
            )
            for item in self._run.items_by_id.values()
        ]


def _blanked(step: str, text: str) -> str:
    """The answer-blind reference reads the length of a peer's reasoning."""
    reasoning = json.loads(text).get("reasoning") if step == "peer" and text.startswith("{") else None
    return "" if reasoning is None else json.dumps({"reasoning": "." * len(reasoning)})


def _kept(notes: dict[str, Any], keys: str) -> dict[str, Any]:
    return {key: _numbers(notes[key]) for key in keys.split() if key in notes}


def _numbers(value: Any) -> Any:
    """A method of the user's may note text under one of our names."""
    if isinstance(value, dict):
        return {key: _numbers(own) for key, own in value.items() if re.fullmatch(r"\w{1,30}", key)}
    if isinstance(value, list):
        return list(map(_numbers, value))
    return "" if isinstance(value, str) and value not in WORDS else value


def _about(run: Result) -> dict[str, Any]:
    identities = {
        f"model {number}": {key: own[key] for key in ("name", "weights") if key in own}
        for number, own in enumerate(run.about.get("identities", {}).values(), 1)
    }
    about = {key: run.about[key] for key in ABOUT.split() if key in run.about} | {"identities": identities}
    if not run.axes:
        about["measures"] = {
            name: vars(own) | {"sections": [part for part in own.sections if part not in ("collective", "teams")]}
            for name, own in run.measures.items()  # those two read moves and conversations
        }
    return about | {"published": FORMAT}
