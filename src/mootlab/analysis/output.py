"""Figures and tables as files, in one style, fit for a paper."""

import re
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Any

import matplotlib as mpl
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

PALETTE = sns.color_palette("colorblind")
STYLE = {
    **sns.axes_style("ticks"),
    **sns.plotting_context("paper", font_scale=1.1),
    "axes.prop_cycle": mpl.cycler(color=PALETTE),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,  # a dollar sign in a name is a dollar sign
}
_UNLABELLED = re.compile(r"_(child|container)\d+|_nolegend_")

# Decorates a function that draws, so that the user's own plotting settings are left alone.
styled = mpl.rc_context(STYLE)


class Plot(Figure):
    """A figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> bytes:
        return self.png(dpi=110)

    def png(self, dpi: int = 200) -> bytes:
        image = BytesIO()
        with mpl.rc_context(STYLE):
            self.savefig(image, format="png", dpi=dpi)
        return image.getvalue()


def canvas(rows: int = 1, columns: int = 1, size: tuple[float, float] = (6.4, 3.8), **options: Any) -> tuple[Plot, Any]:
    figure = Plot(figsize=size, layout="constrained")
    return figure, figure.subplots(rows, columns, **options)


def legend_keys(axes: Any) -> tuple[list[Any], list[str]]:
    """The labelled lines and bars, with their labels. Matplotlib's own list omits a name that starts with "_"."""
    drawn = [each for each in [*axes.lines, *axes.containers] if not _UNLABELLED.fullmatch(each.get_label())]
    return drawn, [each.get_label() for each in drawn]


def save(folder: Path, parts: Mapping[str, Plot | pd.DataFrame]) -> None:
    """Write each figure as PNG and PDF, and each table as CSV and LaTeX."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, part in parts.items():
        if isinstance(part, Plot):
            (folder / f"{name}.png").write_bytes(part.png())
            with mpl.rc_context(STYLE | {"pdf.fonttype": 42}):
                part.savefig(folder / f"{name}.pdf", metadata={"CreationDate": None})
        else:
            table = part.reset_index(drop=not any(part.index.names))
            table.map(_inert).rename(columns=_inert).to_csv(folder / f"{name}.csv", index=False)
            latex = table.style.hide().format(precision=3, na_rep="--", escape="latex")
            latex.format_index(escape="latex", axis="columns").to_latex(folder / f"{name}.tex", hrules=True)


def _inert(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
