PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test lint test-soak test-cluster

demo: .venv/.demo
	$(BIN)/dropsweep -m experiment=demo

test: .venv/.dev
	$(BIN)/pytest -n 2 --dist worksteal

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test-soak: .venv/.dev
	$(BIN)/pytest -m soak

# Needs root, and Debian's slurm-wlm, munge and postgresql.
test-cluster: .venv/.dev
	scripts/cluster.sh run $(BIN)/pytest -m cluster

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.demo: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing into .venv. PyTorch is large, so the first time takes a few minutes."
	$(BIN)/pip install -c constraints.txt -e .
	$(BIN)/python -m compileall -q dropsweep
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet -c constraints.txt -e ".[dev]"
	$(BIN)/python -m compileall -q dropsweep
	touch $@ .venv/.demo
