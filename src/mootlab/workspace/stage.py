"""What a notebook needs to run alike in JupyterLab, under `ploomber build` and under `papermill`."""

import ast
import os
import shlex
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mootlab import api
from mootlab.analysis.paper import Paper
from mootlab.analysis.result import Result
from mootlab.analysis.section import VIEWER, Section
from mootlab.analysis.viewer import write_viewer
from mootlab.errors import InputError, RunStopped, unknown
from mootlab.study.files import parse_overrides
from mootlab.study.schema import Study
from mootlab.tasks.data import load_items
from mootlab.tasks.items import Item, read_items, write_items
from mootlab.workspace.profiles import environment, root, settings_for, sidecar, study_file, training_settings

if TYPE_CHECKING:
    from mootlab.training.leg import Leg


class Stage:
    """Made from a notebook's `globals()`, in the first cell after its parameters.

    The parameters that it reads, all optional: profile, base_url, model, offline, limit, settings, out, upstream
    and product. Outside the pipeline it writes to `out`, or to scratch/NAME, so exploring never overwrites results.
    """

    def __init__(self, name: str, notebook: Mapping[str, Any]) -> None:
        _refuse_misspelt_parameters(notebook.get("In", []))
        os.chdir(root())
        given = {key: notebook[key] for key in ("base_url", "model", "offline") if notebook.get(key)}
        self.env = environment(notebook.get("profile")) | given
        self.profile: str = self.env["profile"]
        self._offline = bool(self.env.get("offline"))
        self._overrides = parse_overrides(shlex.split(notebook.get("settings") or ""))
        if notebook.get("limit") is not None:
            self._overrides["data.limit"] = notebook["limit"]
        self._upstream = notebook.get("upstream") or {}
        product = {key: Path(os.path.relpath(path)) for key, path in (notebook.get("product") or {}).items()}
        out = Path(notebook.get("out") or f"scratch/{name}")
        self.data, self.report = product.get("data", out), product.get("report", out / "report")
        self._name, self._product = name, product
        # Otherwise a run that fails halfway would leave products that Ploomber takes for current.
        for path in product.values():
            sidecar(path).unlink(missing_ok=True)

    def product(self, key: str, default: str) -> Path:
        """A product other than the two folders; outside the pipeline, the file `default` in the data folder."""
        path = self._product.get(key, self.data / default)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def upstream(self, task: str) -> Path:
        """The data folder of an earlier stage."""
        if task in self._upstream:
            return Path(os.path.relpath(self._upstream[task]["data"]))
        for folder in (Path("data", self.profile, task), Path("scratch", task)):
            if folder.exists():
                return folder
        raise InputError(f"This notebook reads the {task} stage. Run `ploomber build --partially {task}` first.")

    def study(self, study: str, overrides: Mapping[str, Any] | None = None) -> Study:
        """studies/STUDY.yaml under the profile and the notebook's parameters. An override of None is ignored."""
        given = {key: value for key, value in (overrides or {}).items() if value is not None}
        return Study.read(study_file(study), settings_for(study, self.env) | given | self._overrides)

    def leg(self, study: str) -> "Leg":
        """The same for a study that trains."""
        from mootlab.training.leg import Leg

        leg = Leg.read(study_file(study), training_settings(study, self.env) | self._overrides, self._offline)
        if self._offline and self._name != "trajectories":
            leg.pairs_folder = self.upstream("trajectories")
        return leg

    def items(self, study: str) -> list[Item]:
        """In the pipeline, the items that the data stage wrote for the study."""
        if "data" in self._upstream:
            return read_items(self.upstream("data") / f"{study_file(study).stem}.parquet")
        return load_items(self.study(study).data)

    def write_items(self, study: str) -> list[Item]:
        """Offline, items that were fetched for the same `data` block are kept, so that no source is contacted."""
        data, file = self.study(study).data, self.data / f"{study_file(study).stem}.parquet"
        asked = file.with_suffix(".json")
        if self._offline and not data.path and asked.exists() and asked.read_text() == data.model_dump_json():
            return read_items(file)
        items = load_items(data)
        asked.unlink(missing_ok=True)
        write_items(items, file)
        asked.write_text(data.model_dump_json())
        return items

    def run(
        self,
        study: str,
        overrides: Mapping[str, Any] | None = None,
        part: str = "",
        items: Sequence[Item] | None = None,
    ) -> Result:
        """Run a study into the stage's data folder, or into its subfolder `part`."""
        # A run fetched with `dvc pull` holds replies that this machine's journal may lack.
        earlier = dict.fromkeys([Path("data", self.profile, self._name, part), self.data / part])
        result = api.run(
            self.study(study, overrides),
            self.data / part,
            offline=self._offline,
            items=self.items(study) if items is None else items,
            replies_from=[folder for folder in earlier if (folder / "run.json").exists()],
        )
        if result.left_to_retry:
            raise RunStopped(f"{result.left_to_retry} episodes of {study} are left to retry. Run this stage again.")
        return result

    @property
    def viewer(self) -> str:
        """Where the assembled report finds this stage's page of episodes."""
        return f"{self._name}/{VIEWER}"

    def publish(self, section: Section, result: Result | None = None) -> Section:
        """Save a section's figures and tables in the stage's report folder, with a page of the result's episodes."""
        if "report" in self._product:
            shutil.rmtree(self.report, ignore_errors=True)
            section.rebuild = f"mootlab profile {self.profile} && ploomber build --force --partially {self._name}"
        section.save(self.report)
        if result:
            write_viewer(result, self.report / VIEWER)
        return section

    def assemble(self, title: str, tasks: Sequence[str]) -> str:
        """Write the report and its summary from what these stages published. Returns the first one's findings."""
        published = Path("reports", self.profile)
        for task in (task for task in tasks if not (published / task).is_dir()):
            raise InputError(f"This notebook reads the {task} stage. Run `ploomber build --partially {task}` first.")
        sections = {task: Section.read(published / task) for task in tasks}
        paper = Paper(title, sections, self.env.get("about") or f"Built with the {self.profile} profile.")
        page = paper.write_page(self.product("page", "report.html"))
        paper.write_summary(self.product("summary", "summary"), published)
        closing = "\n".join([*sections[tasks[0]].findings, f"The report is {page}\n"])
        self.product("verdict", "verdict.txt").write_text(closing, "utf-8")
        return closing


def _refuse_misspelt_parameters(cells: Sequence[str]) -> None:
    """Papermill only warns of a parameter that the notebook lacks, and a sweep then runs the default every time."""
    declared: set[str] = set()
    for cell in cells:
        try:
            statements = ast.parse(cell).body
        except SyntaxError:
            continue
        assigned = {ast.unparse(line.targets[0]) for line in statements if isinstance(line, ast.Assign)}
        if cell.startswith("# Parameters\n") and (strays := assigned - declared):
            raise InputError(unknown("parameter", min(strays), declared))
        declared |= assigned
