# The conda route, and the one for a GPU box: `conda env create -f environment.yml`, from this folder.
# Its wheels are built for CUDA 13.0, which needs NVIDIA driver 580 or newer.
name: mootlab
channels:
  - conda-forge
dependencies:
  - python=3.14
  - pip
  - pip:
      - --editable .[train,gpu]
