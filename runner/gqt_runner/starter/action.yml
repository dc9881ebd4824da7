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
  receipts:
    description: >-
      With true, the gate also fails for whatever this run did not check. In a matrix, give each
      shard upload, which leaves the gate out, and one later job gate, which runs no tests.
    default: "false"

runs:
  using: composite
  steps:
    - name: Run the cases
      if: ${{ inputs.receipts != 'gate' }}
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ARGUMENTS: ${{ inputs.pytest-args }}
        RECEIPTS: ${{ inputs.receipts }}
      run: |
        if [ "$GITHUB_EVENT_NAME" = pull_request_target ]; then
          echo "::error::pull_request_target checks out the base, where nothing changed: use pull_request"
          exit 1
        fi
        options=(--gqt-report="$GITHUB_WORKSPACE/gqt-report/run.html")
        case "${RECEIPTS:-false}" in
          false) ;;
          true | upload) options+=(--gqt-receipt="$RUNNER_TEMP/gqt-receipts/receipt.json") ;;
          *) echo "::error::receipts must be false, true, upload or gate"; exit 1 ;;
        esac
        export PYTEST_ADDOPTS="${PYTEST_ADDOPTS:-} $ARGUMENTS"
        gqt run "${options[@]}"

    - name: Upload the receipt
      if: ${{ !cancelled() && inputs.receipts == 'upload' }}
      uses: actions/upload-artifact@v6
      with:
        name: gqt-receipt-${{ inputs.artifact-name }}
        path: ${{ runner.temp }}/gqt-receipts
        overwrite: true

    - name: Download the receipts
      if: ${{ inputs.receipts == 'gate' && github.event.pull_request }}
      uses: actions/download-artifact@v7
      with:
        pattern: gqt-receipt-*
        path: ${{ runner.temp }}/gqt-receipts

    # The gate reads the body from the event's file, so no text of the author's meets a shell.
    - name: Check that each change has a reason
      if: ${{ !cancelled() && github.event.pull_request && inputs.receipts != 'upload' }}
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        RECEIPTS: ${{ inputs.receipts }}
      run: |
        options=(--base "origin/$GITHUB_BASE_REF")
        if [ "${RECEIPTS:-false}" != false ]; then
          # Each artifact is given a folder, unless it is the only one. With none, the gate says so.
          receipts=("$RUNNER_TEMP"/gqt-receipts/*/receipt.json)
          [ -e "${receipts[0]}" ] || receipts=("$RUNNER_TEMP/gqt-receipts/receipt.json")
          options+=(--receipt "${receipts[@]}")
        fi
        gqt gate "${options[@]}"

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
