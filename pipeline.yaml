# The DAG, defined once. After editing it, `mootlab profile` brings dvc.yaml up to date.
# `watch` makes a task rerun when the library, a study, a prompt or a data file changes.
meta: {extract_upstream: false}
executor: {dotted_path: ploomber.executors.Serial, build_in_subprocess: false}

tasks:
  - name: data
    source: notebooks/data.ipynb
    on_render: &tee mootlab.workspace.pipeline.tee
    params:
      studies: &studies [debate, pear_ablation]
      offline: "{{offline}}"
      watch: {dotted_path: &watch "mootlab.workspace.pipeline::watch", studies: *studies}
    product:
      nb: reports/{{profile}}/notebooks/data.ipynb
      data: data/{{profile}}/items

  - name: debate
    source: notebooks/debate.ipynb
    upstream: [data]
    on_render: *tee
    params:
      <<: &model {base_url: "{{base_url}}", model: "{{model}}", offline: "{{offline}}"}
      watch: {dotted_path: *watch, studies: [debate]}
    product:
      nb: reports/{{profile}}/notebooks/debate.ipynb
      data: data/{{profile}}/debate

  - name: evaluation
    source: notebooks/evaluation.ipynb
    upstream: [debate]
    on_render: *tee
    params:
      watch: {dotted_path: *watch}
    product:
      nb: reports/{{profile}}/notebooks/evaluation.ipynb
      report: reports/{{profile}}/evaluation
      metrics: reports/{{profile}}/metrics.json

  - name: ablations
    source: notebooks/ablations.ipynb
    upstream: [data]
    on_render: *tee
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
    on_render: *tee
    params:
      watch: {dotted_path: *watch}
    product:
      nb: reports/{{profile}}/notebooks/gate.ipynb
      report: reports/{{profile}}/gate

  - name: report
    source: notebooks/report.ipynb
    upstream: [debate, evaluation, ablations, gate]
    params:
      watch: {dotted_path: *watch, keys: [about]}
    product:
      nb: reports/{{profile}}/notebooks/report.ipynb
      page: reports/{{profile}}/report.html
      verdict: reports/{{profile}}/verdict.txt
