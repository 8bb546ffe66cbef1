"""`match_voting`: size a pool of independent samples from what each debate was measured to cost."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from mootlab.errors import InputError
from mootlab.methods.registry import PICK, VOTE
from mootlab.study.schema import Condition, Study
from mootlab.tasks.grading import is_open
from mootlab.tasks.items import Item

POOL, LARGEST = "voting_pool", 1000


def mostly_open(items: Sequence[Item]) -> bool:
    return 2 * sum(map(is_open, items)) > len(items)


def matched(study: Study, items: Sequence[Item], tokens_of: Callable[[Study], Mapping[str, float]]) -> Study:
    """The study with one voting condition more for each fair baseline that its methods declare.

    `tokens_of` runs a study and returns each condition's mean tokens. Its pools have one sample, to learn its cost.
    """
    resolved: dict[str, Any] = study.model_dump(mode="json") | {"match_voting": False}
    conditions, measures = resolved["conditions"], {name: each.measure for name, each in study.conditions.items()}
    served: dict[str, list[str]] = {}  # the debates that one pool can serve
    for name, measure in measures.items():
        if measure.baseline and not measure.pool:
            served.setdefault(repr(sorted(measure.baseline.items())), []).append(name)
    pools = {POOL if len(served) == 1 else f"{POOL}_{i}": names for i, names in enumerate(served.values(), 1)}
    taken = {name for name, measure in measures.items() if not measure.pool}
    pools = {f"{pool}_added" if pool in taken else pool: names for pool, names in pools.items()}
    pools = {pool: names for pool, names in pools.items() if pool not in conditions}
    sized_by = {}
    for pool, (name, *_) in pools.items():
        baseline = dict(measures[name].baseline or {})
        sized_by[pool] = Condition.parse(baseline, f"The baseline of {name}").measure.pool
        if not sized_by[pool]:
            raise InputError(f"The baseline of {name} must be a plain vote of independent answers.")
        conditions[pool] = baseline | {sized_by[pool]: 1}
    picking = [pool for pool in pools if mostly_open(items) and VOTE.items() <= conditions[pool].items()]
    probes = {f"{pool} {size}": conditions[pool] | PICK | {"agents": size} for pool in picking for size in (2, 3)}
    if pools:
        tokens = tokens_of(Study.read(resolved | {"conditions": conditions | probes}))
        for pool in picking:  # a pick cannot be cut to size afterwards, as a vote can, so each cost gets its own
            one, two, three = (tokens[name] for name in (pool, f"{pool} 2", f"{pool} 3"))
            settings = conditions.pop(pool)
            for cost in (tokens[name] for name in pools.pop(pool)):
                size = 1 if cost < (one + two) / 2 else max(2, 2 + round((cost - two) / max(three - two, one, 1)))
                conditions[f"{pool}_of_{min(size, LARGEST)}"] = settings | PICK | {"agents": min(size, LARGEST)}
        for pool, names in pools.items():
            samples = max(tokens[name] for name in names) / (tokens[pool] or math.inf)
            conditions[pool][sized_by[pool]] = min(LARGEST, max(1, math.ceil(samples)))
    return Study.read(resolved)
