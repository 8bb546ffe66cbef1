# Does debate beat voting? Easy questions on the embedded model.
model: {temperature: 0.7, max_field_chars: 120}
data: {name: starter, limit: 8}
conditions:
  cot: {method: cot}
  vote: {method: cot_sc, agents: 3}
  ring: {method: debate, agents: 3, rounds: 1, topology: ring}
