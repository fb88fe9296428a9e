name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
    inputs:
      depth:
        type: choice
        options: [smoke, standard, full]
        default: standard

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  lint:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python -m pip install tox
      - run: tox -e lint

  platform:
    name: ${{ matrix.system.platform }}, Python ${{ matrix.python }}, numpy ${{ matrix.numpy }}
    runs-on: ${{ matrix.system.image }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        system:
          - { platform: linux-x86_64, image: ubuntu-24.04 }
          - { platform: windows-x86_64, image: windows-2025 }
        python: ["3.11", "3.12", "3.13", "3.14"]
        numpy: ["1.26", "2"]
        exclude: # numpy 1.26 has no wheels for these
          - { python: "3.13", numpy: "1.26" }
          - { python: "3.14", numpy: "1.26" }
        include:
          - { system: { platform: macos-aarch64, image: macos-15 }, python: "3.12", numpy: "2" }
          - { system: { platform: linux-aarch64, image: ubuntu-24.04-arm }, python: "3.11", numpy: "2" }
    env:
      PYTHON: ${{ matrix.python }}
      FACTOR: ${{ matrix.numpy == '1.26' && '-np1' || '' }}
      DEPTH: ${{ inputs.depth || 'standard' }}
      # tox refuses to go on in an environment that is not what this name says.
      DTYPECHECK_LEG: ${{ matrix.system.platform }}-py${{ matrix.python }}-numpy${{ matrix.numpy }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install tox
      - name: Tests
        run: tox -e "py${PYTHON/./}$FACTOR"
      - name: Conformance
        if: ${{ !cancelled() }}
        run: |
          mkdir -p runs proposed
          tox -e "conformance$FACTOR" -- --depth "$DEPTH" -o "runs/$DTYPECHECK_LEG.db"
      - name: Propose a baseline
        if: ${{ !cancelled() }}
        run: |
          cp conformance/baselines/onnxruntime.toml proposed/
          tox exec -e "conformance$FACTOR" -- \
            dtypecheck show "runs/$DTYPECHECK_LEG.db" --baseline proposed/onnxruntime.toml --update-baseline
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: run-${{ env.DTYPECHECK_LEG }}
          path: runs
          if-no-files-found: error
          overwrite: true
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: baseline-${{ env.DTYPECHECK_LEG }}
          path: proposed
          overwrite: true

  webgpu:
    name: onnxruntime's WebGPU provider, on a software Vulkan driver
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v3
      - run: python -m pip install tox
      - run: tox -e webgpu

  reusable:
    name: The reusable workflow and its action, as a runtime's repository uses them
    uses: ./.github/workflows/conformance.yml
    with:
      backend: onnxruntime
      baseline: conformance/baselines/onnxruntime.toml
      install: python -m pip install --constraint .ci/constraints.txt onnxruntime
      shards: 2
      arguments: --op Expand,Gather,Concat,Constant --depth smoke

  diff:
    needs: platform
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v8
        with:
          pattern: run-*
          merge-multiple: true
          path: runs
      - run: python -m pip install tox
      - run: tox -e diff -- --complete runs/*.db
      - name: Job summary
        if: ${{ !cancelled() }}
        run: if [ -f .tox/diff.md ]; then cat .tox/diff.md >> "$GITHUB_STEP_SUMMARY"; fi
