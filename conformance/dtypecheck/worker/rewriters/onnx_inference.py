"""Runs ONNX's type and shape inference on a model that declares only its inputs."""

from __future__ import annotations

import onnx
import onnx.shape_inference

only_annotates = True


def rewrite(model: onnx.ModelProto) -> onnx.ModelProto:
    del model.graph.value_info[:]
    given = {value.name for value in (*model.graph.input, *model.graph.initializer)}
    for output in model.graph.output:
        if output.name not in given:
            output.ClearField("type")
    return onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True, data_prop=True)
