"""What collectives found: inventory by step, success by task, and how fast a discovery spreads."""

from itertools import cycle
from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.ticker import MaxNLocator
from scipy import special

from mootlab.analysis.collective_tables import LABELS, Plays
from mootlab.analysis.output import Plot, canvas, legend_keys, styled
from mootlab.analysis.result import Result
from mootlab.analysis.section import Section, provenance
from mootlab.analysis.statistics import ALPHA, mean_interval, paired, summarise

VIEWS = {"mean": "Group mean", "best": "Group best"}
MAX_NAMED_TASKS = 40


def section(result: Result, **others: Result) -> Section:
    """Further runs follow the first, and their files start with their keywords."""
    part = Section.of(result, "Collectives")
    for name, run in {"": result, **others}.items():
        prefix = name and f"{name}_"
        if name:
            part.source = provenance(run)
            part.say(f"{name.capitalize()}. {part.source}")
        plays = Plays(run)
        costs = summarise(run.episodes)[["calls", "tokens", "failed"]].join(plays.lost_steps())
        if not (sizes := plays.inventory()).empty:
            _exploration(part, sizes, costs, prefix)
        if not (solved := plays.success()).empty:
            _goals(part, solved, costs, prefix)
        if not (followed := plays.spread()).empty:
            part.figure(
                f"{prefix}spread",
                plot_spread(followed),
                "The share of the other agents that hold an item, by steps since its first discovery, with 95% "
                "intervals across tasks. Agents that find it by themselves count too.",
            )
    part.source = provenance(result)
    return part


@styled
def plot_inventory(sizes: pd.DataFrame) -> Plot:
    figure, panels = canvas(1, 2, size=(7.4, 3.4), sharey=True)
    for axes, (view, title) in zip(panels, VIEWS.items(), strict=True):
        _curves(axes, _across_tasks(sizes, view, ["condition", "step"]).reset_index(), "step")
        axes.set(title=title, xlabel="Step")
    panels[0].set(ylabel="Items held")
    panels[0].legend(*legend_keys(panels[0]))
    return figure


@styled
def plot_success(solved: pd.DataFrame) -> Plot:
    tasks = solved.drop_duplicates("item_id").sort_values(["depth", "goal"]).set_index("item_id")
    conditions = solved.condition.unique()
    figure, panels = canvas(2, 1, size=(7.4, 2.6 + 0.5 * len(conditions)), sharex=True)
    for axes, (view, title) in zip(panels, VIEWS.items(), strict=True):
        shares = solved.pivot_table(view, "condition", "item_id").loc[conditions, tasks.index]
        named = len(tasks) <= MAX_NAMED_TASKS
        lines = {"linewidths": 0.5 * named, "xticklabels": list(tasks.goal) if named else False, "yticklabels": True}
        sns.heatmap(shares, vmin=0, vmax=1, cmap="Blues", cbar=False, ax=axes, **lines)
        axes.set(title=title, xlabel="", ylabel="")
        axes.tick_params(axis="y", rotation=0)
    panels[1].set(xlabel="Tasks, in order of depth")
    figure.colorbar(panels[0].collections[0], ax=panels, label="Share solved")
    return figure


@styled
def plot_spread(followed: pd.DataFrame) -> Plot:
    figure, axes = canvas(size=(6.4, 3.4))
    _curves(axes, _across_tasks(followed, "share", ["condition", "lag"]).clip(0, 1).reset_index(), "lag")
    axes.set(xlabel="Steps since the first discovery", ylabel="Share of the others that hold it", ylim=(-0.02, 1.02))
    figure.legend(*legend_keys(axes), loc="outside right upper")
    return figure


def _exploration(part: Section, sizes: pd.DataFrame, costs: pd.DataFrame, prefix: str) -> None:
    final = sizes.drop_duplicates(LABELS, keep="last")
    table = _across_tasks(final, "mean", ["condition"]).rename(columns={"mean": "items"})
    table.insert(0, "steps", final.groupby("condition").step.max())
    table["best"] = _across_tasks(final, "best", ["condition"])["mean"]
    part.figure(
        f"{prefix}inventory",
        plot_inventory(sizes),
        "Items held after each step, by the average agent and by the best of each group. Bands are 95% intervals "
        "across tasks, where there are several.",
    )
    part.table(f"{prefix}final_inventory", table.join(costs), "Items held at the end, with 95% intervals.")
    _compare(part, final, prefix, "items held at the end")


def _goals(part: Section, solved: pd.DataFrame, costs: pd.DataFrame, prefix: str) -> None:
    part.figure(
        f"{prefix}success",
        plot_success(solved),
        "The share of agents that reached each task's goal, and the share of groups in which any did.",
    )
    part.table(f"{prefix}solved", _rates(solved, ["condition"]).join(costs), "Goals reached, with 95% intervals.")
    if solved.depth.nunique() > 1:
        by_depth = _rates(solved.sort_values("depth", kind="stable"), ["depth", "condition"])
        part.table(f"{prefix}solved_by_depth", by_depth, "Goals reached, by the depth of the task.")
    _compare(part, solved, prefix, "the share of agents that reached the goal")


def _rates(solved: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    def row(rows: pd.DataFrame) -> pd.Series:
        rate = mean_interval(rows["mean"], rows.cluster)
        return pd.Series({"solved": rate.mean, "low": rate.low, "high": rate.high, "best": rows.best.mean()})

    groups = solved.groupby(by, sort=False)
    return groups.apply(row).assign(tasks=groups.item_id.nunique())


def _compare(part: Section, outcomes: pd.DataFrame, prefix: str, what: str) -> None:
    first, *others = outcomes.condition.unique()
    wide = outcomes.pivot(index=["cluster", "item_id", "seed", "perm_seed"], columns="condition", values="mean")
    clusters = wide.index.to_frame().cluster
    if not others or clusters.nunique() < 2:
        return
    scale = max(1.0, wide.max(axis=None))  # `paired` takes scores from 0 to 1
    gaps = {other: paired((wide[other] - wide[first]) / scale, clusters) for other in others}
    table = pd.DataFrame(
        {
            "condition": name,
            "difference": gap.mean * scale,
            "low": gap.low * scale,
            "high": gap.high * scale,
            "p": gap.p,
        }
        for name, gap in gaps.items()
    )
    caption = f"Differences from {first} in {what}, paired by task, with 95% intervals and unadjusted p-values."
    part.table(f"{prefix}differences", table, caption)
    clear = [f"{row.condition} {row.difference:+.2f}" for row in table.itertuples() if row.p < ALPHA]
    part.say(
        f"In {what}, {len(clear)} of {len(table)} conditions differ from {first} at p < {ALPHA}, uncorrected"
        f"{': ' * bool(clear)}{', '.join(clear)}. {part.source}",
        finding=True,
    )


def _across_tasks(rows: pd.DataFrame, column: str, by: list[str]) -> pd.DataFrame:
    """The mean of the tasks' means, with its t interval."""
    tasks = (
        rows.groupby([*by, "cluster"], sort=False)[column].mean().groupby(by, sort=False).agg(["mean", "sem", "size"])
    )
    half = special.stdtrit(tasks["size"] - 1, 1 - ALPHA / 2) * tasks["sem"]
    return tasks[["mean"]].assign(low=tasks["mean"] - half, high=tasks["mean"] + half)


def _curves(axes: Any, estimates: pd.DataFrame, x: str) -> None:
    """Markers are hollow and differ, so that curves that coincide all show."""
    for (condition, rows), marker in zip(estimates.groupby("condition", sort=False), cycle("os^vDx")):
        marks = {"marker": marker, "fillstyle": "none", "markevery": max(1, len(rows) // 10)}
        [line] = axes.plot(rows[x], rows["mean"], label=condition, **marks)
        axes.fill_between(rows[x], rows.low, rows.high, color=line.get_color(), alpha=0.15, linewidth=0)
    axes.xaxis.set_major_locator(MaxNLocator(nbins=6, integer=True))
