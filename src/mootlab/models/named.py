"""Short names for the open models in PEAR's and ACM-ICL's studies."""

from typing import NamedTuple


class Named(NamedTuple):
    repository: str
    tool_parser: str | None  # vLLM's parser for the model's tool calls


NAMED = {
    "qwen2.5-7b": Named("Qwen/Qwen2.5-7B-Instruct", "hermes"),
    "qwen2.5-14b": Named("Qwen/Qwen2.5-14B-Instruct", "hermes"),
    "qwen3-30b-a3b": Named("Qwen/Qwen3-30B-A3B", "hermes"),
    "deepseek-r1-distill-qwen-14b": Named("deepseek-ai/DeepSeek-R1-Distill-Qwen-14B", None),
    "llama-3.1-8b": Named("meta-llama/Llama-3.1-8B-Instruct", "llama3_json"),
    "gemma-3-12b": Named("google/gemma-3-12b-it", None),
    "mistral-7b": Named("mistralai/Mistral-7B-Instruct-v0.3", "mistral"),
}


def repository(name: str) -> str:
    return NAMED[name].repository if name in NAMED else name
