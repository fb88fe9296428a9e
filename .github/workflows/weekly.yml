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

  runtimes:
    runs-on: ubuntu-24.04
    outputs:
      names: ${{ steps.list.outputs.names }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: python -m pip install . -c .ci/constraints.txt
      - id: list
        run: |
          names=$(python .ci/scoreboard.py list)
          echo "names=$names" >> "$GITHUB_OUTPUT"

  score:
    name: Score ${{ matrix.runtime }}, shard ${{ matrix.shard }}
    needs: runtimes
    runs-on: ubuntu-24.04
    timeout-minutes: 350
    strategy:
      fail-fast: false
      matrix:
        runtime: ${{ fromJSON(needs.runtimes.outputs.names) }}
        # Some runtimes compile each case.
        shard: [1, 2, 3, 4, 5, 6, 7, 8]
    env:
      RUNTIME: ${{ matrix.runtime }}
      SHARD: ${{ matrix.shard }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: |
            3.9
            3.12
      - run: python -m pip install . -c .ci/constraints.txt
      - run: python .ci/scoreboard.py run "$RUNTIME" "$SHARD" 8
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.runtime }}-${{ matrix.shard }}
          path: shards
          retention-days: 7

  scoreboard:
    needs: score
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: python -m pip install . -c .ci/constraints.txt
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          merge-multiple: true
          path: shards
      - run: python .ci/scoreboard.py build
      - if: ${{ !cancelled() }}
        run: cat summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: scoreboard
          path: scoreboard
          if-no-files-found: error
