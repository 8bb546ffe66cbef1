"""What a model was trained on, and its loss curves."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.ticker import MaxNLocator

from mootlab.analysis.output import Plot, canvas, styled
from mootlab.analysis.section import Section


def pairs_section(pairs: Mapping[str, Sequence[dict[str, Any]]], questions: Mapping[str, int], source: str) -> Section:
    """`pairs` is by backbone, and `questions` counts each split."""
    report = Section("Training pairs", source)
    rows = pd.DataFrame(
        [{"backbone": name, **pair} for name, each in pairs.items() for pair in each],
        columns=["backbone", "protocol", "kind", "rejected"],
    )
    rows = rows.assign(resist=rows.kind == "resist", follow=rows.kind == "follow", contrasted=rows.rejected.notna())
    sizes = ", ".join(f"{size:,} {part}" for part, size in questions.items())
    report.say(
        f"Questions, none in two splits: {sizes}. Of {len(rows):,} examples, {rows.resist.sum():,} keep a right "
        f"answer and {rows.follow.sum():,} give up a wrong one; {rows.contrasted.sum():,} have a rejected reply too."
    )
    counts = rows.groupby(["backbone", "protocol"])[["resist", "follow", "contrasted"]].sum()
    report.table("pairs", counts, "Examples by protocol. DPO learns from the contrasted ones.")
    return report


def section(records: Mapping[tuple[str, Any], Mapping[str, Any]], source: str) -> Section:
    """`records` holds each adapter's training.json, by backbone and phase."""
    report = Section("Training", source)
    rows, curves = [], []
    for (backbone, phase), record in records.items():
        labels, history = {"backbone": backbone, "phase": phase.upper()}, record["history"]
        curves += [labels | {"step": entry["step"], "loss": entry["loss"]} for entry in history]
        counts = {name: record[name] for name in ("examples", "too_long", "steps")}
        rows.append(labels | counts | {"first_loss": history[0]["loss"], "last_loss": history[-1]["loss"]})
        report.say(
            f"{phase.upper()} of {backbone}. Steps: {record['steps']:,}. Examples: {record['examples']:,}. "
            f"Left out for their length: {record['too_long']:,}."
        )
    report.table("training", pd.DataFrame(rows), "Each phase, with the loss of its first and last logged steps.")
    report.figure("losses", _curves(pd.DataFrame(curves)), "Training loss. DPO starts at ln 2, about 0.69.")
    return report


@styled
def _curves(curves: pd.DataFrame) -> Plot:
    figure, axes = canvas(1, curves.phase.nunique(), (7, 2.8), squeeze=False)
    for ax, (phase, rows) in zip(axes.flat, curves.groupby("phase", sort=False), strict=True):
        sns.lineplot(rows, x="step", y="loss", hue="backbone", marker=".", legend=ax is axes.flat[0], ax=ax)
        ax.set(title=phase, ylim=(0, 1.1 * rows.loss.max() or 1))
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    return figure
