"""A part of a report: paragraphs, figures and tables, shown in a notebook and saved as files."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import pandas as pd
from markupsafe import Markup

from mootlab.analysis.display import TEMPLATES
from mootlab.analysis.output import Plot, save
from mootlab.analysis.result import Result

VIEWER = "episodes.html"  # the page that a report's numbers link to


@dataclass
class Section:
    """Text is escaped wherever it is shown, unless it is `Markup`."""

    title: str
    source: str = ""  # the model, data and sample size behind it
    blocks: list[dict[str, Any]] = field(default_factory=list)
    files: dict[str, Plot | pd.DataFrame] = field(default_factory=dict)

    @classmethod
    def of(cls, result: Result, title: str) -> Self:
        return cls(title, provenance(result))

    def say(self, text: str) -> None:
        self.blocks.append({"text": text})

    def embed(self, html: Markup) -> None:
        self.blocks.append({"html": html})

    def figure(self, name: str, plot: Plot, caption: str) -> None:
        self.files[name] = plot
        self.blocks.append({"png": base64.b64encode(plot.png(dpi=130)).decode(), "caption": caption})

    def table(self, name: str, table: pd.DataFrame, caption: str, links: pd.DataFrame | None = None) -> None:
        """`links` has the table's index and some of its columns, and an address for each cell that should lead on."""
        self.files[name] = table
        flat = table.reset_index(drop=not any(table.index.names))
        given = pd.DataFrame() if links is None else links.reset_index(drop=True).fillna("")
        targets = given.astype(object).reindex(index=flat.index, columns=flat.columns, fill_value="")
        rows = [
            [(_shown(cell), isinstance(cell, str), link) for cell, link in zip(cells, row, strict=True)]
            for cells, row in zip(flat.itertuples(index=False), targets.itertuples(index=False), strict=True)
        ]
        self.blocks.append({"columns": list(flat.columns), "rows": rows, "caption": caption})

    def html(self) -> str:
        return TEMPLATES.get_template("section.html").render(section=self)

    def _repr_html_(self) -> str:
        return f"<style>{TEMPLATES.get_template('report.css').render()}</style>{self.html()}"

    def save(self, folder: Path) -> None:
        save(folder, self.files)
        (folder / "section.html").write_text(self.html(), "utf-8")


def page(title: str, sections: Sequence[str]) -> str:
    """One self-contained page, from the HTML of its sections."""
    return TEMPLATES.get_template("report.html").render(title=title, sections=map(Markup, sections))


def provenance(result: Result) -> str:
    models = ", ".join(result.table("turns", ["model"]).model.dropna().unique()) or "none"
    data, episodes = result.study["data"], result.episodes
    return (
        f"Model: {models}. Data: {data.get('name') or Path(data.get('path') or 'given items').name}. "
        f"Items: {episodes.item_id.nunique():,}. Seeds: {episodes.seed.nunique()}."
    )


def _shown(cell: Any) -> str:
    if pd.isna(cell):
        return "–"
    if isinstance(cell, float):
        return f"{cell:,.0f}" if abs(cell) >= 100 else f"{cell:.1f}" if abs(cell) >= 2 else f"{cell:.3f}"
    return str(cell)
