PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint format peers

demo: .venv/core
	$(BIN)/memvouch demo

# The tests start many processes, which would each compile the source if writing bytecode is turned off.
test: .venv/dev
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest -n auto

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/dev
	$(BIN)/ruff check --fix
	$(BIN)/ruff format

# The speed benchmark's peers are heavy, so they get an environment of their own.
peers:
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --editable . chromadb mem0ai langgraph langgraph-checkpoint-sqlite pysqlite3-binary

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
