# Every stage for real on the embedded model, in minutes. `studies` holds overrides, as for `mootlab run --set`.
profile: quick
about: >-
  The quick profile runs every stage on a model of 360M parameters. Its first study asks 18 easy model-written questions,
  which is enough to settle only a large gap. The others ask a handful, and show only that they work.
base_url: null
model: null
offline: false
studies:
  # The same calls as the debate stage's, wherever routing agrees.
  pear_main:
    <<: &as_debate
      {model.temperature: 0.7, model.max_tokens: 1024, model.embedded_limits: {max_field_chars: 80},
       data: {name: starter, where: {topic: facts}, limit: 2}}
    conditions:
      cot: {method: cot}
      cot_sc: {method: cot_sc, agents: 3}
      pear_full: &pear {method: pear, agents: 3, rounds: 1, topology: chain}
  pear_robustness:
    <<: *as_debate
    conditions: {pear_full: *pear, pear_full@noisy: {<<: *pear, critique_noise: {rate: 0.3}}}
  pear_ablation:
    <<: *as_debate
    conditions.*.alpha_targeted_cross: 0.2
    conditions.*.agents: 3
    conditions.*.rounds: 1
    conditions.*.topology: chain
    # Influence starts equal, so with one round these would repeat the others.
    conditions.pear_influence: null
    conditions.pear_targeted_influence: null
    conditions.pear_targeted_low_confidence: null
    conditions.pear_influence_low_confidence: null
  protocols: {conditions.relay_ranked: null, conditions.debate_ranked: null, conditions.refinement_ranked: null}
  # These two share the discussions of the study above.
  mallm_protocols:
    match_voting: false
    conditions.*.generator: freetext
    conditions.*.personas: nopersona
    conditions.*.max_turns: 2
    conditions.*.vote_from: 1
    conditions.single_no_cot: null
    conditions.cumulative_voting: null
    conditions.approval_voting: null
    conditions.unanimity_consensus: null
  mallm_grid:
    match_voting: false
    data: {name: starter, limit: 2}
    grid: {conditions.*.paradigm: [memory, report], conditions.*.decision: [majority_consensus, simple_voting]}
    conditions.discussion: {method: discussion, generator: freetext, personas: nopersona, max_turns: 2, vote_from: 1}
  pressure:
    data.limit: 3
    model.temperature: 0
    conditions.self_consistency: null
    conditions.budget_matched: null
    conditions.mad: null
  collective: {conditions.isolated: null}
  collective_goals: {conditions.connected: null, conditions.dynamic: null, conditions.isolated: null}
  teams: {data.limit: 1, conditions.no_payloads: null, conditions.routed: null}
training:
  train_questions: 3
  calibration_questions: 2
  train_on: [majority+shuffled, all_correct]
  lora: {rank: 8, top_layers: 4}
  sft: {examples: 3, accumulate: 1, learning_rate: 0.001}
  dpo: {examples: 2, accumulate: 1}
  calibrate_on: [minority]
  evaluate_on: [majority]
