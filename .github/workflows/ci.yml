name: CI

on:
  push:
    branches: [main]
  pull_request:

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
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python -m pip install tox
      - run: tox -e lint

  platform:
    name: ${{ matrix.os }}, Python ${{ matrix.python }}, numpy ${{ matrix.numpy }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest]
        python: ["3.11", "3.12", "3.13"]
        numpy: ["1.26", "2"]
        exclude:
          - { python: "3.13", numpy: "1.26" } # it has no wheels for 3.13
        include:
          - { os: macos-latest, python: "3.12", numpy: "2" }
          - { os: ubuntu-24.04-arm, python: "3.12", numpy: "2" }
    env:
      PYTHON: ${{ matrix.python }}
      FACTOR: ${{ matrix.numpy == '1.26' && '-np1' || '' }}
      RUN: ${{ matrix.os }}-py${{ matrix.python }}-numpy${{ matrix.numpy }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install tox
      - name: Tests
        run: tox -e "py${PYTHON/./}$FACTOR"
      - name: Conformance
        if: ${{ !cancelled() }}
        run: tox -e "conformance$FACTOR" -- -o "runs/$RUN.db"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: run-${{ env.RUN }}
          path: runs/*.db
          if-no-files-found: error

  action:
    name: The composite action, as a runtime's repository uses it
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: ./.github/actions/conformance
        with:
          backend: jit
          arguments: --op Expand,Gather,Concat,Constant

  diff:
    needs: platform
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v4
        with:
          pattern: run-*
          merge-multiple: true
          path: runs
      - run: python -m pip install tox
      - run: tox -e diff -- --complete runs/*.db
      - name: Job summary
        if: ${{ !cancelled() }}
        run: cat .tox/diff.md >> "$GITHUB_STEP_SUMMARY"
