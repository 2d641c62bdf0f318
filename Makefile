# Each target sets up what it needs in .venv. To use an environment of your own: make test VENV=path
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint docs release-test lowest bench

demo: $(VENV)/.base  ## A new store learns from the others, and we see whether it helped
	$(BIN)/python -m ptotransfer fit --config new-store

test: $(VENV)/.dev  ## The quick tests
	$(BIN)/python -m pytest -q -n 2

lint: $(VENV)/.dev  ## Style, types and the import contracts
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.dev  ## Build the manual into site/
	$(BIN)/mkdocs build --strict

release-test: $(VENV)/.peers  ## Every example, benchmark and way to install, at reduced size
	$(BIN)/python -m pytest -q -n 2 --timeout 1800 tests/release

lowest: $(VENV)/.dev  ## The quick tests on the oldest dependencies that pyproject.toml allows
	$(PYTHON) -m venv $(VENV)/lowest
	$(BIN)/python tests/release/lowest_versions.py > $(VENV)/lowest/pins.txt
	$(VENV)/lowest/bin/pip install -e ".[test]" -r $(VENV)/lowest/pins.txt
	$(VENV)/lowest/bin/python -m pytest -q -n 2

bench: $(VENV)/.peers  ## Speed beside the alternatives
	$(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -e .
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -e ".[dev]"
	touch $@

# qpth, a benchmark's peer, asks for NumPy 1 but runs on NumPy 2.
$(VENV)/.peers: $(VENV)/.dev
	$(BIN)/pip install lightgbm mlforecast
	$(BIN)/pip install --no-deps qpth==0.0.18
	touch $@
