name: pytest-gqt
description: >-
  Runs the query plan cases, and fails a pull request that does not explain its changes.
  Check out with fetch-depth 0, and install pytest-gqt and its engines, before this step.

inputs:
  pytest-args:
    description: Arguments for pytest, quoted as in a shell. Nothing in them is expanded.
    default: ""
  working-directory:
    description: The folder in which pytest runs. The gate always covers the whole repository.
    default: "."
  artifact-name:
    description: The name of the artifact that a failure leaves. Give each job of a matrix its own.
    default: gqt-snapshots

runs:
  using: composite
  steps:
    - name: Run the cases
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ARGUMENTS: ${{ inputs.pytest-args }}
      run: |
        if [ "$GITHUB_EVENT_NAME" = pull_request_target ]; then
          echo "::error::pull_request_target checks out the base, where nothing changed: use pull_request"
          exit 1
        fi
        export PYTEST_ADDOPTS="${PYTEST_ADDOPTS:-} $ARGUMENTS"
        gqt run --gqt-report="$GITHUB_WORKSPACE/gqt-report/run.html"

    # The gate reads the body from the event's file, so no text of the author's meets a shell.
    - name: Check that each change has a reason
      if: ${{ !cancelled() && github.event.pull_request }}
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: gqt gate --base "origin/$GITHUB_BASE_REF"

    - name: Draw the changes
      if: ${{ failure() && github.event.pull_request }}
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: |
        mkdir -p "$GITHUB_WORKSPACE/gqt-report"
        gqt diff --base "origin/$GITHUB_BASE_REF" --format html > "$GITHUB_WORKSPACE/gqt-report/changes.html"

    - name: Upload the new snapshots and the reports
      if: ${{ failure() }}
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.artifact-name }}
        path: |
          gqt-report
          **/.gqt/pending
        include-hidden-files: true
        if-no-files-found: ignore
        overwrite: true
