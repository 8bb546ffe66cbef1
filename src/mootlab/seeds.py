"""Every key, seed and random stream is a hash of what it is for, so that none depends on timing or order."""

import hashlib
import json
from inspect import unwrap
from types import CodeType
from typing import Any

import numpy as np

_encode = json.JSONEncoder(separators=(",", ":")).encode


def digest(*parts: object) -> str:
    return hashlib.sha256(_encode(parts).encode()).hexdigest()[:32]


def code_digest(function: Any) -> str:
    """Changes with what a function does, and not with its comments, its place or what it calls."""

    def parts(code: Any) -> Any:
        if isinstance(code, CodeType):
            return [code.co_code.hex(), code.co_names, list(map(parts, code.co_consts))]
        return sorted(map(repr, code)) if isinstance(code, frozenset) else repr(code)

    return digest(parts(getattr(unwrap(getattr(function, "func", function)), "__code__", None)))[:12]


def seed_for(*parts: object) -> int:
    """A seed of 31 bits, the most that every server accepts."""
    return int(digest(*parts)[:8], 16) >> 1


def stream(*parts: object) -> np.random.Generator:
    return np.random.default_rng(int(digest(*parts), 16))
