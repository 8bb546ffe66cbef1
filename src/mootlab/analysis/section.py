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
        self._keep(name, plot)
        self.blocks.append({"png": base64.b64encode(plot.png(dpi=130)).decode(), "caption": caption})

    def table(self, name: str, table: pd.DataFrame, caption: str, links: pd.DataFrame | None = None) -> None:
        """`links` has the table's index and some of its columns, and an address for each cell that should lead on."""
        self._keep(name, table)
        flat = table.reset_index(drop=not any(table.index.names))
        given = pd.DataFrame() if links is None else links.reset_index(drop=True).fillna("")
        targets = given.astype(object).reindex(index=flat.index, columns=flat.columns, fill_value="")
        shown = pd.DataFrame({number: _shown(flat.iloc[:, number]) for number in range(flat.shape[1])})
        rows = [
            [(text, isinstance(cell, str), link) for text, cell, link in zip(*row, strict=True)]
            for row in zip(shown.to_numpy(), flat.to_numpy(object), targets.to_numpy(), strict=True)
        ]
        self.blocks.append({"columns": list(flat.columns), "rows": rows, "caption": caption})

    def _keep(self, name: str, part: Plot | pd.DataFrame) -> None:
        if self.files.setdefault(name, part) is not part:
            raise ValueError(f"The section has two parts named {name!r}.")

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
    if models == "default":  # the study left the name to the endpoint
        models = ", ".join(identity["name"] for identity in result.about["identities"].values())
    data, episodes = result.study["data"], result.episodes
    return (
        f"Model: {models}. Data: {data.get('name') or Path(data.get('path') or 'given items').name}. "
        f"Items: {episodes.item_id.nunique():,}. Seeds: {episodes.seed.nunique()}."
    )


def _shown(column: pd.Series) -> list[str]:
    """A column's numbers share the decimals that its largest needs."""
    largest = max((abs(cell) for cell in column if isinstance(cell, float) and not pd.isna(cell)), default=0)
    decimals = 0 if largest >= 100 else 1 if largest >= 5 else 3
    return [
        "–" if pd.isna(cell) else f"{cell:,.{decimals}f}" if isinstance(cell, float) else str(cell) for cell in column
    ]
