"""Means and paired differences of any column, with intervals that take the question as the unit."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

import pandas as pd

from mootlab.analysis.kit.contrast import KEYS, Contrast, corrected, flagged, is_anytime, pairs_of
from mootlab.analysis.kit.frame import Frame, flat
from mootlab.analysis.kit.statistics import mean_interval, paired, t_interval
from mootlab.errors import InputError, unknown
from mootlab.study.schema import MARGIN

Names = str | Sequence[str]
Against = str | Mapping[str, str] | Iterable[tuple[str, str]] | None
_COST = re.compile("seconds|latency|tokens|calls|turns|money|cost")  # these are no shares, even when they are small
NOT_ZERO = " The gap is not zero, but it lies within the margin."
GAP = ["difference", "low", "high", "p", "p_adjusted", "verdict", "questions", "level"]


def estimates(data: pd.DataFrame, measures: Names = "score", by: Names = "condition") -> Frame:
    """The mean of each measure in each group, with its 95% interval.

    Rows of one question, such as its seeds, are not independent evidence. The column `cluster`, or else `item_id`,
    says which those are. Missing values are left out, so a rate is pooled over the rows that it applies to.

    Returns:
        A row for each group and measure, with `estimate`, `low`, `high`, and the `rows` and `questions` behind it.

    Example:
        estimates(result.episodes, ["score", "calls"], by="condition")
    """
    measures, by = listed(measures), listed(by)
    data, bounded = prepared(data, measures, by)
    found, anytime = [], is_anytime(data)
    for labels, rows in _groups(data[list(dict.fromkeys([*by, *measures, "cluster"]))], by):
        for measure in (measure for measure in measures if rows[measure].count()):
            values = rows[measure].dropna()
            mean = (mean_interval if bounded[measure] else t_interval)(values, rows.cluster, anytime)
            found.append((*labels, measure, *vars(mean).values(), len(values), rows.cluster[values.index].nunique()))
    table = pd.DataFrame(found, columns=[*by, "measure", "estimate", "low", "high", "rows", "questions"])
    ordered = data[by].select_dtypes("category").dtypes.to_dict()
    return Frame(
        table.astype(ordered).sort_values(list(ordered), kind="stable", ignore_index=True) if ordered else table
    )


def contrasts(
    data: pd.DataFrame,
    measures: Names = "score",
    against: Against = None,
    by: Names = (),
    *,
    compare: str = "condition",
    on: Names = (),
    lower_is_better: Names | bool = (),
    margin: float | None = None,
) -> Frame:
    """Differences paired by question and seed, each with a verdict that allows for all the others in the table.

    Args:
        against: The baseline of all the others; a dict from each to its baseline; a list of pairs; or None for
            every pair.
        by: Columns within whose groups the comparisons are made.
        compare: The column that holds what is compared.
        on: More columns to pair on. The differences are pooled over them.
        lower_is_better: The measures, such as tokens, in which less wins.
        margin: An interval that lies within it is `same`. For shares it is the study's, or two points; else none.

    Returns:
        A row for each group, pair and measure, with `difference`, `low`, `high`, `p`, `p_adjusted` and `verdict`.
        The intervals share one chance in twenty of missing, so each is at the `level` given.

    Example:
        contrasts(result.episodes, "score", against="vote")
    """
    measures, by, on = listed(measures), listed(by), listed(on)
    for_shares = data.attrs.get("margin", MARGIN)
    lower = measures if lower_is_better is True else listed(lower_is_better or ())
    for name in (name for name in lower if name not in measures):
        raise InputError(f"lower_is_better: {unknown('measure', name, measures)}")
    if "item_id" not in (data := flat(data)):
        if not on or on[0] not in data:
            raise InputError("Rows are paired by the column `item_id`, which the table lacks. Name another under `on`.")
        data = data.assign(item_id=data[on[0]])
    data, bounded = prepared(data, measures, [*by, *on, compare])
    keys = [*(key for key in KEYS if key in data), *on]
    _require_one_row_each(data, [*by, compare, *keys], measures)
    if {"expected_score", "tie", "score"} <= {*data} and (data.score - data.expected_score)[
        data.tie.eq(False)
    ].abs().sum() == 0:
        data["score"] = data.expected_score  # a tie counts as its mean, unless the scores are no longer the run's
    data, wanted = flagged(data), _pairs(against, data[compare].unique().tolist(), compare)
    needed = list(dict.fromkeys([*keys, *measures, "cluster", "unfinished", "excused"]))
    labels, found, anytime = [], [], is_anytime(data)
    for group, rows in _meetings(data, by):
        sides = {name: own[needed] for name, own in rows.groupby(compare, sort=False)}
        hosts = set(rows[compare][~rows.guest])
        for a, b in (pair for pair in wanted if sides.keys() >= set(pair) and hosts & set(pair)):
            pairs = pairs_of(sides[a], sides[b], keys)
            for measure in measures:
                limit, own = (1, for_shares) if bounded[measure] else (math.inf, 0)
                gap = paired(pairs[measure] - pairs[f"{measure}_b"], pairs.cluster, limit, anytime)
                if gap.questions:
                    unfinished = int((pairs.unfinished | pairs.unfinished_b).sum())
                    judged: dict[str, Any] = {
                        "lower_is_better": measure in lower,
                        "margin": own if margin is None else margin,
                    }
                    found.append(Contrast(a, b, gap, unfinished, **judged))
                    labels.append((*group, a, b, measure))
    table = [(*own, *map(each.row().get, GAP)) for own, each in zip(labels, corrected(found), strict=True)]
    gaps = Frame(table, columns=[*by, compare, "against", "measure", *GAP])
    gaps.attrs["shares"] = [measure for measure in measures if bounded[measure]]
    return gaps


def in_words(gaps: pd.DataFrame, percent: bool | None = None) -> list[str]:
    """A sentence for each row of `contrasts`. Differences between shares are in points, unless `percent` says."""
    *by, compare = gaps.columns[: gaps.columns.get_loc("against")]
    sentences = []
    for row in gaps.to_dict("records"):
        points = row["measure"] in gaps.attrs.get("shares", ["score"]) if percent is None else percent
        gap, low, high = (f"{100 * row[key]:+.1f}" if points else f"{row[key]:+,.2f}" for key in GAP[:3])
        where = "".join(f", with {key} {row[key]}" for key in by if pd.notna(row[key]))
        interval = f" ({level_of(row['level'])} interval {low} to {high})" if math.isfinite(row["low"]) else ""
        sentences.append(
            f"{row[compare]} against {row['against']}, in {row['measure'].replace('_', ' ')}{where}: "
            f"{row['verdict']}. {gap}{' points' * points}{interval}, with n = {row['questions']:,}."
            + NOT_ZERO
            * (row["verdict"] == "same" and row["low"] * row["high"] > 0)
        )
    return sentences


def level_of(level: float) -> str:
    """With enough decimals to tell it from certainty."""
    return f"{100 * level:.{max(1, math.ceil(-math.log10(100 * (1 - level))) + 1)}f}".rstrip("0").rstrip(".") + "%"


def in_common(data: pd.DataFrame, among: Names = "condition", by: Names = ()) -> pd.DataFrame:
    """In a study that stops itself, the rows of the questions that all rivals met. Ranks on others would mislead."""
    if not is_anytime(data):
        return data
    groups = data.groupby(listed(by), dropna=False).ngroup() if by else pd.Series(0, data.index)
    rivals = data.groupby(listed(among), dropna=False).ngroup() if among else groups
    return data[
        rivals.groupby([groups, data.cluster]).transform("nunique") == rivals.groupby(groups).transform("nunique")
    ]


def summarise(episodes: pd.DataFrame, by: Names = "condition") -> Frame:
    """Each group's score with its interval, its mean calls and tokens, and its failures."""
    groups = episodes.assign(tokens=episodes.prompt_tokens + episodes.completion_tokens, failed=episodes.status != "ok")
    facts = groups.groupby(listed(by), sort=False, dropna=False).agg(
        questions=("item_id", "nunique"), calls=("calls", "mean"), tokens=("tokens", "mean"), failed=("failed", "sum")
    )
    if "money" in episodes:
        facts.insert(3, "money", groups.groupby(listed(by), sort=False, dropna=False).money.mean())
    scores = estimates(episodes, "score", by).set_index(by)[["estimate", "low", "high"]].astype(float)
    return Frame(scores.rename(columns={"estimate": "score"}).reindex(facts.index).join(facts))


def listed(names: Names | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def _groups(data: pd.DataFrame, by: list[str]) -> Iterator[tuple[tuple[Any, ...], pd.DataFrame]]:
    return iter(data.groupby(by, sort=False, dropna=False) if by else [((), data)])


def _meetings(data: pd.DataFrame, by: list[str]) -> Iterator[tuple[tuple[Any, ...], pd.DataFrame]]:
    """The groups. Rows that lack a value, as `cot` lacks rounds, also join each group that agrees on the rest."""
    groups = list(_groups(data, by))
    lacking = [(group, rows) for group, rows in groups if pd.isna(list(group)).any()]
    for group, rows in groups:
        guests = (
            own.assign(guest=True)
            for other, own in lacking
            if own is not rows
            and all(pd.isna(a) or (pd.notna(b) and a == b) for a, b in zip(other, group, strict=True))
        )
        yield group, pd.concat([rows.assign(guest=False), *guests])


def prepared(data: pd.DataFrame, measures: list[str], labels: list[str]) -> tuple[pd.DataFrame, dict[str, bool]]:
    """The rows with their cluster and their measures as numbers, and which of those are shares."""
    data = flat(data)
    if "tokens" in measures and "tokens" not in data and "prompt_tokens" in data:
        data = data.assign(tokens=data.prompt_tokens + data.completion_tokens)
    for name in (name for name in [*measures, *labels] if name not in data):
        raise InputError(unknown("column", name, map(str, data.columns)))
    try:
        data = data.astype(dict.fromkeys(measures, float))
    except TypeError, ValueError:
        raise InputError(f"A measure must be a column of numbers, which {' or '.join(measures)} is not.") from None
    if "cluster" not in data:
        data = data.assign(cluster=data.get("item_id", data.index))
    return data, {name: not _COST.search(str(name)) and data[name].dropna().between(0, 1).all() for name in measures}


def _require_one_row_each(data: pd.DataFrame, keys: list[str], measures: list[str]) -> None:
    if (repeated := data.duplicated(keys, keep=False)).any():
        first = next(iter(data[repeated].groupby(keys, dropna=False)))[1].drop(columns=measures)
        varying = [str(name) for name, column in first.items() if column.astype(str).nunique() > 1]
        raise InputError(
            f"Several rows have the same {', '.join(keys)}, so they cannot be paired. Name the column that tells them "
            f"apart under `by`, or under `on` to pool over it. They differ in: {', '.join(varying[:8]) or 'nothing'}."
        )


def _pairs(against: Against, names: list[Any], what: str) -> list[tuple[Any, Any]]:
    if against is None:
        return list(combinations(names, 2))
    if isinstance(against, Mapping):
        pairs = list(against.items())
    elif isinstance(against, str) or not isinstance(against, Iterable):
        pairs = [(name, against) for name in names]
    else:
        pairs = list(against)
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
        raise InputError('`against` is one name, a dict such as {"ring": "vote"}, or a list of such pairs.')
    for name in (name for pair in pairs for name in pair if name not in names):
        raise InputError(unknown(what, name, map(str, names)))
    return [(a, b) for a, b in pairs if a != b]
