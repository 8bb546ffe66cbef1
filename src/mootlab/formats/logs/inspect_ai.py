"""Inspect AI's logs, as .eval or .json. Each is a condition, and its epochs are seeds."""

import json
import math
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from mootlab.errors import InputError
from mootlab.formats.logs.records import Log, Record, Reply, as_conditions, quoted
from mootlab.formats.logs.source import DAMAGED, Source
from mootlab.models.calls import Message
from mootlab.seeds import digest
from mootlab.tasks.files import Row, read_rows, refuse_above_limit

GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
PROMPT_TOKENS = ("input_tokens", "input_tokens_cache_read", "input_tokens_cache_write")


def read(source: Source) -> Iterator[Record]:
    """Samples are paired across logs when they have the same id, input, options and target."""
    logs: list[Log] = []
    for file, stem in source.files(r".*\.(eval|json)"):
        parts = _archived(file) if file.suffix.lower() == ".eval" else _whole(file)
        header: Any = next(parts, None)
        about = header.get("eval") if isinstance(header, dict) else None
        if not (isinstance(about, dict) and {"task", "model"} <= about.keys()):
            source.pass_over(file, "a log of Inspect AI")
            continue
        records = list(_records(source, file, parts, str(about["model"])))
        if not records:
            source.remarks.append(f"{file.name} holds no sample, so it is left out.")
            continue
        if (status := header.get("status", "started")) != "success":
            source.remarks.append(f"{file.name} has the status {status!r}, so it may lack some of its samples.")
        logs.append(((str(about["model"]), str(about["task"]), stem), records))
    yield from as_conditions(logs)


def _whole(file: Path) -> Iterator[Any]:
    """The header, and then each sample."""
    for _, log in read_rows(file):
        yield log
        yield from log["samples"] if isinstance(log.get("samples"), list) else ()


def _archived(file: Path) -> Iterator[Any]:
    """The same from a zip file. A sample that was logged again stands there twice, and the later one counts."""
    try:
        with zipfile.ZipFile(file) as archive:
            members = {member.filename: member for member in archive.infolist()}
            headers = [name for name in ("header.json", "_journal/start.json") if name in members]
            for name in [*headers[:1], *(name for name in members if name.startswith("samples/") and headers)]:
                refuse_above_limit(file, members[name].file_size)
                yield json.loads(archive.read(members[name]))
    except InputError:
        raise
    except (*DAMAGED, ValueError) as error:
        raise InputError(f"{file} is not a readable log of Inspect AI: {error}") from None


def _records(source: Source, file: Path, samples: Iterable[Any], model: str) -> Iterator[Record]:
    for number, sample in enumerate(samples, 1):
        with source.record(place := f"{file}, sample {number}"):
            place = f"{file}, sample {sample['id']} of epoch {sample['epoch']}"
            given, output = sample["input"], sample.get("output") or {}
            question = _text(given, sample) if isinstance(given, str) else _question(given, sample)
            question = question.strip() or f"Sample {sample['id']}"  # it may be an image alone
            row = {"question": question, "answer": sample["target"] or None, "choices": sample.get("choices")}
            if row["choices"] and not isinstance(row["answer"], str | None) and len(row["answer"]) > 1:
                row["answer"] = None  # several options are right together, which only the source can score
            row["id"] = f"{sample['id']}-{digest(question, row['choices'], sample['target'])[:6]}"
            scores = dict(_scores(sample.get("scores") or {}))
            replies, final = _replies(sample), _reply_in(output, sample)
            record = Record(place, "", row, replies, sample["epoch"] - 1, final, model=model)
            record.source_score, record.notes = source.chosen(scores, place), {"source_scores": scores}
            record.error = sample["error"]["message"] if sample.get("error") else None
            yield record


def _question(messages: list[Row], sample: Row) -> str:
    return "\n\n".join(_text(each["content"], sample) for each in messages if each["role"] != "system")


def _text(content: str | list[Row], sample: Row) -> str:
    """Without images and hidden reasoning. Inspect keeps a long text once, as an attachment."""
    if not isinstance(content, str):
        return "\n".join(_text(part["text"], sample) for part in content if part["type"] == "text")
    key = content.removeprefix("attachment://")
    return content if key == content else (sample.get("attachments") or {}).get(key, content)


def _reply_in(output: Row, sample: Row) -> str:
    choices = output.get("choices")
    return _text(output.get("completion") or (choices[0]["message"]["content"] if choices else ""), sample)


def _scores(scores: Row) -> Iterator[tuple[str, float]]:
    """Those that Inspect's own metrics would read as numbers."""
    for scorer, score in scores.items():
        values = score["value"] if isinstance(score["value"], dict) else {"": score["value"]}
        for key, value in values.items():
            with suppress(TypeError, ValueError):
                if math.isfinite(number := float(GRADES.get(value, WORDS.get(str(value).lower(), value)))):
                    yield f"{scorer}/{key}".removesuffix("/"), number


def _calls(sample: Row) -> Iterator[tuple[Row, list[Row]]]:
    """Each call that a solver had answered, and what it sent. A scorer's calls are no part of the method."""
    pool = (sample.get("events_data") or {}).get("messages", [])
    for event in sample.get("events") or ():
        if event["event"] in ("span_begin", "step") and event.get("type") in ("scorers", "scorer"):
            return
        if event["event"] == "model" and not event.get("error") and event["output"].get("choices"):
            pooled = [message for start, end in event.get("input_refs") or () for message in pool[start:end]]
            yield event, pooled or event["input"]


def _replies(sample: Row) -> list[Reply]:
    """Inspect names no agents. A call goes on from the reply that is in its history, and sees those that it quotes."""
    replies: list[Reply] = []
    by_id: dict[str | None, Reply] = {}
    for event, sent in _calls(sample):
        messages: list[Message] = [{"role": each["role"], "content": _text(each["content"], sample)} for each in sent]
        own = [by_id[each["id"]] for each in sent if each.get("id") and each["id"] in by_id]
        # A short reply may stand in the task's own words by chance.
        by_chance = quoted(replies, replies[0].messages) if replies else []
        heard = quoted(replies, [each for each in messages if each["role"] != "assistant"])
        heard = [reply for reply in heard if reply not in by_chance and (not own or reply.round <= own[-1].round)]
        sees = list(dict.fromkeys([*own[-1:], *heard]))
        round = max((reply.round + 1 for reply in sees), default=0)
        taken = [reply.agent for reply in replies if reply.round == round]
        output, choice = event["output"], event["output"]["choices"][0]
        seat = own[-1].agent if own and own[-1].agent not in taken else min({*range(len(taken) + 1)} - {*taken})
        reply = Reply(seat, round, _reply_in(output, sample), messages=messages, sees=sees, model=event["model"])
        reply.asked = not choice["message"].get("tool_calls")
        reply.truncated = choice.get("stop_reason") in ("max_tokens", "model_length")
        if usage := output.get("usage"):
            reply.tokens = sum(usage.get(name) or 0 for name in PROMPT_TOKENS), usage["output_tokens"]
        replies.append(reply)
        by_id[choice["message"].get("id")] = reply
    return replies
