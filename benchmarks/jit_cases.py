"""The median generated case, compile included. Target: within 10 times onnxruntime's load and run."""

import argparse
import statistics

import onnx
from jit_timing import seconds, session

from dtypecheck.backends import Backend
from dtypecheck.backends.outcomes import Status
from dtypecheck_generators import Selection, build_case, select
from dtypecheck_reference import jit

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--one-in", type=int, default=40, help="of the cases; fewer cases share fewer kernels")
ours, theirs = [], []
entries = select(Selection(suites=("ops", "graphs"), shard=(1, parser.parse_args().one_in)))
with Backend("onnxruntime") as worker:  # A case that kills the runtime would take this process with it.
    built = (build_case(entry.id) for entry in entries)
    cases = [case for case in built if worker.execute(case.model_bytes, case.feeds).status is Status.RAN]
for case in cases:
    try:
        other = seconds(lambda case=case: session(case.model).run(None, case.feeds))
        own = seconds(lambda case=case: jit.prepare(onnx.load_from_string(case.model_bytes)).run(case.feeds))
    except Exception:  # only cases that both run are compared
        continue
    ours.append(own)
    theirs.append(other)
a, b = statistics.median(ours), statistics.median(theirs)
print(f"median of {len(ours):,} cases: JIT {a * 1e3:.2f} ms, onnxruntime {b * 1e3:.2f} ms: ", end="")
print(f"{a / b:.2f} times its time (target: 10); in total {sum(ours) / sum(theirs):.2f} times")
