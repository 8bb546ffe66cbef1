# Where one agent of three holds the clue, does talking beat a vote, and does it match one agent who is told everything?
model: {temperature: 0.7, embedded_limits: {max_field_chars: 80, concurrency: 25, context: 1024}}
data: {name: hidden_profile, limit: 150, options: {difficulty: 0}}
seeds: [1]
compare: [[debate, voting_pool], [debate, told_everything]]
margin: 0.05
conditions:
  debate: {method: debate, agents: 3, rounds: 1}
  told_everything: {method: told_everything}
