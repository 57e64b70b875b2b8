PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --no-compile -c constraints.txt
UV := $(BIN)/uv pip install --quiet --python $(BIN)/python -c constraints.txt

.PHONY: setup demo test test-slow test-lowest lint reference docs

setup: .venv/.product

# The server, with no torch.
.venv/.product: slim/pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) -e "./slim[server,arango]"
	touch $@

# Everything. Where the CPU build of torch is out of reach, or uv fails, pip installs as it is set up to.
.venv/.dev: pyproject.toml slim/pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) uv
	$(BIN)/uv pip uninstall --quiet --python $(BIN)/python graphmem-slim
	UV_HTTP_RETRIES=0 $(UV) --no-deps --torch-backend=cpu torch 2>/dev/null || $(PIP) --no-deps torch
	$(UV) --compile-bytecode --reinstall-package graphmem -e ".[dev]" || $(PIP) --compile -e ".[dev]"
	touch $@ .venv/.product

demo: .venv/.product
	$(BIN)/graphmem demo $(ARGS)

# Many tests start a process. Where Python may write no bytecode itself, each would compile the package again.
test: CHOSEN = not slow
test-slow: CHOSEN = slow
test test-slow: .venv/.dev
	$(BIN)/python -m compileall -q graphmem
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist worksteal -m "$(CHOSEN)" $(ARGS)

.venv/.lowest: .venv/.dev .ci/lowest
	.ci/lowest
	touch $@

test-lowest: .venv/.lowest
	OMP_NUM_THREADS=1 .venv/lowest/bin/pytest -q -n 2 --dist worksteal $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

reference: .venv/.dev
	$(BIN)/python -m graphmem.server.graphql.schema >.venv/schema.graphql
	mv .venv/schema.graphql schema/
	$(BIN)/python -m tools.reference

# Writes the manual to site/. A broken link, or a page that is not in the navigation, fails.
docs: .venv/.dev
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict
