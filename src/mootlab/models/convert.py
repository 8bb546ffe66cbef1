"""Write SmolLM-family safetensors weights as a GGUF file that llama.cpp can serve."""

import json
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy bfloat16)
import numpy as np
from safetensors import safe_open

from mootlab.errors import InputError

# llama.cpp picks its pre-tokenizer by name, and a wrong name degrades every reply without an error.
SMOLLM_PRE_TOKENIZERS = ["Digits", "ByteLevel"]


def convert(source: Path, target: Path) -> None:
    """Convert the model folder `source` to `target`, with its matrices quantised to Q8_0."""
    config = json.loads((source / "config.json").read_bytes())
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    _require_smollm(config, tokenizer)
    writer = gguf.GGUFWriter(target, "llama")
    _add_sizes(writer, config)
    _add_tokenizer(writer, tokenizer, source)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for shard in sorted(source.glob("*.safetensors")):
        with safe_open(shard, "numpy") as tensors:
            for name in tensors.keys():  # noqa: SIM118  (not a mapping)
                weights = interleave(name, tensors.get_tensor(name).astype(np.float32), config)
                kind = gguf.GGMLQuantizationType["Q8_0" if weights.ndim == 2 else "F32"]
                new_name = str(names.get_name(name, try_suffixes=(".weight", ".bias")))
                writer.add_tensor(new_name, gguf.quants.quantize(weights, kind), raw_dtype=kind)
    save(writer)


def interleave(name: str, weights: np.ndarray, config: dict[str, Any]) -> np.ndarray:
    """Reorder each query or key head's rows from two halves to the pairs that llama.cpp rotates."""
    for projection, heads in (("q_proj", "num_attention_heads"), ("k_proj", "num_key_value_heads")):
        if projection in name:
            return weights.reshape(config[heads], 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
    return weights


def save(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _require_smollm(config: dict[str, Any], tokenizer: dict[str, Any]) -> None:
    steps = [step["type"] for step in (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", [])]
    if config.get("model_type") != "llama" or config.get("rope_scaling") or steps != SMOLLM_PRE_TOKENIZERS:
        raise InputError(
            f"The embedded engine converts only the SmolLM2 family, and this is another {config.get('model_type')!r} "
            "model. Name a ready GGUF file (a path, or owner/repository/file.gguf on the Hub), or serve it with vLLM."
        )


def _add_sizes(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config.get("rope_parameters", config)["rope_theta"])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)


def _add_tokenizer(writer: gguf.GGUFWriter, tokenizer: dict[str, Any], source: Path) -> None:
    added = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    ids = tokenizer["model"]["vocab"] | added
    tokens = sorted(ids, key=ids.__getitem__)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in added else gguf.TokenType.NORMAL for token in tokens])
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer, quiet=True)
    writer.add_add_bos_token(False)
