import json
import os
import pkgutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
from hypothesis import settings
from simulator import Endpoint
from typer.testing import CliRunner

import mootlab.cli

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "settings"))
    monkeypatch.setenv("MOOTLAB_TRUST", "")
    monkeypatch.setenv("DVC_NO_ANALYTICS", "1")


@pytest.fixture
def endpoint():
    with Endpoint() as running:
        yield running


@pytest.fixture
def study(endpoint):
    """Builds a study on the simulated endpoint. Question i is "What is i + 7?", unless `rows` or `data` is given."""

    def build(conditions, n=3, rows=None, model=None, **keys):
        rows = rows or [{"id": f"q{i}", "question": f"What is {i} + 7?", "answer": i + 7} for i in range(n)]
        Path("questions.jsonl").write_text("\n".join(map(json.dumps, rows)))
        data = {"path": "questions.jsonl", "kind": "choice" if "choices" in rows[0] else "number"}
        model = {"base_url": endpoint.url, "name": "simulated", **(model or {})}
        return {"model": model, "data": data, "conditions": conditions, **keys}

    return build


@pytest.fixture
def cli():
    def run(*arguments, **options):
        command = [sys.executable, "-m", "mootlab", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, check=False, **options)

    return run


@pytest.fixture
def command():
    """Like `cli`, but in this process: it returns what was printed, and lets errors through."""
    for module in pkgutil.iter_modules(mootlab.cli.__path__):
        import_module(f"mootlab.cli.{module.name}")
    return lambda *arguments: CliRunner().invoke(mootlab.cli.app, [*map(str, arguments)], catch_exceptions=False).stdout


@pytest.fixture
def trusted(monkeypatch):
    """Puts a key in the variable THE_KEY, and lets it go to a server."""

    def trust(server, key=None):
        monkeypatch.setenv("MOOTLAB_TRUST", f"THE_KEY={server.url}")
        if key:
            monkeypatch.setenv("THE_KEY", key)

    return trust


@pytest.fixture(scope="session")
def public_data():
    """The folder of public benchmarks and published model outputs, which is not part of the project."""
    if not os.environ.get("MOOTLAB_TEST_DATA"):
        pytest.skip("MOOTLAB_TEST_DATA is not set")
    return Path(os.environ["MOOTLAB_TEST_DATA"])
