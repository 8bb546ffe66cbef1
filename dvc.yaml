# Generated from pipeline.yaml by `mootlab profile`. Edit that, not this.
stages:
  data:
    foreach:
    - quick
    do:
      cmd: PYTHONPATH=src:$PYTHONPATH PLOOMBER_ENV_FILENAME=env.yaml ploomber task data --force
      deps:
      - notebooks/data.ipynb
      - env.yaml
      - src/mootlab
      - studies/debate.yaml
      - studies/pear_ablation.yaml
      - studies/protocols.yaml
      - studies/collective.yaml
      - studies/collective_goals.yaml
      - studies/collective_networks.yaml
      - studies/teams.yaml
      params:
      - env.quick.yaml: null
      - pipeline.yaml:
        - tasks.0
      outs:
      - reports/quick/notebooks/data.ipynb
      - data/quick/items:
          persist: true
      - reports/quick/notebooks/.data.ipynb.metadata
      - data/quick/.items.metadata
  trajectories:
    foreach:
    - quick
    do:
      cmd: PYTHONPATH=src:$PYTHONPATH PLOOMBER_ENV_FILENAME=env.yaml ploomber task trajectories --force
      deps:
      - notebooks/trajectories.ipynb
      - env.yaml
      - src/mootlab
      - studies/pressure.yaml
      params:
      - env.quick.yaml: null
      - pipeline.yaml:
        - tasks.6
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
      - env.yaml
      - src/mootlab
      - studies/debate.yaml
      - data/quick/.items.metadata
      - data/quick/items
      - reports/quick/notebooks/.data.ipynb.metadata
      - reports/quick/notebooks/data.ipynb
      params:
      - env.quick.yaml: null
      - pipeline.yaml:
        - tasks.1
      outs:
      - reports/quick/notebooks/debate.ipynb
      - data/quick/debate:
          persist: true
      - reports/quick/notebooks/.debate.ipynb.metadata
      - data/quick/.debate.metadata
  ablations:
    foreach:
    - quick
    do:
      cmd: PYTHONPATH=src:$PYTHONPATH PLOOMBER_ENV_FILENAME=env.yaml ploomber task ablations --force
      deps:
      - notebooks/ablations.ipynb
      - env.yaml
      - src/mootlab
      - studies/pear_ablation.yaml
      - data/quick/.items.metadata
      - data/quick/items
      - reports/quick/notebooks/.data.ipynb.metadata
      - reports/quick/notebooks/data.ipynb
      params:
      - env.quick.yaml: null
      - pipeline.yaml:
        - tasks.3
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
      - env.yaml
      - src/mootlab
      - studies/protocols.yaml
      - data/quick/.items.metadata
      - data/quick/items
      - reports/quick/notebooks/.data.ipynb.metadata
      - reports/quick/notebooks/data.ipynb
      params:
      - env.quick.yaml: null
      - pipeline.yaml:
        - tasks.5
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
      - env.yaml
      - src/mootlab
      - studies/collective.yaml
      - studies/collective_goals.yaml
      - studies/collective_networks.yaml
      - data/quick/.items.metadata
      - data/quick/items
      - reports/quick/notebooks/.data.ipynb.metadata
      - reports/quick/notebooks/data.ipynb
      params:
      - env.quick.yaml: null
      - pipeline.yaml:
        - tasks.9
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
      - env.yaml
      - src/mootlab
      - studies/teams.yaml
      - data/quick/.items.metadata
      - data/quick/items
      - reports/quick/notebooks/.data.ipynb.metadata
      - reports/quick/notebooks/data.ipynb
      params:
      - env.quick.yaml: null
      - pipeline.yaml:
        - tasks.10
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
      - env.yaml
      - src/mootlab
      - studies/pressure.yaml
      - data/quick/.trajectories.metadata
      - data/quick/trajectories
      - reports/quick/.trajectories.metadata
      - reports/quick/notebooks/.trajectories.ipynb.metadata
      - reports/quick/notebooks/trajectories.ipynb
      - reports/quick/trajectories
      params:
      - env.quick.yaml: null
      - pipeline.yaml:
        - tasks.7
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
      - env.yaml
      - src/mootlab
      - data/quick/.debate.metadata
      - data/quick/debate
      - reports/quick/notebooks/.debate.ipynb.metadata
      - reports/quick/notebooks/debate.ipynb
      params:
      - env.quick.yaml: null
      - pipeline.yaml:
        - tasks.2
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
      - env.yaml
      - src/mootlab
      - data/quick/.debate.metadata
      - data/quick/debate
      - reports/quick/notebooks/.debate.ipynb.metadata
      - reports/quick/notebooks/debate.ipynb
      params:
      - env.quick.yaml: null
      - pipeline.yaml:
        - tasks.4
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
      - env.yaml
      - src/mootlab
      - studies/pressure.yaml
      - data/quick/.training.metadata
      - data/quick/training
      - reports/quick/.training.metadata
      - reports/quick/notebooks/.training.ipynb.metadata
      - reports/quick/notebooks/training.ipynb
      - reports/quick/training
      params:
      - env.quick.yaml: null
      - pipeline.yaml:
        - tasks.8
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
      - env.yaml
      - src/mootlab
      - data/quick/.ablations.metadata
      - data/quick/.collective.metadata
      - data/quick/.pressure.metadata
      - data/quick/.protocols.metadata
      - data/quick/.teams.metadata
      - data/quick/.training.metadata
      - data/quick/.trajectories.metadata
      - data/quick/ablations
      - data/quick/collective
      - data/quick/pressure
      - data/quick/protocols
      - data/quick/teams
      - data/quick/training
      - data/quick/trajectories
      - reports/quick/.ablations.metadata
      - reports/quick/.collective.metadata
      - reports/quick/.evaluation.metadata
      - reports/quick/.gate.metadata
      - reports/quick/.metrics.json.metadata
      - reports/quick/.pressure.metadata
      - reports/quick/.protocols.metadata
      - reports/quick/.teams.metadata
      - reports/quick/.training.metadata
      - reports/quick/.trajectories.metadata
      - reports/quick/ablations
      - reports/quick/collective
      - reports/quick/evaluation
      - reports/quick/gate
      - reports/quick/metrics.json
      - reports/quick/notebooks/.ablations.ipynb.metadata
      - reports/quick/notebooks/.collective.ipynb.metadata
      - reports/quick/notebooks/.evaluation.ipynb.metadata
      - reports/quick/notebooks/.gate.ipynb.metadata
      - reports/quick/notebooks/.pressure.ipynb.metadata
      - reports/quick/notebooks/.protocols.ipynb.metadata
      - reports/quick/notebooks/.teams.ipynb.metadata
      - reports/quick/notebooks/.training.ipynb.metadata
      - reports/quick/notebooks/.trajectories.ipynb.metadata
      - reports/quick/notebooks/ablations.ipynb
      - reports/quick/notebooks/collective.ipynb
      - reports/quick/notebooks/evaluation.ipynb
      - reports/quick/notebooks/gate.ipynb
      - reports/quick/notebooks/pressure.ipynb
      - reports/quick/notebooks/protocols.ipynb
      - reports/quick/notebooks/teams.ipynb
      - reports/quick/notebooks/training.ipynb
      - reports/quick/notebooks/trajectories.ipynb
      - reports/quick/pressure
      - reports/quick/protocols
      - reports/quick/teams
      - reports/quick/training
      - reports/quick/trajectories
      params:
      - env.quick.yaml: null
      - pipeline.yaml:
        - tasks.11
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
