"""Typed replies whose schema is known only once the team is, such as a tool's arguments or its result."""

import json
from functools import lru_cache
from typing import Any

from mootlab.replies import Reply
from mootlab.tasks.teams import Schema


def asked_as[R: Reply](reply: type[R], /, **fields: Schema) -> type[R]:
    """`reply`, asked for with these schemas for its fields. It is still read by its own rules."""
    return _asked_as(reply, json.dumps(record(**fields)))


@lru_cache(maxsize=1024)
def _asked_as[R: Reply](reply: type[R], schema: str) -> type[R]:
    return type(reply.__name__, (reply,), {"model_json_schema": classmethod(lambda _: json.loads(schema))})


def record(**fields: Schema) -> Schema:
    return {"type": "object", "properties": fields, "required": list(fields)}


def strict(node: Any, open_object: Schema) -> Schema:
    """The part of a schema that servers can enforce. They ask for every field, so an optional one may be null."""
    if not isinstance(node, dict) or not node.keys() & {"type", "enum", "properties", "anyOf"}:
        return {"type": "string"}
    if "anyOf" in node:
        return {"anyOf": [strict(option, open_object) for option in node["anyOf"]]}
    if node.get("properties"):
        return record(**strict_fields(node, open_object))
    if node.get("type") == "array":
        return {"type": "array", "items": strict(node.get("items"), open_object)}
    kept = {key: node[key] for key in ("type", "enum", "minimum", "maximum") if key in node}
    return kept if kept.get("type", "object") != "object" or "enum" in kept else open_object


def strict_fields(node: Schema, open_object: Schema) -> dict[str, Schema]:
    fields = {name: strict(inner, open_object) for name, inner in node["properties"].items()}
    required = node.get("required", ())
    return {name: form if name in required else {"anyOf": [form, {"type": "null"}]} for name, form in fields.items()}


def without_nulls(value: Any, schema: Any) -> Any:
    """Null stands for an optional field that is left out."""
    if isinstance(value, list) and isinstance(schema, dict):
        return [without_nulls(inner, schema.get("items")) for inner in value]
    if isinstance(value, dict) and isinstance(schema, dict) and (fields := schema.get("properties")):
        kept = (name for name in value if value[name] is not None or name in schema.get("required", ()))
        return {name: without_nulls(value[name], fields.get(name)) for name in kept}
    return value
