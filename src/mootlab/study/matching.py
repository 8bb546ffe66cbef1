"""`match_voting`: size a pool of independent samples from what each debate was measured to cost."""

import math
from pathlib import Path
from typing import Any

import pyarrow.compute as pc
import pyarrow.parquet as pq

from mootlab.study.schema import Study, sampling_of

POOL, LARGEST = "voting_pool", 1000


def with_pools(study: Study, measured: Path) -> Study:
    """The study with one `cot_sc` condition more for each model that debates, given the folder of its run."""
    episodes = _mean_tokens(measured / "episodes.parquet", pc.field("calls") > 0)
    samples = _mean_tokens(measured / "turns.parquet", (pc.field("step") == "solve") & (pc.field("round") == 0))
    resolved = study.model_dump(mode="json")
    pools: dict[str, dict[str, Any]] = {}
    for name, condition in resolved["conditions"].items():
        if condition["method"] not in ("cot", "cot_sc") and samples.get(name):
            pool = pools.setdefault(repr(sampling_of(condition)), {"method": "cot_sc", "agents": 1})
            size = min(LARGEST, math.ceil(episodes[name] / samples[name]))
            pool |= sampling_of(condition) | {"agents": max(pool["agents"], size)}
    for number, pool in enumerate(pools.values(), 1):
        resolved["conditions"].setdefault(POOL if len(pools) == 1 else f"{POOL}_{number}", pool)
    return Study.read(resolved, {"match_voting": False})


def _mean_tokens(table: Path, rows: pc.Expression) -> dict[str, float]:
    tokens = ["prompt_tokens", "completion_tokens"]
    found = pq.read_table(table, columns=["condition", *tokens], filters=rows)
    means = found.group_by("condition").aggregate([(column, "mean") for column in tokens]).to_pylist()
    return {row["condition"]: sum(row[f"{column}_mean"] for column in tokens) for row in means}
