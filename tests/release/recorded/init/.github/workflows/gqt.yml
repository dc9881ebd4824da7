name: query plans

on:
  pull_request:
    # With `edited`, the gate looks again when a reason is added to the body.
    types: [opened, edited, reopened, synchronize]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  snapshots:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          # The gate compares with the merge base, which a shallow clone lacks.
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install pytest-gqt
        env:
          # pytest-gqt is not published, so its bare name would install someone else's package.
          # Give a wheel in this repository, or "pytest-gqt @ git+https://HOST/PATH@COMMIT".
          REQUIREMENT: "./vendor/pytest_gqt-0.1.0-py3-none-any.whl"
        run: pip install "$REQUIREMENT"
      - uses: ./.github/actions/gqt
        with:
          working-directory: "."
          pytest-args: cases
