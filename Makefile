PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint

run: .venv/run-ready
	$(BIN)/python -m app $(ARGS)

test: .venv/dev-ready
	$(BIN)/python -m pytest $(ARGS)

lint: .venv/dev-ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/run-ready: pyproject.toml export/build_hook.py export/tflite_graph.py | $(BIN)/python
	$(BIN)/python -m pip install -e .
	touch $@

.venv/dev-ready: pyproject.toml export/build_hook.py export/tflite_graph.py | $(BIN)/python
	$(BIN)/python -m pip install -e ".[dev]"
	touch $@ .venv/run-ready
