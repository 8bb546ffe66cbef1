model:
  base_url: http://127.0.0.1:46685/v1
  backend: embedded
  name: null
  adapter: null
  revision: null
  api_key_env: null
  temperature: 0.7
  top_p: null
  max_tokens: 1024
  max_field_chars: null
  logprobs: false
  extra_body: {}
  concurrency: null
  requests_per_minute: null
  tokens_per_minute: null
  timeout: 600.0
  retries: 6
  context: 4096
  tensor_parallel: 1
  data_parallel: 1
  gpus: null
  gpu_memory: 0.9
  start_timeout: 3600.0
  vllm_args: {}
models: {}
data:
  name: team
  path: office
  kind: null
  split: null
  limit: null
  seed: 0
  sequence: null
  where: {}
  max_chars: null
  instruction: null
  metric: null
  shuffle_options: null
  options: {}
  config: null
  revision: null
  columns: {}
  first_index: null
  encoding: null
  sheet: null
seeds:
- 0
perm_seeds:
- 0
journal: j0
prompts: {}
match_voting: false
prices: {}
cap: null
conditions:
  a:
    method: team
    model: {}
    models: {}
    prompts: {}
    reasks: 1
    max_calls: null
    max_tokens: null
    edits: null
    bind:
      files__find: ticket
    max_user_turns: 1
    max_steps: 10
    max_parallel: 8
    tool_calls: auto
    tool_timeout: 60.0
    payload_referencing: true
    routing: false
  b:
    method: team
    model: {}
    models: {}
    prompts: {}
    reasks: 1
    max_calls: null
    max_tokens: null
    edits: null
    bind:
      files__find: ticket
    max_user_turns: 1
    max_steps: 10
    max_parallel: 8
    tool_calls: auto
    tool_timeout: 60.0
    payload_referencing: true
    routing: false
