"""What can be checked only once a study's items are known, and what can be said only once it has run."""

import json
import logging
import time
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow.compute as pc

from mootlab.errors import InputError, unknown
from mootlab.home import located
from mootlab.methods.measures import cannot_differ, measure_of, twins
from mootlab.methods.pressure.hook import NEUTRAL
from mootlab.methods.registry import METHODS
from mootlab.options import is_ours
from mootlab.study.grader import UNGRADED, trusted_label
from mootlab.study.schema import POOL, Study
from mootlab.study.stored import StoredRun
from mootlab.study.tables import note
from mootlab.tasks.items import Item, question_hash
from mootlab.tasks.metrics import asks_the_grader
from mootlab.tasks.metrics.rubric import criteria

log = logging.getLogger("mootlab")

TRAINING_RECORD = "training.json"
_SPANS = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}


def require_roles(study: Study, items: Sequence[Item]) -> None:
    """A misspelt role would run on the condition's model without a word."""
    for name, condition in study.conditions.items():
        pressure, declared = condition.pressure, METHODS[condition.method].roles
        adversary = [str(pressure.malicious_agent.agent)] if pressure.malicious_agent else []
        asks = declared and (condition.models or adversary)
        roles = declared(condition.options, [item.question for item in items]) if declared and asks else None
        if roles is None:
            continue
        own = list(map(str, roles))
        if set(adversary) & set(NEUTRAL) and is_ours(METHODS[condition.method].function):
            raise InputError(f"conditions.{name}: the {adversary[0]} takes no side, and is out of an attack's reach.")
        for stray in (agent for agent in adversary if agent not in own):
            raise InputError(f"conditions.{name}.malicious_agent: {unknown('agent', stray, own)}")
        known = own + list(map(str, pressure.roles() if pressure.protocol else ()))
        for stray in sorted(condition.models.keys() - set(known)):
            raise InputError(f"conditions.{name}.models: {unknown('agent', stray, known)}")


def with_a_grader(study: Study, items: Sequence[Item]) -> Study:
    """The study's own model grades, if the items need a grader and none is named."""
    asking = set(filter(asks_the_grader, {item.metadata.get("metric") for item in items}))
    graded = [item for item in items if item.metadata.get("metric") in asking]
    for item in graded:
        trusted_label(item)
        if item.metadata["metric"] == "rubric":
            criteria(item)
    return study.model_copy(update={"grader": {}}) if graded and study.grader is None else study


def held_out(study: Study, items: Sequence[Item]) -> Sequence[Item]:
    """The items to run, given the questions that the study's adapters were trained on."""
    adapters = {spec.adapter for spec in study.specs if spec.adapter and study.trained_questions != "keep"}
    for adapter in sorted(adapter for adapter in adapters if (located(adapter) / TRAINING_RECORD).is_file()):
        trained_on = set(json.loads((located(adapter) / TRAINING_RECORD).read_bytes())["questions"])
        unseen = [item for item in items if question_hash(item) not in trained_on]
        seen = f"The adapter {adapter} was trained on {len(items) - len(unseen):,} of the {len(items):,} questions"
        if len(unseen) < len(items) and (study.trained_questions == "refuse" or not unseen):
            raise InputError(
                f"{seen}, so its score would be too high. Choose other data, or set `trained_questions` to `skip` "
                "to leave those out of every condition, or to `keep` to score them all the same."
            )
        if len(unseen) < len(items):
            log.warning("%s, which are left out.", seen)
        items = unseen
    return items


def unused_roles(run: StoredRun) -> Iterator[str]:
    """A sentence for each model and each attack that the study gives to nobody who spoke."""
    for name, condition in run.study["conditions"].items():
        attack = condition.get("malicious_agent")
        adversary = str(attack["agent"]) if isinstance(attack, dict) and "agent" in attack else None
        perturbs = condition.get("confidence_perturbation")
        if perturbs and all(changes == [] for changes in _noted(run, name, "confidence_changes")):
            yield f"{name} was not perturbed: none of its replies had a confidence."
        if not (condition.get("models") or adversary):
            continue
        own = (pc.field("condition") == name) & pc.field("key").is_valid()
        turns = run.read("turns", ["agent"], own)
        agents = pc.unique(turns["agent"]).to_pylist()
        were = f"The agents were: {', '.join(sorted(agents)[:20]) or 'none'}."
        for role in (role for role in condition.get("models") or () if role not in agents):
            yield (
                f"{name} gives a model to {role!r}, but no episode asked an agent of that name, so the model was "
                f"not used. {were}"
            )
        if adversary and all(agent is None for agent in _noted(run, name, "adversary")):
            yield f"{name} was not attacked: no episode gave its malicious agent, {adversary!r}, a say. {were}"


def untold_texts(run: StoredRun) -> Iterator[str]:
    """A sentence for each method of several agents that has no seat for some private text."""
    texts = max((len(item.private) for item in run.read_items()), default=0)
    for name in run.measures if texts else ():
        if not run.measures[name].baseline or run.measures[name].pool or run.measures[name].only_votes:
            continue
        held = {at for told in _noted(run, name, "private", dict) if told for own in told.values() for at in own}
        if len(held) < texts:
            yield f"The agents of {name} held only {len(held)} of the {texts} private texts: too few seats spoke."


def _noted(run: StoredRun, condition: str, key: str, kind: type = object) -> Iterator[Any]:
    stored = run.read("episodes", ["notes"], pc.field("condition") == condition)["notes"].to_pylist()
    return (note(notes, key, kind) for notes in stored)


def idle_settings(study: Study) -> Iterator[str]:
    """A sentence for each group of conditions that cannot differ."""
    conditions = {name: each.model_dump(mode="json") for name, each in study.conditions.items() if POOL not in name}
    return cannot_differ(conditions, twins(conditions, {name: measure_of(conditions[name]) for name in conditions}))


def lost_episodes(run: StoredRun) -> Iterator[str]:
    """A sentence for each way in which episodes were lost through the server, the grader or the want of peers."""
    for status in (status for status in ("overflow", "filtered", "rejected") if run.about["statuses"].get(status)):
        said = run.read("episodes", ["error"], pc.field("status") == status)["error"].drop_null().to_pylist()
        count = run.about["statuses"][status]
        yield (
            f"The server refused {count:,} of {sum(run.about['statuses'].values()):,} episodes ({status}), and they "
            f"count as wrong." + (f" It said: {said[-1]}" if said else "")
        )
    if count := run.about["statuses"].get(UNGRADED):
        yield (
            f"The grader gave no usable grade in {count:,} episodes, which `audit()` lists. They count as wrong in "
            "scores, and are left out of a comparison with a condition that was graded there."
        )
    if count := run.about["statuses"].get("no_peers"):
        yield (
            f"In {count:,} episodes no peers could be made, for want of a reference or a wrong answer. They count as "
            "wrong in scores, and are left out of a comparison with a condition that did run there."
        )


def dull_pools(run: StoredRun) -> Iterator[str]:
    """A sentence for each pool whose samples hardly differ, though it is often wrong. Any debate beats such a vote."""
    pools = [name for name, measure in run.measures.items() if measure.pool and measure.only_votes]
    pools = [name for name in pools if not any(_noted(run, name, "private", dict))]  # by design
    for name in (name for name in pools if run.study["conditions"][name].get(run.measures[name].pool, 1) >= 3):
        own = (pc.field("condition") == name) & pc.field("charged") & pc.field("score").is_valid()
        turns = run.read("turns", ["episode", "answer", "score"], own)
        kinds = turns.group_by("episode").aggregate([("answer", "count_distinct")])["answer_count_distinct"].to_numpy()
        if len(kinds) >= 10 and (kinds == 1).mean() >= 0.9 and pc.mean(turns["score"]).as_py() < 0.9:
            yield (
                f"The samples of {name} all agree on {(kinds == 1).mean():.0%} of the questions, so its vote is little "
                "more than one answer. Give it a higher temperature, as with `voting_model: {temperature: 0.8}`."
            )


def unpriced_models(run: StoredRun) -> Iterator[str]:
    """A sentence if the study has prices, but not for every model."""
    if run.study.get("prices") and run.money is None:
        used = pc.unique(run.read("turns", ["model"], pc.field("charged"))["model"]).to_pylist()
        lacking = ", ".join(repr(label) for label in used if not run.price(label))
        yield f"`prices` lacks {lacking}, so costs are compared in tokens. A free model has the price 0."


def unnamed_models(study: Study) -> Iterator[str]:
    """A sentence for each of the study's `models` that no condition refers to."""
    chosen = [choice for each in study.conditions.values() for choice in (each.model, *each.models.values())]
    chosen += [study.grader or {}, *(value for values in study.grid.values() for value in values)]
    for name in (name for name in study.models if name not in chosen):
        yield f"No condition uses the model {name!r}. To give it to an agent, name it in that condition's `models`."


def reuse(run: StoredRun) -> str:
    """How many replies the run had no need to pay for, and how old they are. Empty if there were none."""
    reused = run.about["reused"]
    if not reused["calls"]:
        return ""
    oldest, newest = (reused[end] and age(reused[end]) for end in ("oldest", "newest"))
    ages = [f"{newest} old" if oldest == newest else f"from {newest} to {oldest} old"] * bool(oldest)
    ages += [f"{reused['undated']:,} of unknown age"] * bool(reused["undated"])
    return f"Reused {reused['calls']:,} earlier replies: {', and '.join(ages) or 'from a run beside this one'}."


def age(created: float) -> str:
    seconds = max(1, time.time() - created)
    unit, span = next((unit, span) for unit, span in _SPANS.items() if seconds >= span)
    return f"{int(seconds // span):,} {unit}{'s' * (seconds >= 2 * span)}"
