"""A team of agents with tools, as the scenario benchmark's agents.json describes it, and what it does."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property, lru_cache
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from mootlab.errors import unknown

MAX_SCHEMA_DEPTH = 32
RATES = ("user_gsr", "system_gsr", "overall_gsr", "partial_gsr", "supervisor_gsr")
Schema = dict[str, Any]
Name = Annotated[str, Field(min_length=1)]


def json_schema(node: Any, depth: int = 0) -> Any:
    """The benchmark says `data_type` for `type`. Properties may be named like keywords, so this follows structure."""
    if depth > MAX_SCHEMA_DEPTH:
        raise ValueError(f"the schema is nested more than {MAX_SCHEMA_DEPTH} deep")
    if isinstance(node, list):
        return [json_schema(option, depth + 1) for option in node]
    if not isinstance(node, dict):
        return node
    schema = {}
    for keyword, value in node.items():
        if keyword.startswith("$") and keyword.lower().endswith("ref"):
            raise ValueError(f"{keyword} is not supported; write the schema out in full")
        if keyword == "properties" and isinstance(value, dict):
            value = {name: json_schema(inner, depth + 1) for name, inner in value.items()}
        elif keyword in ("items", "additionalProperties", "anyOf", "oneOf", "allOf", "not"):
            value = json_schema(value, depth + 1)
        if keyword != "title" and (keyword, value) != ("required", []):
            schema["type" if keyword == "data_type" else keyword] = value
    return schema


@lru_cache(maxsize=1024)
def _require_valid(schema: str) -> None:
    from jsonschema import Draft202012Validator, SchemaError

    try:
        Draft202012Validator.check_schema(json.loads(schema))
    except SchemaError as error:
        raise ValueError(f"not a schema, at {error.json_path}: {error.message}") from None


def _converted(given: Schema) -> Schema:
    schema = {"type": "object", "properties": {}} | json_schema(given)
    _require_valid(json.dumps(schema))
    return schema


class Part(BaseModel):
    """Keys that nothing here uses are ignored, since these files are shared with other tools."""

    model_config = ConfigDict(coerce_numbers_to_str=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_misspelt_keys(cls, given: Any) -> Any:
        """Ignoring `reachable_agent` would quietly leave a supervisor without its team."""
        for key in sorted(given.keys() - cls.model_fields) if isinstance(given, dict) else ():
            if close := get_close_matches(key.lower(), cls.model_fields.keys() - given, n=1, cutoff=0.88):
                raise ValueError(unknown("key", key, close))
        return given


class Action(Part):
    name: Name
    description: str = ""
    input_schema: Annotated[Schema, AfterValidator(_converted)]
    output_schema: Annotated[Schema, AfterValidator(_converted)] = {"type": "object", "properties": {}}


class Toolkit(Part):
    tool_name: Name
    actions: list[Action]


class Link(Part):
    agent_id: Name
    scenario: str = ""  # when to delegate


class Member(Part):
    agent_id: Name
    agent_name: str = ""
    agent_instruction: str
    tools: list[Toolkit] = []
    reachable_agents: list[Link] = []


class Team(Part):
    agents: list[Member]
    primary_agent_id: Name
    human_id: Name = "User"

    @model_validator(mode="after")
    def _names_resolve(self) -> Self:
        if len({*self.members, self.human_id}) <= len(self.agents):
            raise ValueError("each agent, and the human, needs an id of its own")
        for name in [self.primary_agent_id, *(link.agent_id for one in self.agents for link in one.reachable_agents)]:
            if name not in self.members:
                raise ValueError(unknown("agent", name, self.members))
        return self

    @cached_property
    def members(self) -> dict[str, Member]:
        return {member.agent_id: member for member in self.agents}

    @cached_property
    def tools(self) -> dict[str, dict[str, Action]]:
        """Each agent's actions, named GROUP__ACTION as servers allow. One name is one action across the team."""
        everyone: dict[str, Action] = {}
        tools: dict[str, dict[str, Action]] = {agent: {} for agent in self.members}
        for member in self.agents:
            for group in member.tools:
                for action in group.actions:
                    name = stem = re.sub(r"[^\w-]", "_", f"{group.tool_name}__{action.name}", flags=re.A)[:58]
                    if everyone.setdefault(name, action) != action:
                        name = f"{stem}_{len(everyone)}"
                    everyone[name] = tools[member.agent_id][name] = action
        return tools

    def alone(self, instruction: str) -> Team:
        """The single-agent baseline: the supervisor holds every tool, and leads nobody."""
        tools = [group for member in self.agents for group in member.tools]
        only = Member(agent_id=self.primary_agent_id, agent_instruction=instruction, tools=tools)
        return Team(agents=[only], primary_agent_id=self.primary_agent_id, human_id=self.human_id)

    def for_one_agent(self, assertion: str) -> str:
        """Specialists become the one agent. Where the supervisor hands over to one, the supervisor becomes the user."""
        lead = self.members[self.primary_agent_id]
        specialists = _mentions(
            [name for member in self.agents if member is not lead for name in (member.agent_id, member.agent_name)]
        )
        if specialists.search(assertion):
            supervisor = _mentions([lead.agent_id, lead.agent_name, "primary agent", "supervisor agent", "supervisor"])
            assertion = supervisor.sub(lambda _: self.human_id, assertion)
        return specialists.sub(lambda _: lead.agent_id, assertion)


def _mentions(names: list[str]) -> re.Pattern[str]:
    """Assertions spell test_agent as "Test agent" too."""
    spellings = ["[_ ]?".join(map(re.escape, re.split("[_ ]", name))) for name in sorted(names, reverse=True) if name]
    return re.compile(rf"\b(?:{'|'.join(spellings) or '(?!)'})\b", re.I)


@dataclass(frozen=True)
class Event:
    """A message, a call to a tool, or its result. A conversation is a list of these."""

    kind: Literal["message", "call", "result"]
    source: str
    destination: str  # for a call and its result, the tool
    content: str  # for a call, its arguments as JSON
    turn: str | None = None  # the turn that wrote it
    failed: bool = False

    def reaches(self, party: str) -> bool:
        return self.kind == "message" and party in (self.source, self.destination)


def rates(notes: Mapping[str, Any], assertions: Mapping[str, list[str]]) -> dict[str, float | None]:
    """An episode's goal success, from its notes. What was not judged has failed; what does not apply is None."""
    passed = Counter(row["assertion_type"] for row in notes.get("report", ()) if row["answer"] == "TRUE")
    total = sum(map(len, assertions.values()))
    overall = passed.total() == total
    excused = notes.get("supervisor_report", {}).get("answer") == "TRUE"
    return {f"{side}_gsr": float(passed[side] == len(own)) if own else None for side, own in assertions.items()} | {
        "overall_gsr": float(overall),
        "partial_gsr": passed.total() / total,
        "supervisor_gsr": None if notes.get("single_agent") else float(overall or excused),
    }
