model: {}
data:
  path: mallm_demo
perm_seeds:
- 0
seeds:
- 0
conditions:
  mmlu_pro_llama_70b:
    method: discussion
    log: mmlu_pro_llama_70b
    model:
      name: meta-llama/Llama-3.1-70B-Instruct
    agents: 3
    rounds: 6
    paradigm: memory
    decision: consensus_voting
compare: []
