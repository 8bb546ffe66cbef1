"""`--executor ray`: Ray runs shards of items, so conditions still share their calls.

The journal stays on the driver's machine, behind an actor. A worker that dies loses only its calls in flight, and
Ray gives its shard to another.
"""

import asyncio
import json
import math
import os
import pickle
import sys
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing
from functools import partial
from pathlib import Path
from typing import Any, cast
from unittest.mock import patch

import pyarrow as pa
import pyarrow.compute as pc

from mootlab.errors import InputError, MootlabError, RunStopped
from mootlab.home import kept
from mootlab.lab import is_in_lab
from mootlab.models.journal import Journal
from mootlab.models.spec import ModelSpec
from mootlab.options import Registry
from mootlab.study.cells import Cell
from mootlab.study.loop import wait_for
from mootlab.study.passes import Play, Work, conduct
from mootlab.study.progress import Progress
from mootlab.study.runner import code_of, grouped, play
from mootlab.study.schema import Study
from mootlab.study.spending import MeteredPool
from mootlab.study.stored import StoredRun
from mootlab.study.tables import SCHEMAS, RunWriter
from mootlab.tasks.items import Item

SHARDS_PER_CPU, MOST_GROUPS_IN_A_SHARD = 2, 1000


def execute(work: Work, out: Path) -> None:
    """Joins the cluster that RAY_ADDRESS or `ray.init` names, or else starts one on this machine."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if "RAY_ADDRESS" not in os.environ:
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # keeps our own cluster on loopback, on any OS
    try:
        import ray
    except ImportError:
        raise InputError("--executor ray needs Ray: install Mootlab with its `ray` extra, on Python 3.14.") from None
    specs = [spec for matching in work.matchings for spec in matching.probing.specs]
    if work.study.cap or any(spec.requests_per_minute or spec.tokens_per_minute for spec in specs):
        raise InputError("A cap or a limit per minute is counted in one process, so it rules out --executor ray.")
    if any(spec.where == "vllm" for spec in specs):
        raise InputError("With --executor ray, start `vllm serve` yourself and list its replicas in model.base_url.")
    ours = not ray.is_initialized()
    if ours:
        # Even with the dashboard and usage statistics off, Ray's API server asks the clouds' metadata addresses
        # where it is running. We need nothing else of it, so it is not started.
        with patch("ray._private.node.Node.start_api_server"):
            ray.init(os.environ.get("RAY_ADDRESS", "local"), include_dashboard=False, logging_level="error")
    try:
        wait_for(conduct(work, out, partial(_serve, ray, work)))
    except ray.exceptions.RayTaskError as error:
        raise (error.cause if isinstance(error.cause, MootlabError) else error) from None
    except ray.exceptions.RayError as error:
        raise RunStopped(f"Ray gave up: {error}") from None
    finally:
        if ours:
            ray.shutdown()


@asynccontextmanager
async def _serve(ray: Any, work: Work, _: list[ModelSpec], progress: Progress) -> AsyncIterator[Play]:
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    keeper = ray.remote(num_cpus=0, scheduling_strategy=here, max_restarts=3, max_task_retries=3)(Journal)
    journal = keeper.remote(kept(work.study.journal).absolute(), work.preferred)
    parts, paid = _parts(ray, work), progress.paid

    async def scatter(cell: Cell, folder: Path) -> None:
        groups, cpus = grouped(cell.items), ray.cluster_resources().get("CPU", 1)
        size = min(MOST_GROUPS_IN_A_SHARD, math.ceil(len(groups) / (SHARDS_PER_CPU * cpus)))
        shard, given = ray.remote(max_retries=5)(_shard), cell.study.model_dump(mode="json")
        shared = (given, parts, ray.put(cell.answers), journal, work.offline, work.started)
        pending = [shard.remote(groups[start : start + size], *shared) for start in range(0, len(groups), size)]
        identities: dict[str, Any] = {}
        try:
            with closing(RunWriter(folder, work.started)) as writer:
                while pending:
                    tables, about = await pending[0]
                    del pending[0]
                    _append(tables, writer, progress)
                    paid.update(about["paid"])
                    if any(identities.setdefault(at, found) != found for at, found in about["identities"].items()):
                        raise RunStopped("Two workers found different models behind one address.")
                facts = {"paid": paid, "identities": identities, "code": code_of(cell.study)}
                writer.finish(given, cell.items, **facts, **cell.facts)
        finally:
            for task in pending:
                ray.cancel(task, force=True)

    try:
        yield scatter
    finally:
        ray.kill(journal)


def _append(tables: list[tuple[str, pa.Table]], writer: RunWriter, progress: Progress) -> None:
    first = writer.statuses.total()
    for name, table in tables:
        writer.add_table(name, table if name == "calls" else table.set_column(0, "episode", pc.add(table[0], first)))
        for row in table.to_pylist() if name == "episodes" else ():
            progress.add(row["condition"], row["prompt_tokens"] + row["completion_tokens"])


def _parts(ray: Any, work: Work) -> bytes:
    """The methods and other parts that the study names. Workers cannot import `lab`, so its code travels with them."""
    metrics = {item.metadata.get("metric") for cell in work.cells for item in cell.items}
    named = json.dumps(
        [*(each.probing.model_dump(mode="json") for each in work.matchings), *metrics], ensure_ascii=False
    )
    parts = {
        registry.what: {name: part for name, part in registry.items() if name in named} for registry in Registry.every
    }
    modules = [module for name, module in sys.modules.items() if is_in_lab(name)]
    for module in modules:
        ray.cloudpickle.register_pickle_by_value(module)
    try:
        return ray.cloudpickle.dumps(parts)
    finally:
        for module in modules:
            ray.cloudpickle.unregister_pickle_by_value(module)


def _shard(
    groups: list[list[Item]],
    study: dict[str, Any],
    parts: bytes,
    answers: list[str],
    journal: Any,
    offline: bool,
    started: float,
) -> tuple[list[tuple[str, pa.Table]], dict[str, Any]]:
    sent = pickle.loads(parts)
    for registry in Registry.every:
        registry.update(sent.get(registry.what, {}))
    resolved = Study.parse(study, "study")

    async def played(out: Path) -> None:
        pool = MeteredPool(resolved.specs, cast(Journal, _Remote(journal)), offline, None, resolved.prices)
        cell = Cell(resolved, items=[item for group in groups for item in group], answers=answers)
        async with pool, Progress(quiet=True) as progress:
            await play(cell, out, pool, progress, started)

    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(played(Path(scratch)))
        run = StoredRun(scratch)
        return [(name, table) for name in SCHEMAS for table in run.batches(name)], run.about


class _Remote:
    """Calls an actor's methods as if it were here."""

    def __init__(self, actor: Any) -> None:
        self._actor = actor

    def __getattr__(self, name: str) -> Callable[..., Any]:
        import ray

        return lambda *arguments: ray.get(getattr(self._actor, name).remote(*arguments))
