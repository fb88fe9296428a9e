"""onnxruntime's converter from float32 to float16. Inputs and outputs keep their types."""

from __future__ import annotations

import onnx
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel

computes_float32_in = "float16"


def rewrite(model: onnx.ModelProto) -> onnx.ModelProto:
    converted = OnnxModel(convert_float_to_float16(model, keep_io_types=True))
    converted.topological_sort()  # it appends its casts, and leaves the sorting to whoever saves the model
    return converted.model
