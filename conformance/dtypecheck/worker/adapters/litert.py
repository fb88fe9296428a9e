"""Runs models on LiteRT, once onnx2tf has converted them, with its default converter and without onnxsim."""

# ruff: noqa: E402 (downloads and usage reporting are ruled out before the import)

from __future__ import annotations

import contextlib
import io
import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from ..adapter import LACKS, Adapter, Run, require_release
from ..arrays import Uncarried, from_numpy
from ..feeding import numpy_inputs
from ..wire import ports_of

require_release("onnx2tf", "2.4.3")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["TQDM_DISABLE"] = "1"

import onnx
from ai_edge_litert.interpreter import Interpreter
from onnx2tf.onnx2tf import convert


def load(model: bytes) -> tuple[Any, Any]:
    """onnx2tf gets the model and never its file, which it would overwrite."""
    graph = onnx.ModelProto.FromString(model).graph
    with tempfile.TemporaryDirectory(prefix="dtypecheck-") as folder, contextlib.redirect_stdout(
        io.StringIO()
    ):
        convert(
            onnx_graph=onnx.ModelProto.FromString(model),
            output_folder_path=folder,
            keep_shape_absolutely_input_names=[_name(x.name) for x in graph.input],
            not_use_onnxsim=True,
            verbosity="error",
        )
        return Interpreter(model_content=Path(folder, "model_float32.tflite").read_bytes()), graph.output


def infer(session: tuple[Any, Any], feeds: dict[str, Any]) -> list[Any]:
    """onnx2tf makes a vector of each scalar."""
    interpreter, ports = session
    named = {_name(name): np.atleast_1d(x) for name, x in feeds.items()}
    inputs = [(slot, named[slot["name"]]) for slot in interpreter.get_input_details()]
    for slot, array in inputs:
        if array.dtype != slot["dtype"]:
            raise Uncarried(f"The converted model takes no {array.dtype} tensors.")
        if array.shape != tuple(slot["shape"]):
            interpreter.resize_tensor_input(slot["index"], array.shape)
    interpreter.allocate_tensors()
    for slot, array in inputs:
        interpreter.set_tensor(slot["index"], array)
    interpreter.invoke()
    results = [interpreter.get_tensor(slot["index"]) for slot in interpreter.get_output_details()]
    return [_in_onnx_layout(array, y.type.tensor_type.shape.dim) for array, y in zip(results, ports)]


def _name(name: str) -> str:
    return name.replace(":", "__")


def _in_onnx_layout(array: Any, dims: Any) -> Any:
    """An output may have its channels last, and only its shape tells."""
    if not dims and array.shape == (1,):
        return array.reshape(())
    if array.ndim < 3 or array.ndim != len(dims):
        return array
    moved = np.moveaxis(array, -1, 1)
    fits, fits_moved = (
        all(n == dim.dim_value or not dim.HasField("dim_value") for n, dim in zip(x.shape, dims))
        for x in (array, moved)
    )
    if fits and fits_moved and (array.shape, array.tobytes()) != (moved.shape, moved.tobytes()):
        raise Uncarried("onnx2tf may have put an output's channels last, and its shape does not tell.")
    return moved if fits_moved else array


class RuntimeAdapter(Adapter):
    packages = ("onnx2tf", "ai-edge-litert", "onnx")
    refusals = (LACKS, "NodeValidationError", "unresolved custom op", r"type == kTfLite\w+ \|\|")
    noise = (r"tensorflow/lite/\S+:\d+", r"tflite/\S+:\d+", r"\x1b\[[\d;]*m")

    def load(self, model: bytes, optimize: bool) -> Run:
        ports = ports_of(model)
        for port in (*ports.inputs, *ports.outputs):
            if port.dtype in ("", "string", "float16"):  # The last is converted to float32.
                raise Uncarried(
                    f"The converted model has no {port.dtype or 'sequences or optionals'} to pass."
                )
        session = load(model)
        return lambda feeds: list(map(from_numpy, infer(session, numpy_inputs(feeds, ports.required, ports))))
