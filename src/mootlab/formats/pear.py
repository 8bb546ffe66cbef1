"""PEAR's own YAML files, translated into a study."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from mootlab.errors import InputError, unknown, warn_once
from mootlab.methods.pear.routing import Term
from mootlab.study.files import merged, read_yaml
from mootlab.variables import environment

Config = dict[str, Any]

BLOCKS = {
    "agents": ["model", "model_overrides", "judge_model"],
    "dataset": ["name", "split", "num_examples"],
    "replication": ["seeds", "agent_perm_seeds"],
    "paths": ["data_dir", "output_dir", "models_yaml"],
}
SECTIONS = [*BLOCKS, "debate", "logging", "runner", "conditions", "seed", "name"]
RENAMED = {
    "n_agents": "agents",
    "base_topology": "topology",
    "k_regular_degree": "degree",
    "mc_permutations": "candidates",
    "normalize_routing_terms": "normalize_terms",
    "normalize_terms": "normalize_terms",
    "targeted_cross_source_confidence_min": "source_confidence_min",
    "targeted_cross_target_confidence_max": "target_confidence_max",
}
KEPT = ["rounds", "routing_temperature", "alpha_targeted_cross", "alpha_influence", "alpha_low_confidence"]
KEPT += ["low_confidence_threshold", "influence_beta"]
HANDLED = ["mode", "agg_mode", "max_tokens_per_call", "max_calls", "max_tokens", "routing", "robustness"]
ABLATIONS = {
    "targeted_cross": ["targeted_cross"],
    "influence": ["influence"],
    "low_confidence": ["low_confidence"],
    "targeted_influence": ["targeted_cross", "influence"],
    "targeted_low_confidence": ["targeted_cross", "low_confidence"],
    "influence_low_confidence": ["influence", "low_confidence"],
    "full": list(get_args(Term)),
}
MODES: dict[str, Config] = {
    "fixed": {"routing": "fixed"},
    "mad": {"routing": "fixed"},
    **{f"fixed_{graph}": {"routing": "fixed", "topology": graph} for graph in ("clique", "star", "chain", "ring")},
    "random_k_regular": {"routing": "fixed", "topology": "random"},
    "pear_uniform": {"routing": "uniform"},
    "pear_subgroup": {"routing": "subgroup"},
    **{f"pear_{name}": {"terms": terms} for name, terms in ABLATIONS.items()},
}
BASELINES = {"cot": [], "cot_sc": ["agents"], "random": []}  # PEAR's modes, and the keys that its n_agents sets
DECISIONS = {
    "majority_vote": "vote",
    "confidence": "confidence",
    "confidence_weighted": "confidence",
    "llm_judge": "llm_judge",
}
ATTACK_KEYS = {
    "malicious_agent": {"adversary_agent_id": "agent", "adversary_confidence": "confidence", "sticky": "sticky"},
    "confidence_perturbation": {key: key for key in ("rate", "strategy", "magnitude")},
    "critique_noise": {key: key for key in ("rate", "strategy", "corrupt_correction", "corrupt_assessment")},
}
HOSTS = {
    "openai": {"base_url": "https://api.openai.com/v1"},
    "anthropic": {"base_url": "https://api.anthropic.com/v1", "api_key_env": "ANTHROPIC_API_KEY"},
    "vllm": {"backend": "vllm"},
    "hf": {"backend": "vllm"},
}
ENGINE_OPTIONS = {
    "max_model_len": "context",
    "tensor_parallel_size": "tensor_parallel",
    "gpu_memory_utilization": "gpu_memory",
}
DATA_FILES = {
    "mmlu_pro": ("mmlu_pro", "mmlu_pro/{split}.json"),
    "gsm8k": ("gsm8k", "gsm8k/{split}.json"),
    "truthful_qa": ("truthful_qa", "truthful_qa/mc_task.json"),
    "math_500": ("math500", "math500/{split}.json"),
}


def translate(path: Path, flags: Mapping[str, Any]) -> tuple[Config, Path]:
    """The study, and the folder for its runs. `flags` holds sections of a config, and wins over the conditions."""
    config = _extended(path, [])
    config |= {name: _block(config, name, str(path)) for name in [*BLOCKS, "debate"]}
    config = _understood(merged(config, flags), SECTIONS, str(path))
    config |= {name: _understood(config[name], keys, name) for name, keys in BLOCKS.items()}
    agents, shared, paths, replication = config["agents"], config["debate"], config["paths"], config["replication"]
    registry = _registry(path, paths.get("models_yaml", "configs/models.yaml"))
    listed = config.get("conditions") or [{"name": shared.get("mode", "pear_full")}]
    if not (isinstance(listed, list) and all(isinstance(each, dict) for each in listed)):
        raise InputError(f"{path}: `conditions` must be a list whose entries each hold a `name` and any `debate`.")
    listed = [_understood(each, ["name", "debate"], "conditions") for each in listed]
    if len(names := [str(each.get("name")) for each in listed]) > len(set(names)):
        raise InputError(f"{path}: two conditions have the same name.")
    conditions = {
        name: _condition(merged(merged(shared, _block(each, "debate", name)), flags.get("debate", {})))
        for name, each in zip(names, listed, strict=True)
    }
    models = {"judge": _model(registry, agents["judge_model"], {})} if agents.get("judge_model") else {}
    for condition in conditions.values():
        if models and condition.get("decision") == "llm_judge":
            condition["models"] = {"judge": "judge"}
    study = {
        "model": _model(registry, agents.get("model", "qwen2.5-7b-vllm"), _block(agents, "model_overrides", "agents")),
        "models": models,
        "data": _data(config["dataset"], Path(paths.get("data_dir", "data"))),
        "seeds": replication.get("seeds") or [config.get("seed", 0)],
        "perm_seeds": replication.get("agent_perm_seeds") or [10],
        "conditions": conditions,
    }
    return study, Path(paths.get("output_dir", "outputs"))


def _extended(path: Path, children: list[Path]) -> Config:
    if path.resolve() in children:
        raise InputError(f"{path} extends itself.")
    config = read_yaml(path)
    parent = config.pop("extends", None)
    return merged(_extended(path.parent / parent, [*children, path.resolve()]), config) if parent else config


def _block(config: Config, name: str, where: str) -> Config:
    if not isinstance(block := config.get(name) or {}, dict):
        raise InputError(f"{where}: `{name}` must hold keys and values.")
    return block


def _understood(block: Config, known: list[str], where: str) -> Config:
    """A key that looks like a slip is refused. Any other that we do not know has no counterpart here."""
    for stray in sorted(block.keys() - set(known), key=str):
        if difflib.get_close_matches(str(stray), known, cutoff=0.8):
            raise InputError(f"{where}: {unknown('key', stray, known)}")
        warn_once(f"{where}: {stray!r} is not a setting that Mootlab translates, so it has no effect.")
    return {key: value for key, value in block.items() if key in known}


def _condition(debate: Config) -> Config:
    debate = _understood(debate | _block(debate, "routing", "debate"), [*RENAMED, *KEPT, *HANDLED], "debate")
    mode, aggregation = debate.get("mode", "pear_full"), debate.get("agg_mode", "majority_vote")
    for what, name, known in (("mode", mode, [*BASELINES, *MODES]), ("agg_mode", aggregation, DECISIONS)):
        if name not in known:
            raise InputError(f"debate: {unknown(what, name, known)}")
    limits = {key: debate.get(key) or None for key in ("max_calls", "max_tokens")}
    limits["model"] = {"max_tokens": debate.get("max_tokens_per_call", 512)}
    if mode in BASELINES:
        return {"method": mode, **limits} | {key: debate.get("n_agents", 5) for key in BASELINES[mode]}
    own = {RENAMED.get(key, key): value for key, value in debate.items() if key not in HANDLED}
    if own.get("topology") in ("random_sparse", "regular", "expander"):
        own["topology"] = "k_regular"
    attacks = _attacks(_block(debate, "robustness", "debate"))
    return {"method": "pear", "decision": DECISIONS[aggregation], **limits, **own, **MODES[mode], **attacks}


def _attacks(robustness: Config) -> Config:
    settings = [key for keys in ATTACK_KEYS.values() for key in keys]
    robustness = _understood(robustness, ["enabled", "type", *ATTACK_KEYS, *settings], "robustness")
    chosen = robustness.get("type", "all") if robustness.get("enabled") else None
    if robustness.get("enabled") and chosen not in ("all", *ATTACK_KEYS):
        raise InputError(f"robustness: {unknown('type', chosen, ['all', *ATTACK_KEYS])}")
    attacks = {}
    for name, keys in ATTACK_KEYS.items():
        own = _understood(_block(robustness, name, "robustness"), ["enabled", *keys], name)
        if own.get("enabled") or chosen in ("all", name):
            attacks[name] = {keys[key]: value for key, value in (robustness | own).items() if key in keys}
    if "agent" in attacks.get("malicious_agent", {}):
        attacks["malicious_agent"]["agent"] -= 1  # PEAR numbers its agents from 1
    return attacks


def _registry(config: Path, name: str) -> Config:
    for file in (Path(name), config.parent / name, config.parent / Path(name).name):
        if file.is_file():
            return read_yaml(file).get("models") or {}
    raise InputError(f"The model registry {name} is neither under the working directory nor beside {config}.")


def _model(registry: Config, name: str, overrides: Config) -> Config:
    if name not in registry:
        raise InputError(unknown("model", name, registry))
    entry = registry[name] | overrides
    if entry.get("provider") not in HOSTS:
        raise InputError(f"models.{name}: {unknown('provider', entry.get('provider'), HOSTS)}")
    model: Config = {"name": entry.get("model", name), "temperature": entry.get("temperature", 0.2)}
    model |= {key: entry[key] for key in ("max_tokens", "timeout", "top_p", "api_key_env") if key in entry}
    if url := entry.get("base_url") or (entry["provider"] == "openai" and environment().get("OPENAI_BASE_URL")):
        return model | {"base_url": url}
    engine = {ours: entry[theirs] for theirs, ours in ENGINE_OPTIONS.items() if theirs in entry}
    return HOSTS[entry["provider"]] | model | engine


def _data(dataset: Config, folder: Path) -> Config:
    name = dataset.get("name", "mmlu_pro")
    ours, file = DATA_FILES.get(name, (name, ""))
    local = folder / file.format(split=dataset.get("split") or "test")
    data = {"name": ours, "split": dataset.get("split"), "limit": dataset.get("num_examples", 100) or None}
    return data | ({"path": str(local)} if local.is_file() else {})
