"""tract. It reads a model from a file, and takes its inputs by position."""

from __future__ import annotations

import re
from typing import Any

import tract

from ..adapter import LACKS, Adapter, Run, model_file
from ..arrays import Value, from_numpy
from ..feeding import numpy_inputs
from ..wire import ports_of


class Runtime(Adapter):
    packages = ("tract",)
    refusals = (
        LACKS,
        "Unknown DatumType",
        "unknown ONNX TensorProto.DataType",
        "has no type value",
        "is not a number",
        r"(?i:(expect|need|must).{0,40}(const|determined))",
        "input is variable",
        "Params are not const",
        "can not be typed",
        "Unknown scatter reduction",
    )

    def __init__(self, options: dict[str, str]) -> None:
        self.importer = tract.onnx()

    def load(self, model: bytes, optimize: bool) -> Run:
        with model_file(model) as path:
            imported = self.importer.load(path)
        names = [imported.input_name(index) for index in range(imported.input_count())]
        runnable = imported.into_model().into_runnable()
        ports = ports_of(model)

        def run(feeds: dict[str, Value]) -> list[Value]:
            return [_value(output) for output in runnable.run(numpy_inputs(feeds, names, ports))]

        return run

    def message(self, error: BaseException) -> str:
        """The root cause, which tract puts last, and then the step that met it."""
        first, *causes = re.split(r"\s*\n\s*(?:\d+: )?", str(error).strip())
        return f"{causes[-1]} ({first[:120]})" if causes else super().message(error)


def _value(output: Any) -> Value:
    try:
        return from_numpy(output.to_numpy())
    except tract.TractError as error:
        if "TDim" not in str(error):
            raise
    # TDim is tract's name for an int64 that may be an extent.
    return from_numpy(output.convert_to(tract.DatumType.I64).to_numpy())
