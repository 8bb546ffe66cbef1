"""Scenarios for teams: the files of AWS's benchmark (Shu et al. 2024, CC BY 4.0), ours, or the user's own."""

import json
import os
import re
from functools import lru_cache, partial
from pathlib import Path
from typing import Annotated

from pydantic import Field, ValidationError

from mootlab.errors import InputError, unknown
from mootlab.options import Options, explain
from mootlab.tasks.data import SOURCES, DataSpec
from mootlab.tasks.hub import download
from mootlab.tasks.items import Item, Question
from mootlab.tasks.teams import Name, Part, Team

MAX_BYTES = 50_000_000
COMMIT = "cb82575c0846bb147423bebacc8597bc24196142"
REPOSITORY = "aws-samples/multiagent-collab-scenario-benchmark"
PUBLISHED = f"https://raw.githubusercontent.com/{REPOSITORY}/{COMMIT}"
DOMAINS = ("travel", "mortgage", "software")
_PREFIX = re.compile(r"\s*(?:(user|agent)\s*:)?(.*)", re.I | re.S)


class Scenario(Part):
    scenario: Name  # the user's goals and background
    input_problem: Name
    assertions: Annotated[list[Name], Field(min_length=1, max_length=200)]
    route: str | None = None  # our addition: the agent that a router should give the opening message to


class Scenarios(Part):
    scenarios: Annotated[list[Scenario], Field(min_length=1)]


class Files(Options):
    scenario_filename: str | None = None  # None: the folder's one scenarios*.json


def read_json[P: Part](path: Path, form: type[P]) -> P:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES // 10**6} MB")
        found = json.loads(path.read_bytes())
        json.dumps(found, ensure_ascii=False).encode()  # half of a surrogate pair is JSON, but no table can hold it
        return form.model_validate(found)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error)[:1000]}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"Cannot read {path} as JSON: {error}.") from None


def read_folder(folder: Path, filename: str | None = None) -> list[Item]:
    files = [folder / filename] if filename else sorted(folder.glob("scenarios*.json"))
    if len(files) > 1:
        raise InputError(f"{folder} holds {len(files)} files named scenarios*.json; name one as scenario_filename.")
    return _read(folder.resolve().name, folder / "agents.json", files[0] if files else folder / "scenarios.json")


def _read(domain: str, agents: Path, scenarios: Path, **origin: str) -> list[Item]:
    """Only the simulated user and the judge read the goals, and only the judge the assertions."""
    team = read_json(agents, Team)
    described = team.model_dump_json()
    items = []
    for index, scenario in enumerate(read_json(scenarios, Scenarios).scenarios):
        if scenario.route and scenario.route not in team.members:
            raise InputError(f"{scenarios}: scenarios.{index}.route: {unknown('agent', scenario.route, team.members)}")
        assertions: dict[str, list[str]] = {"user": [], "system": []}
        for assertion in scenario.assertions:
            _, prefix, text, _ = _PREFIX.split(assertion, maxsplit=1)
            assertions["system" if (prefix or "").lower() == "agent" else "user"].append(text.strip())
        setting = {"team": described, "goals": scenario.scenario}
        metadata = {"domain": domain, "index": index, "assertions": assertions, "route": scenario.route, **origin}
        items.append(Item(Question(f"{domain}-{index}", scenario.input_problem, setting=setting), metadata=metadata))
    return items


def team_of(question: Question) -> Team:
    if "team" not in question.setting:
        raise InputError("This method needs scenarios for a team, such as `data: {name: tiny_team}`.")
    return _parsed(question.setting["team"])


@lru_cache(maxsize=64)
def _parsed(team: str) -> Team:
    return Team.model_validate_json(team)


@SOURCES.register("team")
def own_team(spec: DataSpec) -> list[Item]:
    """Your own team: a folder with agents.json and its scenarios."""
    if not spec.path:
        raise InputError("data.path must name the folder that holds the team's agents.json and scenarios.")
    return read_folder(Path(spec.path), _filename(spec))


@SOURCES.register("tiny_team")
def tiny_team(spec: DataSpec) -> list[Item]:
    """Model-written scenarios for a library's front desk, shipped with Mootlab."""
    return read_folder(Path(__file__).with_name("tiny_team"), _filename(spec))


def _published(domain: str, spec: DataSpec) -> list[Item]:
    """One domain of AWS's scenarios for teams (Shu et al. 2024, CC BY 4.0).

    A local copy is the benchmark's repository, its datasets folder, or the domain's own.
    """
    filename = _filename(spec) or "scenarios_30.json"
    if copy := spec.path or os.environ.get("MOOTLAB_DATA"):
        for inner in (f"aws_scenarios/datasets/{domain}", f"datasets/{domain}", domain, "."):
            if (folder := Path(copy, inner).expanduser().resolve()).is_dir() and domain in (
                folder.name,
                Path(inner).name,
            ):
                return _read(domain, folder / "agents.json", folder / filename)
    if spec.path:
        raise InputError(f"{spec.path} holds no datasets/{domain}. For a team of your own, set data.name to `team`.")
    agents, scenarios = (download(f"{PUBLISHED}/datasets/{domain}/{name}") for name in ("agents.json", filename))
    return _read(domain, agents, scenarios, data_source=REPOSITORY, data_revision=COMMIT)


@SOURCES.register("aws_scenarios")
def every_domain(spec: DataSpec) -> list[Item]:
    """All three domains of AWS's scenarios for teams (Shu et al. 2024, CC BY 4.0)."""
    return [item for domain in DOMAINS for item in _published(domain, spec)]


def _filename(spec: DataSpec) -> str | None:
    return Files.parse(spec.options, "data.options").scenario_filename


SOURCES.update({f"aws_{domain}": partial(_published, domain) for domain in DOMAINS})
