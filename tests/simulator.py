"""A simulated OpenAI-compatible endpoint on loopback, for tests and timing. Its answers mean nothing.

In a test, set `endpoint.reply` to a function of a `Call`. It may return text, a dict (sent as JSON text),
a `Raw` message, an aiohttp response, or None for a seeded reply that fits the schema. It may be async.
As a program, this serves with the timing of a real server; `GET /stats` reports and resets its counters.
"""

import argparse
import asyncio
import inspect
import json
import math
import random
import sys
import threading
import time
from dataclasses import dataclass, field

from aiohttp import web

from mootlab.models.invent import invent

CHARS_PER_TOKEN, BLOCK_TOKENS = 4, 16


@dataclass
class Call:
    body: dict
    request: web.Request = field(repr=False)

    @property
    def prompt(self):
        return "\n".join(message.get("content") or "" for message in self.body["messages"])

    @property
    def schema(self):
        return self.body.get("response_format", {}).get("json_schema", {}).get("schema")

    @property
    def fields(self):
        return list((self.schema or {}).get("properties", {}))

    @property
    def rng(self):
        return random.Random(f"{self.body.get('seed')}{self.body.get('model')}{self.prompt}")

    def invent(self, **fields):
        """A seeded reply that fits the schema, with those of `fields` that it has."""
        if not self.schema:
            return invent({"type": "string"}, self.rng)
        return invent(self.schema, self.rng) | {name: fields[name] for name in fields if name in self.fields}


@dataclass
class Raw:
    message: dict
    finish_reason: str = "stop"


def error(status, message="", headers=None, **details):
    return web.json_response({"error": {"message": message, **details}}, status=status, headers=headers)


class Endpoint:
    def __init__(self, reply=None, slots=None):
        self.reply = reply or (lambda call: None)
        self.models = [{"id": "simulated", "owned_by": "vllm"}]
        self.calls = []
        self.slots = slots  # None: answer at once, and keep every call
        self.most_at_once = self._at_once = 0
        self._reset()

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self):
        app = web.Application(client_max_size=2**26)
        app.add_routes(
            [
                web.get("/v1/models", self._list),
                web.post("/v1/chat/completions", self._chat),
                web.get("/stats", self._stats),
            ]
        )
        self._free = asyncio.Semaphore(self.slots or 1)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05, handler_cancellation=True)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=2048).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"

    async def _list(self, request):
        return web.json_response({"data": [{"created": time.time(), **card} for card in self.models]})

    async def _chat(self, request):
        call = Call(await request.json(), request)
        self._at_once += 1
        self.most_at_once = max(self.most_at_once, self._at_once)
        try:
            cached = await self._work(call) if self.slots else self.calls.append(call)
            reply = self.reply(call)
            reply = await reply if inspect.isawaitable(reply) else reply
        finally:
            self._at_once -= 1
        if isinstance(reply, web.StreamResponse):
            return reply
        reply = call.invent() if reply is None else reply
        if not isinstance(reply, Raw):
            reply = Raw({"content": reply if isinstance(reply, str) else json.dumps(reply)})
        choice = {"index": 0, "message": {"role": "assistant", **reply.message}, "finish_reason": reply.finish_reason}
        if call.body.get("logprobs"):
            choice["logprobs"] = {"content": [{"token": "x", "logprob": -call.rng.random(), "top_logprobs": []}]}
        tokens = tokens_in(call.prompt), tokens_in(reply.message.get("content") or " ")
        usage = {"prompt_tokens": tokens[0], "completion_tokens": tokens[1], "total_tokens": sum(tokens)}
        usage["prompt_tokens_details"] = {"cached_tokens": cached or 0}
        about = {"id": "call", "object": "chat.completion", "created": 0, "model": call.body.get("model")}
        return web.json_response(about | {"choices": [choice], "usage": usage})

    async def _work(self, call):
        """Hold a slot for 20 ms, 0.1 ms for each prompt token not in the prefix cache, and a log-normal 200 ms."""
        async with self._free:
            began, prompt, size = time.monotonic(), call.prompt, CHARS_PER_TOKEN * BLOCK_TOKENS
            blocks = [0]
            for start in range(0, len(prompt) - size + 1, size):
                blocks.append(hash((blocks[-1], prompt[start : start + size])))
            cached = BLOCK_TOKENS * sum(block in self._cache for block in blocks[1:])
            self._cache.update(blocks)
            seconds = 0.02 + 0.0001 * (tokens_in(prompt) - cached) + 0.2 * call.rng.lognormvariate(0, 0.5)
            await asyncio.sleep(seconds)
            self._spans.append((began, time.monotonic(), seconds, tokens_in(prompt), cached))
            return cached

    async def _stats(self, request):
        began, ended, seconds, tokens, cached = zip(*self._spans or [(0, 1, 0, 1, 0)], strict=True)
        span = max(ended) - min(began)
        stats = {"calls": len(self._spans), "seconds": span, "busy": sum(seconds) / span / self.slots}
        self._reset()
        return web.json_response(stats | {"cached": sum(cached) / sum(tokens)})

    def _reset(self):
        self._cache, self._spans = set(), []


def tokens_in(text):
    return math.ceil(len(text) / CHARS_PER_TOKEN)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slots", type=int, default=64)
    with Endpoint(slots=parser.parse_args().slots) as endpoint:
        print(endpoint.url, flush=True)
        sys.stdin.read()  # serves until its standard input closes
