"""Returns the optimised model that onnxruntime saves for later sessions."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any, Sequence

import onnx
import onnxruntime as ort

from ..adapters.onnxruntime import RuntimeAdapter
from ..adapters.ort_passes import PASSES

noise = RuntimeAdapter.noise
# It puts these in the default domain, at opsets that do not have them.
own_operators = ("LayerNormalization", "SimplifiedLayerNormalization")
passes = PASSES


def rewrite(model: onnx.ModelProto, optimize: str = "basic", **keywords: Any) -> onnx.ModelProto:
    def load(level: str, path: str = "") -> None:
        options = ort.SessionOptions()
        options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, level)
        options.optimized_model_filepath, options.intra_op_num_threads = path, 1
        options.log_severity_level = 4
        ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"], **keywords)

    try:
        load("ORT_DISABLE_ALL")
    except Exception as error:  # no fault of the optimiser
        raise NotImplementedError(f"It does not load the model unoptimised either: {error}") from None
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "optimized.onnx"))
        load(f"ORT_ENABLE_{optimize.upper()}", path)
        return onnx.load(path)


def rewrite_without(model: onnx.ModelProto, skipped: Sequence[str], **options: str) -> onnx.ModelProto:
    return rewrite(model, disabled_optimizers=set(skipped), **options)
