"""A whole run on onnxruntime against a bare loop that only opens the same models.

Usage: python benchmarks/run_overhead.py [OP,OP...]
"""

import os
import sys
import time
from contextlib import suppress

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime
from run_timing import empty_cache, measure

from dtypecheck import build_case, open_run

flags = ["-b", "onnxruntime", "-j", 2, "--suite", "ops", "--opset", 21]
flags += [f"--op={op}" for op in sys.argv[1:]]
with empty_cache() as folder:
    costs = {
        state: measure("run", *flags, "-o", folder / "run.db", every=1)
        for state in ("with an empty cache", "the next run")
    }
    costs["the next run with --no-blame"] = measure("run", *flags, "--no-blame", every=1)
    with open_run(folder / "run.db") as run:
        # A model that kills the runtime would end the bare loop.
        ids = [case_id for case_id, verdict in run.verdicts("onnxruntime") if verdict != "crash"]

models = [build_case(case_id).model_bytes for case_id in ids]
onnxruntime.set_default_logger_severity(4)
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = options.inter_op_num_threads = 1  # as in our worker
start, cpu_start = time.perf_counter(), time.process_time()
for model in models:
    with suppress(Exception):
        onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
bare, bare_cpu = time.perf_counter() - start, time.process_time() - cpu_start

print(f"the bare loop over {len(models):,} models: {bare:.1f} s ({bare_cpu:.1f} s of CPU)")
for state, cost in costs.items():
    print(f"{state}: {cost}; {cost.seconds / bare:.2f} times the bare loop")
