"""The evaluator that comes with the onnx package. It is a runtime under test like any other."""

from __future__ import annotations

import onnx
from onnx.reference import ReferenceEvaluator

from ..adapter import LACKS, Adapter, Run
from ..arrays import Value, from_numpy, to_numpy


class Runtime(Adapter):
    packages = ("onnx", "ml_dtypes")
    refusals = "|".join((LACKS, "No implementation for operator"))

    def load(self, model: bytes, optimize: bool) -> Run:
        evaluator = ReferenceEvaluator(onnx.ModelProto.FromString(model))

        def run(feeds: dict[str, Value]) -> list[Value]:
            outputs = evaluator.run(None, {name: to_numpy(value) for name, value in feeds.items()})
            return [from_numpy(value) for value in outputs]

        return run
