"""MALLM's configuration, and the study that it stands for."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from pydantic import NonNegativeInt, PositiveInt, SecretStr, model_validator

from mootlab.formats.mallm.templates import TEMPLATES, Template
from mootlab.models import trust
from mootlab.options import Options
from mootlab.study.files import parse_overrides
from mootlab.study.schema import Study
from mootlab.tasks.metrics import METRICS

KEY, JUDGE_KEY = "MOOTLAB_MALLM_KEY", "MOOTLAB_MALLM_JUDGE_KEY"
REASKS = 4

# Fields that a discussion takes as they are, with its names for them.
RENAMED = {
    "discussion_paradigm": "paradigm",
    "response_generator": "generator",
    "decision_protocol": "decision",
    "max_turns": "max_turns",
    "skip_decision_making": "skip_decisions",
    "visible_turns_in_memory": "visible_turns",
    "debate_rounds": "debate_rounds",
    "use_chain_of_thought": "chain_of_thought",
    "num_neutral_agents": "moderators",
    "voting_protocols_with_alterations": "alterations",
    "calculate_persona_diversity": "persona_diversity",
    "challenge_final_results": "challenge",
    "judge_intervention": "intervention",
    "judge_metric": "judge_metric",
    "judge_always_intervene": "always_intervene",
    "retriever": "retriever",
    "retriever_url": "retriever_url",
    "embedder": "embedder",
}


class Config(Options):
    input_json_file_path: str
    output_json_file_path: Path
    task_instruction_prompt: str = ""
    task_instruction_prompt_template: str | None = None
    endpoint_url: str | None = None
    model_name: str | None = None
    api_key: SecretStr | None = None
    concurrent_api_requests: PositiveInt = 100

    discussion_paradigm: str = "memory"
    response_generator: str = "simple"
    decision_protocol: str = "hybrid_consensus"
    max_turns: int = 10
    skip_decision_making: bool = False
    visible_turns_in_memory: int = 2
    debate_rounds: int = 2
    use_baseline: bool = False
    use_ablation: bool = False
    use_chain_of_thought: bool = True
    num_agents: int = 3
    num_neutral_agents: int = 0
    agent_generator: str = "expert"
    agent_generators_list: list[str] = []
    all_agents_generate_first_draft: bool = False
    all_agents_generate_draft: bool = False
    voting_protocols_with_alterations: bool = False
    calculate_persona_diversity: bool = False
    challenge_final_results: bool = False

    judge_intervention: str | None = None
    judge_metric: str | None = None
    judge_endpoint_url: str | None = None
    judge_model_name: str | None = None
    judge_api_key: SecretStr | None = None
    judge_always_intervene: bool = False

    num_samples: NonNegativeInt | None = None
    shuffle_input_samples: bool = False
    hf_dataset_split: str = "test"
    hf_dataset_version: str | None = None
    hf_dataset_input_column: str | None = None
    hf_dataset_reference_column: str | None = None
    hf_dataset_context_column: str | None = None
    hf_token: SecretStr | None = None
    trust_remote_code: bool = False  # MALLM's scripts pass it, but `datasets` no longer runs a data set's code

    # The rest are ours.
    seed: NonNegativeInt = 0
    metric: str | None = None
    retriever: str | None = None
    retriever_url: str | None = None
    embedder: str | None = None
    set: list[str] = []

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not self.template.instruction:
            raise ValueError("give task_instruction_prompt or task_instruction_prompt_template")
        output = self.output_json_file_path
        if output.suffix != ".json" or output.is_dir():
            raise ValueError("output_json_file_path must name a .json file")
        if Path(self.input_json_file_path).resolve() in (output.resolve(), self.ablation_path.resolve()):
            raise ValueError("the output would overwrite the input")
        if _secret(self.api_key) and not self.endpoint_url:
            raise ValueError("api_key needs an endpoint_url, such as https://api.openai.com/v1; none is assumed")
        if _secret(self.judge_api_key) and not (self.judge_endpoint_url or self.endpoint_url):
            raise ValueError("judge_api_key needs a judge_endpoint_url")
        if self.metric:
            METRICS.known(self.metric)
        return self

    @property
    def template(self) -> Template:
        """A text beats the template's instruction; the template still says what kind of answer is wanted."""
        name = self.task_instruction_prompt_template
        named = TEMPLATES[name] if name else Template("")
        return replace(
            named, instruction=self.task_instruction_prompt or named.instruction, metric=self.metric or named.metric
        )

    @property
    def ablation_path(self) -> Path:
        return self.output_json_file_path.with_stem(f"{self.output_json_file_path.stem}-ablation")

    def export_keys(self, study: Study) -> None:
        """Keys go to this process's environment, for the hosts given with them. The study holds only their names."""
        given = {KEY: self.api_key, JUDGE_KEY: self.judge_api_key, "HF_TOKEN": self.hf_token}
        keys = {variable: key for variable, secret in given.items() if (key := _secret(secret))}
        os.environ.update(keys)
        for spec in (spec for spec in study.specs if spec.api_key_env in keys.keys() & {KEY, JUDGE_KEY}):
            for url in spec.urls:
                trust.for_this_process(str(spec.api_key_env), url)

    def study(self) -> Study:
        model: dict[str, Any] = {"base_url": self.endpoint_url, "name": self.model_name}
        model |= {"api_key_env": _secret(self.api_key) and KEY, "logprobs": self.voting_protocols_with_alterations}
        if self.endpoint_url:
            model["concurrency"] = self.concurrent_api_requests
        source = "path" if Path(self.input_json_file_path).is_file() else "name"
        study = {"model": model, "data": {source: self.input_json_file_path}, "seeds": [self.seed]}
        return Study.read(study | {"conditions": self._conditions()}, parse_overrides(self.set))

    def _conditions(self) -> dict[str, dict[str, Any]]:
        if self.use_baseline:
            alone = {"method": "self_refine", "steps": 1, "chain_of_thought": self.use_chain_of_thought}
            return {"baseline": alone | {"reasks": REASKS}}
        settings = {ours: value for theirs, ours in RENAMED.items() if (value := getattr(self, theirs)) is not None}
        blind = "all" if self.all_agents_generate_draft else "first" if self.all_agents_generate_first_draft else "none"
        settings |= {
            "personas": self.agent_generators_list or self.agent_generator,
            "agents": len(self.agent_generators_list) or self.num_agents,
            "independent_drafts": blind,
            "reasks": REASKS,
        }
        judge = {
            "base_url": self.judge_endpoint_url and self.judge_endpoint_url.rstrip("/"),
            "name": self.judge_model_name,
            "api_key_env": _secret(self.judge_api_key) and JUDGE_KEY,
        }
        if any(judge.values()):
            settings["models"] = {"judge": {key: value for key, value in judge.items() if value}}
        methods = {"discussion": "discussion"} | ({"ablation": "self_refine"} if self.use_ablation else {})
        return {name: {"method": method, **settings} for name, method in methods.items()}


def _secret(given: SecretStr | None) -> str | None:
    """MALLM writes "-" for no key."""
    return None if given is None or given.get_secret_value() in ("", "-") else given.get_secret_value()
