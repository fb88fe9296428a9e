"""Runs models on MNN, through its converter and its Module API on the CPU."""

# ruff: noqa: E402 (usage reporting is ruled out before the import)

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from ..adapter import LACKS, Adapter, Run, model_file, require_release
from ..arrays import Uncarried, from_numpy
from ..feeding import numpy_inputs
from ..printing import captured_output
from ..wire import ports_of

require_release("MNN", "3.0.0")
# This wrapper of the converter installs a package when it is imported, and reports each conversion.
sys.modules["MNN.tools"] = None  # type: ignore[assignment]

import MNN
from _tools import mnnconvert

_TYPES = {"float32": "float", "int32": "int", "uint8": "uint8", "int8": "int8"}
_HELD_AS_INT32 = ("int64", "bool")


def load(model: bytes | str, outputs: list[str]) -> tuple[Any, list[str], list[str]]:
    """The converter and the module only print their errors, and go on."""
    with model_file(model) as path, model_file(b"") as converted:
        with captured_output() as said:
            mnnconvert(["mnnconvert", "-f", "ONNX", "--modelFile", path, "--MNNModel", converted])
        if "Converted Success" not in said.getvalue():
            raise RuntimeError(said.getvalue())
        module = MNN.nn.load_module_from_file(converted, [], outputs)
    return module, module.get_info()["inputNames"], outputs


def infer(session: tuple[Any, list[str], list[str]], feeds: dict[str, Any]) -> list[Any]:
    module, names, outputs = session
    if not feeds.keys() >= set(names):
        raise RuntimeError("The converted model needs an input that the model does not have.")
    with captured_output() as said:
        results = module.forward([_variable(feeds[name]) for name in names])
        arrays = list(map(_array, results))
    if len(arrays) < len(outputs) or any(array is None for array in arrays):
        raise RuntimeError(said.getvalue() or "The module gave no result.")
    return arrays


def _variable(array: Any) -> Any:
    held = array.astype(np.int32) if array.dtype.name in _HELD_AS_INT32 else array
    if held.dtype.name not in _TYPES or held.dtype == np.int8:
        raise Uncarried(f"The binding takes no {array.dtype} tensors.")
    if held is not array and not np.array_equal(held, array):
        raise Uncarried("The binding takes int64 values only within 32 bits.")
    dtype = getattr(MNN.expr.dtype, _TYPES[held.dtype.name])
    return MNN.expr.const(np.ascontiguousarray(held), list(held.shape), MNN.expr.NCHW, dtype)


def _array(result: Any) -> Any:
    if not result.valid:
        return None
    if result.data_format == MNN.expr.NC4HW4:
        result = MNN.expr.convert(result, MNN.expr.NCHW)
    return np.array(result.read()) if result.size else _empty(result)


def _empty(result: Any) -> Any:
    dtype = next(ours for ours, theirs in _TYPES.items() if result.dtype == getattr(MNN.expr.dtype, theirs))
    return np.empty(result.shape, dtype)


class RuntimeAdapter(Adapter):
    loads_files = True
    packages = ("MNN",)
    refusals = (
        LACKS,
        "These Op Not Support",
        "may be some node is not const",
        "code=2 in onForward",
    )  # 2 is NOT_SUPPORT
    noise = (
        r"(The device supports|Don't has bizCode|Start to |inputTensors|outputTensors)[^\n]*",
        r"ONNX Model (ir|opset) version[^\n]*|Converted Failed!",
        r"\[\d\d:\d\d:\d\d\] \S*:\d+:",
    )

    def load(self, model: bytes, optimize: bool) -> Run:
        ports = ports_of(model)
        for port in (*ports.inputs, *ports.outputs):
            if port.dtype not in (*_TYPES, *_HELD_AS_INT32):
                raise Uncarried(f"The binding has no {port.dtype or 'sequences or optionals'}.")
        session = load(self.path or model, [y.name for y in ports.outputs])
        return lambda feeds: list(map(from_numpy, infer(session, numpy_inputs(feeds, session[1], ports))))
