"""The figures of a debate report, each drawn from one table."""

import math

import pandas as pd
import seaborn as sns
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, PercentFormatter

from mootlab.analysis.output import PALETTE, Plot, canvas, legend_keys, styled

GREY, GOOD, BAD = "0.45", PALETTE[0], PALETTE[3]
MARKERS = "osD^vP*X"


def looks(names: list[str]) -> dict[str, dict]:
    return {
        name: {"color": PALETTE[i % len(PALETTE)], "marker": MARKERS[i % len(MARKERS)]} for i, name in enumerate(names)
    }


@styled
def accuracy_against_tokens(summary: pd.DataFrame, curves: dict[str, pd.DataFrame]) -> Plot:
    figure, axes = canvas(size=(7.2, max(3.8, 0.22 * len(summary))))
    for (name, curve), dashes in zip(curves.items(), ["-", "--", ":", "-."] * len(curves), strict=False):
        label = "voting" if len(curves) == 1 else f"voting ({name})"
        axes.fill_between(curve.tokens, curve.low, curve.high, color=GREY, alpha=0.12, linewidth=0)
        axes.plot(curve.tokens, curve.score, dashes, color=GREY, label=f"{label}, 1 to {len(curve)} samples")
    for (name, row), look in zip(summary.iterrows(), looks(list(summary.index)).values(), strict=True):
        if row.tokens == 0:
            axes.axhline(row.score, color=look["color"], linestyle=":", label=name)
            continue
        spread = [[row.score - row.low], [row.high - row.score]]
        axes.errorbar(row.tokens, row.score, spread, linestyle="", capsize=2, markersize=6, label=name, **look)
    if (summary.tokens > 0).any():
        axes.set_xscale("log")
        axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
        axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.set(xlabel="Tokens per question", ylabel="Score")
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    figure.legend(*legend_keys(axes), loc="outside right upper")
    return figure


@styled
def forest(comparisons: pd.DataFrame) -> Plot:
    figure, axes = canvas(size=(7.2, 1.1 + 0.24 * len(comparisons)))
    colours = {"better": GOOD, "worse": BAD, "can't tell": GREY}
    colours |= {"same": "black"} if (comparisons.verdict == "same").any() else {}
    axes.axvline(0, color="black", linewidth=0.7)
    for y, row in enumerate(comparisons.itertuples()):
        axes.hlines(y, 100 * row.low, 100 * row.high, color=colours[row.verdict])
        axes.plot(100 * row.difference, y, "o", color=colours[row.verdict])
    axes.set_yticks(range(len(comparisons)), comparisons.condition + " − " + comparisons.against)
    axes.set(xlabel="Difference in score (points)", ylim=(len(comparisons) - 0.4, -0.6))
    keys = [Line2D([], [], color=colour, marker="o", label=word) for word, colour in colours.items()]
    figure.legend(handles=keys, loc="outside upper right", ncols=4)
    return figure


@styled
def flows(table: pd.DataFrame) -> Plot:
    groups = list(table.groupby("condition", sort=False))
    columns = min(4, len(groups))
    rows = math.ceil(len(groups) / columns)
    figure, grid = canvas(rows, columns, (7.2, 0.8 + 1.8 * rows), sharey=True, squeeze=False)
    for axes, (name, own) in zip(grid.flat, groups, strict=False):
        axes.bar(own["round"], own.wrong_to_right, 0.6, color=GOOD, label="wrong to right")
        axes.bar(own["round"], -own.right_to_wrong, 0.6, color=BAD, label="right to wrong")
        axes.axhline(0, color="black", linewidth=0.7)
        axes.set(title=name, xlabel="Round", xlim=(0.3, table["round"].max() + 0.7))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.yaxis.set_major_formatter(lambda value, _: f"{abs(value):.0%}")
    for axes in grid.flat[len(groups) :]:
        axes.set_visible(False)
    figure.supylabel("Share of agents", fontsize="medium")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    return figure


@styled
def influence(sway: pd.DataFrame, by_round: pd.DataFrame) -> Plot:
    seats = sway.pivot(index="condition", columns="agent", values="followed").reindex(sway.condition.unique())
    figure, grid = canvas(1, 1 if by_round.empty else 2, (7.2, max(2.8, 1 + 0.3 * len(seats))), squeeze=False)
    left, right = grid[0, 0], grid[0, -1]
    small = seats.shape[1] <= 8
    sns.heatmap(seats, vmin=0, vmax=1, cmap="Blues", annot=small, fmt=".0%", cbar=not small, linewidths=1, ax=left)
    left.set(title="Decision was the agent's opening answer", xlabel="Agent", ylabel="")
    left.tick_params(axis="y", rotation=0)
    if not by_round.empty:
        opened = by_round.assign(opened=by_round.opened_right.map({True: "right", False: "wrong"}))
        palette = {"right": GOOD, "wrong": BAD}
        sns.lineplot(opened, x="round", y="influence", hue="opened", units="condition", estimator=None,
                     palette=palette, marker="o", ax=right)  # fmt: skip
        right.set(title="PEAR's influence, for each condition", xlabel="Round", ylabel="Mean influence")
        right.set_ylim(0, 1.15 * by_round.influence.max())
        right.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure


@styled
def calibration(table: pd.DataFrame) -> Plot:
    figure, grid = canvas(1, 2, (7.2, max(3.0, 0.22 * table.condition.nunique())), sharex=True, sharey=True)
    for axes, stage in zip(grid, ("opening", "final"), strict=True):
        for name, look in looks(list(table.condition.unique())).items():
            own = table[(table.condition == name) & (table.stage == stage)].sort_values("confidence")
            axes.plot(own.confidence, own.accuracy, label=name, alpha=0.85, **look)
        axes.set(title=f"{stage.capitalize()} answers", xlabel="Stated confidence", ylim=(-0.04, 1.04))
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    grid[0].set_ylabel("Accuracy")
    grid[0].yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(*legend_keys(grid[0]), loc="outside right upper")
    return figure
