PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

.PHONY: build test bench

build: .venv/.installed
	@$(BIN)/ploomber build > /dev/null  # its closing table only repeats the stages' lines
	@cat reports/$$($(BIN)/python -m mootlab.workspace.profiles)/verdict.txt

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
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Mootlab needs Python 3.11 or newer.")'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	@# vLLM is compiled against one release of torch, so where it is installed, its pins take the place of ours.
	if $(BIN)/python -m pip show --quiet vllm 2>/dev/null; then pins=vllm; else pins='--constraint constraints.txt'; fi; \
	$(BIN)/python -m pip install $$pins --editable '.[train,ray,dev]'
	@# An optional checker of IRIs, which adds 2 s to each start of Ploomber or papermill.
	$(BIN)/python -m pip uninstall --quiet --yes rfc3987-syntax
	touch $@
