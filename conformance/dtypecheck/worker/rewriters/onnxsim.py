"""Rewrites with onnx-simplifier, which folds constants with onnxruntime."""

from __future__ import annotations

from typing import Any, Sequence

import onnx
import onnxsim

from ..adapter import LACKS

__version__ = onnxsim.__version__.lstrip("v")
packages = ("onnxruntime",)
refusals = (LACKS, "Unknown tensor data type")
_STAGES = ("constant_folding", "shape_inference")


def rewrite(model: onnx.ModelProto, **keywords: Any) -> onnx.ModelProto:
    return onnxsim.simplify(model, **keywords)[0]


def passes() -> list[str]:
    return [*onnxsim.onnxsim_cpp2py_export._list_optimizers(), *_STAGES]


def rewrite_without(model: onnx.ModelProto, skipped: Sequence[str]) -> onnx.ModelProto:
    switches = {f"skip_{stage}": stage in skipped for stage in _STAGES}
    return rewrite(model, skipped_optimizers=[name for name in skipped if name not in _STAGES], **switches)
