"""A notebook's place in the workspace: what it reads, where it writes, and what it gives to the report."""

import shlex
import shutil
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from IPython import get_ipython
from IPython.display import HTML, display
from markupsafe import Markup

from mootlab.analysis.reporting.section import Section, provenance, with_style
from mootlab.analysis.runs.loading import load
from mootlab.analysis.runs.result import Result
from mootlab.api import run_to_the_end
from mootlab.errors import InputError
from mootlab.home import shown
from mootlab.study.checks import age
from mootlab.study.files import parse_overrides
from mootlab.study.schema import Study
from mootlab.workspace.jupyter import address_of
from mootlab.workspace.profiles import environment, root, settings_for, sidecar, study_file, training_settings
from mootlab.workspace.questions import saved_items

if TYPE_CHECKING:
    from mootlab.training.recipe import Recipe

Overrides = Mapping[str, Any] | None


class Chapter:
    """Lets one notebook run alike in JupyterLab, under `ploomber build` and under `papermill`.

    Args:
        name: The stage's name in pipeline.yaml.
        title: The heading of its section in the report.
        profile: By default, the one in use.
        out: Where it writes outside the pipeline. The default, scratch/NAME, never overwrites results.
        rebuild: The command that its figures name, if it is no stage of the pipeline.
        upstream, product: The notebook's parameters of these names, which Ploomber sets.

    Example:
        chapter = mootlab.Chapter("mine", "My method", upstream=upstream, product=product)
        result = chapter.run(chapter.study("mine"))
        chapter.keep(mootlab.dotplot(result.summary()), "scores", caption="Scores, with 95% intervals.")
    """

    def __init__(
        self,
        name: str,
        title: str = "",
        *,
        profile: str | None = None,
        out: str | Path | None = None,
        rebuild: str = "",
        upstream: Mapping[str, Any] | None = None,
        product: Mapping[str, Any] | None = None,
    ) -> None:
        self.name, self._root = name, root()
        self.env = environment(profile)
        self.profile: str = self.env["profile"]
        self._upstream = {task: self._paths(products) for task, products in (upstream or {}).items()}
        self._product, folder = self._paths(product or {}), self._root / (out or f"scratch/{name}")
        self.data, self.report = self._product.get("data", folder), self._product.get("report", folder / "report")
        self.in_pipeline = "nb" in self._product
        self._section = Section(title or name.capitalize(), rebuild=rebuild)
        for path in self._product.values():
            sidecar(path).unlink(missing_ok=True)  # or a build that fails halfway would leave it looking current
        if "data" in self._product:
            self.data.mkdir(parents=True, exist_ok=True)
        if "report" in self._product:
            shutil.rmtree(self.report, ignore_errors=True)
            self._section.rebuild = f"mootlab profile {self.profile} && ploomber build --force --partially {name}"
            self._section.save(self.report)

    def study(
        self,
        study: str,
        overrides: Overrides = None,
        settings: str = "",
        *,
        base_url: str | None = None,
        model: str | None = None,
    ) -> Study:
        """studies/STUDY.yaml, as the profile sizes it.

        `overrides` has dotted keys, and those that are None are ignored. `settings` has more, written as for `--set`.
        """
        env = self.env | _given({"base_url": base_url, "model": model})
        return Study.read(self._root / study_file(study, env), settings_for(study, env) | _changes(overrides, settings))

    def training(
        self, study: str, overrides: Overrides = None, settings: str = "", *, base_url: Any = None, model: Any = None
    ) -> "tuple[Study, Recipe]":
        """The same for a study that trains, with its recipe. An endpoint and the name of its model are not used."""
        from mootlab.training.conditions import read_study

        env = self.env | _given({"base_url": base_url, "model": model})
        return read_study(
            self._root / study_file(study, env), training_settings(study, env) | _changes(overrides, settings)
        )

    def run(self, study: Study, part: str = "", *, offline: bool = False) -> Result:
        """Run a study into the chapter's data folder, or into its subfolder `part`."""
        study = Study.read(study)
        items = partial(saved_items, folder=self.upstream("data")) if "data" in self._upstream else None
        result = run_to_the_end(study, self.data / part, items, self.is_offline(offline))
        print(f"The run is in {shown(result.folder)}.")
        return self.about(result)

    def load(self, *folders: str | Path) -> Result:
        """Read runs as `mootlab.load` does. They are then what the kept parts are from."""
        return self.about(load(*folders))

    def about(self, result: Result) -> Result:
        """From here on, kept parts name this run's model and data, and link to its episodes."""
        self._section.result, self._section.source = result, self._section.source or provenance(result)
        return result

    def is_offline(self, offline: bool = False) -> bool:
        return bool(offline or self.env.get("offline"))

    def upstream(self, task: str, product: str = "data", *, otherwise: str = "") -> Path:
        """An earlier stage's folder of `data`, or its `report`.

        Outside the pipeline that is the newer of two: what the pipeline built, and what the stage's notebook wrote.
        With neither, it is the workspace's folder `otherwise`.
        """
        if self.in_pipeline:
            if product not in self._upstream.get(task, {}):
                raise InputError(f"In pipeline.yaml, {self.name} needs {task} upstream, with a `{product}` product.")
            return self._upstream[task][product]
        if product in self._upstream.get(task, {}):
            return self._upstream[task][product]
        built = self._root / ("data" if product == "data" else "reports") / self.profile / task
        times = {
            folder: _written(folder) for folder in (built, self._root / "scratch" / task / product.removeprefix("data"))
        }
        if not times[newest := max(times, key=times.__getitem__)]:
            advice = f"run its notebook, or `ploomber build --partially {task}`."
            if not (otherwise and (self._root / otherwise).exists()):
                raise InputError(f"This reads the {task} stage. First {advice}")
            print(f"Reading {otherwise}, since the {task} stage has not run. For results of your own, {advice}")
            return self._root / otherwise
        print(f"Reading {shown(newest)}, which is {age(times[newest])} old.")
        return newest

    def file(self, product: str, default: str) -> Path:
        """A product other than the two folders; outside the pipeline, the file `default` in the data folder."""
        path = self._product.get(product, self.data / default)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def keep(self, part: Any, name: str, caption: str = "", *, of: Result | None = None, finding: bool = False) -> None:
        """Show something, and put it in the report. Keeping a name again replaces what it stood for.

        Args:
            part: Axes or a figure, a data frame, a transcript, or one or more sentences. An empty one is left out.
            name: Also the name of its files: PNG and PDF for a figure, CSV and LaTeX for a table.
            of: The run that it is from, if that is not the one last run or loaded.
            finding: Whether its sentences, or its caption, are repeated at the top of the report.
        """
        if self.in_pipeline and "report" not in self._product:
            raise InputError(f"To keep {name!r}, give {self.name} a `report` product in pipeline.yaml.")
        blocks = self._section.keep(part, name, caption, of=of or self._section.result, finding=finding)
        self._section.save(self.report)
        if get_ipython() and blocks:
            display(HTML(with_style(self._section.html(address_of(self.report), blocks))))

    def link(self, page: Path) -> None:
        """Show a link that opens a page in a tab of its own."""
        if (folder := address_of(page.parent)) and get_ipython():
            display(HTML(Markup('<a href="{}" target="_blank">{}</a>').format(folder + quote(page.name), shown(page))))

    def _paths(self, products: Mapping[str, Any]) -> dict[str, Path]:
        return {key: self._root / path for key, path in products.items()}


def _given(values: Overrides) -> dict[str, Any]:
    return {key: value for key, value in (values or {}).items() if value is not None}


def _changes(overrides: Overrides, settings: str) -> dict[str, Any]:
    return _given(overrides) | parse_overrides(_settings(settings or ""))


def _settings(text: str) -> list[str]:
    """A space ends a setting only where another begins, so `seeds=[0, 1]` is one."""
    settings: list[str] = []
    for word in shlex.split(text):
        settings.append(word if "=" in word or not settings else f"{settings.pop()} {word}")
    return settings


def _written(folder: Path) -> float:
    """When a stage last finished a file there. What is hidden is still being written, and `report` is not data."""
    places = ((file, file.relative_to(folder).parts) for file in folder.rglob("*") if file.is_file())
    done = (file for file, parts in places if parts[0] != "report" and not any(part[0] == "." for part in parts))
    return min(time.time(), max((file.stat().st_mtime for file in done), default=0))
