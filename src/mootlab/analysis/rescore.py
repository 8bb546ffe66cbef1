"""New scores for a finished run, from its tables alone. The run's own tables are never changed."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from mootlab.analysis.kit.tables import estimates
from mootlab.analysis.runs.result import Result
from mootlab.errors import InputError
from mootlab.lab import load_lab
from mootlab.methods.registry import METHODS
from mootlab.replies import Answer, json_object, parse
from mootlab.storage import replacing
from mootlab.tasks.grading import canonical, score, worded
from mootlab.tasks.items import Item, same_questions
from mootlab.tasks.metrics import METRICS, is_async, measure

FORMAT = 1
LABELS = ["episode", "condition", "item_id", "seed", "perm_seed"]
PLACE = ["turn", "agent", "step", "round"]
READING = ["status", "answer", "response"]

Row = dict[str, Any]


@dataclass(frozen=True)
class Scores:
    """A row for each episode and, if asked for, each answering turn. `values` names the columns that hold scores."""

    episodes: pd.DataFrame
    turns: pd.DataFrame | None
    values: list[str]

    def summary(self, turns: bool = False) -> pd.DataFrame:
        """Each value's mean and 95% interval, by condition; with `turns`, by condition and round."""
        table = self.turns if turns else self.episodes
        if table is None:
            raise InputError("The turns were not scored. Rescore with turns=True.")
        keys = ["condition", "round"] if turns else ["condition"]
        found = estimates(table, [name for name in self.values if name in table], keys).drop(columns="questions")
        return found.rename(columns={"measure": "value", "estimate": "mean"})

    def save(self, folder: str | Path) -> list[Path]:
        saved = []
        for name, table in (("episode_scores", self.episodes), ("turn_scores", self.turns)):
            if table is not None:
                table.attrs = {"format": FORMAT, "mootlab": version("mootlab")}
                saved.append(Path(folder, f"{name}.parquet"))
                with replacing(saved[-1]) as file:
                    table.to_parquet(file, index=False)
        return saved


def rescore(
    run: Result | str | Path, metrics: Sequence[str] = (), *, turns: bool = False, regrade: bool = False
) -> Scores:
    """Score a run again, and by `metrics` too. With `regrade`, answers are first read again from the replies' text.

    A failed episode or turn scores 0 and stays in every mean.
    """
    load_lab()
    names = list(dict.fromkeys(map(METRICS.known, [metrics] if isinstance(metrics, str) else metrics)))
    result = run.only() if isinstance(run, Result) else Result(run)
    result.require_text()
    items = result.items_by_id
    episodes = _rows(result.table("episodes", [*LABELS, "method", *READING, "score"]))
    answering = _answering_turns(result, with_text=regrade) if turns or regrade else []
    if regrade:
        _read_again(episodes, answering, items)
    scorer = _Scorer(items, names)
    flags = {"anytime": True} if result.study.get("stop_when_settled") else {}
    episode_table = scorer.table(episodes).assign(**flags)
    return Scores(episode_table, scorer.table(answering).assign(**flags) if turns else None, ["score", *scorer.values])


def _rows(table: pd.DataFrame) -> list[Row]:
    """Each keeps what the run recorded as `old_answer` and `old_score`."""
    table = table.assign(old_answer=table.answer).rename(columns={"score": "old_score"})
    return table.astype(object).where(table.notna(), None).to_dict("records")


def _answering_turns(result: Result, with_text: bool) -> list[Row]:
    """The turns that were asked for an answer, whether or not they gave one: not ballots, personas or summaries."""
    columns = [*LABELS, *PLACE, *READING, "score", *(["text", "notes"] if with_text else [])]
    turns = result.table("turns", columns)
    facts = turns.assign(answered=turns.answer.notna(), ok=turns.status == "ok")
    step = facts.groupby(["condition", "step"])[["answered", "ok"]].transform("any")
    return _rows(turns[facts.answered | (~facts.ok & (step.answered | ~step.ok))])


def _read_again(episodes: list[Row], turns: list[Row], items: dict[str, Item]) -> None:
    """A method's decisions stand: an episode follows the turns that it chose, if they still agree with each other."""
    spoken: dict[int, list[Row]] = {}
    for turn in turns:
        text, notes = turn.pop("text"), json.loads(turn.pop("notes"))
        if turn["status"] in ("ok", "unreadable"):
            spoken.setdefault(turn["episode"], []).append(turn)
            item, fields = items[turn["item_id"]], json_object(text)
            if notes.keys() & {"amended", "refused"} or (
                fields and turn["status"] == "ok" and "answer" not in map(str.lower, fields)
            ):
                continue  # its answer is the method's doing, not the text's
            # Only maths and text keep the answer's own words, as the method's type of reply gave them.
            kept = turn["response"] if item.question.kind in ("math", "text") else None
            turn |= _reading(kept or _said(text), item)
    for episode in episodes:
        if episode["status"] not in ("ok", "unreadable") or _scores_itself(episode):
            continue
        chosen = [turn for turn in spoken.get(episode["episode"], []) if turn["old_answer"] == episode["old_answer"]]
        # Of each agent, its last word in the last step that gave this answer.
        last = {turn["agent"]: turn for turn in chosen if _stage(turn) == _stage(chosen[-1])}
        if not last and episode["response"]:  # the method returned text of its own
            episode |= _reading(_said(episode["response"]), items[episode["item_id"]])
        elif len({turn["answer"] for turn in last.values()}) == 1 and chosen[-1]["answer"] != episode["old_answer"]:
            episode |= {name: chosen[-1][name] for name in READING}


def _stage(turn: Row) -> tuple[str, int]:
    return turn["step"], turn["round"]


def _said(text: str) -> str:
    try:
        return parse(text, Answer).answer
    except ValueError:
        return ""


def _reading(said: str, item: Item) -> Row:
    question = item.question
    if not said or (answer := canonical(said, question.kind, question.choices)) is None:
        return {"status": "unreadable", "answer": None, "response": None}
    return {"status": "ok", "answer": answer, "response": worded(answer, question, said)}


def _scores_itself(row: Row) -> bool:
    """Games and teams are scored by their method, not against a reference."""
    return row.get("method") in METHODS and METHODS[row["method"]].scorer is not None


class _Scorer:
    def __init__(self, items: dict[str, Item], metrics: list[str]) -> None:
        self._items, self._metrics = items, metrics
        repeats = same_questions(list(items.values()))
        self._clusters = {item.id: repeats.get(item.cluster, item.cluster) for item in items.values()}
        self._known: dict[tuple[str, str | None, str | None], Row] = {}
        self.values: dict[str, str] = {}  # each column, and the metric that gives it

    def table(self, rows: list[Row]) -> pd.DataFrame:
        scored = [row | {"cluster": self._clusters[row["item_id"]]} | self._scores(row) for row in rows]
        empty = [*LABELS, *PLACE, *READING, "cluster", "old_answer", "old_score", "score"]
        return pd.DataFrame(scored, columns=None if scored else empty).astype({"old_score": float, "score": float})

    def _scores(self, row: Row) -> Row:
        item = self._items[row["item_id"]]
        if item.references is None or _scores_itself(row):
            return {"score": row["old_score"]}
        key = (item.id, row["answer"], row["response"])
        if key not in self._known:
            values = {
                "score": row["old_score"]
                if is_async(item.metadata.get("metric"))
                else score(item, row["answer"], row["response"])
            }
            for metric in self._metrics:
                for name, value in measure(metric, row["response"], item).items():
                    if self.values.setdefault(name, metric) != metric or name in {*row, "score", "cluster"}:
                        raise InputError(f"The metric {metric} gives a value named {name!r}, and that name is taken.")
                    values[name] = value
            self._known[key] = values
        return self._known[key]
