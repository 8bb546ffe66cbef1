"""The embedded engine: llama.cpp's server on loopback, started at the first call that the journal lacks."""

import asyncio
import json
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cached_property
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from joblib import cpu_count

from mootlab.errors import EpisodeFailed, RunStopped
from mootlab.home import located
from mootlab.models.calls import Completion, Request
from mootlab.models.client import Client
from mootlab.models.spec import DEFAULT_MODEL, ModelSpec, strictest
from mootlab.models.weights import adapter_file, content_hash, gguf_file

SLOTS = 8
# The engine's threads meet hundreds of times a token. By default one that waits spins for milliseconds, and on a busy
# machine that takes the very core that the other needs.
SHORT_SPIN = {"GOMP_SPINCOUNT": "3000"}


class _Lane:
    """Calls that start alike. They take turns in one slot, so each finds the last one's prefix there.

    Slots do not share a prefix while in flight, and reading a prompt is most of a call's cost on a CPU.
    """

    def __init__(self, free: asyncio.Queue[int]) -> None:
        self._free, self._turn, self._calls = free, asyncio.Lock(), 0
        self._slot: int | None = None

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[int]:
        self._calls += 1
        try:
            async with self._turn:
                if self._slot is None:
                    self._slot = await self._free.get()
                yield self._slot
        finally:
            self._calls -= 1
            if not self._calls and self._slot is not None:
                self._free.put_nowait(self._slot)
                self._slot = None


class Embedded:
    def __init__(self, specs: list[ModelSpec]) -> None:
        self.concurrency = strictest(specs, "concurrency") or SLOTS
        self._name = specs[0].name or DEFAULT_MODEL
        self._context = max(spec.context for spec in specs)
        self._process: subprocess.Popen[str] | None = None
        self._client: Client | None = None
        self._starting = asyncio.Lock()
        self._adapters = sorted({spec.adapter for spec in specs if spec.adapter})
        self._lanes: WeakValueDictionary[tuple[str, str | None], _Lane] = WeakValueDictionary()
        self._free: asyncio.Queue[int] = asyncio.Queue()
        for slot in range(self.concurrency):
            self._free.put_nowait(slot)
        self._log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115  (closed in `close`)

    @cached_property
    def _weights(self) -> Path:
        return gguf_file(self._name)

    @cached_property
    def _weights_hash(self) -> str:
        return content_hash(self._weights)

    async def identify(self, spec: ModelSpec) -> dict[str, Any]:
        return {"weights": self._weights_hash}

    async def complete(self, spec: ModelSpec, request: Request) -> Completion:
        async with self._starting:
            self._client = self._client or await self._start()
        async with self._lanes.setdefault((request.affinity, spec.adapter), _Lane(self._free)).slot() as slot:
            body = {**spec.sampling, **request.body()}
            if self._adapters:
                # Every scale is named, even for the base model: without a list, a slot keeps another adapter's cache.
                scales = [{"id": i, "scale": float(path == spec.adapter)} for i, path in enumerate(self._adapters)]
                body |= {"lora": scales, "id_slot": slot}
            try:
                return await self._client.complete(body, spec, request.affinity)
            except EpisodeFailed as failure:
                # The server fails a reply that is not valid text, and the same seed would fail again on every run.
                if "produced output that does not match" in str(failure):
                    return Completion()
                if self._process and self._process.poll() is not None:
                    raise self._failure("stopped") from None
                raise

    async def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
        self._log.close()
        if self._client:
            await self._client.close()

    async def _start(self) -> Client:
        if self._process:
            raise self._failure("did not start")
        key = secrets.token_hex(16)
        settings = {
            "weights": str(self._weights),
            "adapters": [str(adapter_file(located(folder), self._weights)) for folder in self._adapters],
            "key": key,
            "slots": self.concurrency,
            "context": self._context,
            "threads": cpu_count(only_physical_cores=True),
        }
        self._process = subprocess.Popen(
            [sys.executable, "-m", "mootlab.models.llama_server"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            text=True,
            env=SHORT_SPIN | os.environ,
            process_group=0,
        )
        assert self._process.stdin and self._process.stdout
        print(json.dumps(settings), file=self._process.stdin, flush=True)
        address = (await asyncio.to_thread(self._process.stdout.readline)).strip()
        if not address.startswith("http"):
            raise self._failure("did not start")
        return Client(f"{address}/v1", key, self.concurrency)

    def _failure(self, what: str) -> RunStopped:
        self._log.seek(0)
        return RunStopped(f"The embedded engine {what} with {self._name}. Its log ends:\n{self._log.read()[-1500:]}")
