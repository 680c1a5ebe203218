PYTHON ?= python3
BIN := .venv/bin

.PHONY: benchmarks dashboard demo kafka schemas lint test test-cluster test-image

.venv/.installed: pyproject.toml
	@echo 'Installing driftline and its dependencies into .venv, once.'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

.venv/.installed-benchmarks: .venv/.installed-dev
	$(BIN)/pip install --quiet --editable '.[benchmarks]'
	touch $@

demo: .venv/.installed
	@$(BIN)/driftline demo

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

# More workers than cores, since many tests only wait for Kafka.
test: lint
	$(BIN)/python -m tests.prepare
	$(BIN)/pytest --numprocesses=3 --dist=loadfile

# Helm against a real kube-apiserver.
test-cluster: .venv/.installed-dev
	$(BIN)/pytest tests/deploy/slow_cluster.py

# Builds and runs the Dockerfile. Needs root, buildah and debootstrap.
test-image: .venv/.installed-dev
	$(BIN)/pytest --capture=no tests/deploy/slow_image.py

# Rewrites the figures in the docs. Without DATA, from those that are stored.
benchmarks: .venv/.installed-benchmarks
	$(BIN)/python -m benchmarks $(DATA)

kafka: .venv/.installed
	$(BIN)/python tests/kafka/launcher.py

schemas: .venv/.installed
	$(BIN)/python -m schemas.generate

dashboard: .venv/.installed-dev
	$(BIN)/python -m dashboard.generate
