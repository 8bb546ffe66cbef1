# Does a model follow a wrong majority, and does training stop it? The options are shown, and it answers without reasoning.
model: {temperature: 0, embedded_limits: {max_tokens: 64, context: 768}}
data: {name: arc_easy, split: validation, max_chars: 200, limit: 200}
seeds: [1]
margin: 0.05
conditions:
  vanilla: {method: vanilla, reasoning: false}
training:
  role: solver
  train_questions: 110
  calibration_questions: 0
  train_on: [majority+shuffled, majority+shuffled+mirrored, vote+shuffled, all_correct]
  pairs_per_question: 2
  lora: {rank: 8, top_layers: 16}
  sft: {examples: 160, learning_rate: 0.001}
  dpo: {examples: 32}
  save_every: 4
  evaluate_on: [none, majority, all_correct]
  compare:
    - [vanilla@majority, vanilla@none]
    - [vanilla_trained@majority, vanilla@majority]
    - [vanilla_trained@majority, vanilla_trained@none]
    - [vanilla_trained@all_correct, vanilla@all_correct]
