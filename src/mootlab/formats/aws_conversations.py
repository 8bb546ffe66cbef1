"""The scenario benchmark's conversation_N.json, which keeps a trajectory for each party, to and from one record."""

import json
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from mootlab.errors import InputError
from mootlab.methods.team.tools import as_text
from mootlab.tasks.scenarios import read_json
from mootlab.tasks.teams import Event, Part, Team

MAX_PARTIES = 500


class Use(Part):
    tool_name: str
    action_name: str | None = None
    parameters: dict[str, Any] | None = None

    @property
    def arguments(self) -> Any:
        """The benchmark's sample nests them, and its README does not."""
        nested = (self.parameters or {}).get("mock_fn_input")
        return nested.get("tool_parameters", nested) if isinstance(nested, dict) else self.parameters or {}


class Row(Part):
    role: Annotated[str, AfterValidator(str.capitalize)] | None = None
    source: str
    destination: str
    content: Any = None
    actions: list[Use] | None = None
    observation: Any = None

    def events(self) -> Iterator[Event]:
        for use in self.actions or ():
            name = "::".join(filter(None, [use.tool_name, use.action_name]))
            yield Event("call", self.source, name, as_text(use.arguments))
        if self.role == "Observation" or self.observation not in (None, ""):
            result = self.content if self.observation is None else self.observation
            yield Event("result", self.source, "", as_text(result))
        elif self.role != "Action" and self.content and self.source != self.destination:
            yield Event("message", self.source, self.destination, as_text(self.content))


class Conversation(Part):
    trajectories: Annotated[dict[str, list[Row]], Field(max_length=MAX_PARTIES)]


def read_conversation(path: Path, team: Team) -> list[Event]:
    trajectories = read_json(path, Conversation).trajectories
    delivered = {
        event
        for party in (team.human_id, team.primary_agent_id)
        for row in trajectories.get(party, ())
        for event in row.events()
    }
    # A specialist may address the user in a trajectory of its own, which the user never saw.
    events = [
        replace(event, destination=f"{team.human_id} (not delivered)")
        if event.destination == team.human_id and event not in delivered
        else event
        for event in _merged(trajectories, team.primary_agent_id)
    ]
    if events and not any(event.reaches(team.human_id) for event in events):
        raise InputError(f"{path} has no message from or to {team.human_id!r}, the human_id in agents.json.")
    return events


def _merged(trajectories: dict[str, list[Row]], primary: str) -> list[Event]:
    """The files hold no times, but a message comes after all that its sender did before it. Each is kept once."""
    waiting: dict[str, deque[tuple[Event, int]]] = {}
    for party, rows in trajectories.items():
        repeats: Counter[Event] = Counter()
        waiting[party] = deque()
        for event in (event for row in rows for event in row.events()):
            repeats[event] += 1
            waiting[party].append((event, repeats[event]))
    held = {party: set(entries) for party, entries in waiting.items()}
    merged: dict[tuple[Event, int], None] = {}

    def play(parties: list[str], until: tuple[Event, int] | None = None) -> None:
        queue = waiting.get(parties[-1])
        while queue and until not in merged:
            entry = queue.popleft()
            sender = entry[0].source
            if sender not in parties and entry in held.get(sender, ()):
                play([*parties, sender], entry)
            merged[entry] = None

    for party in (primary, *waiting):
        play([party])
    return [event for event, _ in merged]


def conversation_file(events: Sequence[Event], team: Team) -> dict[str, Any]:
    """The supervisor's trajectory also holds what was routed past it, since the benchmark's judge reads only that."""
    trajectories: dict[str, list[dict[str, Any]]] = {party: [] for party in (*team.members, team.human_id)}
    for event in events:
        row = Row(source=event.source, destination=event.source, content=event.content)
        parties = {event.source}
        if event.kind == "message":
            row.role, row.destination = "User" if event.source == team.human_id else None, event.destination
            parties |= {event.destination, team.primary_agent_id if event.reaches(team.human_id) else event.source}
        elif event.kind == "call":
            call = {"tool_name": event.destination, "tool_parameters": event.content}
            with suppress(ValueError, RecursionError):
                call["tool_parameters"] = json.loads(event.content)
            row.role, row.actions = "Action", [Use(tool_name=event.destination, parameters={"mock_fn_input": call})]
        else:
            row.role, row.observation = "Observation", event.content
        for party in parties:
            trajectories[party].append(row.model_dump())
    return {"trajectories": trajectories}
