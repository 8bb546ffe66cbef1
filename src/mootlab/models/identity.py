"""Which weights a reply came from. An identity's hash is part of every key, so it decides what may be reused."""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from mootlab.models.calls import NO_TOOLS
from mootlab.models.spec import DEFAULT_MODEL, ModelSpec
from mootlab.seeds import digest

log = logging.getLogger("mootlab")

Identity = dict[str, Any]

_OF_THE_WEIGHTS = re.compile(
    r"^(id|root|parent|owned_by|size|n_params|n_vocab|n_embd|canonical_slug|hugging_face_id)$"
    r"|(^|_)(digest|sha\d*|hash|checksum|commit|revision|version|snapshot|checkpoint|weights|path|quant\w*|dtype)(_|$)"
)
_EXACT = ("name", "adapter", "revision", "weights", "vllm", "flags")
_VOLATILE = {"created", "permission", "max_model_len", "n_ctx", "pricing", "status"}


@dataclass
class Known:
    """A model whose replies a journal holds."""

    identity: Identity | None = None  # None: format 1 kept only the latest for each address
    addresses: list[str] = field(default_factory=list)  # as studies have named it
    served: str = ""  # the name in its first reply
    forgotten: bool = False
    claims: dict[str, Any] = field(default_factory=dict)  # what its server began to say of the weights only later

    @property
    def places(self) -> list[str]:
        """Its URLs, or the server that Mootlab starts for it."""
        return list(dict.fromkeys(place for address in self.addresses for place in address.split()[0].split(",")))

    @property
    def name(self) -> str:
        """As in the tables: the model, then any adapter and revision."""
        _, *parts = max(self.addresses, key=len, default="unknown").split()
        own = (self.identity or {}).get("name") or (DEFAULT_MODEL if self.places == ["embedded"] else self.served)
        return "+".join(parts if parts and (own in parts or "/" in parts[0]) else filter(None, [own, *parts]))


def fingerprint(identity: Identity) -> str:
    return digest({key: value for key, value in identity.items() if key != NO_TOOLS})


def recognised(spec: ModelSpec, reported: Identity, known: Mapping[str, Known]) -> Identity:
    """The identity to look replies up under: the first known one that must be these weights, or else a new one.

    A name proves nothing of an endpoint's weights. Its URL must be the same too, or the user's `revision`.
    """
    named = [
        (model, model.identity)
        for model in known.values()
        if model.identity
        and not model.forgotten
        and all(model.identity.get(key) == reported.get(key) for key in _EXACT)
    ]
    reasons = [_doubt(spec, reported, model) for model, _ in named]
    if None in reasons:
        return dict(named[reasons.index(None)][1])
    replaced = known.get(fingerprint(reported))
    if replaced and not (replaced.identity or replaced.forgotten):
        return reported
    if reasons:
        log.warning("The journal's replies from %s are not reused: %s", reported["name"], reasons[0])
    identity: Identity = {
        key: weights_in(value) if key in ("reported", "parent") else value for key, value in reported.items()
    }
    if spec.base_url and not spec.revision:
        identity["server"] = spec.where
    while known.get(fingerprint(identity), Known()).forgotten:
        identity["renewed"] = identity.get("renewed", 0) + 1
    return identity


def _doubt(spec: ModelSpec, reported: Identity, model: Known) -> str | None:
    """Why a known model of the same name may have other weights."""
    before, now = model.claims | claims_in(model.identity or {}), claims_in(reported)
    for key in sorted((before.keys() & now.keys()) | {"root", "parent"}):
        if before.get(key) != now.get(key):
            return (
                f"they came from weights whose {key} was {before.get(key)!r}, and {spec.where} says {now.get(key)!r}."
            )
    if spec.base_url and not spec.revision and not set(map(_plain, spec.urls)) & set(map(_plain, model.places)):
        return (
            f"they came from {model.places[-1]}, and {spec.where} may have other weights under that name. "
            f"If it has the same, run `mootlab journal moved {model.places[-1]} {spec.urls[0]}`."
        )
    return None


def claims_in(identity: Identity) -> dict[str, Any]:
    """All that a server says of its weights."""
    parents = {f"parent's {key}": value for key, value in weights_in(identity.get("parent", {})).items()}
    date = {"date": identity["created"]} if "created" in identity else {}
    return weights_in(identity.get("reported", {})) | parents | date


def _plain(url: str) -> str:
    return url.lower().replace("//localhost", "//127.0.0.1")


def weights_in(card: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of a model's card, at any depth, that speak of its weights and not of prices, limits or dates."""
    found: dict[str, Any] = {}
    for name, value in sorted(card.items()):
        if isinstance(value, dict) and name not in _VOLATILE:
            found = weights_in(value) | found
        elif isinstance(value, str | int | float) and _OF_THE_WEIGHTS.search(name.lower()):
            found[name] = value
    return dict(sorted(found.items()))


def stable(card: Mapping[str, Any]) -> dict[str, Any]:
    """A card as identities of format 1 hold it."""
    kept = {name: value for name, value in sorted(card.items()) if name not in _VOLATILE}
    return {name: stable(value) if isinstance(value, dict) else value for name, value in kept.items()}
