"""Rewrites with the fusions of onnxruntime's optimiser for transformers, which are written in Python."""

from __future__ import annotations

import logging
import os
import tempfile
from pathlib import Path

import onnx
from onnxruntime.transformers.optimizer import MODEL_TYPES, optimize_by_fusion

from .onnxruntime_offline import own_operators

__all__ = ["own_operators", "rewrite"]


def rewrite(model: onnx.ModelProto, model_type: str = "bert") -> onnx.ModelProto:
    if model_type not in MODEL_TYPES:  # The optimiser would return the model as it is, and so pass.
        raise ValueError(f"model_type is one of {', '.join(MODEL_TYPES)}, not {model_type!r}")
    logging.disable(logging.WARNING)
    before = Path.cwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)  # Where its shape inference fails, it leaves a model in the working folder.
        try:
            # Only saving imports its domain.
            optimize_by_fusion(model, model_type).save_model_to_file("optimized.onnx")
            return onnx.load("optimized.onnx")
        finally:
            os.chdir(before)
