"""Runs models on the evaluator that comes with the onnx package.

It is a runtime under test like any other.
"""

from __future__ import annotations

from typing import Any

import onnx
from onnx.reference import ReferenceEvaluator

from ..adapter import LACKS, Adapter, Run, only_for
from ..arrays import NARROW, Uncarried, Value, from_numpy, to_numpy
from ..wire import ports_of

_HAS_ML_DTYPES = tuple(map(int, onnx.__version__.split(".")[:2])) >= (1, 19)


def load(model: bytes) -> tuple[Any, Any]:
    proto = onnx.ModelProto.FromString(model)
    return ReferenceEvaluator(proto), proto.graph.output


def infer(session: tuple[Any, Any], feeds: dict[str, Any]) -> list[Any]:
    evaluator, ports = session
    outputs = evaluator.run(None, feeds)
    if any(port.type.HasField("optional_type") for port in ports):
        return [_unwrapped(value, port.type) for value, port in zip(outputs, ports)]
    return list(outputs)


@only_for("optionals")
def _unwrapped(value: Any, declared: onnx.TypeProto) -> Any:
    """The evaluator holds some optionals as a list of their one content."""
    if not (declared.HasField("optional_type") and isinstance(value, list) and len(value) == 1):
        return value
    is_the_sequence = declared.optional_type.elem_type.HasField("sequence_type") and hasattr(
        value[0], "dtype"
    )
    return value if is_the_sequence else value[0]


class RuntimeAdapter(Adapter):
    carries_maps = True
    packages = ("onnx", "ml_dtypes")
    refusals = (LACKS, "No implementation for operator", "Unknown activation function")

    def load(self, model: bytes, optimize: bool) -> Run:
        session, ports = load(model), ports_of(model)
        if not _HAS_ML_DTYPES and any(port.dtype in NARROW for port in (*ports.inputs, *ports.outputs)):
            raise Uncarried("This release holds narrow types in arrays of other types.")

        def run(feeds: dict[str, Value]) -> list[Value]:
            outputs = infer(session, {name: to_numpy(value) for name, value in feeds.items()})
            return list(map(from_numpy, outputs))

        return run
