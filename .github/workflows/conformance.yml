# For a runtime's repository to call: see docs/ci.md.
name: Conformance

on:
  workflow_call:
    inputs:
      backend:
        description: What `dtypecheck run -b` takes.
        type: string
        required: true
      baseline:
        description: A file of known failures in the calling repository.
        type: string
        default: ""
      systems:
        description: Runner labels, as a JSON list.
        type: string
        default: '["ubuntu-24.04", "windows-2025"]'
      shards:
        description: How many jobs share the cases on each system.
        type: number
        default: 1
      install:
        description: Bash that installs the runtime into the job's Python.
        type: string
        default: python -m pip install .
      python-version:
        type: string
        default: "3.12"
      arguments:
        description: Further options of `dtypecheck run`, split at spaces.
        type: string
        default: ""
      name:
        description: Of the artifact. Each call in one workflow needs its own.
        type: string
        default: dtypecheck

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  plan:
    runs-on: ubuntu-24.04
    outputs:
      shards: ${{ steps.count.outputs.shards }}
    steps:
      - id: count
        env:
          SHARDS: ${{ inputs.shards }}
        run: |
          if ! [[ "$SHARDS" =~ ^[1-9][0-9]*$ ]]; then
            echo "::error::shards must be a whole number from 1 on."
            exit 2
          fi
          echo "shards=[$(seq "$SHARDS" | paste -s -d , -)]" >> "$GITHUB_OUTPUT"

  run:
    name: ${{ matrix.system }}, shard ${{ matrix.shard }}
    needs: plan
    runs-on: ${{ matrix.system }}
    strategy:
      fail-fast: false
      matrix:
        system: ${{ fromJSON(inputs.systems) }}
        shard: ${{ fromJSON(needs.plan.outputs.shards) }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ inputs.python-version }}
      - name: Install the runtime
        env:
          INSTALL: ${{ inputs.install }}
        run: bash -eo pipefail -c "$INSTALL"
      - name: Get dtypecheck, at the commit of this file
        uses: actions/checkout@v6
        with:
          repository: ${{ job.workflow_repository }}
          ref: ${{ job.workflow_sha }}
          path: .dtypecheck
          persist-credentials: false
      - uses: ./.dtypecheck/.github/actions/conformance
        with:
          backend: ${{ inputs.backend }}
          baseline: ${{ inputs.baseline }}
          shard: ${{ matrix.shard }}/${{ inputs.shards }}
          arguments: ${{ inputs.arguments }}
          run-file: dtypecheck-shards/${{ matrix.system }}/${{ matrix.shard }}.db
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: ${{ inputs.name }}--${{ matrix.system }}-${{ matrix.shard }}
          path: dtypecheck-shards
          overwrite: true

  report:
    needs: run
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/checkout@v6
        with:
          repository: ${{ job.workflow_repository }}
          ref: ${{ job.workflow_sha }}
          path: .dtypecheck
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v8
        with:
          pattern: ${{ inputs.name }}--*
          merge-multiple: true
          path: dtypecheck-shards
      - id: own
        run: bash .dtypecheck/.github/actions/conformance/install.sh python
      - name: Merge, diff and report
        env:
          OWN: ${{ steps.own.outputs.python }}
          SYSTEMS: ${{ inputs.systems }}
          BASELINE: ${{ inputs.baseline }}
          ARGUMENTS: ${{ inputs.arguments }}
        run: |
          "$OWN" -I .dtypecheck/.github/actions/conformance/steps.py gather
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: ${{ inputs.name }}
          path: dtypecheck-results
          overwrite: true
