PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL = $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: cases test trials lint bench
BENCHMARKS ?= startup suites graph_cases scaling diff documents graph capture csv_rows receipts report
PYTEST = $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile --gqt-docs

# These follow whole projects through many runs, or start a JVM or a browser.
TRIALS = \
	tests/workloads tests/release tests/faults tests/test_tutorials.py \
	tests/engines/spark docs/engines/spark.md tests/engines/test_claim_table.py \
	tests/engines/datafusion/test_projects.py \
	tests/engines/graph/test_equivalence.py tests/engines/graph/test_public_cases.py \
	tests/engines/mysql/test_regressions.py \
	tests/engines/postgres/production tests/engines/postgres/test_upgrade.py \
	tests/runner/capture/test_examples.py tests/runner/guard/test_asyncpg.py \
	tests/runner/receipts/test_pull_requests.py tests/runner/verify \
	tests/runner/review/test_github.py tests/runner/review/test_report.py

cases: $(VENV)/cases.stamp
	$(BIN)/pytest cases

test: $(VENV)/test.stamp
	$(PYTEST) $(TRIALS:%=--ignore=%) tests cases README.md CONTRIBUTING.md docs

trials: $(VENV)/test.stamp
	$(PYTEST) $(TRIALS)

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
