import json
from pathlib import Path

import pytest
import yaml

import mootlab
from mootlab.formats.pear import MODES, translate


@pytest.fixture
def config(endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    Path("configs").mkdir()
    Path("data/gsm8k").mkdir(parents=True)
    rows = [{"question": f"What is {i} + 1?", "answer": f"#### {i + 1}"} for i in range(6)]
    Path("data/gsm8k/test.json").write_text(json.dumps(rows))
    models = {
        "warm": {"provider": "openai", "model": "simulated", "temperature": 0.9},
        "wise": {"provider": "openai", "model": "judge-model"},
        "qwen2.5-7b-vllm": {"provider": "vllm", "model": "Qwen/Qwen2.5-7B-Instruct", "max_model_len": 8192},
    }
    base = {"debate": {"n_agents": 4, "rounds": 1, "alpha_influence": 0.1}, "dataset": {"name": "mmlu_pro"}}
    Path("configs/models.yaml").write_text(yaml.safe_dump({"models": models}))
    Path("configs/default.yaml").write_text(yaml.safe_dump(base))

    def write(**sections):
        Path("configs/mine.yaml").write_text(yaml.safe_dump({"extends": "default.yaml", **sections}))
        return Path("configs/mine.yaml")

    return write


FLAGS = ["--model", "warm", "--dataset", "gsm8k", "--num-examples", 2]


def test_a_config_runs_with_the_originals_flags(config, cli, endpoint):
    judged = {"name": "judged", "debate": {"mode": "fixed", "base_topology": "ring", "agg_mode": "llm_judge"}}
    path = config(agents={"judge_model": "wise"}, conditions=[{"name": "pear_full"}, judged])
    done = cli("pear", "--config", path, "--seeds", 1, 2, "--perm-seeds", "10,11", *FLAGS)
    assert done.returncode == 0, done.stderr
    episodes = mootlab.load("outputs/mine-warm-gsm8k-*").episodes
    assert len(episodes) == 2 * 2 * 2 * 2
    assert (set(episodes.seed), set(episodes.perm_seed)) == ({1, 2}, {10, 11})
    assert episodes.groupby("condition").calls.max().to_dict() == {"pear_full": 12, "judged": 13}
    assert {(call.body["model"], call.body["temperature"]) for call in endpoint.calls} == {
        ("simulated", 0.9),
        ("judge-model", 0.2),
    }


def test_each_data_set_and_each_change_of_flags_gets_a_folder(config, command):
    Path("data/math500").mkdir()
    Path("data/math500/test.json").write_text(json.dumps([{"question": "What is 2 + 2?", "answer": "4"}]))
    script = ["pear", "--config", config(), "--model", "warm", "--mode", "cot", "--output-dir", "res", "--tag", "a/b"]
    command(*script, "--dataset", "gsm8k", "--dataset", "math_500", "--parallel-examples", 8, "--no-progress")
    command(*script, "--dataset", "gsm8k", "--num-examples", 2, "--model-override", "temperature=0")
    runs = {folder.name: mootlab.load(folder) for folder in sorted(Path("res").iterdir())}
    assert [(len(run.episodes), run.study["model"]["temperature"]) for run in runs.values()] == [
        (6, 0.9),
        (2, 0),
        (1, 0.9),
    ]
    assert "mine-a_b-warm-math_500-cot" in runs


def test_a_flag_wins_over_the_conditions(config, cli):
    path = config(conditions=[{"name": "main", "debate": {"mode": "pear_full"}}])
    assert cli("pear", "--config", path, "--mode", "cot", "--out", "out", *FLAGS).returncode == 0
    assert mootlab.load("out").episodes.calls.tolist() == [1, 1]


def test_every_mode_and_attack_translates(config):
    attack = {
        "enabled": True,
        "type": "malicious_agent",
        "adversary_agent_id": 2,
        "critique_noise": {"enabled": True, "rate": 0.5},
    }
    conditions = [{"name": mode, "debate": {"mode": mode}} for mode in ["cot", "cot_sc", "random", *MODES]]
    path = config(debate={"routing": {"alpha_influence": 0.4}, "robustness": attack}, conditions=conditions)
    study = mootlab.Study.read(translate(path, {})[0])
    options = study.conditions["pear_targeted_influence"].options
    assert (options.agents, options.alpha_influence, options.terms) == (4, 0.4, ["targeted_cross", "influence"])
    pressure = study.conditions["pear_targeted_influence"].pressure
    assert (pressure.malicious_agent.agent, options.critique_noise.rate, pressure.confidence_perturbation) == (
        1,
        0.5,
        None,
    )
    assert (study.model.backend, study.model.context, study.data.limit) == ("vllm", 8192, 100)


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"debate": {"n_agent": 3}}, "Did you mean 'n_agents'"),
        ({"debate": {"mode": "edge_dropout"}}, "unknown mode"),
        ({"agents": {"model": "worm"}}, "Did you mean 'warm'"),
        ({"extends": "mine.yaml"}, "extends itself"),
        ({"debate": {"robustness": {"enable": True}}}, "Did you mean 'enabled'"),
        ({"dataset": {"num_example": 5}}, "Did you mean 'num_examples'"),
        ({"debate": [1]}, "debate"),
        ({"conditions": ["pear_full"]}, "`conditions` must be a list"),
        ({"conditions": [{"name": "a", "debate": "fixed"}]}, "a: `debate` must hold"),
        ({"debate": {"routing": "fixed"}}, "`routing` must hold"),
        ({"debate": {"robustness": True}}, "`robustness` must hold"),
        ({"debate": {"robustness": {"malicious_agent": True}}}, "`malicious_agent` must hold"),
    ],
)
def test_mistakes_are_named(config, sections, message):
    with pytest.raises(mootlab.MootlabError, match=message):
        translate(config(**sections), {})
