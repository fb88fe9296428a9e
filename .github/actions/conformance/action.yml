name: dtypecheck
description: Runs the ONNX dtype conformance suite on a backend in the job's Python, and leaves that as it is.

inputs:
  backend:
    description: What `dtypecheck run -b` takes, such as a module with `prepare`.
    required: true
  baseline:
    description: A file of known failures. With it, only a change fails the job.
    default: ""
  model:
    description: A model to give to `dtypecheck check`, in place of the suite.
    default: ""
  original:
    description: With `model`, the model that it was made from. `dtypecheck compare` then runs on the two.
    default: ""
  page:
    description: With `model`, where to write the HTML page.
    default: ""
  shard:
    description: I/N, to run one of N parts.
    default: ""
  arguments:
    description: Further options of the command, split at spaces.
    default: ""
  run-file:
    description: Where to keep the run.
    default: dtypecheck.db
  python:
    description: The Python that has the backend.
    default: python

outputs:
  run-file:
    description: The run, for `dtypecheck diff`, `merge` and `report`.
    value: ${{ inputs.run-file }}
  python:
    description: A Python that has dtypecheck, for later steps to run with `-m dtypecheck`.
    value: ${{ steps.own.outputs.python }}

runs:
  using: composite
  steps:
    - name: Look at the job's Python
      id: job
      shell: bash
      run: |
        if python -I -c 'import sys, ensurepip; sys.exit(not (3, 11) <= sys.version_info < (3, 15))'; then
          echo "suits=true" >> "$GITHUB_OUTPUT"
        fi
    - name: Get another Python for dtypecheck
      id: other
      if: ${{ steps.job.outputs.suits != 'true' }}
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false
    - name: Install dtypecheck
      id: own
      shell: bash
      env:
        BASE: ${{ steps.other.outputs.python-path || 'python' }}
      run: bash "${GITHUB_ACTION_PATH//\\//}/install.sh" "$BASE"
    - name: Run the suite
      shell: bash
      # Inputs go through the environment, so that they stay text.
      env:
        OWN: ${{ steps.own.outputs.python }}
        BACKEND_PYTHON: ${{ inputs.python }}
        BACKEND: ${{ inputs.backend }}
        BASELINE: ${{ inputs.baseline }}
        MODEL: ${{ inputs.model }}
        ORIGINAL: ${{ inputs.original }}
        PAGE: ${{ inputs.page }}
        SHARD: ${{ inputs.shard }}
        ARGUMENTS: ${{ inputs.arguments }}
        RUN_FILE: ${{ inputs.run-file }}
      run: |
        "$OWN" -I "$GITHUB_ACTION_PATH/steps.py" run
    - name: Job summary
      if: ${{ !cancelled() && steps.own.outputs.python && !inputs.model }}
      shell: bash
      env:
        OWN: ${{ steps.own.outputs.python }}
        BASELINE: ${{ inputs.baseline }}
        ARGUMENTS: ${{ inputs.arguments }}
        RUN_FILE: ${{ inputs.run-file }}
      run: |
        "$OWN" -I "$GITHUB_ACTION_PATH/steps.py" summary
