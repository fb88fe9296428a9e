"""Runs models on tract, which reads a model from a file and takes its inputs by position."""

from __future__ import annotations

import ctypes
import re
from typing import Any

import numpy as np
import tract

from ..adapter import LACKS, Adapter, Run, model_file, only_for
from ..arrays import Uncarried, Value, from_numpy
from ..feeding import numpy_inputs
from ..wire import ports_of

_IMPORTER = tract.onnx()
_IS_OLD = not hasattr(_IMPORTER, "load")  # before 0.23


def load(model: bytes | str, old_binding: bool = False) -> tuple[Any, list[str]]:
    with model_file(model) as path:
        imported = (_IMPORTER.model_for_path if old_binding else _IMPORTER.load)(path)
    names = [imported.input_name(index) for index in range(imported.input_count())]
    optimized = imported.into_optimized() if old_binding else imported.into_model()
    return optimized.into_runnable(), names


def infer(session: tuple[Any, list[str]], feeds: dict[str, Any]) -> list[Any]:
    runnable, names = session
    outputs = runnable.run([feeds[name] for name in names if name in feeds])
    if _IS_OLD:
        return list(map(_from_memory, outputs))
    return list(map(_array, outputs))


@only_for("old_binding")
def _from_memory(output: Any) -> Any:
    """The old binding reads every output as float32, so its library is asked for the type and the bytes."""
    library = tract.value.lib
    inspect = getattr(library, "tract_value_as_bytes", None) or library.tract_value_inspect
    code, rank, data = ctypes.c_uint32(), ctypes.c_size_t(), ctypes.c_void_p()
    extents = ctypes.POINTER(ctypes.c_size_t)()
    tract.value.check(inspect(output.ptr, *map(ctypes.byref, (code, rank, extents, data))))
    array = np.empty(extents[: rank.value], f"{'buif'[code.value >> 4]}{code.value & 15}")
    ctypes.memmove(array.ctypes.data, data, array.nbytes)
    return array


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
        "needs fixed inputs",
        "Params are not const",
        "can not be typed",
        "Unknown scatter reduction",
    )

    def __init__(self, options: dict[str, str]) -> None:
        scalar = (tract.Value if _IS_OLD else tract.Tensor).from_numpy(np.zeros((), np.float32))
        self.takes_scalars = (_from_memory if _IS_OLD else _array)(scalar).ndim == 0

    def settings(self) -> dict[str, Any]:
        return {"old_binding": True} if _IS_OLD else {}

    def load(self, model: bytes, optimize: bool) -> Run:
        session, ports = load(self.path or model, _IS_OLD), ports_of(model)

        def run(feeds: dict[str, Value]) -> list[Value]:
            arrays = numpy_inputs(feeds, session[1], ports)
            if not self.takes_scalars and any(array.ndim == 0 for array in arrays.values()):
                raise Uncarried("The binding turns a scalar into a vector.")
            return list(map(from_numpy, infer(session, arrays)))

        return run

    def message(self, error: BaseException) -> str:
        """Gives the root cause, which tract puts last, and then the step that met it."""
        first, *causes = re.split(r"\s*\n\s*(?:\d+: )?", str(error).strip())
        return f"{causes[-1]} ({first[:120]})" if causes else super().message(error)
