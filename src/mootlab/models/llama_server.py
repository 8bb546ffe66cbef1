"""The embedded engine's process. It serves until its standard input closes, which no death of the parent can skip."""

import json
import os
import sys

import xllamacpp


def serve() -> None:
    settings = json.loads(sys.stdin.readline())
    params = xllamacpp.CommonParams()
    params.model.path = settings["weights"]
    params.model_alias = {"embedded"}
    params.hostnames = ["127.0.0.1"]
    params.api_keys = [settings["key"]]
    params.ui = params.endpoint_slots = params.warmup = False
    params.n_parallel = settings["slots"]
    params.n_ctx = settings["slots"] * settings["context"]
    params.lora_adapters = [xllamacpp.CommonAdapterLoraInfo(path, 0.0) for path in settings["adapters"]]
    # A slot drops its cache when the adapter changes, but the cache in RAM forgets which adapter filled it.
    params.cache_ram_mib = 0 if settings["adapters"] else 2048
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = settings["threads"]
    # Only the study's own settings shape the sampling.
    params.sampling.temp, params.sampling.top_k, params.sampling.top_p, params.sampling.min_p = 1.0, 0, 1.0, 0.0
    server = xllamacpp.Server(params)
    print(server.listening_address, flush=True)
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    serve()
