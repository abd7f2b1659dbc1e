PYTHON ?= python3
BIN := .venv/bin
INSTALL_DEV ?= $(BIN)/pip install

# The tests start many processes, which would each compile all that they import.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow test-extras test-pythons test-typescript lint format peers

demo: .venv/core
	$(BIN)/memvouch demo

test: .venv/dev
	$(BIN)/pytest -n auto -m 'not slow'

test-slow: .venv/dev
	$(BIN)/pytest -n auto -m slow

test-extras: .venv-extras/installed
	.venv-extras/bin/pytest tests/extras

test-pythons:
	.ci/try-pythons

test-typescript: .venv/dev clients/typescript/node_modules
	PYTHON=$(abspath $(BIN))/python clients/typescript/test/run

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
	$(INSTALL_DEV) --quiet --editable '.[dev]'
	touch $@

clients/typescript/node_modules: clients/typescript/package.json
	cd clients/typescript && npm install --no-audit --no-fund --ignore-scripts
	touch $@

.venv-extras/installed: pyproject.toml .ci/install-extras
	PYTHON=$(PYTHON) .ci/install-extras
	touch $@
