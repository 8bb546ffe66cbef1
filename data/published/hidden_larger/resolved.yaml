model:
  base_url: null
  backend: embedded
  name: HuggingFaceTB/SmolLM2-1.7B-Instruct
  adapter: null
  revision: null
  api_key_env: null
  replies: json
  answer_first: false
  confidence_rubric: false
  temperature: 0.7
  top_p: null
  max_tokens: 1024
  max_field_chars: 80
  embedded_limits: {}
  logprobs: false
  extra_body: {}
  concurrency: 20
  requests_per_minute: null
  tokens_per_minute: null
  timeout: 600.0
  retries: 6
  context: 768
  tensor_parallel: 1
  data_parallel: 1
  gpus: null
  gpu_memory: 0.9
  start_timeout: 3600.0
  vllm_args: {}
models: {}
grader: null
data:
  name: hidden_profile
  path: null
  kind: null
  split: null
  limit: 60
  seed: 0
  sequence: null
  where: {}
  max_chars: null
  instruction: null
  metric: null
  rubric: null
  shuffle_options: null
  options:
    difficulty: 0
  config: null
  revision: null
  columns: {}
  first_index: null
  encoding: null
  sheet: null
grid: {}
seeds:
- 1
perm_seeds:
- 0
journal: data/journal
trained_questions: refuse
prompts: {}
match_voting: false
voting_model: {}
compare:
- - debate
  - voting_pool
- - debate
  - told_everything
margin: 0.05
stop_when_settled: false
prices: {}
cap: null
conditions:
  debate:
    method: debate
    model: {}
    models: {}
    prompts: {}
    reasks: 1
    max_calls: null
    max_tokens: null
    edits: null
    agents: 3
    rounds: 1
    topology: clique
    degree: 2
    out_degrees: equal
    visit_prob: 0.1
    visit_duration: 5
    personas: null
    stop_at_agreement: null
    gate: null
    decision: vote
  told_everything:
    method: told_everything
    model: {}
    models: {}
    prompts: {}
    reasks: 1
    max_calls: null
    max_tokens: null
    edits: null
  voting_pool:
    method: cot_sc
    model: {}
    models: {}
    prompts: {}
    reasks: 1
    max_calls: null
    max_tokens: null
    edits: null
    agents: 8
    personas: null
    stop_at_agreement: null
    gate: null
    decision: vote
