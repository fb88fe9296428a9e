"""Runs models on Apache TVM, through the Relax importer and LLVM."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

from ..adapter import LACKS, Adapter, Run
from ..arrays import Uncarried, bit_width, from_numpy
from ..feeding import numpy_inputs
from ..wire import ports_of

_CARRIED = (
    "bfloat16",
    "float8_e4m3fn",
    "float8_e5m2",
    "float8_e4m3fnuz",
    "float8_e5m2fnuz",
    "float8_e8m0fnu",
)


def load(model: bytes) -> tuple[Any, int]:
    proto = onnx.ModelProto.FromString(model)
    count, executable = len(proto.graph.output), tvm.compile(from_onnx(proto), target="llvm")
    return relax.VirtualMachine(executable, tvm.cpu())["main"], count


def infer(session: tuple[Any, int], feeds: dict[str, Any]) -> list[Any]:
    main, count = session
    result = main(*map(tvm.runtime.tensor, feeds.values()))
    return list(map(_array, result if count > 1 else [result]))


def _array(result: Any) -> Any:
    if isinstance(result, tvm.runtime.Tensor):
        if bit_width(str(result.dtype)) < 8:
            raise Uncarried(f"The binding does not unpack {result.dtype} tensors as ONNX does.")
        return result.numpy()
    if type(result).__name__ in ("Shape", "ShapeTuple"):  # how TVM holds a vector of int64 extents
        return np.array(list(result), np.int64)
    return [_array(item) for item in result] if hasattr(result, "__len__") else result


class RuntimeAdapter(Adapter):
    packages = ("apache-tvm", "onnx")
    refusals = (
        LACKS,
        "OpNotImplemented",
        "only applies to",
        "datatype should be one of",
        r"requires the input tensor to have \w+ dtype",
        "Cannot decide m.._value",
        "unknown (dtype|intrinsic)",
        "must be a constant",
        r"dtype.bits % 8 == 0",
        r"MatchesCode\(",
    )
    noise = (
        "(Offending call|Stack trace):.*",
        r'ir\.Op\(span=.*?name="',
        r'", description=.*?support_level=\d+\)',
    )

    def load(self, model: bytes, optimize: bool) -> Run:
        session, ports = load(model), ports_of(model)
        return lambda feeds: list(
            map(from_numpy, infer(session, numpy_inputs(feeds, ports.required, ports, _CARRIED)))
        )
