# The DAG, defined once. After editing it, `mootlab profile` brings dvc.yaml up to date.
# `watch` makes a task rerun when src/lab, the library, a study, a prompt or a data file changes.
meta: {extract_upstream: false}
executor: {dotted_path: mootlab.workspace.stage_lines.InTurn}

tasks:
  - name: data
    source: notebooks/data.ipynb
    <<: &notebook {on_render: mootlab.workspace.stage_lines.show, static_analysis: disable}
    params:
      studies: &studies
        [debate, pear_main, pear_robustness, pear_ablation, protocols, mallm_protocols, mallm_grid,
         collective, collective_goals, collective_networks, teams]
      offline: "{{offline}}"
      watch:
        dotted_path: &watch mootlab.workspace.pipeline::watch
        studies: *studies
        read: {profile: "{{profile}}", studies: "{{studies}}"}
    product:
      nb: reports/{{profile}}/notebooks/data.ipynb
      data: data/{{profile}}/items
      report: reports/{{profile}}/data

  - name: debate
    source: notebooks/debate.ipynb
    upstream: [data]
    <<: *notebook
    params:
      <<: &model {base_url: "{{base_url}}", model: "{{model}}", offline: "{{offline}}"}
      watch: {dotted_path: *watch, studies: [debate]}
    product:
      nb: reports/{{profile}}/notebooks/debate.ipynb
      data: data/{{profile}}/debate
      report: reports/{{profile}}/debate

  - name: evaluation
    source: notebooks/evaluation.ipynb
    upstream: [debate]
    <<: *notebook
    params:
      watch: {dotted_path: *watch}
      plots:  # files of its report, for `dvc plots show`
        accuracy.png: {}
        voting_curve.csv: {x: tokens, y: score, title: Voting}
    product:
      nb: reports/{{profile}}/notebooks/evaluation.ipynb
      report: reports/{{profile}}/evaluation
      metrics: reports/{{profile}}/metrics.json

  - name: pear
    source: notebooks/pear.ipynb
    upstream: [data]
    <<: *notebook
    params:
      <<: *model
      watch: {dotted_path: *watch, studies: [pear_main, pear_robustness]}
    product:
      nb: reports/{{profile}}/notebooks/pear.ipynb
      data: data/{{profile}}/pear
      report: reports/{{profile}}/pear

  - name: ablations
    source: notebooks/ablations.ipynb
    upstream: [data]
    <<: *notebook
    params:
      <<: *model
      watch: {dotted_path: *watch, studies: [pear_ablation]}
    product:
      nb: reports/{{profile}}/notebooks/ablations.ipynb
      data: data/{{profile}}/ablations
      report: reports/{{profile}}/ablations

  - name: gate
    source: notebooks/gate.ipynb
    upstream: [debate]
    <<: *notebook
    params:
      watch: {dotted_path: *watch}
    product:
      nb: reports/{{profile}}/notebooks/gate.ipynb
      report: reports/{{profile}}/gate

  - name: protocols
    source: notebooks/protocols.ipynb
    upstream: [data]
    <<: *notebook
    params:
      <<: *model
      watch:
        dotted_path: *watch
        studies: [protocols, mallm_protocols, mallm_grid]
        paths: [studies/published/mallm_protocols.csv]
    product:
      nb: reports/{{profile}}/notebooks/protocols.ipynb
      data: data/{{profile}}/protocols
      report: reports/{{profile}}/protocols

  - name: trajectories
    source: notebooks/trajectories.ipynb
    <<: *notebook
    params:
      <<: *model
      watch: &leg {dotted_path: *watch, studies: [pressure], read: {training: "{{training}}"}}
    product:
      nb: reports/{{profile}}/notebooks/trajectories.ipynb
      data: data/{{profile}}/trajectories
      report: reports/{{profile}}/trajectories

  - name: training
    source: notebooks/training.ipynb
    upstream: [trajectories]
    <<: *notebook
    params:
      <<: *model
      watch: *leg
      plots: {losses.png: {}}
    product:
      nb: reports/{{profile}}/notebooks/training.ipynb
      data: data/{{profile}}/training
      report: reports/{{profile}}/training

  - name: pressure
    source: notebooks/pressure.ipynb
    upstream: [trajectories, training]
    <<: *notebook
    params:
      <<: *model
      watch: {<<: *leg, paths: [studies/published/pressure.csv]}
    product:
      nb: reports/{{profile}}/notebooks/pressure.ipynb
      data: data/{{profile}}/pressure
      report: reports/{{profile}}/pressure

  - name: collective
    source: notebooks/collective.ipynb
    upstream: [data]
    <<: *notebook
    params:
      <<: *model
      watch:
        dotted_path: *watch
        studies: [collective, collective_goals, collective_networks]
        paths: [studies/published/collective.csv]
      plots: {inventory.png: {}}
    product:
      nb: reports/{{profile}}/notebooks/collective.ipynb
      data: data/{{profile}}/collective
      report: reports/{{profile}}/collective

  - name: teams
    source: notebooks/teams.ipynb
    upstream: [data]
    <<: *notebook
    params:
      <<: *model
      watch: {dotted_path: *watch, studies: [teams], paths: [studies/published/teams.csv]}
    product:
      nb: reports/{{profile}}/notebooks/teams.ipynb
      data: data/{{profile}}/teams
      report: reports/{{profile}}/teams

  - name: report
    source: notebooks/report.ipynb
    upstream:
      [evaluation, debate, pear, ablations, gate, protocols, trajectories, training, pressure, collective, teams, data]
    <<: *notebook
    params:
      watch: {dotted_path: *watch, read: {about: "{{about}}"}}
    product:
      nb: reports/{{profile}}/notebooks/report.ipynb
      page: reports/{{profile}}/report.html
      summary: reports/{{profile}}/summary
      verdict: reports/{{profile}}/verdict.txt
