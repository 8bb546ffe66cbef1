"""Score, turns, time and decision success, by paradigm and decision protocol."""

from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.ticker import PercentFormatter

from mootlab.analysis.output import PALETTE, Plot, canvas, styled
from mootlab.analysis.result import Result
from mootlab.analysis.section import Section
from mootlab.analysis.statistics import mean_interval, paired
from mootlab.analysis.timing import timeline
from mootlab.errors import InputError

PARTS = ["paradigm", "protocol"]
MARKERS = "osD^v<>"


def section(result: Result) -> Section:
    episodes = discussions(result)
    cells = compare(episodes, PARTS)
    part = Section.of(result, "Paradigms and protocols")
    part.say(_spread(episodes), finding=True)
    part.say(
        f"The protocol reached a decision in {episodes.decided.sum():,.0f} of {len(episodes):,} discussions. "
        "The others are scored on the latest solution, on a tie broken at random, or as wrong if there was no answer."
    )
    if oracles := list(episodes.condition[episodes.oracle].unique()):
        part.say(f"These are oracles, which read the references during the run: {', '.join(oracles)}.")
    if "imported" not in result.about:
        keys = result.table("turns", ["key"]).key.dropna()
        part.say(f"The study's conditions made {len(keys):,} calls, of which {keys.nunique():,} were distinct.")
    part.figure(
        "protocols",
        plot(cells),
        "Means, with 95% intervals for the rates. Time is one discussion's chain of calls, as each was recorded.",
    )
    part.table("conditions", compare(episodes, ["condition", *PARTS]), "Each condition.")
    for name in PARTS:
        part.table(f"by_{name}", compare(episodes, [name]), f"Each {name}, pooled over its conditions.")
    return part


def discussions(result: Result) -> pd.DataFrame:
    """The episodes that a protocol ended, with their paradigm, protocol, turns, seconds and whether it decided."""
    episodes, conditions = result.notes(), result.study["conditions"]
    episodes = episodes.reindex(columns=episodes.columns.union(["decided", "turns", "seconds"], sort=False))
    noted = {name for name in episodes.condition[episodes.decided.notna()] if "decision" in conditions[name]}
    noted |= {
        name for name, measure in result.measures.items() if "protocols" in measure.sections
    }  # even if all failed
    episodes = episodes[episodes.condition.isin(noted)]
    if episodes.empty:
        raise InputError("This run has no condition that ends with a decision protocol.")
    return episodes.assign(
        paradigm=episodes.condition.map(lambda name: _paradigm(name, conditions[name])),
        protocol=episodes.condition.map(lambda name: conditions[name]["decision"]),
        decided=episodes.decided.astype(float).fillna(0),
        seconds=episodes.seconds.fillna(episodes.episode.map(timeline(result).groupby("episode").end.max())),
    )


def _paradigm(name: str, condition: dict[str, Any]) -> str:
    """One that is described in the study goes by its condition's name, and another debate by its method's."""
    paradigm = condition.get("paradigm", f"method {condition['method']}")
    return paradigm if isinstance(paradigm, str) else name


def compare(episodes: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    def row(rows: pd.DataFrame) -> pd.Series:
        rates: dict[str, float] = {}
        for name in ("score", "decided"):
            estimate = mean_interval(rows[name], rows.cluster)
            rates |= {name: estimate.mean, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
        return pd.Series(rates | rows[["turns", "seconds", "calls"]].mean().to_dict())

    return episodes.groupby(by, sort=False).apply(row)


@styled
def plot(cells: pd.DataFrame) -> Plot:
    paradigms, protocols = (list(cells.index.unique(name)) for name in PARTS)
    height = 1.3 + len(protocols) * max(0.35, 0.12 * len(paradigms))
    figure, panels = canvas(1, 4, size=(9.6, height), sharey=True)
    colours = PALETTE if len(paradigms) <= len(PALETTE) else sns.color_palette("husl", len(paradigms))
    labels = {"score": "Score", "turns": "Turns", "seconds": "Seconds", "decided": "Decision reached"}
    for axes, (column, label) in zip(panels, labels.items(), strict=True):
        for number, paradigm in enumerate(paradigms):
            rows, offset = cells.loc[paradigm], 0.7 * ((number + 0.5) / len(paradigms) - 0.5)
            y = [protocols.index(protocol) + offset for protocol in rows.index]
            marker = MARKERS[number % len(MARKERS)]
            axes.plot(rows[column], y, marker, color=colours[number], label=paradigm, clip_on=False)
            if f"{column}_low" in rows:
                axes.hlines(y, rows[f"{column}_low"], rows[f"{column}_high"], color=colours[number])
        is_rate = f"{column}_low" in cells
        axes.set(xlabel=label, xlim=(0, 1 if is_rate else 1.1 * cells[column].fillna(0).max() or 1))
        axes.set_yticks(range(len(protocols)), protocols)
    panels[0].set_ylim(len(protocols) - 0.5, -0.5)
    panels[-1].xaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(panels[0].lines, paradigms, loc="outside upper center", ncols=min(5, len(paradigms)))
    return figure


def _spread(episodes: pd.DataFrame) -> str:
    scores = episodes.pivot_table(index=["cluster", "item_id"], columns="condition", values="score", sort=False)
    if scores.empty:
        return "The questions have no references, so nothing is scored."
    means = scores.mean()
    best, worst = means.idxmax(), means.idxmin()
    if best == worst:
        return f"Every condition scored {means[best]:.3f}."
    differences = (scores[best] - scores[worst]).rename("gap").reset_index()
    gap = paired(differences.gap, differences.cluster)
    return (
        f"Scores ran from {means[worst]:.3f} ({worst}) to {means[best]:.3f} ({best}). Paired by question, the gap is "
        f"{gap.mean:.3f} (95% interval {gap.low:.3f} to {gap.high:.3f}). These are the extremes of {len(means)} "
        "conditions, picked afterwards, so the gap is overstated."
    )
