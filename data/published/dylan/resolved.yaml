model: {}
data:
  path: dylan_math
perm_seeds:
- 0
seeds:
- 0
conditions:
  dylan_math:
    method: imported
    log: dylan_math
    agents: 4
    rounds: 2
compare: []
