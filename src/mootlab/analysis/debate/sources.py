"""An imported run's own scores, beside ours."""

import pandas as pd

from mootlab.analysis.runs.run import Run
from mootlab.study.tables import note

COLUMNS = ["condition", "item_id", "seed", "episode", "reference", "response", "our_score", "source_score"]


def both_scores(run: Run) -> pd.DataFrame:
    """The episodes that both we and their source scored."""
    if run.episodes.notes.apply(note, args=("source_score",)).isna().all():
        return pd.DataFrame(columns=COLUMNS)
    rows = run.notes().reindex(columns=COLUMNS).dropna(subset=["our_score", "source_score"])
    return rows.assign(reference=[" | ".join(run.items_by_id[name].references or ()) for name in rows.item_id])


def disagreements(run: Run) -> pd.DataFrame:
    """Those of them on which the two differ."""
    rows = both_scores(run)
    return rows[(rows.our_score - rows.source_score).abs() > 1e-6].reset_index(drop=True)


def by_condition(run: Run) -> pd.DataFrame:
    """Both mean scores, and the number of episodes on which each is the higher."""
    rows = both_scores(run)
    gaps = rows.our_score - rows.source_score
    grouped = rows.assign(ours_higher=gaps > 1e-6, source_higher=gaps < -1e-6).groupby("condition", sort=False)
    return grouped.agg({"our_score": "mean", "source_score": "mean", "ours_higher": "sum", "source_higher": "sum"})


def on_the_source(run: Run) -> list[str]:
    """A sentence on how far the two agree, if there are two."""
    if not (scored := len(both_scores(run))):
        return []
    if not (differing := len(disagreements(run))):
        return [f"Our scores equal the source's on all {scored:,} episodes that have both."]
    return [f"Our score differs from the source's on {differing:,} of {scored:,} episodes: see `disagreements()`."]
