# Where every agent knows the same, does talking beat a vote that costs as much?
model: {temperature: 0.7, embedded_limits: {max_field_chars: 80, concurrency: 25, context: 1024}}
data: {name: arc_easy, split: validation, max_chars: 200, limit: 330}
seeds: [1]
compare: [[ring, voting_pool], [pear, voting_pool]]
margin: 0.05
stop_when_settled: true
conditions:
  ring: {method: debate, agents: 3, rounds: 1, topology: ring}
  pear: {method: pear, agents: 3, rounds: 1, topology: chain}
