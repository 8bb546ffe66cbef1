"""Typed replies in ordinary prose: reasoning, and then a labelled line for each other field of the schema."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from pydantic import ValidationError

from mootlab.options import explain
from mootlab.replies import R, Reply, json_object, parse
from mootlab.tasks.grading import canonical, worded
from mootlab.tasks.items import Question

Path = tuple[str, ...]  # of a field, through the objects that hold it
Schema = dict[str, Any]

LISTED = 8  # the most options that a hint spells out
ANSWERS = {"choice": "one of the options", "number": "a number", "math": "the result alone"}
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")


def closing_lines(schema: str, kind: str) -> list[str]:
    """What the reply is to end with."""
    return [
        f"{_label(path)}: <{ANSWERS.get(kind, 'your answer') if path == ('answer',) else _hint(node)}>"
        for path, node in _fields(schema).items()
    ]


def parse_prose(text: str, reply: type[R], schema: str, question: Question, is_open: bool) -> R:
    """Read a reply, or raise ValueError with a reason. The answer to an open question may run over many lines."""
    if json_object(text).keys() & reply.model_fields.keys() and (not is_open or text.lstrip("`json \n")[:1] == "{"):
        return parse(text, reply)
    nodes, (reasoning, written) = _fields(schema), _split(text, schema)
    fields: dict[str, Any] = {"reasoning": reasoning}
    for path, values in written.items():
        inner = fields
        for name in path[:-1]:
            inner = inner.setdefault(name, {})
        inner[path[-1]] = _value(values, nodes[path])
    if ("answer",) in nodes and (answer := _answer(reasoning, fields.pop("answer", ""), question, is_open)):
        fields["answer"] = answer
    lacking = [name for name, field in reply.model_fields.items() if field.is_required() and name not in fields]
    if "answer" in lacking:
        raise ValueError("it gives no single answer")
    with suppress(ValueError):
        fields = (getattr(reply, "from_prose", Reply.from_prose)(text) if lacking else {}) | fields
    try:
        return reply.model_validate(fields)
    except ValidationError as error:
        raise ValueError(explain(error)) from None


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
    """A group for each field, in order. A label may be in bold, and may share a line with another."""
    words = (r"[\W_]{1,3}".join(map(re.escape, _label(path).split())) for path in _fields(schema))
    names = "|".join(f"({each})" for each in words) or "(?!)"
    return re.compile(
        rf"(?:^|(?<=[\s(]))[*_#]{{0,4}} ?(?:final )?(?:{names})[*_]{{0,2}} ?[:：][*_]{{0,2}}", re.I | re.M
    )


def _split(text: str, schema: str) -> tuple[str, dict[Path, list[str]]]:
    """The reasoning, and what follows each field's last label; or each of them, for a list of records."""
    paths, nodes = list(_fields(schema)), _fields(schema)
    found = [(paths[(match.lastindex or 1) - 1], match) for match in _labels(schema).finditer(text)]
    last = dict(found)
    found = [
        (path, match) for path, match in found if match is last[path] or "properties" in nodes[path].get("items", ())
    ]
    written: dict[Path, list[str]] = {}
    ends = [match.start() for _, match in found[1:]] + [len(text)] * bool(found)
    reasoning = [text[: found[0][1].start()] if found else text]
    for (path, match), end in zip(found, ends, strict=True):
        value = text[match.end() : end].strip()
        if nodes[path] != {"type": "string"} and path != ("answer",) and "maxLength" not in nodes[path]:
            value, _, rest = value.partition("\n")
            reasoning.append(rest)
        written.setdefault(path, []).append(value)
    return re.sub(r"^\W*reasoning\W*:[*_]*", "", "\n".join(reasoning), flags=re.I).strip(), written


def _value(written: list[str], node: Schema) -> Any:
    text, items = (
        written[-1].removeprefix("<").removesuffix(">") if re.fullmatch(r"<[^<>]*>", written[-1]) else written[-1],
        node.get("items"),
    )
    if items and (parts := items.get("properties")):
        rows = (line.split("|", len(parts) - 1) for line in written)
        return [
            {name: _value([cell.strip()], parts[name]) for name, cell in zip(parts, row, strict=False)}
            for row in rows
            if len(row) > 1
        ]
    if items:
        return _NUMBER.findall(text) if items.get("type") in ("integer", "number") else re.split(r"\s*,\s*", text)
    if node.get("enum") == [1, 2, 3, 4, 5] and (share := re.match(r"\W*(0\.\d+|\d+(?= ?%)|\d+(?= ?/ ?10\b))", text)):
        return 5 * float(share[1]) / (100 if "%" in text else 10 if "/" in text else 1)
    if node.get("type") in ("integer", "number"):
        return next(iter(_NUMBER.findall(text)), text)
    if node.get("type") == "boolean":
        return re.sub(r"\W*(\w+).*", r"\1", text) if re.match(r"\W*(yes|no|true|false)\b", text, re.I) else text
    named = (option for option in sorted(map(str, node.get("enum", ())), key=len, reverse=True))
    return next((option for option in named if re.fullmatch(rf"\W*{re.escape(option)}\W*", text, re.I)), text)
