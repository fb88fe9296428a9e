"""Time and memory of a run with ten times the cases: one shard of N against one of 10 N.

Usage: python benchmarks/run_scaling.py [N]
"""

import sys
import tempfile
from pathlib import Path

from run_timing import measure

from dtypecheck import open_run

shards = int(sys.argv[1]) if sys.argv[1:] else 4
costs, cases = [], []
with tempfile.TemporaryDirectory() as folder:
    for count in (10 * shards, shards):
        path = Path(folder, f"{count}.db")
        costs.append(measure("run", "-j", 2, "--no-cache", "--shard", f"1/{count}", "-o", path))
        with open_run(path) as run:
            cases.append(len(run))
        print(f"{cases[-1]:,} cases: {costs[-1].seconds:.1f} s, {costs[-1].megabytes:.0f} MB")
small, large = costs
print(f"time for ten times the cases: {large.seconds / small.seconds * 10 * cases[0] / cases[1]:.1f} times")
print(f"memory: {large.megabytes / small.megabytes:.2f} times")
