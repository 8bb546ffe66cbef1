"""A part of a report: paragraphs, figures and tables, shown in a notebook and saved as files."""

import base64
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import pandas as pd
from markupsafe import Markup

from mootlab.analysis.output import Plot, save
from mootlab.analysis.result import Result
from mootlab.pages import TEMPLATES
from mootlab.storage import MANIFEST, publishing, require_format, write_json
from mootlab.tasks.spec import data_name

VIEWER = "episodes.html"  # the page that a report's numbers link to
FILE, FORMAT = "section.json", 1


@dataclass
class Section:
    """Each figure and table keeps the `source` that the section had when it was added."""

    title: str
    source: str = ""  # the model, data and sample size
    rebuild: str = ""  # the command that makes it again
    blocks: list[dict[str, Any]] = field(default_factory=list)
    files: dict[str, Plot | pd.DataFrame] = field(default_factory=dict)

    @classmethod
    def of(cls, result: Result, title: str) -> Self:
        return cls(title, provenance(result))

    @classmethod
    def read(cls, folder: Path) -> Self:
        """What `save` wrote, without the figures and tables as objects."""
        saved = json.loads((folder / FILE).read_bytes())
        require_format(str(folder / FILE), saved.pop("format"), FORMAT)
        return cls(**saved)

    @property
    def findings(self) -> list[str]:
        return [block["text"] for block in self.blocks if block.get("finding")]

    def say(self, text: str, finding: bool = False) -> None:
        """A `finding` is repeated at the top of the assembled report."""
        self.blocks.append({"text": text, "finding": finding})

    def embed(self, html: Markup, caption: str) -> None:
        self.blocks.append({"html": html, "caption": caption})

    def figure(self, name: str, plot: Plot, caption: str) -> None:
        self._add(name, plot, caption, png=base64.b64encode(plot.png(dpi=130)).decode())

    def table(self, name: str, table: pd.DataFrame, caption: str, links: pd.DataFrame | None = None) -> None:
        """`links` has the table's index and some of its columns, and an address for each cell that should lead on."""
        flat = table.reset_index(drop=not any(table.index.names))
        given = pd.DataFrame() if links is None else links.reset_index(drop=True).fillna("")
        targets = given.astype(object).reindex(index=flat.index, columns=flat.columns, fill_value="")
        shown = pd.DataFrame({number: _shown(flat.iloc[:, number]) for number in range(flat.shape[1])})
        rows = [
            [(text, isinstance(cell, str), link) for text, cell, link in zip(*row, strict=True)]
            for row in zip(shown.to_numpy(), flat.to_numpy(object), targets.to_numpy(), strict=True)
        ]
        self._add(name, table, caption, columns=[str(column).replace("_", " ") for column in flat.columns], rows=rows)

    def extend(self, other: "Section", label: str) -> None:
        """Add another section's parts, with its label before their sentences and names."""
        for block in other.blocks:
            labelled = {"text": f"{label}: {block.get('text')}", "name": f"{label}-{block.get('name')}"}
            self.blocks.append({key: labelled.get(key, value) for key, value in block.items()})
        self.files |= {f"{label}-{name}": part for name, part in other.files.items()}

    def html(self) -> Markup:
        return Markup(TEMPLATES.get_template("section.html").render(section=self))

    def save(self, folder: str | Path) -> None:
        """It takes the place of all that an earlier section wrote there."""
        with publishing(Path(folder), unlisted(Path(folder))) as staged:
            self.write(staged)

    def write(self, folder: Path) -> None:
        save(folder, self.files)
        kept = {key: value for key, value in vars(self).items() if key != "files"}
        write_json(folder / FILE, {"format": FORMAT} | kept)

    def _add(self, name: str, part: Plot | pd.DataFrame, caption: str, **shown: Any) -> None:
        if self.files.setdefault(name, part) is not part:
            raise ValueError(f"The section has two parts named {name!r}.")
        self.blocks.append({"name": name, "caption": caption, "source": self.source, **shown})

    def _repr_html_(self) -> str:
        return f"<style>{TEMPLATES.get_template('report.css').render()}</style>{self.html()}"


def unlisted(folder: Path) -> list[Path]:
    """The files of a section that was saved with no manifest, as format 1 was. Some tables are not among its blocks."""
    if not (folder / FILE).is_file() or (folder / MANIFEST).exists():
        return []
    names = {block["name"] for block in Section.read(folder).blocks if "name" in block}
    names |= {table.stem for table in folder.glob("*.tex") if table.with_suffix(".csv").exists()}
    return [folder / FILE, *(folder / f"{name}.{kind}" for name in names for kind in ("png", "pdf", "csv", "tex"))]


def provenance(result: Result) -> str:
    asked = result.table("turns", ["model", "agent"]).drop_duplicates().dropna()
    models, graders = (", ".join(asked.model[(asked.agent == "grader") == grades].unique()) for grades in (False, True))
    if models == "default":  # the study left the name to the endpoint
        models = ", ".join(identity["name"] for identity in result.about["identities"].values())
    episodes = result.episodes
    return (
        f"Model: {models or 'none'}. {f'Grader: {graders}. ' * bool(graders)}Data: {data_name(result.study['data'])}. "
        f"Items: {episodes.item_id.nunique():,}. Seeds: {episodes.seed.nunique()}."
    )


def _shown(column: pd.Series) -> list[str]:
    """A column's numbers share the decimals that its largest needs."""
    largest = max((abs(cell) for cell in column if isinstance(cell, float) and not pd.isna(cell)), default=0)
    decimals = 0 if largest >= 100 else 1 if largest >= 5 else 3
    return [
        "–" if pd.isna(cell) else f"{cell:,.{decimals}f}" if isinstance(cell, float) else str(cell) for cell in column
    ]
