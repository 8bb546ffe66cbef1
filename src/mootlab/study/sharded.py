"""`--executor ray`: Ray runs shards of items, so conditions still share their calls.

The journal stays on the driver's machine, behind an actor. A worker that dies loses only its calls in flight, and
Ray gives its shard to another.
"""

import asyncio
import math
import os
import tempfile
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, cast
from unittest.mock import patch

import pyarrow as pa
import pyarrow.compute as pc
from tqdm import tqdm

from mootlab.errors import InputError, MootlabError, RunStopped
from mootlab.methods.registry import METHODS, Method
from mootlab.models.journal import Journal
from mootlab.models.pool import Pool
from mootlab.options import is_ours
from mootlab.study.runner import Work, code_of, grouped, play, references_of
from mootlab.study.schema import Study
from mootlab.study.stored import StoredRun
from mootlab.study.tables import SCHEMAS, RunWriter
from mootlab.tasks.items import Item
from mootlab.tasks.metrics import METRICS

SHARDS_PER_CPU, MOST_GROUPS_IN_A_SHARD = 2, 1000


def execute(work: Work, out: Path) -> None:
    """Joins the cluster that RAY_ADDRESS or `ray.init` names, or else starts one on this machine."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if "RAY_ADDRESS" not in os.environ:
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # keeps our own cluster on loopback, on any OS
    try:
        import ray
    except ImportError:
        raise InputError("--executor ray needs Ray: install Mootlab with its `ray` extra.") from None
    study = work.study
    if study.cap or any(spec.requests_per_minute or spec.tokens_per_minute for spec in study.specs):
        raise InputError("A cap or a limit per minute is counted in one process, so it rules out --executor ray.")
    if any(spec.where == "vllm" for spec in study.specs):
        raise InputError("With --executor ray, start `vllm serve` yourself and list its replicas in model.base_url.")
    ours = not ray.is_initialized()
    if ours:
        # Even with the dashboard and usage statistics off, Ray's API server asks the clouds' metadata addresses
        # where it is running. We need nothing else of it, so it is not started.
        with patch("ray._private.node.Node.start_api_server"):
            ray.init(os.environ.get("RAY_ADDRESS", "local"), include_dashboard=False, logging_level="error")
    try:
        _scatter(ray, work, out)
    except ray.exceptions.RayTaskError as error:
        raise (error.cause if isinstance(error.cause, MootlabError) else error) from None
    except ray.exceptions.RayError as error:
        raise RunStopped(f"Ray gave up: {error}") from None
    finally:
        if ours:
            ray.shutdown()


def _scatter(ray: Any, work: Work, out: Path) -> None:
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    study, items, paid = work.study, work.items, Counter(work.paid)
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    durable = {"max_restarts": 3, "max_task_retries": 3}
    journal = ray.remote(num_cpus=0, scheduling_strategy=here, **durable)(Journal).remote(
        Path(study.journal).absolute(), work.preferred
    )
    groups = grouped(items)
    size = min(
        MOST_GROUPS_IN_A_SHARD, math.ceil(len(groups) / (SHARDS_PER_CPU * ray.cluster_resources().get("CPU", 1)))
    )
    methods = {each.method: METHODS[each.method] for each in study.conditions.values()}
    own_methods = {name: each for name, each in methods.items() if not is_ours(each.function)}
    own_metrics = {name: metric for name, metric in METRICS.items() if not is_ours(metric)}
    shared = (
        study.model_dump(mode="json"),
        own_methods,
        ray.put(references_of(items)),
        journal,
        work.offline,
        own_metrics,
        work.started,
    )
    shard = ray.remote(max_retries=5)(_shard)
    pending = [shard.remote(groups[start : start + size], *shared) for start in range(0, len(groups), size)]
    identities: dict[str, Any] = {}
    try:
        with closing(RunWriter(out, work.started)) as writer:
            for _ in tqdm(range(len(pending)), unit=" shards", delay=1):
                tables, about = ray.get(pending[0])
                del pending[0]
                first = writer.statuses.total()
                for name, table in tables:
                    numbered = (
                        table if name == "calls" else table.set_column(0, "episode", pc.add(table["episode"], first))
                    )
                    writer.add_table(name, numbered)
                paid.update(about["paid"])
                if any(
                    identities.setdefault(address, found) != found for address, found in about["identities"].items()
                ):
                    raise RunStopped("Two workers found different models behind one address.")
            writer.finish(study.model_dump(mode="json"), items, paid=paid, identities=identities, code=code_of(study))
    finally:
        for task in pending:
            ray.cancel(task, force=True)
        ray.kill(journal)


def _shard(
    groups: list[list[Item]],
    study: dict[str, Any],
    methods: dict[str, Method],
    answers: list[str],
    journal: Any,
    offline: bool,
    metrics: dict[str, Any],
    started: float,
) -> tuple[list[tuple[str, pa.Table]], dict[str, Any]]:
    METHODS.update(methods)
    METRICS.update(metrics)
    items = [item for group in groups for item in group]
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch)
        resolved = Study.read(study)
        pool = Pool(resolved.specs, cast(Journal, _Remote(journal)), offline)
        asyncio.run(play(resolved, items, out, pool, answers, quiet=True, started=started))
        run = StoredRun(out)
        return [(name, table) for name in SCHEMAS for table in run.batches(name)], run.about


class _Remote:
    """Calls an actor's methods as if it were here."""

    def __init__(self, actor: Any) -> None:
        self._actor = actor

    def __getattr__(self, name: str) -> Callable[..., Any]:
        import ray

        return lambda *arguments: ray.get(getattr(self._actor, name).remote(*arguments))
