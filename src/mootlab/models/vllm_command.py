"""What `vllm serve` is asked to do: the weights, adapters, flags and environment for a study's models."""

import json
import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, try_to_load_from_cache

from mootlab.errors import InputError, unknown
from mootlab.home import located
from mootlab.models import trust
from mootlab.models.spec import NAMED, ModelSpec, reasoning_parser, repository
from mootlab.models.weights import content_hash

RANKS = (8, 16, 32, 64, 128, 256, 320, 512)  # what --max-lora-rank accepts
ADAPTERS_PER_BATCH = 8
# Other flags that take text can load code, read more flags from a file or name a host, so they need the user's trust.
HARMLESS_TEXT = {
    "attention-backend", "chat-template", "chat-template-content-format", "config-format", "dtype", "kv-cache-dtype",
    "default-chat-template-kwargs", "generation-config", "limit-mm-per-prompt", "load-format", "quantization",
    "max-num-batched-tokens", "override-generation-config", "reasoning-parser", "rope-scaling", "scheduling-policy",
    "structured-outputs-config", "tokenizer", "tokenizer-mode", "tool-call-parser",
}  # fmt: skip


@dataclass(frozen=True)
class Weights:
    source: str  # a folder or a repository
    commit: str | None
    name: str  # tells these weights from all others
    longest: int | None  # the context that they were trained for

    @classmethod
    def find(cls, name: str) -> Weights:
        """Of a repository, only config.json is fetched. A copy already here pins the commit."""
        if (folder := located(name)).is_dir():
            longest = _settings(folder / "config.json").get("max_position_embeddings")
            return cls(str(folder.resolve()), None, content_hash(folder), longest)
        if (source := repository(name)).count("/") != 1 or name.startswith((".", "/", "~")):
            raise InputError(f"There is no folder {name}, and it is no Hub repository: {unknown('model', name, NAMED)}")
        try:
            held = try_to_load_from_cache(source, "config.json")
            config = Path(held if isinstance(held, str) else hf_hub_download(source, "config.json"))
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot get {source} from the Hugging Face Hub: {str(error).strip().splitlines()[0]} "
                "(For a gated model, accept its licence there and run `hf auth login`.)"
            ) from error
        commit = config.parent.name
        return cls(source, commit, f"{source}@{commit}", _settings(config).get("max_position_embeddings"))


@dataclass(frozen=True)
class Adapter:
    folder: Path
    name: str
    rank: int

    @classmethod
    def read(cls, folder: Path) -> Adapter:
        config = _settings(folder / "adapter_config.json")
        ranks = [config.get("r", 0), *(config.get("rank_pattern") or {}).values()]
        if not all(isinstance(rank, int) and 0 < rank <= RANKS[-1] for rank in ranks):
            raise InputError(f"The ranks in {folder} must be integers from 1 to {RANKS[-1]}, not {ranks}.")
        if not any(folder.glob("*.safetensors")):
            raise InputError(f"The adapter {folder} has no adapter_model.safetensors.")
        return cls(folder.resolve(), f"adapter-{content_hash(folder)}", max(ranks))


def arguments(spec: ModelSpec, weights: Weights, adapters: list[Adapter], context: int, port: int) -> list[str]:
    for flag, value in spec.vllm_args.items():
        if not _is_harmless(flag, value) and (flag, str(spec.name)) not in trust.pairs(os.environ):
            raise InputError(
                f"vllm_args has {flag}, which may run code or contact a host, so a study alone cannot set it. "
                + trust.how_to(flag, str(spec.name))
            )
    flags: dict[str, Any] = {
        "host": "127.0.0.1",
        "port": port,
        "served-model-name": weights.name,
        "revision": weights.commit,
        "max-model-len": min(context, weights.longest or context),
        "enable-prefix-caching": True,
        "enable-prompt-tokens-details": True,
        "generation-config": "vllm",  # otherwise the model's own file changes the sampling, and may cap the output
        "tensor-parallel-size": spec.tensor_parallel,
        "data-parallel-size": spec.data_parallel,
        "gpu-memory-utilization": spec.gpu_memory,
        "disable-uvicorn-access-log": True,
        "reasoning-parser": reasoning_parser(weights.source),
        # A grammar that allows any whitespace lets a model write it until its tokens run out.
        "structured-outputs-config": {"backend": "xgrammar", "disable_any_whitespace": True},
    }
    if parser := dict(NAMED.values()).get(weights.source):
        flags |= {"enable-auto-tool-choice": True, "tool-call-parser": parser}
    if modules := {each.name: json.dumps({"name": each.name, "path": str(each.folder)}) for each in adapters}:
        flags |= {
            "enable-lora": True,
            "max-lora-rank": next(rank for rank in RANKS if rank >= max(each.rank for each in adapters)),
            "max-loras": min(len(modules), ADAPTERS_PER_BATCH),
            "max-cpu-loras": len(modules),
            "lora-modules": list(modules.values()),
        }
    return ["serve", weights.source, *(word for flag in (flags | spec.vllm_args).items() for word in _words(*flag))]


def program() -> str:
    """A notebook's kernel may run in an environment that is not on the PATH."""
    if found := shutil.which("vllm") or shutil.which("vllm", path=Path(sys.executable).parent):
        return found
    raise InputError("`backend: vllm` needs the vllm program: install the `gpu` extra, or set model.base_url.")


def environment(spec: ModelSpec, key: str) -> dict[str, str]:
    ours = {"VLLM_API_KEY": key, "VLLM_NO_USAGE_STATS": "1", "VLLM_HOST_IP": "127.0.0.1", "PYTHONUNBUFFERED": "1"}
    if spec.gpus:
        # A cluster's scheduler grants GPUs through this variable, so `gpus` counts within it.
        granted = [name for name in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",") if name]
        if "CUDA_VISIBLE_DEVICES" in os.environ and max(spec.gpus) >= len(granted):
            raise InputError(f"model.gpus names GPU {max(spec.gpus)}, but CUDA_VISIBLE_DEVICES grants {len(granted)}.")
        ours["CUDA_VISIBLE_DEVICES"] = ",".join(granted[gpu] if granted else str(gpu) for gpu in spec.gpus)
    return {**os.environ, **ours}


def _is_harmless(flag: str, value: object) -> bool:
    """vLLM takes any beginning of a flag's name for the flag, and a value that starts with a dash for another."""
    if value is None or value is False:
        return True
    asks_for_trust = "trust" in f"{flag} {value}".lower() or "trust-remote-code".startswith(flag)
    if asks_for_trust or not re.fullmatch(r"[\w-]+", flag):
        return False
    if isinstance(value, int | float):
        return True
    return flag in HARMLESS_TEXT and not any(word.startswith("-") for word in _words(flag, value)[1:])


def _words(flag: str, value: object) -> list[str]:
    if value is None:
        return []
    if isinstance(value, bool):
        return [f"--{flag}" if value else f"--no-{flag}"]
    values = value if isinstance(value, list) else [value]
    return [f"--{flag}", *(json.dumps(each) if isinstance(each, dict) else str(each) for each in values)]


def _settings(file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"Cannot read {file}: {error}") from None
