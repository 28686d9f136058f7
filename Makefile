# Each target first installs what it needs into .venv. Only Python 3.11 to 3.14 must be there.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

BUNDLE := npx esbuild workbench/views/web/main.js --bundle --minify --global-name=main

.PHONY: web lab test test-slow test-oldest test-newest lint benchmark reference lessons site marking

lab: $(VENV)/with-lab
	$(BIN)/workbench lab $(DIR) $(FLAGS)

test: $(VENV)/with-test
	$(BIN)/pytest -n auto -m "not slow" $(FLAGS)

test-slow: $(VENV)/with-test-models
	$(BIN)/pytest -n auto -m slow $(FLAGS)

# The quick tests on the lowest versions that pyproject.toml allows, and on the highest.
test-oldest: $(VENV)/with-test
	$(BIN)/uv venv -q --clear --python 3.11 $(VENV)/oldest
	$(BIN)/uv pip install -q --python $(VENV)/oldest --resolution lowest-direct --editable ".[gpu,jax,teach]"
	$(BIN)/uv pip install -q --python $(VENV)/oldest --editable ".[test-runner]"
	$(VENV)/oldest/bin/pytest -n auto -m "not slow" $(FLAGS)

test-newest: $(VENV)/with-test
	$(BIN)/uv venv -q --clear --python 3.14 $(VENV)/newest
	$(BIN)/uv pip install -q --python $(VENV)/newest --editable ".[gpu,jax,teach,test-runner]"
	$(VENV)/newest/bin/pytest -n auto -m "not slow" $(FLAGS)

lint: $(VENV)/with-lint node_modules/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npx biome lint --error-on-warnings
	npx prettier --check workbench/views/web tests/views/web
	npx tsc
	@$(BUNDLE) | cmp -s - workbench/views/bundle.js || (echo "Run: make web"; exit 1)

web: node_modules/.installed
	$(BUNDLE) --outfile=workbench/views/bundle.js

benchmark: $(VENV)/with-peers
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/overheads.py
	$(BIN)/python -m benchmarks.waiting
	$(BIN)/python -m benchmarks.programs
	$(BIN)/python -m benchmarks.unknown_sizes
	$(BIN)/python -m benchmarks.models
	$(BIN)/python -m benchmarks.gradients

reference: $(VENV)/with-lab
	$(BIN)/python docs/generate_reference.py

lessons: $(VENV)/with-test-models
	$(BIN)/python -m teaching.refresh $(FLAGS)

site: $(VENV)/with-site
	$(BIN)/sphinx-build -q -W -c docs . build/site/html
	@echo "Open build/site/html/index.html"

marking: $(VENV)/with-teach
	$(BIN)/python -m teaching.marking $(or $(DIR),marking) $(FLAGS)

node_modules/.installed: package.json
	npm install --no-package-lock --no-audit --no-fund --ignore-scripts
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(None if (3, 11) <= sys.version_info[:2] <= (3, 14) else \
		"Workbench needs Python 3.11 to 3.14. Name one, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/with-lab: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable .
	@touch $@

$(VENV)/with-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable ".[$*]"
	@touch $@
