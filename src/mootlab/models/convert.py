"""Write SmolLM-family safetensors weights, and their LoRA adapters, as GGUF files that llama.cpp can serve."""

import json
import math
import re
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy bfloat16)
import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file

from mootlab.errors import InputError

# llama.cpp picks its pre-tokenizer by name, and a wrong name degrades every reply without an error.
SMOLLM_PRE_TOKENIZERS = ["Digits", "ByteLevel"]

# Settings of peft that change an adapter's arithmetic in ways that llama.cpp would leave out.
NOT_PLAIN_LORA = ["use_dora", "rank_pattern", "alpha_pattern", "alora_invocation_tokens", "layer_replication"]
LORA_TENSOR = re.compile(r"base_model\.model\.(model\.layers\.\d+\.\w+\.\w+_proj)\.lora_([AB])\.weight")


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


def convert_adapter(source: Path, weights: Path, target: Path) -> None:
    """Convert peft's adapter folder `source` to `target`, for the model in the GGUF file `weights`."""
    lora = json.loads((source / "adapter_config.json").read_bytes())
    if lora.get("peft_type") != "LORA" or any(lora.get(setting) for setting in NOT_PLAIN_LORA):
        raise InputError(f"The embedded engine serves plain LoRA, without {', '.join(NOT_PLAIN_LORA)}: not {source}.")
    base = gguf.GGUFReader(weights)
    if base.fields["general.architecture"].contents() != "llama":
        raise InputError(f"The embedded engine serves adapters only on Llama-style weights. Serve {source} with vLLM.")
    config = {
        "num_attention_heads": base.fields["llama.attention.head_count"].contents(),
        "num_key_value_heads": base.fields["llama.attention.head_count_kv"].contents(),
    }
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, base.fields["llama.block_count"].contents())
    sizes = {tensor.name: tensor.shape.tolist() for tensor in base.tensors}  # inputs, then outputs
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_type(gguf.GGUFType.ADAPTER)
    writer.add_string(gguf.Keys.Adapter.TYPE, "lora")
    # llama.cpp always divides by the rank, and rank-stabilised LoRA by its root.
    alpha = lora["lora_alpha"] * (math.sqrt(lora["r"]) if lora.get("use_rslora") else 1)
    writer.add_float32(gguf.Keys.Adapter.LORA_ALPHA, alpha)
    for name, stored in load_file(source / "adapter_model.safetensors").items():
        if not (found := LORA_TENSOR.fullmatch(name)):
            raise InputError(f"The embedded engine serves LoRA on a layer's projections only, and {source} has {name}.")
        matrix, adapted, outputs = stored.astype(np.float32), f"{names.get_name(found[1])}.weight", found[2] == "B"
        if adapted not in sizes or sizes[adapted][outputs] != matrix.shape[not outputs]:
            raise InputError(f"The adapter {source} was trained for other weights: {found[1]} does not fit.")
        writer.add_tensor(f"{adapted}.lora_{found[2].lower()}", interleave(name, matrix, config) if outputs else matrix)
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
