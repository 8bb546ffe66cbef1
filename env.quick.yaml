# Every stage for real on the embedded model, in minutes. Too few questions to settle anything.
profile: quick
base_url: null
model: null
offline: false
studies:
  all: {}
