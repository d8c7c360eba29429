PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench

demo: .venv/installed
	$(BIN)/voicefed demo

# Compiled first, since where Python may not write bytecode every test's process would do it anew.
test: lint
	$(BIN)/python -m compileall -q common client server dashboard migrations
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile

# make bench MANIFEST=svd/recordings.csv [PARTS="rounds features"]
bench: .venv/bench
	$(BIN)/python -m benchmarks.speed $(MANIFEST) $(PARTS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable '.[dev]'
	touch $@

.venv/bench: .venv/installed
	$(BIN)/pip install --editable '.[dev,bench]'
	touch $@
