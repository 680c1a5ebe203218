PYTHON ?= python3
BIN := .venv/bin

.PHONY: kafka schemas lint test

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test: lint
	$(BIN)/pytest

kafka: .venv/.installed
	$(BIN)/python tests/kafka/launcher.py

schemas: .venv/.installed
	$(BIN)/python schemas/generate.py
