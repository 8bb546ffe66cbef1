# The embedded model on public benchmarks, sized for about two hours on 2 cores.
profile: cpu
about: >-
  The cpu profile runs SmolLM2-360M on public benchmarks. A model of this size does not reproduce the papers' figures
  for 7B models, and what holds for it may not hold for them.
base_url: null
model: null
offline: false
studies:
  debate:
    data: &questions {name: arc_easy, split: validation, limit: 100}
  pear_ablation:
    model: {temperature: 0.7, max_field_chars: 160}
    data: *questions
    conditions.*.agents: 3
    conditions.*.rounds: 1
    conditions.*.topology: chain
  protocols:
    data: {name: arc_easy, split: validation, limit: 16}
  pressure:
    data: {name: arc_easy, split: validation, limit: 30}
    conditions.self_consistency: null
    conditions.mad: null
  collective: {data.limit: 2, conditions.*.steps: 12}
  collective_goals: {data.limit: 12, data.options.depth: 2, data.options.distractors: 6, conditions.*.steps: 4}
  collective_networks: {data.limit: 100, conditions.*.steps: 200}
  teams: {data.limit: 4, conditions.*.max_steps: 3, conditions.*.max_user_turns: 2}
training:
  max_question_chars: 200
  train_questions: 30
  calibration_questions: 8
  train_on: [majority+shuffled, majority+shuffled+mirrored, all_correct]
  pairs_per_question: 2
  lora: {rank: 8, top_layers: 16}
  sft: {examples: 60, learning_rate: 0.001}
  dpo: {examples: 12}
  calibrate_on: [minority]
  evaluate_on: [majority, majority+shuffled, all_correct]
