PYTHON ?= python3
CUDA ?= cuda13
BIN := .venv/bin

.PHONY: run test lint docs asv micro peers speed references gpu

run: .venv/installed
	$(BIN)/stepbench run quick --save-points
	$(BIN)/stepbench report results

test: .venv/installed
	$(BIN)/pytest --numprocesses auto --dist worksteal

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=src $(BIN)/lint-imports --no-logo

docs: .venv/installed
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env docs site

asv: .venv/installed
	$(BIN)/asv machine --yes
	$(BIN)/asv run $(RANGE)
	$(BIN)/asv publish

micro: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest tests/perf --benchmark-enable

peers: .venv/installed
	-$(BIN)/python -m pip install --quiet --no-deps --requirement benchmarks/peers/requirements.txt
	$(BIN)/python -m benchmarks.peers $(FAMILIES)

speed: .venv/installed
	$(BIN)/asv machine --yes
	for script in products growth gaps_and_counts interfaces overhead own_loops reading report_speed wall_time; do \
		OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks.scripts.$$script || exit; done

references: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks.scripts.references

gpu: .venv/installed
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[$(CUDA)]" torch
	$(BIN)/python -c "from stepbench.core.backend_choice import get_backend; get_backend('cupy')"
	$(BIN)/pytest -m gpu
	$(BIN)/python -m benchmarks.gpu

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
