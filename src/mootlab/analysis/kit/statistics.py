"""Intervals and paired tests. The question, or its group, is the unit: its seeds are not independent evidence.

With `anytime`, an interval is a confidence sequence: it holds however the number of questions came to be chosen.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import special

ALPHA, POWER, FOLDS = 0.05, 0.8, 5
ROUNDING = 1e-9  # a smaller difference is none
# The sequence is Robbins's normal mixture. It is tightest when the scores' squared deviations sum to about eight times
# this, as they do where a gap of five points is settled.
MIXTURE = 40


@dataclass(frozen=True)
class Estimate:
    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class Difference(Estimate):
    p: float
    questions: int
    error: float  # standard error
    alpha: float = ALPHA  # the chance that the interval misses
    anytime: bool = False
    limit: float = 1  # the largest that a difference can be
    skew: float = 0  # the third moment of the deviations, over their second
    sparse: bool = False  # on most questions the two sides agree

    def at(self, alpha: float) -> Self:
        """With its interval at another level. It holds zero whenever the test at that level finds no difference."""
        if not self.questions:
            return self
        half, lean = self._half(self.questions, alpha), 0.0
        if math.isfinite(self.limit) and not self.anytime:
            # Rare disagreements may not have shown yet, and those that have are a lower bound on their spread.
            half = max(half, self.sparse * math.log(2 / alpha) / self.questions)
            lean = self.sparse * special.ndtri(1 - alpha / 2) ** 2 / 2 * self.skew / self.questions
        low, high = max(-self.limit, self.mean - half + min(0, lean)), min(self.limit, self.mean + half + max(0, lean))
        if self.p >= alpha:
            low, high = min(low, 0.0), max(high, 0.0)
        return replace(
            self, alpha=alpha, low=low if low > -math.inf else math.nan, high=high if high < math.inf else math.nan
        )

    def questions_to_detect(self, gap: float, power: float = POWER) -> int:
        """How many questions would show a true difference of `gap` at this level, four times in five."""
        needed = 2.0
        while self._half(needed, self.alpha) + special.ndtri(power) * self._error(needed) > gap and needed < 1e9:
            needed *= 1.01
        return math.ceil(needed)

    def _error(self, questions: float) -> float:
        return self.error * math.sqrt(self.questions / questions)

    def _half(self, questions: float, alpha: float) -> float:
        if self.anytime:
            return _sequence(self._error(questions), questions, alpha, math.isfinite(self.limit))
        return (
            float(special.stdtrit(questions - 1, 1 - alpha / 2)) * self._error(questions) if questions > 1 else math.inf
        )


def _mixed(error: float, units: float, is_share: bool) -> tuple[float, float]:
    """The sum of squared deviations with the mixture's own, and that alone. Counts have theirs in their own scale."""
    squares = (units * error) ** 2
    own = MIXTURE * (1 if is_share else 4 * squares / units) or 1e-300
    return squares + own, own


def _sequence(error: float, units: float, alpha: float, is_share: bool) -> float:
    """Half the width of the confidence sequence."""
    total, own = _mixed(error, units, is_share)
    return math.sqrt(total * math.log(total / own / alpha**2)) / units


def mean_interval(values: pd.Series, clusters: pd.Series, anytime: bool = False) -> Estimate:
    """For scores or rates from 0 to 1: Wilson's interval, at the sample size that the clustering leaves.

    Missing values are left out, so a rate is pooled over the rows that it applies to.
    """
    values = values.dropna().astype(float)
    if values.empty:
        return Estimate(math.nan, math.nan, math.nan)
    mean, residuals, _ = _clustered(values, clusters)
    variance, units = float(residuals @ residuals) / len(values) ** 2, len(residuals)
    # A few graded scores that happen to agree prove little, so their size is bounded too.
    return _share(mean, variance, units, len(values) if values.isin([0, 1]).all() else units**2, anytime)


def t_interval(values: pd.Series, clusters: pd.Series, anytime: bool = False) -> Estimate:
    """For counts, times and the like: a cluster-robust t interval, which one cluster alone cannot give."""
    mean, residuals, _ = _clustered(values := values.dropna(), clusters)
    found = _count(mean, float(residuals @ residuals) / len(values) ** 2, len(residuals), anytime)
    return replace(found, low=np.maximum(found.low, 0)) if values.min() >= 0 else found


def macro_average(values: pd.Series, clusters: pd.Series, parts: pd.Series, is_share: bool, anytime: bool) -> Estimate:
    """The mean of the parts' means, such as those of data sets. A cluster may lie in several parts."""
    own, units = values.groupby(parts), clusters.nunique()
    mean = float(own.mean().mean())
    if anytime:  # each part stopped at its own time, so each has its own sequence, at its share of the chance to miss
        halves = []
        for _, rows in own:
            residuals = _clustered(rows, clusters)[1]
            error = math.sqrt(residuals @ residuals) / len(rows)
            halves.append(_sequence(error, len(residuals), ALPHA / own.ngroups, is_share))
        low, high = mean - float(np.mean(halves)), mean + float(np.mean(halves))
        return Estimate(mean, max(0.0, low), min(1.0, high)) if is_share else Estimate(mean, low, high)
    residuals = (values - own.transform("mean")) / own.transform("size") / own.ngroups
    variance = float((residuals.groupby(clusters).sum() ** 2).sum())
    most = own.ngroups**2 / (1 / own.size()).sum()  # what independent rows would be worth
    return _share(mean, variance, units, most, anytime) if is_share else _count(mean, variance, units, anytime)


def _share(mean: float, variance: float, units: int, largest_size: float, anytime: bool) -> Estimate:
    if anytime:
        half = _sequence(math.sqrt(variance), units, ALPHA, is_share=True)
        return Estimate(mean, max(0.0, mean - half), min(1.0, mean + half))
    size, z = (
        min(largest_size, mean * (1 - mean) / variance if variance > 1e-18 else units),
        special.ndtri(1 - ALPHA / 2),
    )
    centre = (mean * size + z**2 / 2) / (size + z**2)
    half = z * math.sqrt(size * mean * (1 - mean) + z**2 / 4) / (size + z**2)
    return Estimate(mean, max(0.0, min(mean, centre - half)), min(1.0, max(mean, centre + half)))


def _count(mean: float, variance: float, units: int, anytime: bool) -> Estimate:
    error = math.sqrt(variance * units / (units - 1)) if units > 1 else math.nan
    half = _sequence(error, units, ALPHA, False) if anytime else special.stdtrit(units - 1, 1 - ALPHA / 2) * error
    return Estimate(mean, mean - half, mean + half)


def paired(differences: pd.Series, clusters: pd.Series, limit: float = 1, anytime: bool = False) -> Difference:
    """The mean of paired differences, with a cluster-robust t interval that stays within `limit` of zero.

    As in Agresti and Min's interval, half an imagined disagreement is added each way, so that conditions that never
    disagreed do not get an interval of zero width. With one right-or-wrong score a question, p is McNemar's, exact.
    Counts and costs have no `limit`, and get the plain t interval.
    """
    differences = differences.dropna().astype(float)
    differences = differences.mask(differences.abs() < ROUNDING, 0)
    if differences.empty:
        return Difference(math.nan, math.nan, math.nan, 1.0, 0, math.nan)
    mean, residuals, sums = _clustered(differences, clusters)
    units, rows, squares = len(sums), len(differences), float(residuals @ residuals)
    largest, is_share = float(differences.abs().max()) or 1.0, math.isfinite(limit)
    error = math.sqrt(squares + (largest**2 * rows / units if is_share else squares / max(1, units - 1))) / rows
    moved = sums[np.abs(sums) > ROUNDING]
    if anytime:
        total, own = _mixed(error, units, is_share)
        p = math.sqrt(total / own) * math.exp(-((units * mean) ** 2) / total / 2)
    elif len(moved) == 0 or np.allclose(np.abs(moved), abs(moved[0])):
        p = 2 * special.bdtr(int(min((moved > 0).sum(), (moved < 0).sum())), len(moved), 0.5)
    else:
        # No test of signs can do better than every question that moved having moved the same way.
        p = max(2 * special.stdtr(units - 1, -abs(mean) / (error or 1e-300)), 2.0 ** (1 - len(moved)))
    shape = {"skew": float((residuals**3).sum()) / (squares or 1) * units / rows, "limit": limit}
    found = Difference(
        mean, mean, mean, min(1.0, float(p)), units, error, ALPHA, anytime, sparse=len(moved) < units / 2, **shape
    )
    return found.at(ALPHA)


def _clustered(values: pd.Series, clusters: pd.Series) -> tuple[float, np.ndarray, np.ndarray]:
    """The mean, and each cluster's residual and total."""
    codes = pd.factorize(clusters.loc[values.index])[0]
    sums, sizes = np.bincount(codes, values.to_numpy()), np.bincount(codes)
    mean = float(values.mean())
    # A cluster with most of the rows pulls the mean to itself, which hides its residual. Equal clusters get 1.
    leverage = (1 - 1 / len(sizes)) / (1 - sizes / len(values)) if len(sizes) > 1 else 1
    return mean, leverage * (sums - mean * sizes), sums


def detectable(questions: int, disagreement: float) -> float:
    """The smallest true difference that shows four times in five, if scores differ on this share of the questions."""
    reach = float(special.ndtri(1 - ALPHA / 2) + special.ndtri(POWER))
    return min(1.0, reach * math.sqrt(disagreement / questions))


def questions_to_settle(gap: float, disagreement: float, comparisons: int) -> int:
    """Where a study that stops itself would do so half the time, if the difference has to clear `gap`."""
    one = Difference(0, 0, 0, 1, 1, math.sqrt(disagreement), ALPHA / comparisons, anytime=True)
    return one.questions_to_detect(gap, power=0.5)


def folds(clusters: pd.Series) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The positions to fit on and to hold out, for each fold. No cluster is on both sides."""
    from sklearn.model_selection import GroupKFold

    groups, names = clusters.factorize()
    return GroupKFold(min(FOLDS, len(names))).split(groups, groups=groups)
