# The embedded model on a public benchmark. The debate and the training are the studies that Mootlab publishes.
profile: cpu
about: >-
  The cpu profile runs SmolLM2-360M on the ARC-Easy validation questions (Clark et al. 2018) that have at most 200
  characters with their options, so its scores are not those of the whole set. What holds for a 360M model may not hold
  for larger ones. The sections on ablations, protocols, collectives and teams are too small to settle much, and the
  last two use model-written tasks.
base_url: null
model: null
offline: false
studies:
  debate: paper/talk
  pressure: paper/herding
  # The same calls as the debate stage's, wherever routing agrees.
  pear_main:
    <<: &as_debate
      model.temperature: 0.7
      model.max_tokens: 1024
      model.embedded_limits: {max_field_chars: 80, concurrency: 25, context: 1024}
      seeds: [1]
      data: &questions {name: arc_easy, split: validation, max_chars: 200, limit: 50}
    conditions:
      cot: {method: cot}
      cot_sc: {method: cot_sc, agents: 3}
      pear_full: &pear {method: pear, agents: 3, rounds: 1, topology: chain}
  pear_robustness:
    <<: *as_debate
    data: {<<: *questions, limit: 10}
    conditions: {pear_full: *pear, pear_full@noisy: {<<: *pear, critique_noise: {rate: 0.3}}}
  pear_ablation:
    <<: *as_debate
    conditions.*.alpha_targeted_cross: 0.2
    conditions.*.agents: 3
    conditions.*.rounds: 1
    conditions.*.topology: chain
  protocols:
    data: &few {<<: *questions, limit: 10}
  # These two share the discussions of the study above.
  mallm_protocols:
    data: *few
    conditions.*.generator: freetext
    conditions.*.personas: nopersona
    conditions.*.max_turns: 2
    conditions.*.vote_from: 1
    conditions.single_no_cot: null
    conditions.cumulative_voting: null
    conditions.approval_voting: null
    conditions.unanimity_consensus: null
  mallm_grid:
    data: *few
    grid: {conditions.*.paradigm: [memory, report], conditions.*.decision: [majority_consensus, simple_voting]}
    conditions.discussion: {method: discussion, generator: freetext, personas: nopersona, max_turns: 2, vote_from: 1}
  collective: {data.limit: 2, conditions.*.steps: 6, conditions.isolated: null}
  collective_goals:
    {data.limit: 12, data.options.depth: 1, data.options.distractors: 3, conditions.*.steps: 3,
     conditions.connected: null, conditions.dynamic: null, conditions.isolated: null}
  collective_networks: {data.limit: 100, conditions.*.steps: 200}
  teams:
    {data.limit: 2, conditions.*.max_steps: 3, conditions.*.max_user_turns: 2,
     conditions.no_payloads: null, conditions.routed: null}
training: {}
