"""The files that lm-eval writes with --log_samples. Each is a condition, and a task's `repeats` are its samples."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic import Field

from mootlab.formats.logs.records import Log, Record, Reply, as_conditions
from mootlab.formats.logs.source import Source
from mootlab.models.calls import Message
from mootlab.options import Shape
from mootlab.seeds import digest
from mootlab.tasks.files import Row, read_rows

_NAME = re.compile(r"(?:samples_)?(.*?)(?:_(\d{4}-\d\d-\d\dT[\d.-]+))?$")


class _Sample(Shape):
    doc_id: int
    doc: dict[str, Any]
    target: str
    arguments: dict[str, dict[str, Any]] = Field(min_length=1)
    resps: list[list[Any]] = Field(min_length=1)
    filter: str = "none"
    metrics: list[str] = []


def read(source: Source) -> Iterator[Record]:
    """Samples are paired across files when they have the same document and target, whatever their prompts."""
    logs: list[Log] = []
    questions: dict[str, Row] = {}
    for file, stem in source.files(r"samples_.*\.jsonl"):
        rows = list(read_rows(file))
        if not any("resps" in row for _, row in rows):
            source.pass_over(file, "a file of samples, which lm-eval writes as samples_*.jsonl with --log_samples")
            continue
        task, date = _NAME.findall(stem)[0]
        model = file.absolute().parent.name  # lm-eval names the folder after it
        logs.append(((model, task, date), list(_records(source, rows, model, questions))))
    yield from as_conditions(logs)


def _records(source: Source, rows: list[tuple[str, Row]], model: str, questions: dict[str, Row]) -> Iterator[Record]:
    """A document has a line for each of the task's filters."""
    records: dict[int, Record] = {}
    # A task that checks replies by code gives every document the same dummy target.
    dummy = len({str(row.get("target")) for _, row in rows}) == 1 < len({str(row.get("doc_id")) for _, row in rows})
    for place, row in rows:
        with source.record(place):
            sample = _Sample.parse(row, place)
            if sample.doc_id not in records:
                messages = _messages((request := next(iter(sample.arguments.values())))["arg_0"])
                # A request for text has its settings as a second argument. The others are for log-likelihoods.
                is_written = isinstance(request.get("arg_1"), dict)
                name = f"{sample.doc_id}-{digest(sample.doc, sample.target, is_written)[:6]}"
                answer = sample.target if is_written and not dummy else None
                text = next((each["content"] for each in messages[::-1] if each["role"] == "user"), "")
                question = questions.setdefault(name, {"id": name, "question": text.strip() or name, "answer": answer})
                texts = sample.resps[0] if is_written else []
                replies = [Reply(seat, 0, str(text or ""), messages=messages) for seat, text in enumerate(texts)]
                records[sample.doc_id] = Record(place, "", question, replies, model=model, notes={"source_scores": {}})
            scores = {name: row[name] for name in sample.metrics if isinstance(row[name], int | float)}
            records[sample.doc_id].notes["source_scores"] |= {
                f"{name},{sample.filter}": float(value) for name, value in scores.items()
            }
    for record in records.values():
        record.source_score = source.chosen(record.notes["source_scores"], record.place)
        yield record


def _messages(prompt: str | list[str]) -> list[Message]:
    """For a chat API, the prompt is a list that holds its messages as JSON."""
    if isinstance(prompt, list):
        with suppress(ValueError):
            return [{"role": each["role"], "content": str(each["content"])} for each in json.loads(prompt[0])]
    return [{"role": "user", "content": str(prompt)}]
