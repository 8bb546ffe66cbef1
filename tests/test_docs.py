"""The manual: its examples run, its links lead somewhere, and it names every option."""

import os
import re
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import pytest
import yaml
from workspaces import ROOT, sh

import mootlab
from mootlab.methods.registry import METHODS
from mootlab.options import Registry
from mootlab.study.schema import Condition, Study
from mootlab.tasks.data import DataSpec
from mootlab.training.conditions import read_study
from mootlab.training.recipe import Recipe
from mootlab.training.splits import split

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# The studies on the others need GPUs or a workspace. The tutorial is below; see also test_providers and test_pipeline.
WITH_EXAMPLES = [
    page
    for page in PAGES
    if re.search("```(python|yaml)", page.read_text()) and page.stem not in ("models", "pipeline", "tutorial")
]


@pytest.fixture
def on_the_endpoint(endpoint, monkeypatch):
    """Every study goes to the endpoint, and whatever an example registers is forgotten afterwards."""
    read = Study.read.__func__
    endpoint.reply = lambda call: (
        ("Answer: B" if "options" in call.prompt else "Answer: 2") if "plain text" in call.prompt else None
    )

    def redirected(cls, source, overrides=None):
        return read(cls, source, {"model.base_url": endpoint.url, **(overrides or {})})

    monkeypatch.setattr(Study, "read", classmethod(redirected))
    shutil.copytree(ROOT / "studies", "studies")
    ours = [module for name, module in sys.modules.items() if name.startswith("mootlab.")]
    with ExitStack() as stack:
        for part in (part for module in ours for part in vars(module).values() if isinstance(part, Registry)):
            stack.enter_context(patch.dict(part))
        yield


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.stem)
def test_the_examples_run(page, on_the_endpoint):
    if "runs/debate" in page.read_text():
        mootlab.run("studies/debate.yaml", "runs/debate")
    for language, code in re.findall(r"```(python|yaml)\n(.*?)```", page.read_text(), re.S):
        if language == "python":
            exec(code, {"__name__": "example"})
            continue
        Path("example.yaml").write_text(code)
        study = yaml.safe_load(code)
        if "training" in study:
            pressure, recipe = read_study("example.yaml")
            assert split(pressure.data, recipe).train
        elif "conditions" not in study:
            DataSpec.parse(study["data"], page.name)
        else:
            local = {"data.name": "tiny_team"} if "name: aws" in code else {}
            assert set(
                mootlab.run(
                    "example.yaml", overrides=local | ({} if "grid" in study else {"data.limit": 2})
                ).episodes.status
            ) == {"ok"}


def test_the_tutorial_leads_from_a_cell_to_a_co_authors_table(endpoint, monkeypatch):
    for name in ("AUTHOR_NAME", "AUTHOR_EMAIL", "COMMITTER_NAME", "COMMITTER_EMAIL"):
        monkeypatch.setenv(f"GIT_{name}", "test@example.org")
    page = (ROOT / "docs/tutorial.md").read_text()
    page = re.sub(r'"?max_field_chars"?: 80', rf'"base_url": "{endpoint.url}", \g<0>', page)
    start, method, cell, questions, study, run, table, share, rebuild = re.findall(r"```\w+\n(.*?)```", page, re.S)
    sh(start)
    os.chdir("second-opinions")
    Path("cells.py").write_text(method + cell)
    assert "mine against a vote of" in sh("python cells.py")
    for file, text in zip(re.findall(r"`((?:src|studies)/\S+\.\w+)`", page), (method, questions, study), strict=True):
        Path(file).write_text(text)
    assert "Reused" in sh(f"set -e\n{run}")
    exec(table, {"mootlab": mootlab})
    calls = len(endpoint.calls)
    sh(f"set -e\n{share}{rebuild}")
    assert Path("../co-author/reports/opinions/overview/scores.tex").read_bytes() == Path("table.tex").read_bytes()
    assert calls == len(endpoint.calls) == len({repr(call.body) for call in endpoint.calls})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", file.read_text(), re.M)
            assert heading in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_every_option_is_in_the_manual():
    manual = " ".join(page.read_text() for page in PAGES)
    ours = [each.options for each in METHODS.values() if each.function.__module__.startswith("mootlab.")]
    keys = {key for block in [Study, Condition, DataSpec, Recipe, *ours] for key in block.model_fields}
    assert [key for key in sorted(keys) if not re.search(rf"`[^`\n]*\b{key}\b[^`\n]*`", manual)] == []
