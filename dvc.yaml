# Generated from pipeline.yaml by `mootlab profile`. Edit that, not this.
stages:
  data:
    foreach:
    - quick
    do:
      cmd: PYTHONPATH=src:$PYTHONPATH PLOOMBER_ENV_FILENAME=env.yaml ploomber task data --force
      deps:
      - notebooks/data.ipynb
      - src/mootlab
      - src/lab
      params:
      - pipeline.yaml:
        - tasks.0
      - env.yaml: null
      - env.quick.yaml: null
      - studies/debate.yaml: null
      - studies/pear_main.yaml: null
      - studies/pear_robustness.yaml: null
      - studies/pear_ablation.yaml: null
      - studies/protocols.yaml: null
      - studies/mallm_protocols.yaml: null
      - studies/mallm_grid.yaml: null
      - studies/collective.yaml: null
      - studies/collective_goals.yaml: null
      - studies/collective_networks.yaml: null
      - studies/teams.yaml: null
      outs:
      - reports/quick/notebooks/data.ipynb
      - data/quick/items:
          persist: true
      - reports/quick/data
      - reports/quick/notebooks/.data.ipynb.metadata
      - data/quick/.items.metadata
      - reports/quick/.data.metadata
  trajectories:
    foreach:
    - quick
    do:
      cmd: PYTHONPATH=src:$PYTHONPATH PLOOMBER_ENV_FILENAME=env.yaml ploomber task trajectories --force
      deps:
      - notebooks/trajectories.ipynb
      - src/mootlab
      - src/lab
      params:
      - pipeline.yaml:
        - tasks.7
      - env.yaml: null
      - env.quick.yaml: null
      - studies/pressure.yaml: null
      outs:
      - reports/quick/notebooks/trajectories.ipynb
      - data/quick/trajectories:
          persist: true
      - reports/quick/trajectories
      - reports/quick/notebooks/.trajectories.ipynb.metadata
      - data/quick/.trajectories.metadata
      - reports/quick/.trajectories.metadata
  debate:
    foreach:
    - quick
    do:
      cmd: PYTHONPATH=src:$PYTHONPATH PLOOMBER_ENV_FILENAME=env.yaml ploomber task debate --force
      deps:
      - notebooks/debate.ipynb
      - src/mootlab
      - src/lab
      - data/quick/.items.metadata
      params:
      - pipeline.yaml:
        - tasks.1
      - env.yaml: null
      - env.quick.yaml: null
      - studies/debate.yaml: null
      outs:
      - reports/quick/notebooks/debate.ipynb
      - data/quick/debate:
          persist: true
      - reports/quick/debate
      - reports/quick/notebooks/.debate.ipynb.metadata
      - data/quick/.debate.metadata
      - reports/quick/.debate.metadata
  pear:
    foreach:
    - quick
    do:
      cmd: PYTHONPATH=src:$PYTHONPATH PLOOMBER_ENV_FILENAME=env.yaml ploomber task pear --force
      deps:
      - notebooks/pear.ipynb
      - src/mootlab
      - src/lab
      - data/quick/.items.metadata
      params:
      - pipeline.yaml:
        - tasks.3
      - env.yaml: null
      - env.quick.yaml: null
      - studies/pear_main.yaml: null
      - studies/pear_robustness.yaml: null
      outs:
      - reports/quick/notebooks/pear.ipynb
      - data/quick/pear:
          persist: true
      - reports/quick/pear
      - reports/quick/notebooks/.pear.ipynb.metadata
      - data/quick/.pear.metadata
      - reports/quick/.pear.metadata
  ablations:
    foreach:
    - quick
    do:
      cmd: PYTHONPATH=src:$PYTHONPATH PLOOMBER_ENV_FILENAME=env.yaml ploomber task ablations --force
      deps:
      - notebooks/ablations.ipynb
      - src/mootlab
      - src/lab
      - data/quick/.items.metadata
      params:
      - pipeline.yaml:
        - tasks.4
      - env.yaml: null
      - env.quick.yaml: null
      - studies/pear_ablation.yaml: null
      outs:
      - reports/quick/notebooks/ablations.ipynb
      - data/quick/ablations:
          persist: true
      - reports/quick/ablations
      - reports/quick/notebooks/.ablations.ipynb.metadata
      - data/quick/.ablations.metadata
      - reports/quick/.ablations.metadata
  protocols:
    foreach:
    - quick
    do:
      cmd: PYTHONPATH=src:$PYTHONPATH PLOOMBER_ENV_FILENAME=env.yaml ploomber task protocols --force
      deps:
      - notebooks/protocols.ipynb
      - src/mootlab
      - src/lab
      - studies/published/mallm_protocols.csv
      - data/quick/.items.metadata
      params:
      - pipeline.yaml:
        - tasks.6
      - env.yaml: null
      - env.quick.yaml: null
      - studies/protocols.yaml: null
      - studies/mallm_protocols.yaml: null
      - studies/mallm_grid.yaml: null
      outs:
      - reports/quick/notebooks/protocols.ipynb
      - data/quick/protocols:
          persist: true
      - reports/quick/protocols
      - reports/quick/notebooks/.protocols.ipynb.metadata
      - data/quick/.protocols.metadata
      - reports/quick/.protocols.metadata
  collective:
    foreach:
    - quick
    do:
      cmd: PYTHONPATH=src:$PYTHONPATH PLOOMBER_ENV_FILENAME=env.yaml ploomber task collective --force
      deps:
      - notebooks/collective.ipynb
      - src/mootlab
      - src/lab
      - studies/published/collective.csv
      - data/quick/.items.metadata
      params:
      - pipeline.yaml:
        - tasks.10
      - env.yaml: null
      - env.quick.yaml: null
      - studies/collective.yaml: null
      - studies/collective_goals.yaml: null
      - studies/collective_networks.yaml: null
      outs:
      - reports/quick/notebooks/collective.ipynb
      - data/quick/collective:
          persist: true
      - reports/quick/collective
      - reports/quick/notebooks/.collective.ipynb.metadata
      - data/quick/.collective.metadata
      - reports/quick/.collective.metadata
  teams:
    foreach:
    - quick
    do:
      cmd: PYTHONPATH=src:$PYTHONPATH PLOOMBER_ENV_FILENAME=env.yaml ploomber task teams --force
      deps:
      - notebooks/teams.ipynb
      - src/mootlab
      - src/lab
      - studies/published/teams.csv
      - data/quick/.items.metadata
      params:
      - pipeline.yaml:
        - tasks.11
      - env.yaml: null
      - env.quick.yaml: null
      - studies/teams.yaml: null
      outs:
      - reports/quick/notebooks/teams.ipynb
      - data/quick/teams:
          persist: true
      - reports/quick/teams
      - reports/quick/notebooks/.teams.ipynb.metadata
      - data/quick/.teams.metadata
      - reports/quick/.teams.metadata
  training:
    foreach:
    - quick
    do:
      cmd: PYTHONPATH=src:$PYTHONPATH PLOOMBER_ENV_FILENAME=env.yaml ploomber task training --force
      deps:
      - notebooks/training.ipynb
      - src/mootlab
      - src/lab
      - data/quick/.trajectories.metadata
      params:
      - pipeline.yaml:
        - tasks.8
      - env.yaml: null
      - env.quick.yaml: null
      - studies/pressure.yaml: null
      outs:
      - reports/quick/notebooks/training.ipynb
      - data/quick/training:
          persist: true
      - reports/quick/training
      - reports/quick/notebooks/.training.ipynb.metadata
      - data/quick/.training.metadata
      - reports/quick/.training.metadata
  evaluation:
    foreach:
    - quick
    do:
      cmd: PYTHONPATH=src:$PYTHONPATH PLOOMBER_ENV_FILENAME=env.yaml ploomber task evaluation --force
      deps:
      - notebooks/evaluation.ipynb
      - src/mootlab
      - src/lab
      - data/quick/.debate.metadata
      params:
      - pipeline.yaml:
        - tasks.2
      - env.yaml: null
      - env.quick.yaml: null
      outs:
      - reports/quick/notebooks/evaluation.ipynb
      - reports/quick/evaluation
      - reports/quick/metrics.json
      - reports/quick/notebooks/.evaluation.ipynb.metadata
      - reports/quick/.evaluation.metadata
      - reports/quick/.metrics.json.metadata
  gate:
    foreach:
    - quick
    do:
      cmd: PYTHONPATH=src:$PYTHONPATH PLOOMBER_ENV_FILENAME=env.yaml ploomber task gate --force
      deps:
      - notebooks/gate.ipynb
      - src/mootlab
      - src/lab
      - data/quick/.debate.metadata
      params:
      - pipeline.yaml:
        - tasks.5
      - env.yaml: null
      - env.quick.yaml: null
      outs:
      - reports/quick/notebooks/gate.ipynb
      - reports/quick/gate
      - reports/quick/notebooks/.gate.ipynb.metadata
      - reports/quick/.gate.metadata
  pressure:
    foreach:
    - quick
    do:
      cmd: PYTHONPATH=src:$PYTHONPATH PLOOMBER_ENV_FILENAME=env.yaml ploomber task pressure --force
      deps:
      - notebooks/pressure.ipynb
      - src/mootlab
      - src/lab
      - studies/published/pressure.csv
      - data/quick/.training.metadata
      - data/quick/.trajectories.metadata
      params:
      - pipeline.yaml:
        - tasks.9
      - env.yaml: null
      - env.quick.yaml: null
      - studies/pressure.yaml: null
      outs:
      - reports/quick/notebooks/pressure.ipynb
      - data/quick/pressure:
          persist: true
      - reports/quick/pressure
      - reports/quick/notebooks/.pressure.ipynb.metadata
      - data/quick/.pressure.metadata
      - reports/quick/.pressure.metadata
  report:
    foreach:
    - quick
    do:
      cmd: PYTHONPATH=src:$PYTHONPATH PLOOMBER_ENV_FILENAME=env.yaml ploomber task report --force
      deps:
      - notebooks/report.ipynb
      - src/mootlab
      - src/lab
      - data/quick/.ablations.metadata
      - data/quick/.collective.metadata
      - data/quick/.debate.metadata
      - data/quick/.items.metadata
      - data/quick/.pear.metadata
      - data/quick/.pressure.metadata
      - data/quick/.protocols.metadata
      - data/quick/.teams.metadata
      - data/quick/.training.metadata
      - data/quick/.trajectories.metadata
      - reports/quick/.evaluation.metadata
      - reports/quick/.gate.metadata
      params:
      - pipeline.yaml:
        - tasks.12
      - env.yaml: null
      - env.quick.yaml: null
      outs:
      - reports/quick/notebooks/report.ipynb
      - reports/quick/report.html
      - reports/quick/summary
      - reports/quick/verdict.txt
      - reports/quick/notebooks/.report.ipynb.metadata
      - reports/quick/.report.html.metadata
      - reports/quick/.summary.metadata
      - reports/quick/.verdict.txt.metadata
metrics:
- reports/quick/metrics.json
plots:
- reports/quick/collective/inventory.png: {}
- reports/quick/training/losses.png: {}
- reports/quick/evaluation/accuracy.png: {}
- reports/quick/evaluation/voting_curve.csv:
    x: tokens
    y: score
    title: Voting
