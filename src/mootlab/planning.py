"""What a study would cost, from a rehearsal in which made-up replies stand in for those that the journal lacks."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from random import Random
from typing import Any

import pandas as pd
import pyarrow.compute as pc
from markupsafe import Markup

from mootlab.analysis.kit.frame import Frame
from mootlab.analysis.kit.statistics import detectable, questions_to_settle
from mootlab.analysis.runs.loading import temporary
from mootlab.analysis.runs.result import Result
from mootlab.api import Items, Source, prepared
from mootlab.models.calls import EFFECT, Completion, Request
from mootlab.models.invent import invent
from mootlab.models.pool import Pool
from mootlab.models.spec import ModelSpec
from mootlab.pages import TEMPLATES, styled_html
from mootlab.study import checks
from mootlab.study.local import execute
from mootlab.study.passes import Work
from mootlab.study.runner import grouped
from mootlab.study.sequential import FIRST_BLOCK
from mootlab.tasks.items import Item, same_questions

REHEARSED_GROUPS, REHEARSED_EPISODES = 100, 500  # of a cell, and of a whole study
TOKENS = ["prompt_tokens", "completion_tokens"]
CHARS_PER_TOKEN, WORDS_PER_FIELD = 4, 60
DISAGREEMENT = 0.2
MADE_UP = "rehearsal"


@dataclass(frozen=True)
class Plan:
    prompts: dict[str, str]  # the first of each kind
    conditions: pd.DataFrame  # calls and tokens, as each condition is charged
    calls: int  # distinct
    held: int  # of those, in the journal or in the pipeline's runs
    prompt_tokens: int  # still to pay for
    completion_tokens: int
    cost: float | None  # None if a price is missing
    questions: int
    warnings: list[str]
    by_gap: pd.DataFrame | None = None  # what a study that stops itself is likely to cost

    @property
    def sentences(self) -> list[str]:
        """What there is to pay, what the study could detect, and any warnings."""
        cost = "Add `prices` to the study for a cost." if self.cost is None else f"Cost: about {self.cost:,.2f}."
        least = {share: detectable(self.questions, share) for share in (0.1, 0.3)}
        gaps = [
            f"{f'a gap of {100 * gap:.1f} points' if gap <= share else 'nothing'} if they differ on {share:.0%} of them"
            for share, gap in least.items()
        ]
        reach = f"Between two conditions, {self.questions:,} questions could show {', and '.join(gaps)}."
        if all(gap > share for share, gap in least.items()):
            reach = f"{self.questions:,} questions are too few to show any but a very large gap."
        if self.by_gap is not None:
            reach = (
                "That is if it never settles. The last table has what it is likely to cost, by the size of the true "
                f"gaps, if the two sides differ on {DISAGREEMENT:.0%} of the questions."
            )
        return [
            f"To pay for: {self.calls - self.held:,} calls, with about {self.prompt_tokens:,} prompt and "
            f"{self.completion_tokens:,} completion tokens. {cost}",
            f"Distinct calls: {self.calls:,}, of which {self.held:,} have a reply already. The others are taken to "
            f"have {WORDS_PER_FIELD} words in each free-text field.",
            reach,
            *self.warnings,
        ]

    @property
    def tables(self) -> list[pd.DataFrame]:
        return [table for table in (self.conditions, self.by_gap) if table is not None]

    def __repr__(self) -> str:
        prompts = (f"--- The first prompt of the step {step} ---\n{text}" for step, text in self.prompts.items())
        return "\n\n".join(["\n".join(self.sentences), *map(repr, self.tables), *prompts])

    def _repr_html_(self) -> str:
        return styled_html(Markup(TEMPLATES.get_template("plan.html").render(plan=self)))


def plan(study: Source, *, overrides: Mapping[str, Any] | None = None, items: Items = None) -> Plan:
    """Show what a study would cost, what it could detect, and its first prompts. It contacts and writes nothing.

    The arguments are as for `run`. A large study is rehearsed on evenly spread items, and scaled up.

    Example:
        mootlab.plan("studies/debate.yaml", overrides={"data.limit": 100})
    """
    with prepared(study, overrides, items) as work:
        samples = [replace(cell, items=_sample(cell.items, work)) for cell in work.cells]
        rehearsal = temporary(
            partial(execute, replace(work, cells=samples, offline=True, looks=None, quiet=True), kind=_Rehearsal)
        )
    scales = {run: len(cell.items) / len(run.items) for cell, run in zip(work.cells, rehearsal.cells, strict=True)}
    calls = pd.concat([_calls(run).assign(scale=scale) for run, scale in scales.items()]).drop_duplicates("key")
    owed, first = calls[calls.owed], rehearsal.cells[0]

    def used(run: Result) -> pd.DataFrame:
        totals = run.episodes.groupby("condition", sort=False)[["calls", *TOKENS]].sum()
        return Frame((totals * scales[run]).round().astype(int))

    remarks = [*checks.idle_settings(work.cells[0].study), *checks.unnamed_models(work.study)]
    if crashed := rehearsal.episodes.condition[rehearsal.episodes.status == "crashed"].unique().tolist():
        remarks.append(f"These conditions crashed in the rehearsal, so their cost is unknown: {', '.join(crashed)}.")
    return Plan(
        {turn.step: _prompt(first, turn) for turn in _calls(first).drop_duplicates("step").head(4).itertuples()},
        rehearsal.gathered(used),
        round(calls.scale.sum()),
        round(calls.scale[~calls.owed].sum()),
        round(owed.prompt_tokens @ owed.scale),
        round(owed.completion_tokens @ owed.scale),
        None if owed.money.isna().any() else float(owed.money @ owed.scale),
        min(len(grouped(cell.items)) - len(same_questions(cell.items)) for cell in work.cells),
        [*remarks, *checks.unused_roles(first), *checks.untold_texts(first), *checks.unpriced_models(first)],
        _by_gap(work, calls) if work.study.stop_when_settled else None,
    )


def _by_gap(work: Work, calls: pd.DataFrame) -> Frame:
    """With no gap, the interval must fit into the margin, with some room for its own error."""
    margin, sizes = work.study.margin, [len(grouped(cell.items)) for cell in work.cells]
    reaches = {f"{100 * gap:.0f} points": gap for gap in (0.1, 0.05, 0.03)} | {"none": 0.8 * margin}
    whole = {"calls": calls.scale.sum(), "tokens": calls[TOKENS].sum(axis="columns") @ calls.scale}
    whole |= {} if calls.money.isna().any() else {"money": calls.money @ calls.scale}
    rows = []
    for gap, reach in reaches.items():
        needed = max(FIRST_BLOCK, questions_to_settle(reach, DISAGREEMENT, work.cells[0].primaries))
        share = sum(min(needed, size) for size in sizes) / sum(sizes)
        verdict = "can't tell" if needed > min(sizes) else "same" if gap == "none" else "better or worse"
        row = {"gap": gap, "questions": min(needed, max(sizes)), "likely verdict": verdict}
        rows.append(row | {unit: share * cost for unit, cost in whole.items()})
    return Frame(rows)


def _sample(items: Sequence[Item], work: Work) -> list[Item]:
    groups, studies = grouped(items), [cell.study for cell in work.cells]
    episodes = sum(len(each.conditions) * len(each.seeds) * len(each.perm_seeds) for each in studies)
    step = math.ceil(len(groups) / max(1, min(REHEARSED_GROUPS, REHEARSED_EPISODES // episodes)))
    return [item for group in groups[::step] for item in group]


def _calls(run: Result) -> pd.DataFrame:
    """A turn for each distinct call, with its price and whether it is `owed`."""
    turns = run.read("turns", ["episode", "turn", "step", "key", "model", *TOKENS], pc.field("key").is_valid())
    calls = turns.to_pandas().assign(money=run.money_of(turns)).drop_duplicates("key")
    return calls.assign(owed=calls.key.isin(run.calls.key[run.calls.served == MADE_UP]))


def _prompt(rehearsal: Result, turn: Any) -> str:
    only = [("episode", "==", turn.episode), ("turn", "==", turn.turn)]
    messages = json.loads(rehearsal.table("turns", ["messages"], only).messages[0])
    return "\n\n".join(message.get("content") or "" for message in messages)


class _Rehearsal(Pool):
    """Reads the journal and never writes to it."""

    async def identity(self, spec: ModelSpec) -> dict[str, Any]:
        return self.journal.identity(spec.address) or {"unseen": spec.address}

    def missing_effect(self, source: str) -> Completion:
        return Completion(EFFECT, invent({}, Random(source), WORDS_PER_FIELD))

    def missing(self, key: str, spec: ModelSpec, request: Request) -> Completion:
        schema = json.loads(request.schema or request.unsent_schema or "{}")
        made_up = invent(schema, Random(key), WORDS_PER_FIELD)
        if schema.get("properties", {}).get("answer", {}).keys() - {"maxLength"} == {"type"}:
            made_up["answer"] = str(Random(key).randint(1, 4))  # readable as any kind of answer
        text = json.dumps(made_up) if schema else made_up
        sent = sum(len(message.get("content") or "") for message in request.messages) + len(str(request.tools or ""))
        return Completion(
            text=text,
            prompt_tokens=math.ceil(sent / CHARS_PER_TOKEN),
            completion_tokens=min(spec.max_tokens, math.ceil(len(text) / CHARS_PER_TOKEN)),
            served=MADE_UP,
        )
