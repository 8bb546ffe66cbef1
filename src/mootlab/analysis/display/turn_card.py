"""A turn, ready to be shown."""

import zlib
from dataclasses import dataclass, field
from typing import Any

from mootlab.pages import clipped, plain
from mootlab.replies import json_object

Row = dict[str, Any]

LABEL = 18  # characters in a cell of the grid
IN_HEADING = ("answer", "confidence")


@dataclass(slots=True, eq=False)
class Card:
    turn: Row
    name: str
    words: str | None  # its answer
    prose: str
    fields: list[tuple[str, Any]]  # the rest of a reply in JSON
    tools: list[tuple[str, Any]]  # the name and arguments of each call
    notes: dict[str, Any]
    label: str
    said: str  # checksums, by which turns are compared in a notebook and in the viewer alike
    sent: str
    gains: bool = False  # it is a move that made something new
    heard: list[tuple[Card, int]] = field(default_factory=list)  # each speaker's latest turn, and how many it heard


def cards_for(turns: list[Row], lettered: bool, personas: Any = None) -> list[Card]:
    """`lettered` answers are options, known by their letters."""
    cards = {turn["turn"]: _card(turn, lettered) for turn in turns}
    for card in cards.values():
        persona = personas.get(card.turn["agent"]) if isinstance(personas, dict) else None
        if isinstance(persona, dict) and "role" in persona:  # which is what the others call it
            card.name = f"{persona['role']} ({card.turn['agent']})"
    for card in cards.values():
        speakers: dict[str, list[Card]] = {}
        for heard in filter(None, map(cards.get, card.turn["sees"])):
            speakers.setdefault(heard.name, []).append(heard)
        card.heard = [
            (max(spoken[::-1], key=lambda each: each.turn["round"]), len(spoken)) for spoken in speakers.values()
        ]
    return list(cards.values())


def words_of(row: Row, lettered: bool) -> str | None:
    words = row["response"] or row["answer"]
    return f"{row['answer']} · {words}" if lettered and words != row["answer"] else words


def checksum(*parts: Any) -> str:
    return f"{zlib.crc32(repr(parts).encode()):x}"


def _card(turn: Row, lettered: bool) -> Card:
    text, notes = turn["text"] or "", dict(turn["notes"])
    reply = json_object(text) if turn["status"] == "ok" and text.startswith("{") and text.endswith("}") else {}
    prose = plain(reply.pop("reasoning", "")) if reply else text
    fields = [(key, value) for key, value in reply.items() if key not in IN_HEADING or turn[key] is None]
    functions = [call.get("function") or {} for call in notes.pop("tool_calls", ())]
    tools = [(function.get("name") or "?", function.get("arguments", "")) for function in functions]
    tools = [(name, (json_object(given) or given) if isinstance(given, str) else given) for name, given in tools]
    return Card(
        turn=turn,
        name=f"Agent {turn['agent']}" if turn["agent"].isdecimal() else turn["agent"],
        words=words_of(turn, lettered),
        prose=prose,
        fields=fields,
        tools=tools,
        notes=notes,
        label=_label(turn, fields, tools, lettered),
        said=checksum(turn["status"], text, turn["answer"], turn["confidence"], tools),
        sent=checksum(turn["model"], turn["messages"]),
    )


def _label(turn: Row, fields: list[tuple[str, Any]], tools: list[tuple[str, Any]], lettered: bool) -> str:
    """The most telling thing that fits in a cell."""
    if turn["status"] != "ok":
        return turn["status"]
    if turn["answer"] is not None:
        answer = turn["answer"] if lettered else turn["response"] or turn["answer"]
        return clipped(answer, LABEL) + (" ✓" if turn["score"] == 1 else "")
    gist = " ".join(map(plain, fields[0])) if len(fields) == 1 else ", ".join(plain(value) for _, value in fields)
    return clipped(tools[0][0] if tools else gist if 0 < len(gist) <= LABEL else turn["step"], LABEL)
