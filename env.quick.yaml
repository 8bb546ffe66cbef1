# Every stage for real on the embedded model, in minutes. `studies` holds overrides, as for `mootlab run --set`.
profile: quick
about: >-
  The quick profile shows that every stage works. It uses a handful of model-written questions, too few to settle
  anything, and its default model has only 360M parameters.
base_url: null
model: null
offline: false
studies:
  # The same calls as the debate stage's, wherever routing agrees.
  pear_ablation:
    model.temperature: 0.7
    model.max_tokens: 1024
    model.embedded_limits: {max_field_chars: 160}
    data: {name: starter, limit: 6}
    conditions.*.agents: 3
    conditions.*.rounds: 1
    conditions.*.topology: chain
  protocols: {conditions.relay_ranked: null, conditions.debate_ranked: null, conditions.refinement_ranked: null}
  pressure:
    data.limit: 3
    model.temperature: 0
    conditions.self_consistency: null
    conditions.budget_matched: null
    conditions.mad: null
  teams: {data.limit: 1}
training:
  train_questions: 3
  calibration_questions: 2
  train_on: [majority+shuffled, all_correct]
  lora: {rank: 8, top_layers: 4}
  sft: {examples: 3, accumulate: 1, learning_rate: 0.001}
  dpo: {examples: 2, accumulate: 1}
  calibrate_on: [minority]
  evaluate_on: [majority]
