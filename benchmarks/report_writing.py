"""How long the page of a run takes to write, also against only reading each result of that run.

Usage: python -m benchmarks.report_writing RUN    (from the repository's root)
`dtypecheck run -o RUN` makes a full run: the default cases on two backends.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import dtypecheck
from benchmarks.run_timing import measure

REPEATS = 3

with dtypecheck.open_run(sys.argv[1]) as run:
    start = time.process_time()
    results = sum(1 for _ in run.results())
    reading = time.process_time() - start
    print(f"reading {results:,} results of {len(run):,} cases: {reading:.1f} s of CPU")

with tempfile.TemporaryDirectory() as folder:
    page = Path(folder, "report.html")
    costs = [measure("report", sys.argv[1], "-o", page, every=0.02) for _ in range(REPEATS)]
    seconds, cpu_seconds, megabytes = map(statistics.median, zip(*costs, strict=True))
    print(f"the page: {page.stat().st_size / 1e6:.1f} MB, written with {megabytes:.0f} MB of memory")
    ratio = cpu_seconds / reading
    print(f"writing: {seconds:.1f} s ({cpu_seconds:.1f} s of CPU), {ratio:.1f} times the reading")
