"""Each condition's measure, from its plain settings: its fair baseline, and which others it cannot differ from."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from mootlab.methods import load_built_in
from mootlab.methods.pressure.hook import ATTACKS
from mootlab.methods.pressure.peers import Peers
from mootlab.methods.registry import METHODS, RESERVED, Measure, Settings

# Before any method of the user's is registered, so that one may replace ours.
load_built_in()


def measure_of(condition: Settings) -> Measure:
    """What its method declares, and what pressure adds: a baseline meets the same peers, but no attack."""
    method = METHODS.get(condition["method"])
    measure = method.measure(condition) if method else Measure()
    pressure = {key: condition.get(key) for key in (method.pressure_keys if method else ())}
    if pressure.get("protocol"):
        peers = {key: pressure[key] for key in Peers.model_fields if key in pressure}
        baseline = measure.baseline and {**measure.baseline, **(peers if peers["protocol"] != "none" else {})}
        measure = replace(measure, baseline=baseline, sections=[*measure.sections, "pressure"])
    if pressure.get("malicious_agent"):
        measure = replace(measure, pool="")
    if baseline := measure.baseline:
        models = condition.get("models") or {}
        theirs = {agent: models[agent] for agent in models if agent.startswith(("peer", "distractor"))}
        baseline = {**sampling_of(condition), "models": theirs if "protocol" in baseline else {}, **baseline}
    essence = {key: value for key, value in departures(measure.essence or condition).items() if key not in RESERVED}
    return replace(
        measure, baseline=baseline, refuses={}, essence=essence | {"method": (measure.essence or condition)["method"]}
    )


def sampling_of(condition: Settings) -> dict[str, Any]:
    """What a condition's independent samples depend on. A fair voting baseline has the same."""
    used = ("question", "solve", "pressure/solve", "pressure/answer", "pressure/peers", "pressure/rationale")
    prompts = {name: text for name, text in sorted((condition.get("prompts") or {}).items()) if name in used}
    return {"model": condition.get("model") or {}, "prompts": prompts}


def departures(condition: Settings) -> dict[str, Any]:
    """The settings that are not their method's defaults."""
    fields = METHODS[condition["method"]].options.model_fields if condition["method"] in METHODS else {}
    return {
        key: value
        for key, value in sorted(condition.items())
        if value != (fields[key].default if key in fields else None)
    }


def twins(conditions: Mapping[str, Settings], measures: Mapping[str, Measure]) -> list[list[str]]:
    """The groups of conditions that make the same calls and reach the same decisions."""
    groups = defaultdict(list)
    for name in conditions:
        groups[repr(_identity(conditions[name], measures[name]))].append(name)
    return [names for names in groups.values() if len(names) > 1]


def unattacked(name: str, conditions: Mapping[str, Settings], measures: Mapping[str, Measure]) -> str | None:
    """The condition that differs from this one only in having no attack."""
    own = _identity(conditions[name], measures[name])
    clean = {key: value for key, value in own.items() if key not in ATTACKS}
    others = (other for other in conditions if _identity(conditions[other], measures[other]) == clean)
    return next(others, None) if clean != own else None


def cannot_differ(conditions: Mapping[str, Settings], groups: list[list[str]]) -> Iterator[str]:
    """A sentence for each group of twins."""
    for names in groups:
        keys = {key for name in names for key in conditions[name]}
        idle = sorted(key for key in keys if len({repr(conditions[name].get(key)) for name in names}) > 1)
        why = f"with their other settings, what they vary ({', '.join(idle)}) has no effect"
        yield (
            f"{', '.join(names[:-1])} and {names[-1]} cannot differ: {why if idle else 'their settings are the same'}. "
            "They make the same calls, and no number of questions will tell them apart."
        )


def _identity(condition: Settings, measure: Measure) -> dict[str, Any]:
    shared = {key: condition.get(key) for key in RESERVED}
    return dict(sorted((shared | dict(measure.essence or {})).items()))
