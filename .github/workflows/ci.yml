name: ci

on:
  push:
    branches: [main]
  pull_request:
    # With `edited`, the gate looks again when a reason is added to the body. `test` runs again
    # too: a skipped job counts as passed, and would replace a failure.
    types: [opened, edited, reopened, synchronize]
  # Without this, a required check never reports in a merge queue.
  merge_group:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      # The image has no conda.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: bash .ci/run

  snapshots:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install --constraint constraints.txt ".[all]"
      - uses: ./
        with:
          pytest-args: cases
          receipts: true
