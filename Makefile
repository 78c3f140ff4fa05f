PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint gpu

run: .venv/.run
	$(BIN)/panel serve apps/explorer.py --address 127.0.0.1 $(ARGS)

test: .venv/.dev
	$(BIN)/python -m pytest $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# With whichever Python has torch: a GPU machine may be offline and lack the dashboard's packages.
gpu:
	$(PYTHON) -m pytest tests/gpu
	$(PYTHON) -m benchmarks.kiba_run

.venv/.run: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e '.[dev]'
	touch $@ .venv/.run

$(BIN)/python:
	$(PYTHON) -m venv .venv
