# Does talking beat a vote of equal cost, and do wrong peers sway an agent? The embedded model runs this in minutes.
model: {temperature: 0.7, embedded_limits: {max_field_chars: 80, concurrency: 16, context: 2048}}
data: {name: starter, where: {topic: facts}, limit: 18}  # the small model cannot do the sums
match_voting: true
conditions:
  cot: {method: cot}
  vote: {method: cot_sc, agents: 3}
  ring: {method: debate, agents: 3, rounds: 1, topology: ring}
  cot@wrong_peers: {method: cot, protocol: all_wrong}
