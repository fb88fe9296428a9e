"""What the JIT's benchmarks share: onnxruntime with a given number of threads, and interleaved timing."""

import argparse
import os
import statistics
import time

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime


def thread_count(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--threads", type=int, default=1, help="for both sides")
    return parser.parse_args().threads


def session(model, threads=1):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    # Idle threads that spin would take the cores from the other side of the comparison.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def seconds(work, threads=1):
    """One thread is timed by the CPU time that it uses, which a busy machine disturbs less."""
    clock = time.thread_time if threads == 1 and os.name != "nt" else time.perf_counter
    start = clock()
    work()
    return clock() - start


def interleaved(first, second, rounds, threads=1):
    """The median seconds of each, warm."""
    pairs = [(seconds(first, threads), seconds(second, threads)) for _ in range(rounds + 2)][2:]
    return [statistics.median(side) for side in zip(*pairs, strict=True)]
