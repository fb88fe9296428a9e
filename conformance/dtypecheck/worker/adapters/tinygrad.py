"""Runs models on tinygrad's ONNX runner, on its CPU device, which compiles with clang."""

from __future__ import annotations

import os
import shutil
import subprocess
from functools import cached_property
from typing import Any

import numpy as np

os.environ["DEV"] = "CPU"  # Looking for other devices may download their firmware.
os.environ["CACHELEVEL"] = "0"  # Its cache of kernels on disk would grow with every case.

from tinygrad import Tensor, dtypes
from tinygrad.nn.onnx import OnnxRunner

from ..adapter import LACKS, Adapter, Run, only_for
from ..arrays import Value, from_numpy, numpy_dtype
from ..feeding import numpy_inputs
from ..wire import ports_of


def load(model: bytes | str) -> Any:
    return OnnxRunner(model if isinstance(model, str) else Tensor(model))


def infer(session: Any, feeds: dict[str, Any]) -> list[Any]:
    results = session(feeds)
    return [_array(results[name]) for name in session.graph_outputs]


def _array(result: Any) -> Any:
    if not isinstance(result, Tensor):
        return result
    if result.dtype == dtypes.bfloat16:
        return _as_bfloat16(result)
    return np.array(result.numpy())


@only_for("narrow")
def _as_bfloat16(result: Any) -> Any:
    """The binding would widen it to float32."""
    return np.array(result.bitcast(dtypes.uint16).numpy()).view(numpy_dtype("bfloat16"))


class RuntimeAdapter(Adapter):
    loads_files = True
    packages = ("tinygrad",)
    refusals = (LACKS, "is not a valid (OnnxDataType|Domain|AttributeType)", "Pillow must be installed")

    def __init__(self, options: dict[str, str]) -> None:
        if not (compiler := shutil.which(os.environ.get("CC", "clang"))):
            raise RuntimeError("tinygrad compiles with clang, which is not on PATH; CC can name another.")
        self.compiler = compiler

    @cached_property
    def has_bfloat16(self) -> bool:
        probe = [self.compiler, "-fsyntax-only", "-x", "c", "-"]
        return not subprocess.run(probe, input=b"__bf16 x;", capture_output=True, check=False).returncode

    def load(self, model: bytes, optimize: bool) -> Run:
        session, ports = load(self.path or model), ports_of(model)
        needs_bfloat16 = any(port.dtype == "bfloat16" for port in (*ports.inputs, *ports.outputs))

        def run(feeds: dict[str, Value]) -> list[Value]:
            try:
                outputs = infer(session, numpy_inputs(feeds, ports.required, ports, ["bfloat16"]))
            except subprocess.CalledProcessError:
                if needs_bfloat16 and not self.has_bfloat16:
                    raise NotImplementedError("This machine's C compiler has no __bf16.") from None
                raise
            return list(map(from_numpy, outputs))

        return run
