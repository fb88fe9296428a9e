"""A JIT worker's memory over the whole matrix. Target: flat, and under 1 GB."""

import argparse

import psutil

from dtypecheck.backends import Backend
from dtypecheck_generators import Selection, build_case, select

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--one-in", type=int, default=10, help="of the cases; 1 is the whole matrix")
parser.add_argument("--tier", default="auto")
arguments = parser.parse_args()
entries = list(select(Selection(shard=(1, arguments.one_in))))
peaks, workers = [0] * 10, set()
with Backend(f"jit,tier={arguments.tier}") as backend:
    for number, entry in enumerate(entries):
        case = build_case(entry.id)
        backend.execute(case.model_bytes, case.feeds)
        if number % 100 == 0:
            worker = max(psutil.Process().children(recursive=True), key=lambda child: child.memory_info().rss)
            tenth = number * 10 // len(entries)
            peaks[tenth] = max(peaks[tenth], worker.memory_info().rss >> 20)
            workers.add(worker.pid)
print(f"{len(entries):,} cases in {len(workers)} worker(s); MB in each tenth: {' '.join(map(str, peaks))}")
print(f"peak: {max(peaks) / 1024:.2f} of 1 GB; the second half grew {max(peaks) / max(peaks[:5]):.2f} times")
