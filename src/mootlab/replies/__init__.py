"""Typed replies: the schema that asks for one, and the one parser that reads it."""

import json
import math
import re
from contextlib import suppress
from functools import lru_cache
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from mootlab.models.calls import storable_json
from mootlab.models.spec import ModelSpec
from mootlab.options import explain
from mootlab.tasks.items import Question

Bounds = dict[str, dict[str, Any]]  # JSON Schema keywords, by field

NUMBER = r"^-?[0-9]{1,18}([./][0-9]{1,12})?$"


def _confidence(given: Any) -> int:
    with suppress(TypeError, ValueError, OverflowError):
        if math.isfinite(stated := float(given)):
            return min(5, max(1, round(stated)))
    return 3


# A field of this type is asked for as one of the question's options, as a number or as text, to suit its kind.
AnswerText = Annotated[str, Field(json_schema_extra={"answer": True})]
Confidence = Annotated[int, BeforeValidator(_confidence), Field(json_schema_extra={"enum": [1, 2, 3, 4, 5]})]


class Reply(BaseModel):
    """Base of typed replies. Every field is asked for, in order; one with a default may be left out of the reply."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    @classmethod
    def from_prose(cls, text: str) -> dict[str, Any]:
        """The fields of a reply that holds none of them as JSON. Override this to accept one."""
        raise ValueError("it holds no JSON object with the fields asked for")


class Answer(Reply):
    # No docstring: it would become part of the schema that is sent, and so of every call's key.
    reasoning: str = ""
    answer: AnswerText
    confidence: Confidence = 3

    @classmethod
    def from_prose(cls, text: str) -> dict[str, Any]:
        if re.match(r'(```\w*\s*)?\{\s*"(reasoning|answer)"', text):
            raise ValueError("its JSON is broken")
        return {"reasoning": text, "answer": text}


class Remark(Reply):
    # Something said that gives no answer, such as an argument or a summary.
    reasoning: str
    is_a_remark: ClassVar = True

    @classmethod
    def from_prose(cls, text: str) -> dict[str, Any]:
        return {"reasoning": Answer.from_prose(text)["reasoning"]}


@lru_cache(maxsize=4096)
def schema_for(reply: type[BaseModel], kind: str, choices: tuple[str, ...], max_chars: int | None) -> str:
    """A strict JSON Schema, as text. Options are asked for by their text: letters cost small models their signal."""
    root = _plain_schema(reply)
    forms: dict[str, dict[str, Any]] = {"choice": {"enum": list(dict.fromkeys(choices))}, "number": {"pattern": NUMBER}}

    def strict(node: dict[str, Any]) -> dict[str, Any]:
        if "$ref" in node:
            return strict(root["$defs"][node["$ref"].rpartition("/")[2]])
        node = {key: value for key, value in node.items() if key not in ("title", "description", "default", "$defs")}
        if node.pop("answer", False):
            return node | forms.get(kind, {})
        if "properties" in node:
            fields = {name: strict(field) for name, field in node["properties"].items()}
            return node | {"properties": fields, "required": list(fields), "additionalProperties": False}
        if "items" in node:
            return node | {"items": strict(node["items"])}
        if "anyOf" in node:
            return node | {"anyOf": [strict(option) for option in node["anyOf"]]}
        return {"maxLength": max_chars} | node if max_chars and node == {"type": "string"} else node

    return json.dumps(strict(root))


@lru_cache(maxsize=4096)
def _answering_first(schema: str) -> str:
    """A grammar writes the fields in the schema's order. A reply with no answer keeps its own."""
    root = json.loads(schema)
    if "answer" not in (fields := root.get("properties", {})):
        return schema
    fields = {name: fields[name] for name in ("answer", "confidence") if name in fields} | fields
    return json.dumps(root | {"properties": fields, "required": list(fields)})


def schema_for_call(reply: type[BaseModel], question: Question, spec: ModelSpec, bounds: Bounds | None) -> str:
    """`bounds` are added to the cached schema, since a reply type for each call would cost more CPU than the call."""
    schema = schema_for(reply, question.kind, question.choices, spec.max_field_chars)
    schema = _answering_first(schema) if spec.answer_first else schema
    if not bounds:
        return schema
    root = json.loads(schema)
    for name, keywords in bounds.items():
        root["properties"][name] |= keywords
    return json.dumps(root)


@lru_cache(maxsize=1024)
def _plain_schema(reply: type[BaseModel]) -> dict[str, Any]:
    return reply.model_json_schema()


def parse[R: BaseModel](text: str, reply: type[R]) -> R:
    """Read a reply, or raise ValueError with a reason that can be shown to the model."""
    if not text.strip():
        raise ValueError("it is empty")
    fields = {name.lower(): value for name, value in json_object(text).items()}
    known = {name: fields[name.lower()] for name in reply.model_fields if fields.get(name.lower()) is not None}
    return validated(reply, known or getattr(reply, "from_prose", Reply.from_prose)(text))


def validated[R: BaseModel](reply: type[R], fields: dict[str, Any]) -> R:
    try:
        return reply.model_validate(fields)
    except ValidationError as error:
        raise ValueError(explain(error)) from None


# A backslash that starts LaTeX rather than a JSON escape: \frac is no form feed, and \times no tab.
_COMMAND = (
    r"(?:neq|nabla|notin|right[^a-z]|rangle|rfloor|rceil|times|text[a-z]{0,2}\{|theta|tfrac|tilde|triangle|therefore)"
)
_SHORT_COMMAND = r"(?<=[ ${(=])\\(?:ne|neg|nmid|nu|rho|rm|tan|tau|to)(?![a-zA-Z.])"  # not a new line or an indent
_ESCAPE = re.compile(rf'(\\[\\"/]|\\u[0-9a-fA-F]{{4}}|\\[bf](?![a-zA-Z])|(?!{_SHORT_COMMAND})\\(?!{_COMMAND})[nrt])|\\')
_TRAILING_COMMA = re.compile(r'("(?:[^"\\]|\\.)*+"?)|,\s*+(?=[}\]])', re.S)
_decode = json.JSONDecoder(strict=False).raw_decode
_OPENING = re.compile(r'\{\s*"')
MAX_OBJECTS = 20


def json_object(text: str) -> dict[str, Any]:
    """The last JSON object in `text`, or an empty one. Fences, trailing commas and bare LaTeX are forgiven."""
    if "\\" in text:
        text = _ESCAPE.sub(lambda found: found[1] or r"\\", text)
    found: dict[str, Any] = {}
    for _ in range(MAX_OBJECTS):
        if not (opening := _OPENING.search(text)):
            break
        text, end = text[opening.start() :], 1
        with suppress(ValueError, RecursionError):
            try:
                found, end = _decode(text)
            except json.JSONDecodeError:
                text = _TRAILING_COMMA.sub(r"\1", text)
                found, end = _decode(text)
            if "\\ud" in text.lower():
                found = storable_json(found)
        text = text[end:]
    return found
