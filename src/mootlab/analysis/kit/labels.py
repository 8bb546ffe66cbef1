"""The words on a plot: its axes and its legend."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

Percent = bool | Sequence[str]
LONGEST_LABEL = 40


def label_axis(axis: Any, table: pd.DataFrame, column: str, percent: Percent) -> None:
    measures, shares = _measure(table, column), is_percent(table, column, percent)
    name = measures[0] if len(measures) == 1 else column
    if column == "difference":
        name = f"difference{f' in {name}' * (len(measures) == 1)}{' (points)' * shares}"
    if shares:
        points = column == "difference"
        axis.set_major_formatter(lambda value, _: f"{np.round(100 * value, 6) + 0:g}{'' if points else '%'}")
    axis.set_label_text(as_heading(name))


def label_costs(ax: Axes, unit: str) -> None:
    inches = 0.7 * ax.get_position().width * ax.figure.get_figwidth()
    if ax.get_xscale() == "log":
        decade = inches / np.ptp(np.log10(ax.get_xlim()))
        steps = (1, 2, 5) if decade > 1.3 else (1, 3) if decade > 0.7 else (1,)
        ax.xaxis.set(major_locator=LogLocator(subs=steps), minor_formatter=NullFormatter())
    else:
        ax.xaxis.set_major_locator(MaxNLocator(max(3, int(1.8 * inches))))
    scale = 1000 if unit == "money" else 1
    ax.xaxis.set_major_formatter(lambda at, _: f"{scale * at:,.0f}" if scale * at >= 100 else f"{scale * at:.3g}")
    ax.set_xlabel(f"{as_heading(unit)} per {'1,000 questions' if unit == 'money' else 'question'}")


def add_legend(ax: Axes, drawn: list[Any], hue: str | None) -> Axes:
    """The labels are given outright, since matplotlib would leave out a name that starts with "_"."""
    if hue and drawn:
        labels = [textwrap.fill(each.get_label(), LONGEST_LABEL - 8) for each in drawn]
        legend = ax.legend(drawn, labels, loc="upper left", bbox_to_anchor=(1, 1), title=legend_title(hue))
        for key in (key for key in legend.legend_handles if isinstance(key, Line2D)):
            key.set_markersize(min(8, key.get_markersize()))
    return ax


def legend_title(hue: str | None) -> str | None:
    return None if hue in (None, "condition", "verdict") else as_heading(str(hue))


def is_percent(table: pd.DataFrame, column: str, percent: Percent) -> bool:
    return percent if isinstance(percent, bool) else set(_measure(table, column)) <= set(percent)


def levels_of(column: pd.Series) -> list[Any]:
    return list(column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column.dropna().unique())


def as_heading(name: str) -> str:
    return (name[:1].upper() + name[1:]).replace("_", " ")


def _measure(table: pd.DataFrame, column: str) -> list[str]:
    if "measure" in table and column in ("estimate", "difference", "rate"):
        return levels_of(table.measure.astype(str))
    return ["score" if column == "difference" else column]
