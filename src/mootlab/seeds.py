"""Every key, seed and random stream is a hash of what it is for, so that none depends on timing or order."""

import hashlib
import json

import numpy as np

_encode = json.JSONEncoder(separators=(",", ":")).encode


def digest(*parts: object) -> str:
    return hashlib.sha256(_encode(parts).encode()).hexdigest()[:32]


def seed_for(*parts: object) -> int:
    """A seed of 31 bits, the most that every server accepts."""
    return int(digest(*parts)[:8], 16) >> 1


def stream(*parts: object) -> np.random.Generator:
    return np.random.default_rng(int(digest(*parts), 16))
