"""Mootlab: does this way of making language models work together help, at what cost, and why?"""

from importlib import import_module
from typing import Any

# Loaded on first use, so that the command line starts at once.
_HOMES = {
    "run": "api",
    "plan": "planning",
    "fork": "forks",
    "influence": "forks",
    "fit_gate": "analysis.gate",
    "report": "analysis.report",
    "rescore": "analysis.rescore",
    "Environment": "tasks.environment",
    "environment": "tasks.environment",
    "Transcript": "analysis.display",
    "side_by_side": "analysis.display",
    "load": "analysis.result",
    "Result": "analysis.result",
    "Study": "study.schema",
    "method": "methods.registry",
    "plurality": "methods.voting",
    "Episode": "episode",
    "Turn": "turns",
    "Answer": "replies",
    "Reply": "replies",
    "grade": "tasks.grading",
    "MootlabError": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mootlab' has no attribute {name!r}")
    return getattr(import_module(f"mootlab.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
