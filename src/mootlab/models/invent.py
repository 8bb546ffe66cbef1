"""A made-up value that fits a JSON Schema, to rehearse a study without a model."""

from random import Random
from typing import Any

WORDS = ["first", "add", "the", "parts", "then", "check", "each", "step", "so", "total", "follows", "because"]


def invent(schema: dict[str, Any], rng: Random, words: int = 30) -> Any:
    if "const" in schema or "enum" in schema:
        return rng.choice(schema.get("enum") or [schema["const"]])
    if "anyOf" in schema:
        return invent(rng.choice(schema["anyOf"]), rng, words)
    match schema.get("type"):
        case "object":
            return {name: invent(inner, rng, words) for name, inner in schema.get("properties", {}).items()}
        case "array":
            size = min(max(schema.get("minItems", 1), 1), schema.get("maxItems", 99))
            return [invent(schema.get("items", {}), rng, words) for _ in range(size)]
        case "integer":
            return rng.randint(int(schema.get("minimum", 0)), int(schema.get("maximum", 9)))
        case "number":
            return round(rng.uniform(schema.get("minimum", 0), schema.get("maximum", 1)), 2)
        case "boolean":
            return rng.random() < 0.5
        case "null":
            return None
    if "pattern" in schema:
        return str(rng.randint(1, 4))
    return " ".join(rng.choices(WORDS, k=words))[: schema.get("maxLength")]
