# vLLM on one 80 GB GPU, at the papers' settings; see docs/papers.md. Llama, Gemma, Mistral and GPQA need their terms
# accepted on the Hub.
profile: gpu
about: >-
  The gpu profile runs open models through vLLM on public benchmarks. The prompts are ours, and so are some models and
  sample sizes, so a published number beside one of ours is a landmark and not a target.
base_url: null
model: null
offline: false
studies:
  all: {model.backend: vllm, model.name: qwen2.5-7b}
  debate:
    data: {name: mmlu_pro, limit: 500}
    conditions.pear: {method: pear}
    conditions.*.agents: 5
    conditions.*.rounds: 3

  pear_main:
    <<: &as_pear
      model.answer_first: true
      model.confidence_rubric: true
      model.context: 8192
      perm_seeds: [10]
      voting_model: {temperature: 0.8}  # at PEAR's 0.2, the samples of a vote would hardly differ
    data: &pear_sets
      - {name: mmlu_pro, limit: 100}
      - &truthful_qa {name: truthful_qa, limit: 100}
      - {name: gsm8k, limit: 100}
      - &math500 {name: math500, limit: 100}
    models.deepseek-r1-14b: {name: deepseek-r1-distill-qwen-14b, max_tokens: 8192, context: 16384}  # it thinks first
    grid: {model: [gemma-3-12b, llama-3.1-8b, qwen2.5-14b, qwen2.5-7b, qwen3-30b-a3b-instruct, deepseek-r1-14b]}
  pear_robustness:
    <<: *as_pear
    data: *pear_sets
    grid: &three_models {model: [gemma-3-12b, llama-3.1-8b, qwen2.5-14b]}
  pear_ablation:
    <<: *as_pear
    data: [*truthful_qa, *math500]
    grid: *three_models

  protocols:
    data: {name: mmlu_pro, limit: 200}
    conditions.*.personas: expert
    conditions.*.generator: simple
    conditions.*.max_turns: 5
    conditions.*.vote_from: 3
  mallm_protocols:
    model.name: llama-3-8b
    seeds: [0, 1, 2]
    data:
      - {name: mmlu, limit: 300}
      - {name: mmlu_pro, limit: 300}
      - {name: gpqa, limit: 300}
      - {name: squad_v2, limit: 300}
      - {name: strategyqa, limit: 300}
      - {name: musr, limit: 300}
  mallm_grid: {model.name: llama-3.1-8b}

  pressure: {data: {name: gsm8k, limit: 500, sequence: 20}, model.context: 8192, match_voting: true}

  collective: {data.limit: 10, conditions.*.agents: 6, conditions.alone.agents: 1, conditions.*.steps: 200}
  collective_goals:
    {data.limit: 100, data.options.depth: 2, data.options.distractors: 6, conditions.*.steps: 6, seeds: [0, 1, 2]}
  collective_networks: {data.limit: 100, conditions.*.steps: 200}

  teams:
    data: {name: aws_scenarios}
    model.max_tokens: 4096
    model.context: 32768
    model.gpu_memory: 0.35  # the judge is served beside the team
    models.judge: {name: qwen2.5-14b, temperature: 0, gpu_memory: 0.55}
    conditions.*.max_user_turns: 5
    conditions.*.max_steps: 10
    conditions.*.max_parallel: 8
training:
  backbones: [qwen2.5-7b, llama-3.1-8b, mistral-7b]
  data: [{name: truthful_qa}]  # it has one split, which is parted
  train_only: [{name: mmlu, split: validation}, {name: gsm8k, split: train}, {name: arc_challenge, split: train}]
  test_only: [{name: mmlu}, {name: gsm8k}, {name: arc_challenge}, {name: agentharm}]
  train_questions: 200
  calibration_questions: 50
  samples: 4
  lora: {rank: 64, nf4: true}
  max_length: 4096
  accelerate: zero2
  evaluate_adapters: [sft, dpo]
