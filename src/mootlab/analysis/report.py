"""`mootlab report`: a run's page, with its figures, tables and metrics as files."""

import json
from importlib import import_module
from pathlib import Path

from mootlab.analysis import debates
from mootlab.analysis.result import Result
from mootlab.analysis.section import VIEWER, Section, page
from mootlab.analysis.viewer import write_viewer

# Methods with a section of their own, and its module. The rest answer questions, and get the verdict.
FAMILIES = {"discussion": "protocols", "collective": "collective", "team": "teams"}
UNSCORED_BY_ANSWER = {"collective", "team"}


def sections(result: Result) -> dict[str, Section]:
    methods = {condition["method"] for condition in result.study["conditions"].values()}
    found = {"verdict": debates.section(result)} if methods - UNSCORED_BY_ANSWER else {}
    for module in dict.fromkeys(FAMILIES[method] for method in FAMILIES if method in methods):
        found[module] = import_module(f"mootlab.analysis.{module}").section(result)
    return found


def report(result: Result, out: str | Path) -> Path:
    """Write report.html and the page of episodes that it links to, with every figure and table beside them."""
    folder, parts = Path(out), sections(result)
    for name, part in parts.items():
        part.save(folder if name == "verdict" else folder / name)
    write_viewer(result, folder / VIEWER)
    write_metrics(result, folder / "metrics.json")
    (folder / "report.html").write_text(page("Mootlab report", [part.html() for part in parts.values()]), "utf-8")
    return folder / "report.html"


def write_metrics(result: Result, path: Path) -> None:
    """For `dvc metrics diff`. What cannot be measured is null."""
    metrics = json.loads(result.summary().round(4).to_json(orient="index"))
    for each in result.verdicts():
        metrics[each.a][f"gain_over_{each.baseline.replace(' ', '_')}"] = round(each.difference.mean, 4)
    path.write_text(json.dumps(metrics, indent=2) + "\n")
