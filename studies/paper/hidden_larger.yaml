# The same with a model that can use the clue. It was planned after hidden.yaml showed that the 360M model hardly can.
model: {name: HuggingFaceTB/SmolLM2-1.7B-Instruct, temperature: 0.7, max_field_chars: 80, concurrency: 20, context: 768}
data: {name: hidden_profile, limit: 60, options: {difficulty: 0}}
seeds: [1]
compare: [[debate, voting_pool], [debate, told_everything]]
margin: 0.05
conditions:
  debate: {method: debate, agents: 3, rounds: 1}
  told_everything: {method: told_everything}
