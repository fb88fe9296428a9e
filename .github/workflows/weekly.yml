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
        os: [ubuntu-24.04]
        environment: [newest, catalog, exhaustive, vendor, mutation, onnx-reference, runtimes, repros, action]
        include:
          - { os: windows-2025, environment: newest }
          - { os: windows-2025, environment: catalog }
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          # The last is the default. MXNet needs the first, which is not offered for Ubuntu 26.04.
          python-version: |
            3.9
            3.12
      - run: python -m pip install tox
      - run: tox -e ${{ matrix.environment }}
