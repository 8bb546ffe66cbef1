"""What a debate is set against: one answer, its own opening vote, and a vote or a pick that costs as much."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from mootlab.analysis.debate.states import States, outcomes
from mootlab.analysis.debate.votes import one_answer_of, vote_of
from mootlab.analysis.kit.contrast import KEYS, is_anytime
from mootlab.analysis.runs.run import Run
from mootlab.methods.measures import sampling_of
from mootlab.methods.registry import EVERYTHING, VOTE, Settings
from mootlab.study.matching import fair_baselines, spec_of, voting_model_of
from mootlab.study.sequential import FIRST_BLOCK

EQUAL, LESS, MORE = (
    {"tokens": "equal tokens", "money": "equal cost"},
    {"tokens": "fewer tokens", "money": "lower cost"},
    {"tokens": "more tokens", "money": "higher cost"},
)
NEAR = 1.25  # a pick comes in whole samples, so its cost can miss by this factor
ONE, OPENING = "one answer", "opening vote"


class Baseline(NamedTuple):
    label: str
    outcomes: Callable[[], pd.DataFrame]
    kind: str
    source: str  # the condition that it is computed from
    cannot_differ: bool = False
    whose: str = ""


def _fair_pools(result: Run, name: str) -> dict[str, list[str]]:
    """The pools that are fair to a condition and have all its episodes. A team's come after " from MODEL"."""
    study, measures = result.study, result.measures
    wanted, own = result.episodes[KEYS][result.episodes.condition == name], study["conditions"][name].get("models")
    pools = [
        other
        for other, states in result.states.items()
        if measures[other].pool
        and not (states.episodes.status == "budget").any()  # it may lack samples
        and len(wanted.merge(states.episodes[KEYS])) >= (1 if is_anytime(states.episodes) else len(wanted))
    ]

    def serving(baseline: Settings, seats: list[Any]) -> list[str]:
        def fits(theirs: Settings) -> bool:
            if theirs == baseline or {**theirs, "model": None} != {**baseline, "model": None}:
                return theirs == baseline
            return spec_of(study, theirs["model"]) == spec_of(study, baseline["model"])

        seated = (other for other in pools if study["conditions"][other].get("models") in seats)
        return [other for other in seated if fits(measures[other].baseline or {})]

    (first, baseline), *_ = members = fair_baselines(study, name, measures[name])
    alone: list[Any] = [{}, None, baseline.get("models")]
    if not first:
        return {"": serving(baseline, [*alone, own])}
    theirs = {f" from {model}": serving(baseline, alone) for model, baseline in members}
    return ({"": serving(measures[name].baseline or {}, [own])} if own else {}) | theirs


def pools_for(result: Run, name: str) -> dict[str, str]:
    """The largest voting pool that is fair to this condition; for a team of several models, one from each."""
    origins = result.about.get("origins", {})  # of runs that are read together, a debate's own comes first

    def rank(other: str) -> tuple[bool, int]:
        return bool(set(origins.get(other, ())) & set(origins.get(name, ()))), result.states[other].agents

    return {whose: max(pools, key=rank) for whose, pools in _fair_pools(result, name).items() if pools}


def baselines(result: Run, name: str, mine: pd.DataFrame) -> Iterator[Baseline]:
    """The one that matters most comes last."""
    states, measure, pools = result.states.get(name), result.measures[name], pools_for(result, name)
    attacked, is_open = bool(result.study["conditions"][name].get("malicious_agent")), result.has_open_answers
    goes_on = states is not None and bool(states.rounds or states.roles or states.agents > 1)
    peers = " with the same peers" * ((measure.baseline or {}).get("protocol", "none") != "none")
    peers += "".join({f" {knows}" for source in pools.values() if (knows := result.measures[source].knows)})
    yield from _informed(result, name)
    own = states and goes_on and not attacked  # an adversary's answer is no baseline
    # A pool with a model of its own is not how the debate's agents would have answered alone.
    alone = {} if own and voting_model_of(result.study, measure) else pools
    for whose, source in alone.items():
        yield Baseline(f"{ONE}{whose}{peers}", partial(vote_of, result.states[source], 1), ONE, source, whose=whose)
    if states and own and not alone:
        first = partial(vote_of, states, 1, 0 if states.independent and states.all_opened else 1)
        first = partial(one_answer_of, states) if result.is_imported and states.independent else first
        yield Baseline(ONE, first, ONE, name)
    # Logs cannot be run again with independent drafts, so their first round counts as it was, under another name.
    if states and goes_on and (states.independent or result.is_imported) and not (is_open and states.agents > 1):
        vote = "its opening vote" if states.independent else "its first round's vote"
        label = vote if states.agents > 1 else "its first answer"
        if pools or attacked or states.agents > 1:
            yield Baseline(label, partial(vote_of, states, states.agents), OPENING, name, measure.only_votes)
    if is_open and VOTE.items() <= (measure.baseline or {}).items():
        yield from _picks(result, name, mine, peers)
        return
    for whose, source in pools.items():
        pool = result.states[source]
        unit = _unit(
            whole := outcomes(pool.episodes).assign(
                tokens=pool.by_seat("tokens").sum(1), money=pool.by_seat("money").sum(1)
            )
        )
        k = max(1, round(_cost(mine, unit) / (_cost(whole, unit) / pool.agents or math.inf)))
        # A pool a twentieth short is as near as sizing it from the opening round can get.
        cost, k = (EQUAL if 0.95 * k <= pool.agents else LESS)[unit], min(k, pool.agents)
        if cost == EQUAL[unit] or k > 1:
            label = f"{'an unattacked' if attacked else 'a'} vote of {k}{whose}{peers} ({cost})"
            shared = _shared_seats(states, pool) if states else 0
            alike = bool(states and measure.only_votes and shared == k == states.agents)
            yield Baseline(label, partial(vote_of, pool, k, shared), cost, source, alike, whose)


def _informed(result: Run, name: str) -> Iterator[Baseline]:
    """Where agents have private texts, one who is told them all."""
    study, measures = result.study, result.measures
    informed = {
        other: sampling_of(study["conditions"][other]) for other in result.states if measures[other].knows == EVERYTHING
    }
    for whose, baseline in fair_baselines(study, name, measures[name]):
        model = spec_of(study, baseline["model"])
        likeness = {
            other: (own["prompts"] == baseline["prompts"], spec_of(study, own["model"]) == model)
            for other, own in informed.items()
            if spec_of(study, own["model"]).address == model.address
        }
        other = max(likeness, key=likeness.__getitem__, default=None)
        if other and [name, other] not in map(list, study.get("compare", ())):
            whose, own = f" from {whose}" * bool(whose), outcomes(result.states[other].episodes)
            yield Baseline(f"one agent{whose} {EVERYTHING}", own.copy, EVERYTHING, other, whose=whose)


def _unit(votes: pd.DataFrame) -> str:
    """Costs are matched in money, unless there are no prices or the vote is free."""
    return "money" if _cost(votes, "money") > 0 else "tokens"


def _cost(rows: pd.DataFrame, unit: str) -> float:
    """A study that stops itself fixes it on its first block, so that what is compared never changes."""
    first = rows.cluster.isin(rows.cluster.unique()[:FIRST_BLOCK]) if is_anytime(rows) else slice(None)
    return rows[unit][first].mean()


def _shared_seats(states: States, pool: States) -> int:
    """How many of the pool's first samples are, in every episode, the very calls that the debate opened with."""
    sides = (each.episodes[each.episodes.status != "error"][KEYS].reset_index() for each in (states, pool))
    both = pd.merge(*sides, on=KEYS)
    mine, theirs = states.opening_calls.loc[both.index_x], pool.opening_calls.loc[both.index_y]
    seat = 0
    while seat in mine and seat in theirs and (mine[seat].to_numpy() == theirs[seat].to_numpy()).all():
        seat += 1
    return seat


def _picks(result: Run, name: str, mine: pd.DataFrame, peers: str) -> Iterator[Baseline]:
    """Open answers never agree, so a vote among them is a lottery. The pick that is nearest in cost takes its place."""
    for whose, pools in _fair_pools(result, name).items():
        picks = {pool: outcomes(result.states[pool].episodes) for pool in pools if not result.measures[pool].only_votes}
        if picks:
            unit = _unit(next(iter(picks.values())))
            nearest = min(picks, key=lambda other: abs(_cost(picks[other], unit) - _cost(mine, unit)))
            share = _cost(picks[nearest], unit) / (_cost(mine, unit) or math.inf)
            cost = (LESS if share < 1 / NEAR else MORE if share > NEAR else EQUAL)[unit]
            label = f"the pick of {result.states[nearest].agents}{whose}{peers} ({cost})"
            yield Baseline(label, picks[nearest].copy, cost, nearest, whose=whose)
