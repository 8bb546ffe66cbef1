"""`vllm serve` on loopback: started at the first call that the journal lacks, and stopped with the run."""

import asyncio
import logging
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from mootlab.errors import InputError, MootlabError, RunStopped
from mootlab.home import located
from mootlab.models import watchdog
from mootlab.models.calls import Completion, Request
from mootlab.models.client import Client
from mootlab.models.connection import Connection
from mootlab.models.faults import Failure
from mootlab.models.sharing import shared
from mootlab.models.spec import ModelSpec, per_minute, reasoning_parser, strictest
from mootlab.models.vllm_command import Adapter, Weights, arguments, environment, program

log = logging.getLogger("mootlab")

CONCURRENCY = 256
LOG_LINES = 40


class Vllm:
    """One base model, with its adapters."""

    def __init__(self, specs: list[ModelSpec], starting: asyncio.Lock) -> None:
        self.spec, self._specs, self._starting = specs[0], specs, starting
        for key in ("tensor_parallel", "data_parallel", "gpus", "gpu_memory"):
            if any(getattr(spec, key) != getattr(self.spec, key) for spec in specs):
                raise InputError(f"One vLLM serves every use of {self.spec.name}, so they must agree on `{key}`.")
        self._per_rank = strictest(specs, "concurrency") or CONCURRENCY
        self.concurrency = self._per_rank * self.spec.data_parallel
        self._adapters = {spec.adapter: Adapter.read(located(spec.adapter)) for spec in specs if spec.adapter}
        self._process: subprocess.Popen[bytes] | None = None
        self._client: asyncio.Task[Client] | None = None
        self._log, self._failed = Path(), False

    @cached_property
    def _weights(self) -> Weights:
        return Weights.find(str(self.spec.name))

    async def identify(self, spec: ModelSpec) -> dict[str, Any]:
        flags = {"reasoning-parser": reasoning_parser(self._weights.source)} | spec.vllm_args
        if not flags["reasoning-parser"]:
            del flags["reasoning-parser"]
        return {"vllm": self._weights.name, "flags": dict(sorted(flags.items()))}

    async def complete(self, spec: ModelSpec, request: Request) -> Completion:
        self._client = self._client or asyncio.create_task(self._start())
        client = await shared(self._client)
        name = self._adapters[spec.adapter].name if spec.adapter else self._weights.name
        try:
            return await client.complete({"model": name, **spec.sampling, **request.body()}, spec, request.affinity)
        except MootlabError:
            if self._process and self._process.poll() is not None:
                raise self._failure("stopped") from None
            raise

    async def close(self) -> None:
        """Returns once vLLM has gone, so that training can have the GPU."""
        if self._client:
            self._client.cancel()
            with suppress(asyncio.CancelledError, MootlabError):
                await (await self._client).close()
        if self._process:
            self._process.terminate()
            await asyncio.to_thread(self._process.wait)
            if not self._failed:
                self._log.unlink()

    async def _start(self) -> Client:
        # vLLM sizes its cache by the memory that is free, so two must not start at once.
        async with self._starting:
            key, port = secrets.token_hex(16), _free_port()
            context = max(spec.context for spec in self._specs)
            command = [program(), *arguments(self.spec, self._weights, [*self._adapters.values()], context, port)]
            variables = environment(self.spec, key)
            with tempfile.NamedTemporaryFile(prefix="mootlab-vllm-", suffix=".log", delete=False) as output:
                self._log = Path(output.name)
                self._process = subprocess.Popen(
                    [sys.executable, "-I", watchdog.__file__, str(os.getpid()), *command],
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    env=variables,
                    start_new_session=True,
                )
            log.warning("Starting vLLM with %s, which may take minutes. Its log is %s", self.spec.name, self._log)
            url = f"http://127.0.0.1:{port}/v1"
            await self._until_healthy(self._process, url, key)
            return Client(url, key, self._per_rank, ranks=self.spec.data_parallel, **per_minute(self._specs))

    async def _until_healthy(self, process: subprocess.Popen[bytes], url: str, key: str) -> None:
        deadline = time.monotonic() + self.spec.start_timeout
        connection = Connection(url, key, 1)
        try:
            while process.poll() is None:
                with suppress(Failure):
                    if self._weights.name in await connection.cards():
                        return
                if time.monotonic() > deadline:
                    raise self._failure(f"was not ready within {self.spec.start_timeout:g} s (model.start_timeout)")
                await asyncio.sleep(0.25)
        finally:
            await connection.close()
        raise self._failure("did not start")

    def _failure(self, what: str) -> RunStopped:
        self._failed = True
        lines = self._log.read_text("utf-8", errors="replace").splitlines()
        # A worker's error is the cause, and the server's own traceback often pushes it out of the last lines.
        causes = dict.fromkeys(line for line in lines[:-LOG_LINES] if "Error: " in line)
        shown = "\n".join([*list(causes)[:5], *lines[-LOG_LINES:]])
        return RunStopped(f"vLLM {what} with {self.spec.name}. From its log, {self._log}:\n{shown}")


def sharing_the_gpus(models: list[list[ModelSpec]]) -> list[Vllm]:
    """A server for each base model. A study's conditions run side by side, so all of them must fit at once."""
    tenants = defaultdict(list)
    for spec, *_ in models:
        for gpu in spec.gpus or range(spec.tensor_parallel * spec.data_parallel):
            tenants[gpu].append(spec)
    for gpu, specs in tenants.items():
        if round(sum(spec.gpu_memory for spec in specs), 6) > 1:
            shares = " and ".join(f"{spec.name} ({spec.gpu_memory:.0%})" for spec in specs)
            raise InputError(
                f"{shares} do not fit together on GPU {gpu}. Give each its own `gpus`, such as [0] and [1], "
                "or a smaller `gpu_memory`, or list them under `grid: {model: [...]}`, which serves them in turn."
            )
    starting = asyncio.Lock()
    return [Vllm(specs, starting) for specs in models]


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
