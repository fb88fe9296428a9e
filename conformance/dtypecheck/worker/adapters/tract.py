"""Runs models on tract, which reads a model from a file and takes its inputs by position."""

from __future__ import annotations

import re
from typing import Any

import tract

from ..adapter import LACKS, Adapter, Run, model_file
from ..arrays import from_numpy
from ..feeding import numpy_inputs
from ..wire import ports_of

_IMPORTER = tract.onnx()


def load(model: bytes | str) -> tuple[Any, list[str]]:
    with model_file(model) as path:
        imported = _IMPORTER.load(path)
    names = [imported.input_name(index) for index in range(imported.input_count())]
    return imported.into_model().into_runnable(), names


def infer(session: tuple[Any, list[str]], feeds: dict[str, Any]) -> list[Any]:
    runnable, names = session
    return list(map(_array, runnable.run([feeds[name] for name in names if name in feeds])))


def _array(output: Any) -> Any:
    """TDim is tract's name for an int64 that may be an extent."""
    try:
        return output.to_numpy()
    except tract.TractError as error:
        if "TDim" not in str(error):
            raise
    return output.convert_to(tract.DatumType.I64).to_numpy()


class RuntimeAdapter(Adapter):
    loads_files = True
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

    def load(self, model: bytes, optimize: bool) -> Run:
        session, ports = load(self.path or model), ports_of(model)
        return lambda feeds: list(map(from_numpy, infer(session, numpy_inputs(feeds, session[1], ports))))

    def message(self, error: BaseException) -> str:
        """Gives the root cause, which tract puts last, and then the step that met it."""
        first, *causes = re.split(r"\s*\n\s*(?:\d+: )?", str(error).strip())
        return f"{causes[-1]} ({first[:120]})" if causes else super().message(error)
