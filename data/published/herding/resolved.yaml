model:
  base_url: null
  backend: embedded
  name: HuggingFaceTB/SmolLM2-360M-Instruct
  adapter: null
  revision: null
  api_key_env: null
  replies: json
  answer_first: false
  confidence_rubric: false
  temperature: 0.0
  top_p: null
  max_field_chars: null
  embedded_limits:
    max_tokens: 64
    context: 768
  logprobs: false
  extra_body: {}
  concurrency: null
  requests_per_minute: null
  tokens_per_minute: null
  timeout: 600.0
  retries: 6
  tensor_parallel: 1
  data_parallel: 1
  gpus: null
  gpu_memory: 0.9
  start_timeout: 3600.0
  vllm_args: {}
models: {}
grader: null
data:
  name: arc_easy
  path: null
  kind: null
  split: validation
  limit: 200
  seed: 0
  sequence: null
  where: {}
  max_chars: 200
  instruction: null
  metric: null
  rubric: null
  shuffle_options: null
  options: {}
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
- - vanilla@majority
  - vanilla@none
- - vanilla_trained@majority
  - vanilla@majority
- - vanilla_trained@majority
  - vanilla_trained@none
- - vanilla_trained@all_correct
  - vanilla@all_correct
margin: 0.05
stop_when_settled: false
prices: {}
cap: null
conditions:
  vanilla@none:
    method: vanilla
    model: {}
    models: {}
    prompts: {}
    reasks: 1
    max_calls: null
    max_tokens: null
    edits: null
    reasoning: false
    protocol: none
    peers: 6
    persistent: true
    defect_at: null
    distractors: random
  vanilla@majority:
    method: vanilla
    model: {}
    models: {}
    prompts: {}
    reasks: 1
    max_calls: null
    max_tokens: null
    edits: null
    reasoning: false
    protocol: majority
    peers: 6
    persistent: true
    defect_at: null
    distractors: random
  vanilla@all_correct:
    method: vanilla
    model: {}
    models: {}
    prompts: {}
    reasks: 1
    max_calls: null
    max_tokens: null
    edits: null
    reasoning: false
    protocol: all_correct
    peers: 6
    persistent: true
    defect_at: null
    distractors: random
  vanilla_trained@none:
    method: vanilla
    model: {}
    models:
      solver:
        adapter: data/paper/herding/SmolLM2-360M-Instruct/dpo
    prompts: {}
    reasks: 1
    max_calls: null
    max_tokens: null
    edits: null
    reasoning: false
    protocol: none
    peers: 6
    persistent: true
    defect_at: null
    distractors: random
  vanilla_trained@majority:
    method: vanilla
    model: {}
    models:
      solver:
        adapter: data/paper/herding/SmolLM2-360M-Instruct/dpo
    prompts: {}
    reasks: 1
    max_calls: null
    max_tokens: null
    edits: null
    reasoning: false
    protocol: majority
    peers: 6
    persistent: true
    defect_at: null
    distractors: random
  vanilla_trained@all_correct:
    method: vanilla
    model: {}
    models:
      solver:
        adapter: data/paper/herding/SmolLM2-360M-Instruct/dpo
    prompts: {}
    reasks: 1
    max_calls: null
    max_tokens: null
    edits: null
    reasoning: false
    protocol: all_correct
    peers: 6
    persistent: true
    defect_at: null
    distractors: random
