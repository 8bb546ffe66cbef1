"""`match_voting`: size a pool of independent samples from what each debate was measured to cost."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from mootlab.methods.registry import METHODS
from mootlab.study.schema import Study, sampling_of

POOL, LARGEST = "voting_pool", 1000


def matched(study: Study, measure: Callable[[Study], Mapping[str, float]]) -> Study:
    """The study with one `cot_sc` condition more for each model that debates.

    `measure` runs a study and returns each condition's mean tokens. Its pools have one sample, to learn its cost.
    """
    resolved: dict[str, Any] = study.model_dump(mode="json") | {"match_voting": False}
    conditions = resolved["conditions"]
    served: dict[str, list[str]] = {}  # the debates that one pool can serve
    for name, condition in conditions.items():
        if condition["method"] not in ("cot", "cot_sc", "random") and not METHODS[condition["method"]].scorer:
            served.setdefault(repr(sampling_of(condition)), []).append(name)
    pools = {POOL if len(served) == 1 else f"{POOL}_{i}": names for i, names in enumerate(served.values(), 1)}
    taken = {name for name, condition in conditions.items() if condition["method"] != "cot_sc"}
    pools = {f"{pool}_added" if pool in taken else pool: names for pool, names in pools.items()}
    pools = {pool: names for pool, names in pools.items() if pool not in conditions}
    for pool, names in pools.items():
        conditions[pool] = {"method": "cot_sc", "agents": 1, **sampling_of(conditions[names[0]])}
    if pools:
        tokens = measure(Study.read(resolved))
        for pool, names in pools.items():
            samples = max(tokens[name] for name in names) / (tokens[pool] or math.inf)
            conditions[pool]["agents"] = min(LARGEST, max(1, math.ceil(samples)))
    return Study.read(resolved)
