# The conda route, and the one for a GPU box: `conda env create -f environment.yml`, from this folder.
name: mootlab
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - --editable .[train,gpu]
