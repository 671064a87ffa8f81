PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint schema

demo: .venv/base
	$(BIN)/irwatch demo

test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

schema: .venv/base
	$(BIN)/python -c "from pipeline.messages import json_schema; print(json_schema(), end='')" \
		> docs/messages.schema.json

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/base: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --editable ".[dev]"
	touch $@ .venv/base
