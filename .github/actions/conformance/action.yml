name: dtypecheck
description: Runs the ONNX dtype conformance suite on a backend that is installed in the job's Python.

inputs:
  backend:
    description: What `dtypecheck run -b` takes, such as a module with `prepare`.
    required: true
  baseline:
    description: A file of known failures. With it, only a change fails the job.
    default: ""
  shard:
    description: I/N, to run one of N parts.
    default: ""
  arguments:
    description: Further options of `dtypecheck run`, split at spaces.
    default: ""
  run-file:
    description: Where to keep the run.
    default: dtypecheck.db

outputs:
  run-file:
    description: The run, for `dtypecheck diff`, `merge` and `report`.
    value: ${{ inputs.run-file }}

runs:
  using: composite
  steps:
    - name: Install dtypecheck
      shell: bash
      run: python -m pip install "$GITHUB_ACTION_PATH/../../.."
    - name: Run the suite
      shell: bash
      # Inputs go through the environment, so that they stay text.
      env:
        BACKEND: ${{ inputs.backend }}
        BASELINE: ${{ inputs.baseline }}
        SHARD: ${{ inputs.shard }}
        ARGUMENTS: ${{ inputs.arguments }}
        RUN_FILE: ${{ inputs.run-file }}
      run: |
        read -r -d '' -a options <<< "$ARGUMENTS" || true
        if [ -n "$BASELINE" ]; then options+=(--baseline "$BASELINE"); fi
        if [ -n "$SHARD" ]; then options+=(--shard "$SHARD"); fi
        python -m dtypecheck run -b "$BACKEND" -o "$RUN_FILE" "${options[@]}"
    - name: Job summary
      if: ${{ !cancelled() }}
      shell: bash
      env:
        BASELINE: ${{ inputs.baseline }}
        RUN_FILE: ${{ inputs.run-file }}
      run: |
        if [ -f "$RUN_FILE" ]; then
          python -m dtypecheck report "$RUN_FILE" --markdown "$RUNNER_TEMP/dtypecheck.md" ${BASELINE:+--baseline "$BASELINE"}
          cat "$RUNNER_TEMP/dtypecheck.md" >> "$GITHUB_STEP_SUMMARY"
        fi
