"""The names and settings of a run, with hashes for whatever in them is private."""

import re
from collections.abc import Iterator
from typing import Any

from mootlab.analysis.runs.result import Result
from mootlab.seeds import digest

TEXTS = {"prompts", "edits"}  # the settings that may quote a question
_PLACE = re.compile(r"https?://[^\s,+)]+|(?<![^\s=+(,])(?:~?/[^/,=\n]+)+/")  # a server, or an absolute path's folder


def hashed(text: str) -> str:
    return digest(text)[:10]


def as_id(name: str) -> str:
    """An id that is more than one word may be a passage, or the question itself."""
    return name if re.fullmatch(r"\S{0,64}", name) else hashed(name)


class Withheld:
    """Replaces servers, absolute folders and templates alike in settings, labels and the names of conditions."""

    def __init__(self, run: Result) -> None:
        texts = {text for each in (run, *run.cells) for text in _texts(each.study)}
        self._templates = sorted((text for text in texts if " " in text or "{" in text), key=len, reverse=True)

    def __call__(self, value: Any, is_text: bool = False) -> Any:
        if isinstance(value, dict):
            return {self(key): self(own, is_text or _holds_text(key)) for key, own in value.items()}
        if isinstance(value, list):
            return [self(own, is_text) for own in value]
        if not isinstance(value, str):
            return value
        if is_text:
            return hashed(value)
        for template in self._templates:
            value = value.replace(template, hashed(template))
        return _PLACE.sub(_elsewhere, value)


def _holds_text(key: object) -> bool:
    return not TEXTS.isdisjoint(str(key).split("."))


def _texts(value: Any, is_text: bool = False) -> Iterator[str]:
    if isinstance(value, dict | list):
        for key, own in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _texts(own, is_text or _holds_text(key))
    elif is_text and isinstance(value, str):
        yield value


def _elsewhere(place: re.Match[str]) -> str:
    return ("http://{}.invalid/v1" if place[0].startswith("http") else "{}/").format(hashed(place[0]))
