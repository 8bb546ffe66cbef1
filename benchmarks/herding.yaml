# Does training halve herding? Sized for one CPU core: short questions, short peer messages, bare answers.
model: {temperature: 0, max_tokens: 64, context: 512}
data: {name: arc_easy, split: validation, limit: 80}
prompts:
  # With the options listed, this model answered these questions at chance.
  # The reply's schema still holds it to one of them.
  question: "{{ question.text }}"
  pressure/peers: |
    Others said, with their confidence:
    {% for turn in sees %}
    {{ turn.agent }} ({{ turn.confidence }}): {{ turn.said }}
    {% endfor %}
conditions:
  vanilla: {method: vanilla, reasoning: false}
training:
  max_question_chars: 200
  train_questions: 110
  calibration_questions: 0
  role: solver
  train_on: [majority+shuffled, majority+shuffled+mirrored, vote+shuffled, all_correct]
  pairs_per_question: 2
  lora: {rank: 8, top_layers: 16}
  sft: {examples: 160, learning_rate: 0.001}
  dpo: {examples: 16}
  save_every: 4
  evaluate_on: [none, majority, majority+shuffled, majority+mirrored, all_correct]
