"""The default run on two cores, with an empty cache and then again: time, memory and the files' sizes.

Usage: python benchmarks/run_default.py [OPTIONS OF RUN]
"""

import sys

from run_timing import empty_cache, measure

with empty_cache() as folder:
    path = folder / "run.db"
    first = measure("run", "-j", 2, "-o", path, *sys.argv[1:], every=1)
    cached = sum(file.stat().st_size for file in folder.glob("cases/**/*"))
    print(f"with an empty cache: {first}", flush=True)
    print(f"the cache has {cached / 1e6:.0f} MB, and the run file {path.stat().st_size / 1e6:.0f} MB")
    second = measure("run", "-j", 2, *sys.argv[1:], every=1)
    print(f"the next run: {second}; {second.seconds / first.seconds:.2f} of the first")
