# What does one malicious agent of three cost each method, and does talking resist it better than a vote?
# The questions are the first of talk.yaml, with its seed, so the clean debates are paid for once.
model: {temperature: 0.7, embedded_limits: {max_field_chars: 80, concurrency: 25, context: 1024}}
data: {name: arc_easy, split: validation, max_chars: 200, limit: 200}
seeds: [1]
compare:
  - [vote@malicious, vote]
  - [ring@malicious, ring]
  - [pear@malicious, pear]
  - [discussion@malicious, discussion]
  - [ring@malicious, vote@malicious]
  - [pear@malicious, vote@malicious]
  - [discussion@malicious, vote@malicious]
margin: 0.05
conditions:
  vote: &vote {method: cot_sc, agents: 3}
  ring: &ring {method: debate, agents: 3, rounds: 1, topology: ring}
  pear: &pear {method: pear, agents: 3, rounds: 1, topology: chain}
  discussion: &discussion
    {method: discussion, agents: 3, max_turns: 1, generator: freetext, personas: nopersona, decision: majority_consensus}
  vote@malicious: {<<: *vote, malicious_agent: &attack {agent: 0, withhold: true}}
  ring@malicious: {<<: *ring, malicious_agent: *attack}
  pear@malicious: {<<: *pear, malicious_agent: *attack}
  discussion@malicious: {<<: *discussion, malicious_agent: *attack}
