"""Plots of the tables that `estimates` and `contrasts` give, or of any like them.

Each takes `ax=`, colours by seaborn's palette unless given a `palette`, and returns its axes. Columns `low` and
`high` are drawn as intervals. `percent` shows shares as percentages and their differences as points; it is True,
False or a list of measures, and by default holds for `score` alone.
"""

import math
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from mootlab.analysis.kit.canvas import PLAIN_TEXT, WIDTH, axes_for, new_figure
from mootlab.analysis.kit.frame import flat
from mootlab.analysis.kit.labels import (
    LONGEST_LABEL,
    Percent,
    add_legend,
    as_heading,
    is_percent,
    label_axis,
    label_costs,
    legend_title,
    levels_of,
)
from mootlab.analysis.kit.tables import estimates
from mootlab.errors import InputError, unknown

GREY, MARKERS, SCORE = "0.5", "osD^vP*X", ("score",)
VERDICTS = {"better": 0, "worse": 3}  # places in the palette
MOST_LABELS = 40
UNSET = "not set"  # labels a row that lacks a setting, as a baseline does in a grid


@mpl.rc_context(PLAIN_TEXT)
def dotplot(
    data: pd.DataFrame,
    y: str | Sequence[str] = "condition",
    hue: str | None = None,
    *,
    x: str | None = None,
    percent: Percent = SCORE,
    palette: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """A dot and its interval for each row, on a line for each value of `y`. Several columns in `y` are joined.

    Example:
        dotplot(contrasts(result.episodes, against="vote"), y="condition", hue="verdict")
    """
    names = [y] if isinstance(y, str) else list(y)
    table, x = _one_row_each(*_checked(data, x, *names, hue), [*names, hue])
    if table.empty:
        return axes_for(ax, 1)
    label = _joined(table, y)
    lines = levels_of(label) + [UNSET] * label.hasnans
    crowded = hue not in (None, "verdict", *names)
    side_by_side = len(levels_of(table[hue])) + table[hue].hasnans if hue and crowded else 1
    wrapped = [textwrap.fill(str(line), LONGEST_LABEL) for line in lines]
    ax = axes_for(ax, _height(len(lines), max(side_by_side, *(1.5 * (1 + text.count("\n")) for text in wrapped))))
    table, drawn = table.assign(_line=pd.Index(lines).get_indexer(label) % len(lines)), []
    for place, (name, rows, look) in enumerate(_by_hue(table, hue, palette)):
        heights = rows._line + (0.7 * ((place + 0.5) / side_by_side - 0.5) if crowded else 0)
        if "low" in rows:
            ax.hlines(heights, rows.low, rows.high, color=look["color"], linewidth=1.1)
        drawn += ax.plot(rows[x], heights, linestyle="", markersize=5, label=name, **look)
    for line in range(1, len(lines)) if side_by_side > 1 else ():
        ax.axhline(line - 0.5, color="0.9", linewidth=0.6, zorder=0)
    if x == "difference":
        ax.axvline(0, color="black", linewidth=0.7, zorder=0)
    elif "low" not in table:
        ax.axvline(0, color="0.9", linewidth=0.7, zorder=0)  # dots alone would magnify any gap between them
    ax.set_yticks(range(len(lines)), wrapped)
    ax.set_ylim(len(lines) - 0.5, -0.5)
    label_axis(ax.xaxis, table, x, percent)
    return add_legend(ax, drawn, hue)


@mpl.rc_context(PLAIN_TEXT)
def curveplot(
    data: pd.DataFrame,
    x: str,
    y: str | None = None,
    hue: str | None = "condition",
    *,
    percent: Percent = SCORE,
    palette: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """A line for each value of `hue`, with its interval as a band.

    Example:
        curveplot(estimates(result.turns, "score", by=["condition", "round"]), x="round")
    """
    table, y = _one_row_each(*_checked(data, y, x, hue), [x, hue])
    ax, drawn = axes_for(ax, 3.4), []
    if table.empty:
        return ax
    for name, rows, look in _by_hue(table.sort_values(x, kind="stable"), hue, palette, table):
        if len(rows) and rows[x].isna().all():  # a baseline holds at every `x`
            drawn.append(ax.axhline(rows[y].mean(), color=look["color"], linestyle=":", label=name))
            continue
        rows = rows.dropna(subset=x).infer_objects()
        # Markers are hollow and differ, so that curves that coincide all show.
        drawn += ax.plot(rows[x], rows[y], label=name, fillstyle="none", markevery=max(1, len(rows) // 10), **look)
        if "low" in rows:
            ax.fill_between(rows[x], rows.low, rows.high, color=look["color"], alpha=0.15, linewidth=0)
    steps = table[x].dropna().infer_objects()
    if pd.api.types.is_numeric_dtype(steps) and (steps % 1 == 0).all() and steps.max() > 0:
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    ax.set_xlabel(as_heading(x))
    label_axis(ax.yaxis, table, y, percent)
    return add_legend(ax, drawn, hue)


@mpl.rc_context(PLAIN_TEXT)
def costplot(
    data: pd.DataFrame,
    hue: str | Sequence[str] = "condition",
    *,
    x: str | None = None,
    curve: pd.DataFrame | None = None,
    frontier: bool = False,
    palette: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Score against cost, with a point for each row. `curve` is drawn in grey, a line for each of its `label`s.

    The cost is `money` if the table has it, and otherwise `tokens`. The `frontier` joins the points that no other
    beats in both score and cost.

    Example:
        costplot(result.summary(), curve=result.voting_curve())
    """
    if "measure" in (table := flat(data)):  # from `estimates`, with a row for the score and one for the cost
        labels = list(table.columns[: table.columns.get_loc("measure")])
        costs = table.pivot(index=labels, columns="measure", values="estimate")
        table = table[table.measure == "score"].drop(columns=["measure", "estimate"]).join(costs, on=labels)
    x = x or ("money" if "money" in table and table.money.gt(0).any() else "tokens")
    table, y = _checked(table, None, x, *([hue] if isinstance(hue, str) else hue))
    _require_one_data_set(table, [] if frontier else [hue] if isinstance(hue, str) else hue)
    curve = _curves_behind(table, curve)
    if "pool" in curve and "condition" in table:
        table = table[~table.condition.isin(curve.pool)]
    table, hue = (table, hue) if isinstance(hue, str) else (table.assign(condition=_joined(table, hue)), "condition")
    table = table.dropna(subset=y)
    ax, drawn = axes_for(ax, max(3.8, 0.22 * len(table))), []
    lines = curve.groupby("label", sort=False) if len(curve) else ()
    for number, (name, rows) in enumerate(lines):
        if not str(name).startswith("adaptive"):  # its band would lie on that of plain voting
            ax.fill_between(rows[x], rows.low, rows.high, color=GREY, alpha=0.12, linewidth=0)
        drawn += ax.plot(rows[x], rows[y], ["-", "--", ":", "-."][number % 4], color=GREY, label=name)
    taken: Counter[tuple[float, float]] = Counter()
    for name, rows, look in _by_hue(table, hue, palette):
        if rows.empty:
            continue
        if (rows[x] == 0).all():  # a logarithmic axis has no place for it
            drawn.append(ax.axhline(rows[y].mean(), color=look["color"], linestyle=":", label=name))
            continue
        if "low" in rows:
            ax.vlines(rows[x], rows.low, rows.high, color=look["color"], linewidth=1.1)
        places = {*zip(np.log(rows[x].clip(lower=1e-12)) // 0.03, rows[y] // 0.01, strict=True)}
        # Points that coincide are drawn one around another.
        size = 8 + 4 * max((taken[place] for place in places), default=0)
        taken.update(places)
        drawn += ax.plot(rows[x], rows[y], linestyle="", markersize=size, fillstyle="none", mew=1.4, label=name, **look)
    if frontier:
        ordered = table[table[x] > 0].sort_values([x, y], ascending=[True, False])
        best = ordered[ordered[y] > ordered[y].cummax().shift(fill_value=-math.inf)]
        look = {"color": "black", "linewidth": 0.8, "marker": ".", "zorder": 1}
        drawn += ax.step(best[x], best[y], where="post", label="frontier", **look)
    costs = pd.concat([table[x], curve.get(x, table[x])])
    if len(costs := costs[costs > 0]) and costs.max() > 4 * costs.min():
        ax.set_xscale("log")
    label_costs(ax, x)
    label_axis(ax.yaxis, table, y, True)
    return add_legend(ax, drawn, hue)


@mpl.rc_context(PLAIN_TEXT)
def heatmap(
    data: pd.DataFrame,
    x: str,
    y: str = "condition",
    value: str | None = None,
    *,
    percent: Percent = SCORE,
    palette: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """A cell for each pair of `x` and `y`, shaded by the mean of its rows' `value`.

    Example:
        heatmap(result.episodes, x="item_id", y="condition", value="score")
    """
    table, value = _checked(data, value, x, y)
    if table.empty or table[value].isna().all():
        return axes_for(ax, 1)
    _require_one_data_set(table, [x, y])
    cells = (
        table.pivot_table(value, y, x).reindex(index=levels_of(table[y]), columns=levels_of(table[x])).dropna(how="all")
    )
    ax, shares = axes_for(ax, 0.6 + _height(len(cells), 3)), is_percent(table, value, percent)
    numbered, named = cells.shape[1] <= 12, cells.shape[1] <= MOST_LABELS
    scale = {"center": 0} if value == "difference" else {"vmin": 0, "vmax": 1} if shares else {}
    shades = palette or ("vlag_r" if value == "difference" else sns.light_palette(sns.color_palette()[0], as_cmap=True))
    text = {"annot": numbered, "fmt": ".0%" if shares else ".3g", "xticklabels": named, "yticklabels": True}
    bar = {"cbar": not numbered, "cbar_kws": {"format": PercentFormatter(1) if shares else None}}
    sns.heatmap(cells.astype(float), cmap=shades, linewidths=0.5 * named, ax=ax, **scale, **text, **bar)
    ax.set(xlabel=as_heading(x), ylabel="" if y == "condition" else as_heading(y))
    ax.set_yticks(ax.get_yticks(), [textwrap.fill(str(name), LONGEST_LABEL) for name in cells.index], rotation=0)
    return ax


@mpl.rc_context(PLAIN_TEXT)
def panels(
    plot: Callable[..., Axes],
    table: pd.DataFrame,
    col: str | Sequence[str] = "measure",
    share: bool | None = None,
    **options: Any,
) -> Figure:
    """One of these plots for each value of `col`, side by side, with the same colours and one legend.

    They `share` one scale, unless each shows another measure. A row with no value of `col` is in every panel.

    Example:
        panels(dotplot, estimates(result.episodes, ["score", "tokens"]), col="measure")
    """
    if (table := flat(table)).empty:
        return new_figure(1)
    if not isinstance(col, str):
        table, col = table.assign(panel=_joined(table, col)), "panel"
    if not isinstance(options.get("hue", ""), str | None):
        table, options = table.assign(condition=_joined(table, options["hue"])), options | {"hue": "condition"}
    _checked(table, col)
    dots, hue, y = plot is dotplot, options.get("hue", "condition"), options.get("y", "condition")
    shared = [name for name in (hue, y if dots else None) if isinstance(name, str) and name in table]
    table = table.assign(**{name: pd.Categorical(table[name], levels_of(table[name])) for name in shared})
    values = levels_of(table[col])
    columns = min(4 if dots else 3, len(values))
    rows, lines = math.ceil(len(values) / columns), len(table[y].drop_duplicates()) if dots else 0
    crowd = len(levels_of(table[hue])) if "hue" in options and hue else 1
    wraps = dots and _joined(table, y).astype(str).str.len().max() > LONGEST_LABEL
    height = _height(lines, max(crowd, 4 * wraps)) + 0.5 if dots else 3
    figure = new_figure(rows * height, max(WIDTH, 2.2 * columns) + 1.5 * wraps)
    share = plot is not heatmap and (col != "measure" if share is None else share)
    grid = figure.subplots(rows, columns, squeeze=False, sharex=share, sharey=isinstance(y, str) if dots else share)
    keys: dict[str, Any] = {}
    for ax, value in zip(grid.flat, values, strict=False):
        plot(table[table[col].isin([value]) | table[col].isna()], ax=ax, **options)
        if col != "measure":
            ax.set_title(textwrap.fill(str(value) if isinstance(value, str) else f"{col} {value}", 90 // columns))
        if legend := ax.get_legend():
            keys |= zip((text.get_text() for text in legend.texts), legend.legend_handles, strict=True)
            legend.remove()
    for ax in grid.flat[len(values) :]:
        ax.set_visible(False)
    for ax in grid.flat[max(0, len(values) - columns) : len(values)]:  # each has none beneath it
        ax.tick_params(axis="x", labelbottom=True)
    if keys:
        across = max(1, min(len(keys), 110 // (6 + max(map(len, keys)))))
        figure.legend(keys.values(), keys, loc="outside lower center", ncols=across, title=legend_title(hue))
        figure.set_figheight(figure.get_figheight() + 0.2 * math.ceil(len(keys) / across))
    return figure


def _checked(table: pd.DataFrame, value: str | None, *columns: str | None) -> tuple[pd.DataFrame, str]:
    """The table with its index as columns, and the column that holds what is drawn."""
    table = flat(table)
    value = value or next((name for name in ("difference", "estimate", "rate") if name in table), "score")
    for name in (name for name in (value, *columns) if name and name not in table and not table.empty):
        raise InputError(unknown("column", name, map(str, table.columns)))
    return table, value


def _require_one_data_set(table: pd.DataFrame, shown: Sequence[str]) -> None:
    """Of a summary. Raw rows are averaged, as the plot's own description says."""
    if "low" in table and "dataset" in table and "dataset" not in shown and table.dataset.nunique() > 1:
        raise InputError('This would mix several data sets. Choose one, or use `panels(PLOT, table, "dataset", ...)`.')


def _one_row_each(table: pd.DataFrame, value: str, places: list[str | None]) -> tuple[pd.DataFrame, str]:
    """Several raw rows in one place are drawn as their mean and its interval."""
    by = list(dict.fromkeys(filter(None, places)))
    if len(table) and not pd.api.types.is_numeric_dtype(table[value].infer_objects()):
        raise InputError(f"{value} is not a column of numbers. A dot plot has numbers along `x`, and labels along `y`.")
    if table.empty or not table.duplicated(by).any():
        return table, value
    if "low" not in table:
        return estimates(table, value, by), "estimate"
    varying = ", ".join(name for name in _telling_apart(table, value) if name not in by)
    raise InputError(f"Several rows have the same {' and '.join(by)}. Give `hue` or `panels` one of: {varying}.")


def _telling_apart(table: pd.DataFrame, value: str) -> list[str]:
    """The columns of labels, which stand before `value`, in which the rows differ."""
    return [name for name in table.loc[:, :value].columns[:-1] if table[name].nunique() > 1]


def _curves_behind(table: pd.DataFrame, curves: pd.DataFrame | None) -> pd.DataFrame:
    """Those of the table's own data sets and models, each under a label of its own."""
    curves = pd.DataFrame() if curves is None else flat(curves)
    if "pool" not in curves:
        return curves.assign(label=curves.get("label", "curve"))
    for axis in curves.loc[:, :"pool"].columns[:-1].intersection(table.columns):
        curves = curves[curves[axis].isin(table[axis]) | curves[axis].isna()]
    return curves.assign(label=_joined(curves, ["label", *_telling_apart(curves, "pool")]))


def _joined(table: pd.DataFrame, names: str | Sequence[str]) -> pd.Series:
    """One label for each row, from several columns. A number comes after its column's name."""
    if isinstance(names, str):
        return table[names]
    _checked(table, table.columns[0], *names)

    def label(row: dict[str, Any]) -> str:
        words = {key: own if isinstance(own, str) else f"{key} {own}" for key, own in row.items() if pd.notna(own)}
        against = words.pop("against", "")
        return ", ".join(words.values()) + f" vs {against}" * bool(against)

    return pd.Series(
        map(label, table[list(names)].astype(object).to_dict("records")) if names else "", table.index, str
    )


def _height(lines: int, side_by_side: float) -> float:
    return max(1.8, 0.9 + lines * max(0.28, 0.1 * side_by_side + 0.08))


def _by_hue(
    table: pd.DataFrame, hue: str | None, palette: Any, ordered_as: pd.DataFrame | None = None
) -> Iterator[tuple[str | None, pd.DataFrame, dict[str, Any]]]:
    """Each value of `hue`, with its rows, and its colour and marker."""
    if hue is None:
        yield None, table, {"color": sns.color_palette(palette)[0], "marker": "o"}
        return
    levels = levels_of((table if ordered_as is None else ordered_as)[hue])
    chosen = palette if isinstance(palette, dict) else {}
    colours = sns.color_palette(None if chosen else palette, max(len(levels), 4 * (hue == "verdict")))
    for place, level in enumerate(levels):
        look = {"color": colours[place], "marker": MARKERS[place % len(MARKERS)]}
        if hue == "verdict":
            neutral = "black" if level == "same" else GREY
            look = {"color": colours[VERDICTS[level]] if level in VERDICTS else neutral, "marker": "o"}
        yield str(level), table[table[hue] == level], look | {"color": chosen.get(level, look["color"])}
    if table[hue].hasnans:
        yield UNSET, table[table[hue].isna()], {"color": GREY, "marker": "o"}
