"""The plots of a folder of evaluated files, which are named OPTION_DATASET_repeatK.json."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from mootlab.analysis.kit.canvas import new_figure, styled
from mootlab.analysis.reporting.output import files_of, save
from mootlab.formats.mallm.files import Record, without_repeat


def save_plots(files: Mapping[Path, Sequence[Record]], stats: Mapping[Path, Mapping[str, Any]], folder: Path) -> None:
    """A value that a file lacks, such as a baseline's turns, is left out."""
    fields = ["turns", "clockSeconds", "decisionSuccess"]
    samples = pd.DataFrame(
        _labels(file) | {field: record.get(field) for field in fields} for file in files for record in files[file]
    ).astype(dict.fromkeys(fields, float))
    means = pd.DataFrame(
        _labels(file) | {"key": key, "score": found["averageScore"]}
        for file in stats
        for key, found in stats[file].items()
    )
    for name, field, label, draw, options in (
        ("turns_distribution", "turns", "Turns", sns.violinplot, {"cut": 0}),
        ("clock_seconds", "clockSeconds", "Seconds (mean ± SD)", sns.barplot, {"errorbar": "sd"}),
        ("decision_success", "decisionSuccess", "Share decided", sns.barplot, {"errorbar": None}),
    ):
        if samples[field].notna().any():
            save(folder, files_of(name, _plot(samples.dropna(subset=field), field, label, draw, **options)))
    for key, rows in means.groupby("key"):
        name = re.sub(r"[^\w-]", "_", f"{key}_score")
        bars = _plot(rows, "score", f"{key} (mean ± SD over repeats)", sns.barplot, errorbar="sd")
        save(folder, files_of(name, bars))
        save(folder, files_of(name, rows.groupby(["option", "dataset"]).score.agg(["mean", "std", "count"])))


def _labels(file: Path) -> dict[str, str]:
    stem, ablation, _ = without_repeat(file.stem)[0].partition("-ablation")
    option, _, dataset = stem.rpartition("_")
    return {"option": (option or dataset) + ablation, "dataset": dataset if option else ""}


@styled()
def _plot(rows: pd.DataFrame, column: str, label: str, draw: Any, **options: Any) -> Figure:
    bars = len(rows[["option", "dataset"]].drop_duplicates())
    figure = new_figure(1.2 + 0.4 * bars)
    axes = figure.subplots()
    draw(rows, x=column, y="option", hue="dataset" if rows.dataset.any() else None, orient="h", ax=axes, **options)
    axes.set(xlabel=label, ylabel="")
    if axes.get_legend():
        sns.move_legend(axes, "upper left", bbox_to_anchor=(1, 1))
    return figure
