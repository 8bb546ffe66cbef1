"""Stands in for the `vllm` program. It notes how it was started in starts.jsonl, and has a worker, as vLLM has."""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import time
from pathlib import Path

from aiohttp import web
from simulator import Endpoint, error


class Server(Endpoint):
    async def _start(self):
        app = web.Application()
        app.add_routes([web.get("/v1/models", self._list), web.post("/v1/chat/completions", self._chat)])
        runner = web.AppRunner(app, access_log=None)
        await runner.setup()
        await web.TCPSite(runner, flags.host, flags.port).start()


def note(file, **facts):
    with Path(file).open("a") as opened:
        print(json.dumps(facts), file=opened)


async def reply(call):
    if call.request.headers["Authorization"] != f"Bearer {os.environ['VLLM_API_KEY']}":
        return error(401, "Unauthorized")
    if call.body["model"] not in names:
        return error(404, "The model does not exist.")
    note(
        "requests.jsonl",
        model=call.body["model"],
        prompt=call.prompt,
        rank=call.request.headers.get("X-data-parallel-rank"),
    )
    if behaviour == "crash":
        print("EngineDeadError: the engine stopped", flush=True)
        os._exit(1)
    if behaviour == "stall":
        await asyncio.sleep(60)
    return None


parser = argparse.ArgumentParser()
parser.add_argument("--host")
parser.add_argument("--port", type=int)
parser.add_argument("--served-model-name")
parser.add_argument("--lora-modules", nargs="+", type=json.loads, default=[])
flags, _ = parser.parse_known_args()
names = [flags.served_model_name, *(module["name"] for module in flags.lora_modules)]
behaviour = os.environ.get("STAND_IN")

worker = subprocess.Popen(["sleep", "60"])
variables = {name: value for name, value in os.environ.items() if name.startswith(("VLLM_", "CUDA_"))}
note("starts.jsonl", arguments=sys.argv[1:], pids=[os.getpid(), worker.pid], environment=variables)
if behaviour == "fail":
    sys.exit("torch.OutOfMemoryError: CUDA out of memory\n" + "  a line of the traceback\n" * 100)
if behaviour == "hang":
    time.sleep(60)
with Server(reply) as server:
    server.models = [{"id": name, "owned_by": "vllm"} for name in names]
    time.sleep(60)
