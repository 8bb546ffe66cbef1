PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

.PHONY: build paper studies test bench

build: .venv/.installed
	@$(BIN)/ploomber build > /dev/null  # its closing table only repeats the stages' lines
	@echo 'Every stage is up to date.'

# The published paper, from data/published. It needs no model and no network.
CHAPTERS := recorded talk hidden attack herding
RUN_CHAPTER := $(BIN)/papermill --engine ipc --no-progress-bar --log-level ERROR notebooks/paper/NAME.ipynb reports/NAME.ipynb
paper: .venv/.installed
	@printf '%s\n' $(CHAPTERS) | xargs -P 2 -I NAME $(RUN_CHAPTER)
	@$(subst NAME,paper,$(RUN_CHAPTER)) -p chapters '$(CHAPTERS)'
	@echo 'The paper is reports/published/README.md, and reports/paper/report.html.'

# The studies behind it, on the embedded model. This takes hours, and resumes if it is stopped.
studies: .venv/.installed
	for name in talk hidden hidden_larger attack; do \
	  mootlab run studies/paper/$$name.yaml --out data/paper/$$name && \
	  mootlab publish data/paper/$$name --out data/published/$$name || exit; \
	done
	$(BIN)/mootlab train studies/paper/herding.yaml --out data/paper/herding
	$(BIN)/mootlab publish data/paper/herding/SmolLM2-360M-Instruct/evaluation --out data/published/herding

test: .venv/.installed
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q -n 2 --dist loadfile

bench: .venv/.installed
	$(BIN)/python benchmarks/families.py
	$(BIN)/python benchmarks/studies.py
	$(BIN)/python benchmarks/scale.py
	$(BIN)/python benchmarks/stalls.py
	$(BIN)/python benchmarks/reports.py
	$(BIN)/python benchmarks/settling.py $(PREDICTIONS)

.venv/.installed: pyproject.toml constraints.txt
	@echo 'Setting up .venv. The first time, this takes a few minutes.'
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "Mootlab needs Python 3.14 or newer.")'
	@test -x $(BIN)/python || $(PYTHON) -m venv .venv
	@# vLLM is compiled against one release of torch, so where it is installed, its pins take the place of ours.
	@if $(BIN)/python -m pip show --quiet vllm 2>/dev/null; then pins=vllm; else pins='--constraint constraints.txt'; fi; \
	$(BIN)/python -m pip install --quiet $$pins --editable '.[train,ray,dev]'
	@# An optional checker of IRIs, which adds 2 s to each start of Ploomber or papermill.
	@$(BIN)/python -m pip uninstall --quiet --yes rfc3987-syntax
	@touch $@
