"""Scores by a rubric or by a metric of the user's. Each distinct answer is scored once, whoever gave it."""

import asyncio
import json
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from mootlab.episode import Episode, Setup, off_the_loop
from mootlab.errors import EpisodeFailed, InputError, MootlabError, RunStopped
from mootlab.models.calls import Completion
from mootlab.options import is_ours
from mootlab.seeds import code_digest, digest
from mootlab.tasks.grading import split_thinking
from mootlab.tasks.items import Item
from mootlab.tasks.metrics import METRICS, asks_the_grader, checked, is_async, measure

UNGRADED = "ungraded"
LABELLED, LABEL = "trusted_example", "trusted_grade"  # columns that test the grader
PASSES = {"true": 1.0, "yes": 1.0, "pass": 1.0, "false": 0.0, "no": 0.0, "fail": 0.0}


def needs_a_grader(item: Item) -> bool:
    metric = item.metadata.get("metric", "")
    return item.references is not None and metric in METRICS and (is_async(metric) or not is_ours(METRICS[metric]))


def trusted_label(item: Item) -> float | None:
    label = str(item.metadata.get(LABEL, "")).strip().lower()
    if not item.metadata.get(LABELLED) or label in ("", "none"):
        return None
    with suppress(ValueError):
        if 0 <= (value := float(PASSES.get(label, label))) <= 1:
            return value
    raise InputError(f"Item {item.id}: {LABEL} must be yes, no or a number from 0 to 1, and is {label[:40]!r}.")


@dataclass
class Grader:
    """For one item. Its calls do not depend on the condition or the seed, so equal answers get equal scores."""

    item: Item
    setup: Setup
    command: str  # a user's function may have changed in ways that its code does not show, so each command asks anew
    _scored: dict[str | None, asyncio.Future[tuple[Episode, float | EpisodeFailed]]] = field(default_factory=dict)

    async def grade(self, ep: Episode, response: str | None) -> dict[str | None, float | None]:
        """The score of the response and of each turn's answer, which the baselines and diagnostics need."""
        label = trusted_label(self.item)
        labelled = [] if label is None else [str(self.item.metadata[LABELLED])]
        answers = [turn.said for turn in sorted(ep.turns, key=lambda turn: turn.position) if turn.answer is not None]
        texts = list(dict.fromkeys([response, *answers, *labelled]))
        for text in texts:
            if text not in self._scored:
                self._scored[text] = asyncio.ensure_future(self._score(text))
        graded = await asyncio.gather(*(self._scored[text] for text in texts))
        ep.append(turn for grading, _ in graded for turn in grading.turns)
        scores: dict[str | None, float | None] = {}
        for text, (grading, score) in zip(texts, graded, strict=True):
            ep.effects |= grading.effects
            if isinstance(score, EpisodeFailed) and score.status != UNGRADED:
                raise score
            scores[text] = None if isinstance(score, EpisodeFailed) else score
        if labelled:
            ep.notes["grader_check"] = {"label": label, "score": scores[labelled[0]]}
        return scores

    async def _score(self, response: str | None) -> tuple[Episode, float | EpisodeFailed]:
        grading, metric = Episode(self.item, 0, 0, self.setup), self.item.metadata["metric"]

        async def ask(say: str | None = None, *, reply: type[BaseModel] | None = None, **values: Any) -> Any:
            if say is None:
                turn = await grading.ask("grader", "grade", reply=reply, charged=False, **values)
            else:
                turn = await grading.chat(
                    "grader", "grade", [{"role": "user", "content": say}], reply=reply, charged=False
                )
            turn.answer = turn.said = None  # it is about the answer, and gives none
            if not turn.ok:
                raise EpisodeFailed(UNGRADED, f"the grader's reply was {turn.status}")
            return turn.reply

        async def evaluate(**grader: Any) -> float:
            if not is_async(metric):
                return next(iter((await off_the_loop(measure, metric, response, self.item)).values()))
            values = await METRICS[metric](response and split_thinking(response)[1], self.item, **grader)
            return next(iter(checked(values, metric, self.item).values()))

        async def recorded() -> Completion:
            return Completion(text=json.dumps(await evaluate()))

        try:
            if asks_the_grader(metric):
                return grading, await evaluate(grader=ask)
            key = digest("metric", metric, code_digest(METRICS[metric]), repr(self.item), response)
            try:
                grading.effects[key] = await self.setup.pool.effect(key, f"{metric}@{self.command}", recorded)
            except RunStopped:
                if not self.setup.pool.offline or is_async(metric):
                    raise
                return grading, await evaluate()  # it was edited, or the run is of format 1
            text = grading.effects[key].text
            return grading, float(text) if text[:1].isdigit() else 0.0  # a plan makes up words
        except EpisodeFailed as failure:
            return grading, failure
        except MootlabError:
            raise
        except Exception as error:
            return grading, EpisodeFailed("crashed", f"the metric {metric} raised {error!r}")
