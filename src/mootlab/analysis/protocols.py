"""Score, turns, time and decision success, by paradigm and decision protocol."""

from typing import Any

import pandas as pd

from mootlab.analysis.kit.canvas import styled
from mootlab.analysis.kit.plots import dotplot, panels
from mootlab.analysis.kit.tables import contrasts, estimates, in_words
from mootlab.analysis.reporting.section import Section
from mootlab.analysis.runs.result import Result
from mootlab.analysis.runs.timing import timeline
from mootlab.errors import InputError

PARTS, RATES = ["paradigm", "protocol"], ["score", "decided"]


@styled()
def section(result: Result) -> Section:
    episodes, part = discussions(result), Section.of(result, "Paradigms and protocols")
    gaps = contrasts(episodes, against=episodes.condition.iloc[0])
    part.keep(findings(episodes, gaps), "findings", finding=True)
    part.keep(
        panels(
            dotplot,
            estimates(episodes, [*RATES, "turns", "seconds"], PARTS),
            y="protocol",
            hue="paradigm",
            percent=RATES,
        ),
        "protocols",
        "Means, with 95% intervals. Time is one discussion's chain of calls, as each was recorded.",
    )
    part.keep(compare(episodes, ["condition", *PARTS]), "conditions", "Each condition.")
    part.keep(gaps, "differences", "Paired differences from the first condition.")
    for name in PARTS:
        part.keep(compare(episodes, [name]), f"by_{name}", f"Each {name}, pooled over its conditions.")
    return part


def findings(episodes: pd.DataFrame, gaps: pd.DataFrame) -> list[str]:
    """How often a protocol decided, and which of the `gaps` are settled."""
    settled = gaps[gaps.verdict != "can't tell"]
    oracles = episodes.condition[episodes.oracle].unique().tolist()
    return [
        f"The protocol reached a decision in {episodes.decided.sum():,.0f} of {len(episodes):,} discussions. "
        "The others are scored on the latest solution, on a tie broken at random, or as wrong if there was no answer.",
        *[f"{len(settled)} of {len(gaps)} comparisons between conditions are settled."] * bool(len(gaps)),
        *in_words(settled),
        *[f"These are oracles, which read the references during the run: {', '.join(oracles)}."] * bool(oracles),
    ]


def discussions(result: Result) -> pd.DataFrame:
    """The episodes that a protocol ended, with their paradigm, protocol, turns, seconds and whether it decided."""
    episodes, conditions = result.notes(), result.study["conditions"]
    episodes = episodes.reindex(columns=episodes.columns.union(["decided", "turns", "seconds"], sort=False))
    noted = {name for name in episodes.condition[episodes.decided.notna()] if "decision" in conditions[name]}
    # A condition whose episodes all failed has noted nothing.
    noted |= {name for name, measure in result.measures.items() if "protocols" in measure.sections}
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
    """A row for each group, with its score and its share of decisions, their intervals, and its mean cost."""
    table = episodes.groupby(by, sort=False)[["turns", "seconds", "calls"]].mean()
    for name in reversed(RATES):
        rates = estimates(episodes, name, by).set_index(by)[["estimate", "low", "high"]].reindex(table.index)
        table = rates.set_axis([name, f"{name}_low", f"{name}_high"], axis="columns").astype(float).join(table)
    return table
