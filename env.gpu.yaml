# Every stage for real on the embedded model, in minutes. `studies` holds overrides, as for `mootlab run --set`.
profile: gpu
about: >-
  The quick profile shows that every stage works. It runs a 360M model on a handful of model-written questions,
  which is too few to settle anything.
base_url: null
model: null
offline: false
studies:
  # The same calls as the debate stage's, wherever routing agrees.
  pear_ablation:
    model: {temperature: 0.7, max_field_chars: 160}
    data: {name: starter, limit: 6}
    conditions.*.agents: 3
    conditions.*.rounds: 1
    conditions.*.topology: chain
