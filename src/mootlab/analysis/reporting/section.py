"""A part of a report: paragraphs, figures and tables, shown in a notebook and saved as files."""

import base64
import json
import math
import re
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import matplotlib.pyplot as plt
import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure

from mootlab.analysis.debate.comparison import Verdicts
from mootlab.analysis.display import Transcript
from mootlab.analysis.kit.frame import flat
from mootlab.analysis.kit.score_table import ScoreTable, one_line
from mootlab.analysis.reporting.output import files_of, save
from mootlab.analysis.reporting.wording import for_readers, meaning_of
from mootlab.analysis.runs.result import Result
from mootlab.analysis.viewer import link, write_viewer
from mootlab.errors import InputError
from mootlab.pages import TEMPLATES
from mootlab.storage import MANIFEST, publishing, require_format, write_json
from mootlab.tasks.spec import data_name

VIEWER = "episodes.html"  # the page that a report's numbers link to
VIEWED_TURNS = 60_000
FILE, FORMAT = "section.json", 1
LINKED = ("difference", "score", "estimate", "rate")  # the first of these in a table leads to its row's episodes
Block = dict[str, Any]


@dataclass
class Section:
    title: str
    source: str = ""  # the model, data and sample size
    rebuild: str = ""  # the command that makes it again
    blocks: list[Block] = field(default_factory=list)
    result: Result | None = None  # what its parts are from, unless they say otherwise
    files: dict[str, Any] = field(default_factory=dict)
    pages: dict[str, Result] = field(default_factory=dict)  # of episodes, which its tables link to
    saved: dict[str, dict[str, bytes]] = field(default_factory=dict)  # each part's files
    _written: set[Path] = field(default_factory=set)  # pages, which are too slow to write at every save

    @classmethod
    def of(cls, result: Result, title: str) -> Self:
        return cls(title, provenance(result), result=result)

    @classmethod
    def read(cls, folder: Path) -> Self:
        """What `save` wrote, without the figures and tables as objects."""
        saved = json.loads((folder / FILE).read_bytes())
        require_format(str(folder / FILE), saved.pop("format"), FORMAT)
        return cls(**saved)

    @property
    def findings(self) -> list[str]:
        return [block.get("text") or block["caption"] for block in self.blocks if block.get("finding")]

    @property
    def viewed_turns(self) -> float:
        """Of each page. Rendering all of a large grid would take longer than running it again."""
        return math.inf if len(self.pages) < 4 else VIEWED_TURNS / len(self.pages)

    def keep(
        self, part: Any, name: str, caption: str = "", *, of: Result | None = None, finding: bool = False
    ) -> list[Block]:
        """Add a figure or its axes, a table, a transcript, or sentences, in place of any earlier part of that name.

        An empty one is left out. A `finding` has its sentences, or its caption, repeated at the top of the report.
        """
        if not (isinstance(name, str) and re.fullmatch(r"\w[\w .+@()-]{0,150}", name)):
            raise InputError(f"A kept part's name is also its files' name, such as `gaps`, so it cannot be {name!r}.")
        self.files.pop(name, None)
        self.saved.pop(name, None)
        result = of or self.result
        shared: Block = {"name": name, "caption": caption, "source": provenance(of) if of else self.source}
        shared |= {"finding": True} if finding and caption else {}
        blocks = [shared | own for own in self._blocks(part, name, caption, result, finding)]
        for block in blocks if name in self.saved else ():
            block["kinds"] = [file.rpartition(".")[2] for file in self.saved[name]]
            block |= {"link": self._page(result.cells[0])} if result and len(result.cells) == 1 else {}
        place = next((at for at, block in enumerate(self.blocks) if block.get("name") == name), len(self.blocks))
        self.blocks[place:] = blocks + [block for block in self.blocks[place:] if block.get("name") != name]
        return blocks

    def attach(self, part: Figure | pd.DataFrame | ScoreTable, name: str) -> None:
        """Save a part with the section, without showing it."""
        if not isinstance(part, pd.DataFrame) or len(part):
            self.files[name], self.saved[name] = part, files_of(name, part)

    def extend(self, other: Section, label: str) -> None:
        """Add another section's parts, with its label before their sentences and names."""

        def moved(link: str) -> str:
            page, mark, filters = link.partition("#")
            return link and self._page(other.pages[page]) + mark + filters

        for block in deepcopy(other.blocks):
            block |= {"link": moved(block["link"])} if "link" in block else {}
            for row in block.get("rows", ()):
                row[:] = [(text, is_text, moved(link)) for text, is_text, link in row]
            labelled = {"text": f"{label}: {block.get('text')}", "name": f"{label}-{block.get('name')}"}
            self.blocks.append({key: labelled.get(key, value) for key, value in block.items()})
        for name, files in other.saved.items():
            self.files[f"{label}-{name}"] = other.files[name]
            self.saved[f"{label}-{name}"] = {f"{label}-{file}": content for file, content in files.items()}

    def html(self, folder: str | None = None, blocks: list[Block] | None = None, files: str | None = None) -> Markup:
        """All of it, or some `blocks`. It has links if `folder` gives the address of its pages, and its `files`."""
        template = TEMPLATES.get_template("section.html")
        return Markup(
            template.render(section=self, folder=folder, blocks=blocks, files=folder if files is None else files)
        )

    def save(self, folder: str | Path) -> None:
        """It takes the place of all that an earlier section wrote there."""
        files = [Path(folder, page).absolute() for page in self.pages]
        current = [file.name for file in files if file in self._written and file.exists()]
        with publishing(Path(folder), unlisted(Path(folder)), current) as staged:
            self.write(staged)
            for page in self.pages.keys() - set(current):
                write_viewer(self.pages[page], staged / page, self.viewed_turns)
        self._written.update(files)

    def write(self, folder: Path) -> None:
        save(folder, {name: content for files in self.saved.values() for name, content in files.items()})
        kept = {key: getattr(self, key) for key in ("title", "source", "rebuild", "blocks")}
        write_json(folder / FILE, {"format": FORMAT} | kept)

    def _blocks(self, part: Any, name: str, caption: str, result: Result | None, finding: bool) -> list[Block]:
        if isinstance(part, Verdicts) and not finding:
            part = part.frame()
        if isinstance(part, ScoreTable):
            self.attach(part, name)
            head, lines, _ = part.layout()
            rows = [[(one_line(each), at < len(part.rows), "") for at, each in enumerate(line)] for line in lines]
            bold = [[bool(each.bold) for each in line] for line in lines]
            return [{"columns": head, "rows": rows, "bold": bold, "caption": f"{caption} {part.legend}".strip()}]
        if isinstance(part, pd.DataFrame | pd.Series):
            self.attach(table := part if isinstance(part, pd.DataFrame) else part.to_frame(), name)
            return [self._table(table, result)] if len(part) else []
        if isinstance(figure := getattr(part, "figure", None), Figure):
            plt.close(figure)  # or a notebook would show it a second time
            if not any(ax.has_data() or ax.texts or ax.tables for ax in figure.axes):
                return []
            self.attach(figure, name)
            return [{"png": base64.b64encode(self.saved[name][f"{name}.png"]).decode()}]
        if isinstance(part, Transcript):
            return [{"html": part.html()}]
        sentences = list(part) if isinstance(part, Iterable) and not isinstance(part, str | dict) else [part]
        if not all(isinstance(each, str) or hasattr(each, "verdict") for each in sentences):
            raise InputError(f"A {type(part).__name__} cannot be kept. Keep axes, a figure, a data frame or sentences.")
        about: list[Any] = [(each, getattr(each, "row", None)) for each in sentences if each]
        return [
            {"text": str(each), "finding": finding} | ({"link": self._link(row(), result)} if row and result else {})
            for each, row in about
        ]

    def _table(self, table: pd.DataFrame, result: Result | None) -> Block:
        if "verdict" in table and "against" in table and table.columns.is_unique:  # where a phone shows it
            names, at = [name for name in table if name != "verdict"], table.columns.get_loc("against") + 1
            table = table[[*names[:at], "verdict", *names[at:]]]
        shown, table = for_readers(table), flat(table)
        linked = next((name for name in LINKED if name in table), None)
        rows = []
        for texts, cells in zip(shown.to_numpy(), table.to_numpy(object), strict=True):
            target = self._link(dict(zip(table.columns, cells, strict=True)), result) if result and linked else ""
            links = [target if column == linked else "" for column in table.columns]
            rows.append([(text, isinstance(cell, str), to) for text, cell, to in zip(texts, cells, links, strict=True)])
        columns = [str(column).replace("_", " ") for column in table.columns]
        if columns[0] == "diagnostic":
            columns.append("meaning")
            for row in rows:
                name, meaning = meaning_of(row[0][0])
                row[:] = [(name, True, ""), *row[1:], (meaning, True, "")]
        return {"columns": columns, "rows": rows}

    def _page(self, cell: Result) -> str:
        new = f"episodes-{len(self.pages) + 1}.html" if self.pages else VIEWER
        page = next((page for page, own in self.pages.items() if own is cell), new)
        self.pages[page] = cell
        return page

    def _link(self, row: dict[str, Any], result: Result) -> str:
        if len(places := result.places(row, row["condition"]) if "condition" in row else []) != 1:
            return ""
        [(cell, name)] = places
        page = self._page(cell)
        for _, other in result.places(row, row["against"])[:1] if "against" in row else ():
            return page + link(condition=name, against=other, ready="disagree")
        if "against" in row and any((each.a, each.b) == (name, row["against"]) for each in cell.verdicts()):
            return page + link(condition=name, against=row["against"], ready="disagree")
        return page + link(condition=name)

    def _repr_html_(self) -> str:
        return with_style(self.html())


def with_style(html: Markup) -> str:
    return f"<style>{TEMPLATES.get_template('report.css').render()}</style>{html}"


def unlisted(folder: Path) -> list[Path]:
    """The files of a section that was saved with no manifest, as format 1 was. Some tables are not among its blocks."""
    if not (folder / FILE).is_file() or (folder / MANIFEST).exists():
        return []
    names = {block["name"] for block in Section.read(folder).blocks if "name" in block}
    names |= {table.stem for table in folder.glob("*.tex") if table.with_suffix(".csv").exists()}
    parts = (folder / f"{name}.{kind}" for name in names for kind in ("png", "pdf", "csv", "tex"))
    return [folder / FILE, folder / VIEWER, *parts]


def provenance(result: Result) -> str:
    asked = result.table("turns", ["model", "agent"]).drop_duplicates().dropna()
    models, graders = (", ".join(asked.model[(asked.agent == "grader") == grades].unique()) for grades in (False, True))
    if models == "default":  # the study left the name to the endpoint
        models = ", ".join(
            dict.fromkeys(own["name"] for cell in result.cells for own in cell.about["identities"].values())
        )
    episodes, data = result.episodes, "; ".join(dict.fromkeys(data_name(cell.study["data"]) for cell in result.cells))
    if any(cell.is_imported and cell.table("turns", ["model"]).model.isna().all() for cell in result.cells):
        models = f"{models}, and another that the logs do not name" if models else "not recorded"
    return (
        f"Model: {models or 'none'}. {f'Grader: {graders}. ' * bool(graders)}Data: {data}. "
        f"Items: {len(episodes.drop_duplicates(['dataset', 'item_id'])):,}. Seeds: {episodes.seed.nunique()}."
    )
