"""What a study would cost, from a rehearsal in which made-up replies stand in for those that the journal lacks."""

import json
import math
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

import pandas as pd

from mootlab.analysis.result import Result
from mootlab.analysis.statistics import detectable
from mootlab.api import Source, prepared, wait_for
from mootlab.models.calls import EFFECT, Completion, Request
from mootlab.models.invent import invent
from mootlab.models.journal import Journal
from mootlab.models.pool import Pool
from mootlab.models.spec import ModelSpec
from mootlab.study import checks
from mootlab.study.matching import matched
from mootlab.study.runner import Work, grouped, play, references_of
from mootlab.study.schema import Study
from mootlab.study.spending import price_of
from mootlab.tasks.items import Item, same_questions

REHEARSED_GROUPS = 100
CHARS_PER_TOKEN, WORDS_PER_FIELD = 4, 60
MADE_UP = "rehearsal"


@dataclass(frozen=True)
class Plan:
    prompts: dict[str, str]  # the first of each kind
    conditions: pd.DataFrame  # calls and tokens, as each condition is charged
    calls: int  # distinct
    held: int  # of those, in the journal
    prompt_tokens: int  # still to pay for
    completion_tokens: int
    cost: float | None  # None if a price is missing
    questions: int
    warnings: list[str]

    def __repr__(self) -> str:
        prompts = "\n\n".join(f"--- {step} ---\n{text}" for step, text in self.prompts.items())
        cost = "Add `prices` to the study for a cost." if self.cost is None else f"Cost: about {self.cost:,.2f}."
        least = {share: detectable(self.questions, share) for share in (0.1, 0.3)}
        gaps = [
            f"{f'{100 * gap:.1f} points' if gap <= share else 'none'} if on {share:.0%}" for share, gap in least.items()
        ]
        return (
            f"{prompts}\n\n{self.conditions.to_string()}\n\n"
            f"Distinct calls: {self.calls:,}, of which the journal holds {self.held:,}.\n"
            f"To pay for: {self.calls - self.held:,} calls, with about {self.prompt_tokens:,} prompt and "
            f"{self.completion_tokens:,} completion tokens. {cost}\n"
            f"Replies that the journal lacks are taken to have {WORDS_PER_FIELD} words in each free-text field.\n"
            f"With n = {self.questions:,}, the smallest detectable difference between two conditions that differ "
            f"in score on some questions: {' of them; '.join(gaps)}."
        ) + "".join(f"\n{warning}" for warning in self.warnings)


def plan(study: Source, *, overrides: Mapping[str, Any] | None = None) -> Plan:
    """It contacts nothing and writes nothing. A large study is rehearsed on evenly spread items, and scaled up."""
    with prepared(study, overrides) as work:
        resolved, items, groups = work.study, work.items, grouped(work.items)
        sample = [item for group in groups[:: math.ceil(len(groups) / REHEARSED_GROUPS)] for item in group]
        if resolved.match_voting:
            resolved = matched(resolved, items, lambda sized: _rehearse(sized, sample, work).summary().tokens.to_dict())
        rehearsal = _rehearse(resolved, sample, work)
    scale, tokens = len(items) / len(sample), ["prompt_tokens", "completion_tokens"]
    turns = (
        rehearsal.table("turns", ["episode", "turn", "step", "key", "model", *tokens])
        .dropna(subset="key")
        .drop_duplicates("key")
    )
    owed = turns[turns.key.isin(rehearsal.calls.key[rehearsal.calls.served == MADE_UP])]
    by_model = owed.groupby("model")[tokens].sum() * scale
    prices = [price_of(label, resolved.prices) for label in by_model.index]
    costs = [price.of(*row) for price, row in zip(prices, by_model.to_numpy(), strict=True) if price]
    return Plan(
        {turn.step: _prompt(rehearsal, turn) for turn in turns.drop_duplicates("step").head(4).itertuples()},
        (rehearsal.episodes.groupby("condition", sort=False)[["calls", *tokens]].sum() * scale).round().astype(int),
        round(len(turns) * scale),
        round((len(turns) - len(owed)) * scale),
        round(by_model.prompt_tokens.sum()),
        round(by_model.completion_tokens.sum()),
        sum(costs) if len(costs) == len(prices) else None,
        len(groups) - len(same_questions(items)),
        [*checks.idle_settings(resolved), *checks.unnamed_models(resolved), *checks.unused_roles(rehearsal)],
    )


def _prompt(rehearsal: Result, turn: Any) -> str:
    only = [("episode", "==", turn.episode), ("turn", "==", turn.turn)]
    messages = json.loads(rehearsal.table("turns", ["messages"], only).messages[0])
    return "\n\n".join(message.get("content") or "" for message in messages)


def _rehearse(study: Study, sample: list[Item], work: Work) -> Result:
    async def rehearse(out: Path) -> None:
        with closing(Journal(Path(study.journal), work.preferred)) as journal:
            pool = _Rehearsal(study.specs, journal, offline=True)
            await play(study, sample, out, pool, references_of(work.items), quiet=True)

    return Result.temporary(lambda out: wait_for(rehearse(out)))


class _Rehearsal(Pool):
    """Reads the journal and never writes to it."""

    async def identity(self, spec: ModelSpec) -> dict[str, Any]:
        return self.journal.identity(spec.address) or {"unseen": spec.address}

    def missing_effect(self, source: str) -> Completion:
        return Completion(EFFECT, invent({}, Random(source), WORDS_PER_FIELD))

    def missing(self, key: str, spec: ModelSpec, request: Request) -> Completion:
        schema = json.loads(request.schema or request.unsent_schema or "{}")
        made_up = invent(schema, Random(key), WORDS_PER_FIELD)
        if isinstance(made_up, dict) and schema["properties"].get("answer", {}).keys() in (
            {"type"},
            {"type", "maxLength"},
        ):
            made_up["answer"] = str(Random(key).randint(1, 4))  # readable as any kind of answer
        text = json.dumps(made_up) if schema else made_up
        sent = sum(len(message.get("content") or "") for message in request.messages) + len(str(request.tools or ""))
        return Completion(
            text=text,
            prompt_tokens=math.ceil(sent / CHARS_PER_TOKEN),
            completion_tokens=min(spec.max_tokens, math.ceil(len(text) / CHARS_PER_TOKEN)),
            served=MADE_UP,
        )
