"""Typed replies in ordinary prose: reasoning, and then a labelled line for each other field of the schema."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from itertools import islice
from typing import Any

from pydantic import BaseModel

from mootlab.replies import Reply, json_object, parse, validated
from mootlab.tasks.grading import canonical, worded
from mootlab.tasks.items import Question

Path = tuple[str, ...]  # of a field, through the objects that hold it
Schema = dict[str, Any]

PLAIN = "plain text"  # as prompts name this format
LISTED = 8  # the most options that a hint spells out
ANSWERS = {"choice": "one of the options", "number": "a number", "math": "the result alone"}
ANSWER: Path = ("answer",)
LONGEST = 2000  # characters of a value that is not free text
LEVELS = {"very low": 1, "very high": 5, "low": 2, "high": 4}
_ASKS_FOR_JSON = re.compile(r"\b(in|[Ww]rite( a)?) JSON\b")
_BULLET = re.compile(r"^ *(?:[-*•]|\d+[.)]) +", re.M)
_ASIDE = re.compile(r"(?<=\S) \([^()]*\)")
_YES_OR_NO = re.compile(r"\W*(yes|no|true|false)\b(?!\W*(?:or )?(?:yes|no|true|false)\W*$)", re.I)
_NUMBER = re.compile(r"\d*\.?\d+")


def closing_lines(schema: str, kind: str, prompt: str) -> list[str]:
    """What the reply is to end with. A prompt that asks for JSON in its own words is left to do so."""
    if _ASKS_FOR_JSON.search(prompt) and PLAIN not in prompt:
        return []
    return [
        f"{_label(path)}: <{ANSWERS.get(kind, 'your answer') if path == ANSWER else _hint(node)}>"
        for path, node in _fields(schema).items()
    ]


def parse_prose[R: BaseModel](text: str, reply: type[R], schema: str, question: Question, is_open: bool) -> R:
    """Read a reply, or raise ValueError with a reason. The answer to an open question may run over many lines."""
    if json_object(text).keys() & reply.model_fields.keys() and (not is_open or text.lstrip("`json \n")[:1] == "{"):
        return parse(text, reply)
    nodes, (reasoning, written) = _fields(schema), _split(text, schema, is_open)
    if [node.get("type") for node in nodes.values()] == ["boolean"] and not written and _YES_OR_NO.match(text):
        written = {path: [text] for path in nodes}
    fields: dict[str, Any] = {"reasoning": reasoning}
    for path, values in written.items():
        inner = fields
        for name in path[:-1]:
            inner = inner.setdefault(name, {})
        inner[path[-1]] = values[-1] if path == ANSWER else _value(values, nodes[path])
    if ANSWER in nodes and (answer := _answer(reasoning, fields.pop("answer", ""), question, is_open)):
        fields["answer"] = answer
    lacking = [name for name, field in reply.model_fields.items() if field.is_required() and name not in fields]
    if "answer" in lacking:
        raise ValueError("it gives no single answer")
    with suppress(ValueError):
        fields = (getattr(reply, "from_prose", Reply.from_prose)(text) if lacking else {}) | fields
    return validated(reply, fields)


def _answer(reasoning: str, stated: str, question: Question, is_open: bool) -> str | None:
    """The reader has the last word on what was answered. Where it agrees, the model's own wording is kept."""
    if is_open:
        return stated or reasoning
    form = canonical(f"Answer: {stated}" if stated else reasoning, question.kind, question.choices)
    line = stated.partition("\n")[0].strip()
    if line in question.choices or (form is not None and canonical(line, question.kind, question.choices) == form):
        return line
    return form and worded(form, question)


@lru_cache(maxsize=4096)
def _fields(schema: str) -> dict[Path, Schema]:
    def leaves(node: Schema, path: Path) -> Iterator[tuple[Path, Schema]]:
        node = next((option for option in node.get("anyOf", ()) if option.get("type") != "null"), node)
        if "properties" not in node:
            yield path, node
        for name, inner in node.get("properties", {}).items():
            yield from leaves(inner, (*path, name))

    return {path: node for path, node in leaves(json.loads(schema), ()) if path != ("reasoning",)}


def _label(path: Path) -> str:
    return " ".join(path[-2:]).replace("_", " ").capitalize()


def _hint(node: Schema) -> str:
    if "items" in node and "properties" in node["items"]:
        parts = (
            _hint(inner) if 0 < len(inner.get("enum", ())) < 3 else name
            for name, inner in node["items"]["properties"].items()
        )
        return f"{' | '.join(parts)}; repeat this line for each"
    if "items" in node:
        return "a list, with commas"
    if 0 < len(node.get("enum", ())) <= LISTED:
        *others, last = map(str, node["enum"])
        return f"{', '.join(others)} or {last}" if others else last
    return {"boolean": "yes or no", "integer": "a whole number", "number": "a number"}.get(node.get("type", ""), "text")


@lru_cache(maxsize=4096)
def _labels(schema: str) -> re.Pattern[str]:
    """A group for each field, in order. A label may be in bold, be a heading, or share a line with another."""
    words = (r"[\W_]{1,3}".join(map(re.escape, _label(path).split())) for path in _fields(schema))
    names = "|".join(f"({each})" for each in words) or "(?!)"
    more = r"(?: (?:level|score|rating))?(?: \([^()\n]{1,30}\))?[*_}]{0,2}"
    end = r" ?[:：][*_}]{0,2}|[ ]*\n|(?<=confidence) (?:is|as|of|at) (?=\d)"
    return re.compile(
        rf"(?:^|(?<=[\s(]))(?:[*_#]{{1,4}} ?|\\textbf{{)?(?:final )?(?:{names}){more}(?:{end})", re.I | re.M
    )


def _split(text: str, schema: str, is_open: bool) -> tuple[str, dict[Path, list[str]]]:
    """The reasoning, and what follows each field's last label; or each of them, for a list of records."""
    nodes = _fields(schema)

    def starts_a_line(match: re.Match[str]) -> bool:
        return match.start() == 0 or text[match.start() - 1] == "\n"

    labels = (match for match in _labels(schema).finditer(text) if match[0][-1] != "\n" or starts_a_line(match))
    found = [(list(nodes)[(match.lastindex or 1) - 1], match) for match in labels]
    chosen = dict(found)
    if is_open:  # an essay or a program may hold the label again
        chosen |= islice(((path, match) for path, match in found if path == ANSWER and starts_a_line(match)), 1)
    found = [(path, match) for path, match in found if match is chosen[path] or _records(nodes[path])]
    written: dict[Path, list[str]] = {}
    ends = [match.start() for _, match in found[1:]] + [len(text)] * bool(found)
    reasoning = [text[: found[0][1].start()] if found else text]
    for (path, match), end in zip(found, ends, strict=True):
        value, node = text[match.end() : end].strip(), nodes[path]
        if path != ANSWER and (node.get("type") != "string" or "enum" in node):
            value, _, rest = value.partition("\n\n" if "items" in node and _BULLET.match(value) else "\n")
            reasoning.append(rest)
        if value.strip("<> ") not in (_hint(node), "your answer", *ANSWERS.values()):  # the hint itself is no reply
            written.setdefault(path, []).append(re.sub(r"^<([^<>]*)>$", r"\1", value))
    return re.sub(r"^\W*reasoning\W*?[:\n][*_]*", "", "\n".join(reasoning), flags=re.I).strip(), written


def _records(node: Schema) -> dict[str, Schema]:
    return node.get("items", {}).get("properties", {})


def _value(written: list[str], node: Schema) -> Any:
    """A hedge between several values is refused, so that the model is asked again."""
    text = written[-1]
    if parts := _records(node):
        rows = [cells for line in written if len(cells := line.split("|", len(parts) - 1)) > 1]
        return [
            {name: _value([cell.strip()], parts[name]) for name, cell in zip(parts, row, strict=False)} for row in rows
        ]
    if node.get("type") == "string" and "enum" not in node:
        return text
    text = text[:LONGEST]
    if "items" in node:
        between = r"[,;>]|\band\b|(?<=\d) (?=\d)" if "enum" in node["items"] else ","
        entries = _BULLET.split(text)[1:] or re.split(between, _ASIDE.sub("", text))
        return [_value([entry.strip()], node["items"]) for entry in entries if entry.strip()]
    if node.get("enum") == [1, 2, 3, 4, 5]:
        return _confidence(text)
    if node.get("type") in ("integer", "number"):
        plain = _ASIDE.sub("", text)
        is_one = len(plain.split()) == 1 or len(_NUMBER.findall(plain)) == 1
        return _only([float(Fraction(form))] if is_one and (form := canonical(plain, "number")) else [], text)
    if node.get("type") == "boolean":
        stated = _YES_OR_NO.match(text)
        return stated[1].lower() in ("yes", "true") if stated else text
    options = [str(option) for option in node.get("enum", ())]
    exact = [option for option in options if re.fullmatch(rf"\W*{re.escape(option)}\W*", text, re.I)]
    named = [option for option in options if re.search(rf"(?<!not )(?<!n't )\b{re.escape(option)}(ed)?\b", text, re.I)]
    return _only(exact or named, text) if options else text


def _only(values: list[Any], text: str) -> Any:
    if len(values) != 1:
        raise ValueError(f"{text[:60]!r} is not one of the values asked for")
    return values[0]


def _confidence(text: str) -> float | None:
    """From 1 to 5, whether it is written on that scale, on another or in words."""
    stated = re.search(r"(\d*\.?\d+) ?(%|(?:/|out of) ?(\d+))?", re.sub(r"\b1 ?(?:to|-|–) ?5\b", "", text))
    if not stated:
        return next((level for words, level in LEVELS.items() if words in text.lower()), None)
    value = float(stated[1])
    return 5 * value / (100 if stated[2] == "%" else float(stated[3] or 0) or (1 if value < 1 else 5))
