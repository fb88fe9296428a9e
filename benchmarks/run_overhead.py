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

from dtypecheck import Selection, build_case, select

ops = tuple(op for text in sys.argv[1:] for op in text.split(","))
models = [build_case(entry.id).model_bytes for entry in select(Selection(ops, suites=("ops",), opset=21))]
onnxruntime.set_default_logger_severity(4)
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = options.inter_op_num_threads = 1  # as in our worker
start, cpu_start = time.perf_counter(), time.process_time()
for model in models:
    with suppress(Exception):
        onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
bare, bare_cpu = time.perf_counter() - start, time.process_time() - cpu_start

flags = ["-b", "onnxruntime", "-j", 2, "--suite", "ops", "--opset", 21]
print(f"the bare loop over {len(models):,} models: {bare:.1f} s ({bare_cpu:.1f} s of CPU)")
with empty_cache():
    for state in "with an empty cache", "the next run":
        run = measure("run", *flags, *(f"--op={op}" for op in ops), every=1)
        print(f"{state}: {run}; {run.seconds / bare:.2f} times the bare loop")
