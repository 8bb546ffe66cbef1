"""MALLM's output files. Each is a condition, and the repeats of a batch are its seeds."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

from mootlab.formats.logs.records import Record, Reply
from mootlab.formats.logs.source import Source
from mootlab.formats.mallm import files
from mootlab.formats.mallm.samples import as_items
from mootlab.formats.mallm.templates import Template
from mootlab.tasks.files import read_rows
from mootlab.turns import Agent

NOTES = {
    "turns": "turns",
    "decided": "decisionSuccess",
    "seconds": "clockSeconds",
    "persona_diversity": "persona_diversity",
    "mallm_votes": "votesEachTurn",
    "mallm_challenges": "challengedAnswers",
    "mallm_judgements": "judgements",
}


def read(source: Source) -> Iterator[Record]:
    """A file that MALLM's evaluation wrote brings its scores, if it is named."""
    for file, stem in source.files(r".*(?<!-eval)(?<!-stats)\.json"):
        rows = list(read_rows(file, encoding=source.choices.encoding))
        if not any("finalAnswer" in row for _, row in rows):
            source.pass_over(file, "MALLM's output, whose records have a `finalAnswer`")
            continue
        kept: dict[str, tuple[str, files.Record]] = {}
        for place, row in rows:
            with source.record(place):
                record = files.checked(place, row)
                if kept.setdefault(record["exampleId"], (place, record))[1] is not record:
                    source.skipped.append(files.repeated(place, record))
        outputs = [record for _, record in kept.values()]
        if not outputs:
            continue
        (condition, repeat), settings = files.without_repeat(stem), _settings(outputs)
        template = Template(outputs[0].get("instruction", ""), source.choices.metric)
        items = as_items(list(map(files.sample_of, outputs)), template)
        for (place, record), item in zip(kept.values(), items, strict=True):
            with source.record(place):
                notes = {ours: record[theirs] for ours, theirs in NOTES.items() if record.get(theirs) not in (None, {})}
                scores = {key: own for key, own in (record.get("scores") or {}).items() if isinstance(own, int | float)}
                replies, final = _replies(record, notes), record["finalAnswer"] or ""
                score = source.chosen(scores, place)
                yield Record(place, condition, item, replies, repeat - 1, final, score, notes=notes, settings=settings)


def _settings(records: Sequence[files.Record]) -> dict[str, Any]:
    """MALLM does not save its settings. It names the protocol only where there was a vote."""
    if not (paradigm := records[0].get("paradigm")):
        return {"method": "self_refine"}
    votes = (vote for record in records for vote in (record.get("votesEachTurn") or {}).values())
    decision = next((vote["type"] for vote in votes if "type" in vote), "unrecorded")
    return {"method": "discussion", "paradigm": paradigm, "decision": decision}


def _replies(record: files.Record, notes: dict[str, Any]) -> list[Reply]:
    seats: dict[str | None, Agent] = {None: "solo"}
    models, panelists, moderators = {}, count(), count()
    for persona in record.get("personas") or []:
        agent = f"moderator_{next(moderators)}" if persona["persona"] == "Moderator" else next(panelists)
        seats[persona["agentId"]], models[agent] = agent, persona.get("model")
        described = {"role": persona["persona"], "description": persona.get("personaDescription")}
        notes.setdefault("personas", {})[str(agent)] = described
    replies: list[Reply] = []
    said: dict[int, Reply] = {}
    for message in record.get("globalMemory") or []:
        agent = seats.get(message.get("agent_id"), "judge")
        reply = Reply(
            agent,
            int(message["turn"]) - (agent != "solo"),
            message["message"],
            answer=message.get("solution"),
            sees=[said[number] for number in message.get("memory_ids", []) if number in said],
            model=models.get(agent),
            step=str(message.get("contribution", "refine")),
            asked=agent != "judge" and bool(message.get("solution")),
            notes={"agree": message.get("agreement")},
        )
        replies.append(reply)
        said[message["message_id"]] = reply
    return replies
