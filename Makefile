PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint asv micro peers gpu

run: .venv/installed
	$(BIN)/stepbench run quick --save-points
	$(BIN)/stepbench report results

test: .venv/installed
	$(BIN)/pytest

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=src $(BIN)/lint-imports --no-logo

asv: .venv/installed
	$(BIN)/asv machine --yes
	$(BIN)/asv run $(RANGE)
	$(BIN)/asv publish

micro: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest tests/perf --benchmark-enable

peers: .venv/installed
	$(BIN)/python -m benchmarks.peers $(FAMILIES)

gpu: .venv/installed
	$(BIN)/python -c "from stepbench.backend import get_backend; get_backend('cupy')"
	$(BIN)/pytest -m gpu
	$(BIN)/stepbench run nmf --backend cupy --out results/cupy

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
