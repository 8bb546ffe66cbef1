"""From the `data` block of a study to its items."""

import heapq
import logging
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from mootlab.errors import InputError, unknown
from mootlab.home import located
from mootlab.options import Registry
from mootlab.seeds import digest
from mootlab.tasks.catalogue import CATALOGUE
from mootlab.tasks.grading import needs_no_reference
from mootlab.tasks.items import Item, same_questions
from mootlab.tasks.origins import Found, from_catalogue, from_file, from_hub
from mootlab.tasks.rows import refuse_ungradable
from mootlab.tasks.shuffling import shuffled
from mootlab.tasks.spec import DataSpec

__all__ = ["SOURCES", "DataSpec", "load_items"]

log = logging.getLogger("mootlab")

STARTER = Path(__file__).with_name("starter.jsonl")

# Sources that build their own items, such as games and teams.
SOURCES: Registry[Callable[[DataSpec], list[Item]]] = Registry("data set")


def load_items(spec: DataSpec) -> list[Item]:
    """Every row is checked before the sample is drawn; whether the grader can read its answer, after."""
    built = spec.name in SOURCES
    spec = spec.model_copy(update={"path": spec.path and str(located(spec.path))})
    if not built and (entry := CATALOGUE.get(spec.name or "")):
        defaults = {"instruction": entry.instruction or None, "metric": entry.metric, "shuffle_options": entry.shuffle}
        spec = spec.model_copy(update={key: value for key, value in defaults.items() if getattr(spec, key) is None})
    found = _where(_found(spec), spec)
    if spec.max_chars:
        found = ((place, item) for place, item in found if item.characters <= spec.max_chars)
    sample = _sample(found, spec, keep_order=built)
    if not sample:
        short = f" of at most {spec.max_chars} characters" if spec.max_chars else ""
        raise InputError(f"{spec.path or spec.name} holds no questions{short}.")
    items = [_adjusted(item, spec) for _, item in sample]
    if not built:
        for (place, _), item in zip(sample, items, strict=True):
            refuse_ungradable(place, item)
        _warn(items, spec)
    if spec.sequence:
        items = [replace(item, group=f"sequence-{i // spec.sequence}") for i, item in enumerate(items)]
    return items


def _found(spec: DataSpec) -> Found:
    name = spec.name or ""
    if name in SOURCES:
        spec.refuse("columns config revision first_index encoding sheet", f"to {name}, which builds its own items")
        return ((name, item) for item in SOURCES[name](spec))
    if name not in ("", "starter", *CATALOGUE) and "/" not in name:
        hint = " A file goes under `path`." if "." in name else ""
        raise InputError(unknown("data set", name, ["starter", *CATALOGUE, *SOURCES]) + hint)
    spec.refuse("options", "here: it is for sources that build their own items")
    if name in CATALOGUE:
        return from_catalogue(spec, CATALOGUE[name])
    if "/" in name:
        if Path(name).is_file():
            raise InputError(f"{name} is a file, which goes under `path`. A name with a slash is one on the Hub.")
        return from_hub(spec, name)
    if not (name or spec.path):
        raise InputError("data needs a `name` (see `mootlab data list`) or the `path` of a file.")
    spec.refuse("split config revision", "to a single file; `where` selects among its rows")
    return from_file(spec, Path(spec.path) if spec.path else STARTER)


def _where(found: Found, spec: DataSpec) -> Found:
    if not spec.where:
        yield from found
        return
    wanted = {key: set(map(_text, each if isinstance(each, list) else [each])) for key, each in spec.where.items()}
    seen: dict[str, set[str]] = {key: set() for key in wanted}
    keys: set[str] = set()
    for place, item in found:
        keys.update(item.metadata)
        values = {key: _text(item.metadata.get(key)) for key in wanted}
        for key, value in values.items():
            seen[key].add(value)
        if all(value in wanted[key] for key, value in values.items()):
            yield place, item
    for key, among in wanted.items():
        if key not in keys:
            raise InputError(f"data.where: {unknown('column', key, keys)}")
        if absent := among - seen[key]:
            raise InputError(f"data.where: {unknown(key, min(absent), seen[key])[:500]}")


def _text(value: object) -> str:
    """A workbook's 5.0 and TRUE are YAML's 5 and true."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).casefold()


def _sample(found: Iterable[tuple[str, Item]], spec: DataSpec, keep_order: bool) -> list[tuple[str, Item]]:
    """Items are ranked by a hash of their id, so a larger limit holds the smaller one, and begins with it."""
    if not (spec.limit or spec.sequence):
        return list(found)
    ranked = ((digest(spec.seed, item.id), at, place, item) for at, (place, item) in enumerate(found))
    chosen = heapq.nsmallest(spec.limit, ranked) if spec.limit else sorted(ranked)
    if keep_order or any(item.group for *_, item in chosen):  # the items of a group run in their source's order
        chosen.sort(key=lambda each: each[1])
    return [(place, item) for _, _, place, item in chosen]


def _adjusted(item: Item, spec: DataSpec) -> Item:
    if spec.instruction is not None:
        item = replace(item, question=replace(item.question, instruction=spec.instruction))
    if spec.metric:
        item = replace(item, metadata=item.metadata | {"metric": spec.metric})
    if spec.rubric:
        rubric = item.metadata.get("rubric") or spec.rubric
        item = replace(item, metadata={"metric": "rubric"} | item.metadata | {"rubric": rubric})
    if item.metadata.get("metric") == "rubric" and not spec.kind and not item.question.choices:
        item = replace(item, question=replace(item.question, kind="text"))  # the grader needs all of an answer
    if item.references is None and needs_no_reference(item.metadata.get("metric")):
        item = replace(item, references=())
    return shuffled(item) if spec.shuffle_options else item


def _warn(items: list[Item], spec: DataSpec) -> None:
    if unscored := [item.id for item in items if item.references is None]:
        log.warning(
            "%d of %d questions have no answer and run unscored, such as %r.", len(unscored), len(items), unscored[0]
        )
    if not items[0].private and isinstance(items[0].metadata.get("private"), list):
        log.warning("No agent is shown the column `private`. To deal it out, set `columns: {private: private}`.")
    if repeats := same_questions(items):
        example = "{!r} repeats {!r}".format(*next(iter(repeats.items())))
        log.warning(
            "%d questions are repeats. Each counts in a score, but copies count once in intervals and tests: %s.",
            len(repeats),
            example,
        )
    letters = [item.references for item in items if item.question.choices and item.references]
    if spec.shuffle_options is None and len(letters) >= 20 and len(set(letters)) == 1:
        log.warning("The answer is always option %s. Set data.shuffle_options to true to hide that.", letters[0][0])
