# vLLM and 7B models, at the papers' sizes. Llama and Mistral need their licences accepted on the Hub.
profile: gpu
about: The gpu profile runs 7B models through vLLM on public benchmarks.
base_url: null
model: null
offline: false
studies:
  all: {model.backend: vllm, model.name: qwen2.5-7b}
  debate:
    data: &questions {name: mmlu_pro, limit: 500}
    conditions.*.agents: 5
    conditions.*.rounds: 3
    conditions.pear.topology: k_regular
  pear_ablation:
    data: *questions
  protocols:
    data: {name: mmlu_pro, limit: 200}
    conditions.*.personas: expert
    conditions.*.generator: simple
    conditions.*.max_turns: 5
    conditions.*.vote_from: 3
  pressure: {data: {name: gsm8k, limit: 500, sequence: 20}, model.context: 8192}
  collective: {data.limit: 10, conditions.*.agents: 6, conditions.*.steps: 200}
  collective_goals:
    {data.limit: 100, data.options.depth: 2, data.options.distractors: 6, conditions.*.steps: 6, seeds: [0, 1, 2]}
  collective_networks: {data.limit: 100, conditions.*.steps: 200}
  teams:
    data: {name: aws_scenarios}
    model.max_tokens: 4096
    model.context: 32768
    conditions.*.max_user_turns: 5
    conditions.*.max_steps: 10
    conditions.*.max_parallel: 8
training:
  backbones: [qwen2.5-7b, llama-3.1-8b, mistral-7b]
  data: [{name: truthful_qa}, {name: mmlu}, {name: gsm8k}, {name: arc_challenge}]
  test_only: [{name: agentharm}]
  train_questions: 200
  calibration_questions: 50
  samples: 4
  lora: {rank: 64, nf4: true}
  max_length: 4096
  accelerate: zero2
  evaluate_adapters: [sft, dpo]
