name: Weekly

on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  tox:
    name: ${{ matrix.environment }} on ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest]
        environment: [newest, exhaustive, mutation, onnx-reference, runtimes, repros]
        include:
          - { os: windows-latest, environment: newest }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          # The last is the default. MXNet needs the first.
          python-version: |
            3.9
            3.12
      - run: python -m pip install tox
      - run: tox -e ${{ matrix.environment }}
