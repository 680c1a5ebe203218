PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo kafka schemas lint test

.venv/.installed: pyproject.toml
	@echo 'Installing driftline and its dependencies into .venv, once.'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

demo: .venv/.installed
	@$(BIN)/driftline demo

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
