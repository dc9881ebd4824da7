PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL = $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: cases test lint bench
BENCHMARKS ?= startup suites graph_cases scaling diff documents graph capture csv_rows receipts report

cases: $(VENV)/cases.stamp
	$(BIN)/pytest cases

test: $(VENV)/test.stamp
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile --gqt-docs tests cases README.md CONTRIBUTING.md docs

lint: $(VENV)/test.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/test.stamp
	@set -e; for name in $(BENCHMARKS); do $(BIN)/python benchmarks/$$name.py; done

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/cases.stamp: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[duckdb]'
	touch $@

$(VENV)/test.stamp: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[all,dev]'
	touch $@ $(VENV)/cases.stamp
