"""The default run on two cores: time, memory of all processes, and the size of the run file.

Usage: python benchmarks/run_default.py [SELECTION]
"""

import sys
import tempfile
from pathlib import Path

from run_timing import measure, report

from dtypecheck import open_run

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "run.db")
    cost = measure("run", "-j", 2, "-o", path, *sys.argv[1:])
    with open_run(path) as run:
        print(f"{len(run):,} cases, {cost.cpu_seconds:.0f} s of CPU")
    report("time", cost.seconds, 300, "s")
    report("memory", cost.megabytes, 1500, "MB")
    report("run file", path.stat().st_size / 1e6, 150, "MB")
