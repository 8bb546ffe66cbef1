"""Du et al.'s JSON: each question maps to its agents' chat histories and its reference."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any

from pydantic import Field

from mootlab.errors import InputError
from mootlab.formats.logs.records import Record, Reply, quoted
from mootlab.formats.logs.source import Source
from mootlab.options import Shape
from mootlab.seeds import digest
from mootlab.tasks.files import read_rows

EXPECTED = "in Du et al.'s layout, an object that maps each question to [histories, reference]"
COUNTS = ("recovered_openings", "lost_openings")  # noted for a debate
_QUOTATION = re.compile(r"\n\s*One agent(?:'s)? (?:solution|response): ```")


class _Message(Shape):
    role: str
    content: str | None


class _Debate(Shape):
    histories: list[list[_Message]] = Field(min_length=1)
    reference: str | list[str] | None


def read(source: Source) -> Iterator[Record]:
    """A folder's files are parts of one condition, unless they share a question: then each is a condition."""
    folders: dict[Path, dict[str, list[Record]]] = defaultdict(dict)
    for file, stem in source.files(r".*\.json"):
        debates = [each for _, row in read_rows(file, encoding=source.choices.encoding) for each in row.items()]
        if any(isinstance(value, list) and value and isinstance(value[0], list) for _, value in debates):
            folders[file.absolute().parent].setdefault(stem, []).extend(_records(source, file, debates))
        else:
            source.pass_over(file, EXPECTED)
    for folder, files in folders.items():
        records = [record for own in files.values() for record in own]
        parts = len(files) > 1 and len({record.item_id for record in records}) == len(records)
        if parts:
            source.remarks.append(
                f"The {len(files)} files of {folder.name} share no question, so they are one condition."
            )
        for stem, own in files.items():
            for record in own:
                record.condition = folder.name if parts else f"{folder.name}/{stem}" if len(folders) > 1 else stem
        yield from records
    every = [record for files in folders.values() for own in files.values() for record in own]
    _drop_shared_examples([record.question for record in every])
    if short := [record for record in every if record.notes]:
        recovered, lost = (sum(record.notes.get(key, 0) for record in short) for key in COUNTS)
        source.remarks.append(
            f"In {len(short):,} of the debates, agents are quoted that have no history. {recovered:,} of their opening "
            f"answers were recovered from the quotations, and {lost:,} are lost. So are any later replies of theirs."
        )


def _records(source: Source, file: Path, debates: list[tuple[str, Any]]) -> Iterator[Record]:
    for number, (question, value) in enumerate(debates, 1):
        with source.record(place := f"{file}, record {number}"):
            if not isinstance(value, list) or len(value) < 2:
                raise InputError(f"{place}: a question must map to [histories, reference].")
            debate = _Debate.parse({"histories": value[0], "reference": value[1]}, place)
            replies = [reply for seat, history in enumerate(debate.histories) for reply in _replies(seat, history)]
            name, (recovered, lost) = digest(question)[:12], _dropped_openings(replies, len(debate.histories))
            replies = sorted([*replies, *recovered], key=lambda reply: reply.round)
            for at, reply in enumerate(replies):
                recent = [other for other in replies[:at] if reply.round and other.round >= reply.round - 1]
                reply.sees = quoted(recent, reply.messages[-2:])
            if recovered:
                # Those that were kept may have been chosen for their answers, so the first is no fair sample.
                order = sorted({reply.agent for reply in replies}, key=lambda seat: digest(name, seat))
                for reply in replies:
                    reply.agent = order.index(reply.agent)
                replies.sort(key=lambda reply: (reply.round, 0 if reply.round else reply.agent))
            counts = dict(zip(COUNTS, (len(recovered), lost), strict=True))
            row: dict[str, Any] = {"id": name, "question": question, "answer": debate.reference}
            row["metadata"] = {"extra": value[2:]} if value[2:] else {}
            yield Record(place, "", row, replies, notes={key: count for key, count in counts.items() if count})


def _replies(seat: int, history: list[_Message]) -> Iterator[Reply]:
    messages = [{"role": each.role, "content": each.content or ""} for each in history]
    spoken = (at for at, message in enumerate(messages) if message["role"] == "assistant")
    for round, at in enumerate(spoken):
        yield Reply(seat, round, messages[at]["content"], messages=messages[:at])


def _dropped_openings(replies: list[Reply], seats: int) -> tuple[list[Reply], int]:
    """Of agents that have no history, the openings that the first reviser was shown, and how many it was not.

    Without them, the opening vote would be among the survivors alone.
    """
    openings = {reply.agent: reply for reply in replies if reply.round == 0}
    revisions = [reply for reply in replies if reply.round == 1]
    shown = [
        [text.rpartition("```")[0] for text in _QUOTATION.split(reply.messages[-1]["content"])[1:]]
        for reply in revisions
    ]
    # Quotations that match no kept agent may be summaries of just those.
    if not revisions or not any(reply.text in shown[0] for reply in openings.values()):
        return [], 0
    # Where agents revise in turn, those that sat before the first kept one are quoted with their revisions.
    before = shown[1].index(revisions[0].text) if revisions[1:] and revisions[0].text in shown[1] else 0
    shown_own = all(openings[reply.agent].text in own for reply, own in zip(revisions, shown, strict=True))
    kept = Counter(reply.text for agent, reply in openings.items() if shown_own or agent != revisions[0].agent)
    strangers = Counter(shown[0]) - kept
    found = strangers & Counter(shown[0][before:])
    messages = openings[revisions[0].agent].messages
    recovered = [
        Reply(seat, 0, text, messages=messages, notes={"recovered": True})
        for seat, text in enumerate(found.elements(), seats)
    ]
    return recovered, strangers.total() - found.total()


def _drop_shared_examples(rows: list[Any]) -> None:
    """Lines with which every question begins are the prompt's. The turns' messages keep them."""
    texts = {row["question"] for row in rows}
    starts = zip(*(text.rstrip().split("\n")[:-1] for text in texts), strict=False) if len(texts) > 1 else ()
    shared = "\n".join(lines[0] for lines in takewhile(lambda lines: len(set(lines)) == 1, starts))
    for row in rows:
        row["question"] = row["question"].removeprefix(shared)
