"""A backend that is right, but for a fault that a suite could easily take for none."""

import itertools
import os
import signal
import sys
import time
from pathlib import Path
from types import SimpleNamespace
from unittest import SkipTest

import numpy as np

from dtypecheck_reference import interpreter

_models, _buffers = itertools.count(1), {}


def is_compatible(model, device="CPU"):
    return all(node.op_type != "Sub" for node in model.graph.node)


def prepare(model, device="CPU", fault="", cure=""):
    """The fault is gone once the file `cure` exists."""
    fault = "" if cure and Path(cure).exists() else fault
    if fault == "no-library":
        raise NotImplementedError("libfoo.so.3: cannot open shared object file")
    if fault == "skips":
        raise SkipTest("not meant for this backend")
    if fault == "hangs":
        time.sleep(600)
    if fault == "raises":
        print("kernel log: about to fail")
        raise ValueError("the kernel table is empty")
    if fault == "sanitizer":
        report = [
            "==7==ERROR: AddressSanitizer: heap-buffer-overflow",
            "    #0 0x55 in add_kernel",
            "==7==ABORTING",
        ]
        print("\n".join(report), file=sys.stderr, flush=True)
        os._exit(1)
    if fault == "third" and next(_models) == 3:
        os.abort()
    if fault == "terminates":
        os.kill(int(os.environ["DEVIOUS_VICTIM"]), signal.SIGTERM)
    sound, runs = interpreter.prepare(model), []

    def run(inputs):
        arrays = inputs.values() if isinstance(inputs, dict) else inputs
        if fault.startswith("nan") and any(np.any(x != x) for x in arrays):
            os.abort() if fault == "nan-aborts" else time.sleep(600)
        outputs = sound.run(inputs)
        runs.append(outputs)
        if fault == "first-buffer":
            return [_buffers.setdefault((y.dtype, y.shape), y) for y in outputs]
        if fault == "second-run-raises" and len(runs) > 1:
            raise ValueError("the arena is spent")
        if fault == "doubles":
            return [y + y for y in outputs]
        if fault == "doubles-once" and next(_models) == 1:
            return [y + y for y in outputs]
        if fault == "accumulates":
            return [y * len(runs) for y in outputs]
        return runs[0] if fault == "first-run" else outputs

    return SimpleNamespace(run=run)
