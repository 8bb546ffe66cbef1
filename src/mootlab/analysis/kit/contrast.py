"""The one paired comparison, with its correction and its verdict."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from mootlab.analysis.kit.statistics import ALPHA, Difference
from mootlab.study.tables import RETRY

KEYS = ["item_id", "seed", "perm_seed"]
NOT_ITS_FAULT = ["no_peers", "ungraded"]  # the set-up or the grader failed, and not the method


@dataclass(frozen=True, repr=False)
class Contrast:
    a: str
    b: str
    difference: Difference  # a minus b
    unfinished: int = 0  # episodes left to retry, on either side
    among: int = 1  # comparisons made together
    cannot_differ: bool = False  # both sides make the same calls and decide alike
    lower_is_better: bool = False
    margin: float = 0
    primary: bool = True

    @property
    def p_adjusted(self) -> float:
        return min(1.0, self.among * self.difference.p)

    @property
    def verdict(self) -> str:
        gap = self.difference
        if self.cannot_differ or (not self.unfinished and -self.margin < gap.low <= gap.high < self.margin):
            return "same"
        if self.unfinished or not gap.low * gap.high > 0:
            return "can't tell"
        return "better" if (gap.mean > 0) != self.lower_is_better else "worse"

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
            "level": 1 - gap.alpha,
        }


def corrected[C: Contrast](contrasts: Sequence[C], planned: int = 0) -> list[C]:
    """The primary ones share one chance in twenty of any interval's missing, and so do the others (Bonferroni).

    A study that stops itself has `planned` its primary ones.
    """
    counts = Counter(each.primary for each in contrasts if not each.cannot_differ)
    counts[True] = max(counts[True], planned)
    return [
        each
        if each.cannot_differ
        else replace(each, among=counts[each.primary], difference=each.difference.at(ALPHA / counts[each.primary]))
        for each in contrasts
    ]


def is_anytime(rows: pd.DataFrame) -> bool:
    """Whether they are from a study that stops itself."""
    return "anytime" in rows and bool(rows["anytime"].any())


def flagged(rows: pd.DataFrame) -> pd.DataFrame:
    """With the two flags that pairing needs, from the episodes' status if they have one."""
    status = rows.status if "status" in rows else pd.Series("ok", rows.index)
    return rows.assign(unfinished=status.isin(RETRY), excused=status.isin(NOT_ITS_FAULT))


def pairs_of(mine: pd.DataFrame, theirs: pd.DataFrame, on: Sequence[str] = KEYS) -> pd.DataFrame:
    """Flagged rows side by side, with `_b` after their columns. A pair with only one side excused is left out."""
    pairs = mine.merge(theirs, on=list(on), suffixes=("", "_b"))
    if pairs.empty:  # runs with different seeds still share their questions
        pairs = mine.merge(theirs, on=[key for key in on if key not in KEYS[1:]], suffixes=("", "_b"))
    return pairs[pairs.excused == pairs.excused_b]
