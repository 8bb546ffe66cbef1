"""The `model` block of a study."""

import os
import re
from typing import Annotated, Any, Literal, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SerializerFunctionWrapHandler,
    field_validator,
    model_serializer,
    model_validator,
)

from mootlab.options import Options


class Named(NamedTuple):
    repository: str
    tool_parser: str | None  # vLLM's parser for the model's tool calls


# Short names for the open models in the papers' studies.
NAMED = {
    "qwen2.5-7b": Named("Qwen/Qwen2.5-7B-Instruct", "hermes"),
    "qwen2.5-14b": Named("Qwen/Qwen2.5-14B-Instruct", "hermes"),
    "qwen3-30b-a3b": Named("Qwen/Qwen3-30B-A3B", "hermes"),
    "qwen3-30b-a3b-instruct": Named("Qwen/Qwen3-30B-A3B-Instruct-2507", "hermes"),
    "deepseek-r1-distill-qwen-14b": Named("deepseek-ai/DeepSeek-R1-Distill-Qwen-14B", None),
    "llama-3-8b": Named("meta-llama/Meta-Llama-3-8B-Instruct", None),
    "llama-3.1-8b": Named("meta-llama/Llama-3.1-8B-Instruct", "llama3_json"),
    "gemma-3-12b": Named("google/gemma-3-12b-it", None),
    "mistral-7b": Named("mistralai/Mistral-7B-Instruct-v0.3", "mistral"),
}


def repository(name: str) -> str:
    return NAMED[name].repository if name in NAMED else name


def reasoning_parser(weights: str) -> str | None:
    """vLLM's parser for a model that thinks first. Without one, a JSON grammar holds from the first token."""
    families = {"qwen3": r"qwen3-(?!.*(instruct|coder|base))", "deepseek_r1": r"deepseek-r1|qwq-|qwen3.*thinking"}
    return next((parser for parser in reversed(families) if re.search(families[parser], weights.lower())), None)


DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
SMALL_MODELS = (DEFAULT_MODEL, "HuggingFaceTB/SmolLM2-135M-Instruct")
VLLM_CONTEXT, THINKING_TOKENS = 16384, 8192

_SECRET_NAME = re.compile(
    r"api.?key|(access|private|subscription).?key|authori[sz]ation|secret|passw|credential|bearer|cookie"
    r"|^(auth|key|token)$|(hf|access|api|auth|session|refresh|security|id).?token$",
    re.I,
)
_SECRET_TEXT = re.compile(r"^(Bearer |Basic )\S{8}|^(sk|hf|gsk|xai)[-_][\w-]{16}|://[^/\s:]+:[^/\s]+@|[?&](api.?)?key=")
_OUR_FIELDS = {"model", "messages", "seed", "n", "stream", "tools", "response_format", "max_completion_tokens"}
_OUR_FLAGS = {
    "host", "port", "uds", "model", "served-model-name", "revision", "max-model-len", "lora-modules",
    "tensor-parallel-size", "data-parallel-size", "gpu-memory-utilization",
}  # fmt: skip


class Limits(Options):
    max_field_chars: PositiveInt | None = None
    max_tokens: PositiveInt = 1024
    concurrency: PositiveInt | None = None
    context: PositiveInt = 4096


class ModelSpec(Options):
    base_url: str | Annotated[list[str], Field(min_length=1)] | None = None  # a list: replicas of one model
    backend: Literal["embedded", "vllm"] = "embedded"  # the server that Mootlab starts when there is no base_url
    name: str | None = None  # None: the embedded default, or the only model that the endpoint lists
    adapter: str | None = None  # a LoRA folder; its content is part of the journal key
    revision: str | None = None  # your own label, for weights that the server's report does not tell apart
    api_key_env: Annotated[str, Field(pattern=r"^[A-Z][A-Z0-9_]*$")] | None = None

    replies: Literal["json", "prose"] = "json"  # prose: ordinary reasoning, with no grammar
    answer_first: bool = False  # a typed reply gives its answer and confidence before its reasoning
    confidence_rubric: bool = False  # the prompt `solve` says what each level of confidence means
    temperature: NonNegativeFloat | None = 0.7
    top_p: Annotated[float, Field(gt=0, le=1)] | None = None
    max_tokens: PositiveInt = 1024
    max_field_chars: PositiveInt | None = None  # bounds each free-text field of a typed reply
    embedded_limits: dict[str, Any] = {}  # defaults for the small embedded model alone
    logprobs: bool = False
    extra_body: dict[str, Any] = {}

    concurrency: Annotated[int, Field(gt=0, le=4096)] | None = None  # for each replica
    requests_per_minute: PositiveFloat | None = None
    tokens_per_minute: PositiveFloat | None = None
    timeout: PositiveFloat = 600
    retries: NonNegativeInt = 6

    context: PositiveInt = 4096  # tokens per call, for a server that Mootlab starts
    tensor_parallel: Annotated[int, Field(gt=0, le=1024)] = 1
    data_parallel: Annotated[int, Field(gt=0, le=1024)] = 1
    gpus: list[NonNegativeInt] | None = None  # None: the first that are visible
    gpu_memory: Annotated[float, Field(gt=0, le=1)] = 0.9  # the share of each GPU that vLLM takes
    start_timeout: PositiveFloat = 3600
    vllm_args: dict[str, Any] = {}  # more flags for `vllm serve`; part of the journal key

    @model_validator(mode="before")
    @classmethod
    def _longer_context_on_a_gpu(cls, given: Any) -> Any:
        if not (isinstance(given, dict) and given.get("backend") == "vllm"):
            return given
        thinks = reasoning_parser(repository(str(given.get("name"))))
        return {"context": VLLM_CONTEXT} | ({"max_tokens": THINKING_TOKENS} if thinks else {}) | given

    @model_validator(mode="before")
    @classmethod
    def _limits_of_a_small_model(cls, given: Any) -> Any:
        if not (isinstance(given, dict) and given.get("embedded_limits")):
            return given
        Limits.parse(given["embedded_limits"], "embedded_limits")
        limits = {key: value for key, value in given["embedded_limits"].items() if key not in given}
        embedded = not given.get("base_url") and given.get("backend", "embedded") == "embedded"
        small = embedded and (given.get("name") or DEFAULT_MODEL) in SMALL_MODELS
        return given | (limits if small else {}) | {"embedded_limits": limits}

    @model_serializer(mode="wrap")
    def _without_those_limits(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Written out, they would pass for the user's own, and follow a change to another model."""
        return {key: value for key, value in dump(self).items() if key not in self.embedded_limits}

    @field_validator("base_url")
    @classmethod
    def _plain_urls(cls, given: str | list[str] | None) -> str | list[str] | None:
        if isinstance(given, list):
            return list(dict.fromkeys(map(_plain_url, given)))
        return None if given is None else _plain_url(given)

    @field_validator("extra_body")
    @classmethod
    def _free_fields(cls, fields: dict[str, Any]) -> dict[str, Any]:
        return _only_free(fields, _OUR_FIELDS)

    @field_validator("vllm_args")
    @classmethod
    def _free_flags(cls, flags: dict[str, Any]) -> dict[str, Any]:
        named = {flag.lstrip("-").replace("_", "-"): flags[flag] for flag in flags}
        return _only_free(dict(sorted(named.items())), _OUR_FLAGS)

    @model_validator(mode="after")
    def _settings_fit(self) -> Self:
        if self.where == "vllm" and not self.name:
            raise ValueError(f"`backend: vllm` needs a `name`: a Hub repository, a folder or one of {', '.join(NAMED)}")
        if self.where == "embedded" and self.name in NAMED:
            raise ValueError(f"{self.name} needs `backend: vllm` or a `base_url`")
        needed = self.tensor_parallel * self.data_parallel
        if self.gpus is not None and not len(self.gpus) == len(set(self.gpus)) == needed:
            raise ValueError(f"`gpus` must name {needed} different GPUs: tensor_parallel times data_parallel")
        if self.answer_first and self.replies == "prose":
            raise ValueError("`answer_first` needs `replies: json`, since a reply in prose ends with its answer")
        return self

    def changed(self, changes: dict[str, Any]) -> Self:
        """This model with other settings. A key stays with its host, and an adapter with its weights."""
        kept = self.model_dump()
        if "backend" in changes:
            changes = {"base_url": None} | changes
        if changes.get("backend", self.backend) != self.backend:
            kept |= {"name": None, "adapter": None, "revision": None, "concurrency": None}
            kept.pop("context", None)
        if changes.get("base_url", self.base_url) != self.base_url:
            kept |= {"api_key_env": None, "name": None, "adapter": None, "revision": None, "concurrency": None}
            kept |= {"requests_per_minute": None, "tokens_per_minute": None}
        if changes.get("name", self.name) != self.name:
            kept |= {"adapter": None, "revision": None}
        for key, default in Limits() if changes.get("embedded_limits") else ():
            if key in kept and kept[key] == default:
                del kept[key]
        return self.parse(kept | changes, "model")

    @property
    def urls(self) -> list[str]:
        return [self.base_url] if isinstance(self.base_url, str) else sorted(self.base_url or [])

    @property
    def where(self) -> str:
        """The endpoint, its replicas, or the back end."""
        return ",".join(self.urls) or self.backend

    @property
    def address(self) -> str:
        """How the study names the weights. An offline replay looks up their identity under it."""
        flags = [f"{flag}={value}" for flag, value in self.vllm_args.items() if not self.base_url]
        return " ".join(filter(None, [self.where, self.name, self.adapter, self.revision, *flags]))

    @property
    def label(self) -> str:
        """The model's name in the tables."""
        name = self.name or ("default" if self.base_url else DEFAULT_MODEL)
        return "+".join(filter(None, [name, self.adapter, self.revision]))

    @property
    def sampling(self) -> dict[str, Any]:
        settings = {"temperature": self.temperature, "top_p": self.top_p, "logprobs": self.logprobs or None}
        given = {name: value for name, value in settings.items() if value is not None}
        return given | {"max_tokens": self.max_tokens} | dict(sorted(self.extra_body.items()))


def strictest(specs: list[ModelSpec], limit: str) -> Any:
    """Models on one server share its limits."""
    return min(filter(None, (getattr(spec, limit) for spec in specs)), default=None)


def per_minute(specs: list[ModelSpec]) -> dict[str, Any]:
    return {limit: strictest(specs, limit) for limit in ("requests_per_minute", "tokens_per_minute")}


def _plain_url(url: str) -> str:
    parts = urlsplit(url.strip())
    if parts.username or parts.password or parts.query or parts.fragment:
        raise ValueError("must hold no credentials or query; keys come from the environment or .env")
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or re.search("[, ]", url.strip()):
        raise ValueError("must look like http://127.0.0.1:8000/v1, or be a list of such URLs")
    return parts.geturl().rstrip("/")


def _only_free(given: dict[str, Any], ours: set[str]) -> dict[str, Any]:
    for name, value in given.items():
        if _holds_a_secret(name, value):
            raise ValueError(f"{name} holds a secret, which would be saved with the study; keys go in .env")
        if name in ours:
            raise ValueError(f"{name} is set by Mootlab, from the model's own keys")
    return given


def _holds_a_secret(name: str, value: Any) -> bool:
    """By its name, by its form, or by being the value of a secret variable. A schema may name a field `password`."""
    if isinstance(value, dict):
        inherited = name if "type" not in value and _SECRET_NAME.search(name) else ""
        return any(_holds_a_secret(inherited or str(key), inner) for key, inner in value.items())
    if isinstance(value, list):
        return any(_holds_a_secret(name, inner) for inner in value)
    if not (isinstance(value, str) and value):
        return False
    keys = (key for variable, key in os.environ.items() if re.search("KEY|TOKEN|SECRET|PASSW", variable))
    quotes_a_key = any(len(key) >= 16 and key in value for key in keys)
    return bool(quotes_a_key or _SECRET_NAME.search(name) or _SECRET_TEXT.search(value))
