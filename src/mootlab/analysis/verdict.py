"""Better, worse, or can't tell: each debate against one answer, its opening vote, and voting at equal cost."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from mootlab.analysis.result import Result
from mootlab.analysis.states import CAUSES, KEYS, States, outcomes
from mootlab.analysis.statistics import ALPHA, Difference, holm, mean_interval, paired
from mootlab.errors import InputError, unknown
from mootlab.study.schema import sampling_of

SMALLEST_GAP = 0.02  # a smaller observed gap is mostly noise, and planning for it would ask for millions of questions


@dataclass(frozen=True)
class Comparison:
    a: str
    b: str
    difference: Difference  # a minus b
    p_adjusted: float
    tokens: tuple[float, float]
    audit: dict[str, float]  # the most of the gap that lies in episodes touched by each cause
    unfinished: int  # episodes left to retry, on either side
    among: int = 1  # comparisons made together
    baseline: str = ""  # one answer, opening vote or equal tokens

    @property
    def verdict(self) -> str:
        if self.unfinished or self.p_adjusted >= ALPHA or self.difference.low <= 0 <= self.difference.high:
            return "can't tell"
        return "better" if self.difference.mean > 0 else "worse"

    @property
    def questions_needed(self) -> int | None:
        if self.unfinished or self.verdict != "can't tell":
            return None
        needed = self.difference.questions_to_detect(self._gap_to_settle, ALPHA / self.among)
        needed = max(needed, 2 * self.difference.questions)
        return round(needed, 1 - int(math.log10(needed)))

    @property
    def _gap_to_settle(self) -> float:
        return max(abs(self.difference.mean), SMALLEST_GAP)

    def row(self) -> dict[str, Any]:
        gap = self.difference
        return {
            "condition": self.a,
            "against": self.b,
            "difference": gap.mean,
            "low": gap.low,
            "high": gap.high,
            "p": gap.p,
            "p_adjusted": self.p_adjusted,
            "verdict": self.verdict,
            "questions": gap.questions,
            "questions_needed": self.questions_needed,
            "tokens": self.tokens[0],
            "their_tokens": self.tokens[1],
            **self.audit,
        }

    def __repr__(self) -> str:
        gap = self.difference
        if self.unfinished:
            return f"{self.a} against {self.b}: can't tell, since {self.unfinished:,} episodes are left to retry."
        text = (
            f"{self.a} against {self.b}: {self.verdict}. {100 * gap.mean:+.1f} points (95% interval "
            f"{100 * gap.low:+.1f} to {100 * gap.high:+.1f}) on {gap.questions:,} questions, for "
            f"{self.tokens[0]:,.0f} tokens against {self.tokens[1]:,.0f}."
        )
        if self.questions_needed:
            points = 100 * self._gap_to_settle
            text += f" About {self.questions_needed:,} questions would settle a gap of {points:.0f} points."
        if suspects := [f"{cause} ({100 * part:.1f})" for cause, part in self.audit.items() if part >= 0.0005]:
            text += f" Points of the gap that could come from: {', '.join(suspects)}."
        return text


def compare(result: Result, a: str, b: str) -> Comparison:
    conditions = dict(list(result.episodes.groupby("condition")))
    for name in {a, b} - set(conditions):
        raise InputError(unknown("condition", name, conditions))
    return contrast(a, outcomes(conditions[a]), b, outcomes(conditions[b]))


def contrast(a: str, mine: pd.DataFrame, b: str, theirs: pd.DataFrame, baseline: str = "") -> Comparison:
    pairs = mine.merge(theirs, on=KEYS, suffixes=("", "_b"))
    if pairs.empty:  # runs with different seeds still share their questions
        pairs = mine.merge(theirs, on="item_id", suffixes=("", "_b"))
    gaps = (pairs.score - pairs.score_b).dropna()
    if gaps.empty:
        raise InputError(f"{a} and {b} have no scored question in common.")
    difference = paired(gaps, pairs.cluster)
    along = (gaps * math.copysign(1, difference.mean)).clip(lower=0)
    audit = {
        cause: min(abs(difference.mean), float(along[pairs[cause] | pairs[f"{cause}_b"]].sum()) / len(gaps))
        for cause in CAUSES
    }
    tokens, unfinished = (
        (pairs.tokens.mean(), pairs.tokens_b.mean()),
        int((pairs.unfinished | pairs.unfinished_b).sum()),
    )
    return Comparison(a, b, difference, difference.p, tokens, audit, unfinished, baseline=baseline)


def corrected(comparisons: list[Comparison]) -> list[Comparison]:
    """With Holm's correction, the chance that any of them declares a false winner is at most 5%."""
    adjusted = holm([each.difference.p for each in comparisons])
    return [replace(each, p_adjusted=p, among=len(comparisons)) for each, p in zip(comparisons, adjusted, strict=True)]


def verdicts(result: Result) -> list[Comparison]:
    return corrected([each for name in debates(result) for each in _against_baselines(result, name)])


def debates(result: Result) -> list[str]:
    """The scored conditions in which agents answered and then did more than vote."""
    methods = {name: condition["method"] for name, condition in result.study["conditions"].items()}
    return [
        name
        for name, states in result.states.items()
        if methods[name] not in ("cot", "cot_sc") and states.episodes.score.notna().any()
    ]


def pool_for(result: Result, name: str) -> str | None:
    """The largest set of independent samples from this condition's model and prompts, for all its episodes."""
    conditions, wanted = result.study["conditions"], result.states[name].episodes[KEYS]
    pools = [
        other
        for other, states in result.states.items()
        if conditions[other]["method"] in ("cot", "cot_sc")
        and sampling_of(conditions[other]) == sampling_of(conditions[name])
        and conditions[other].get("models") in ({}, None, conditions[name].get("models"))
        and not (states.episodes.status == "budget").any()  # it may lack samples
        and len(wanted.merge(states.episodes[KEYS])) == len(wanted)
    ]
    origins = result.about.get("origins", {})  # of runs that are read together, a debate's own comes first

    def rank(other: str) -> tuple[bool, int]:
        return bool(set(origins.get(other, ())) & set(origins.get(name, ()))), result.states[other].agents

    return max(pools, key=rank, default=None)


def _against_baselines(result: Result, name: str) -> Iterator[Comparison]:
    states, pool_name = result.states[name], pool_for(result, name)
    pool = result.states[pool_name] if pool_name else None
    mine = outcomes(states.episodes)
    if pool or not result.study["conditions"][name].get("malicious_agent"):  # an adversary's answer is no baseline
        yield contrast(name, mine, "one answer", (pool or states).opening_vote(1), "one answer")
    yield contrast(name, mine, "its opening vote", states.opening_vote(), "opening vote")
    if pool:
        k = max(1, round(mine.tokens.mean() / (pool.opening_vote().tokens.mean() / pool.agents or math.inf)))
        # A pool a twentieth short is as near as sizing it from the opening round can get.
        matched = 0.95 * k <= pool.agents
        k = min(k, pool.agents)
        label = f"a vote of {k} " + ("(equal tokens)" if matched else "(fewer tokens)")
        if matched or k > 1:
            yield contrast(name, mine, label, pool.opening_vote(k), "equal tokens" if matched else "fewer tokens")


def voting_curve(pool: States) -> pd.DataFrame:
    """Self-consistency at every size, from one pool of samples."""
    rows = []
    for k in range(1, pool.agents + 1):
        votes = pool.opening_vote(k)
        estimate = mean_interval(votes.score, votes.cluster)
        rows.append((k, votes.tokens.mean(), estimate.mean, estimate.low, estimate.high))
    return pd.DataFrame(rows, columns=["samples", "tokens", "score", "low", "high"])
