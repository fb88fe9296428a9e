"""Rewrites with ONNX's version converter."""

from __future__ import annotations

import onnx
import onnx.version_converter

from ..adapter import LACKS

# It states a refusal as a failed assertion with a reason.
refusals = (LACKS, "^ConvertError", r"Assertion `.*` failed: (?!.*undefined attribute)")


def rewrite(model: onnx.ModelProto, opset: int) -> onnx.ModelProto:
    if opset > onnx.defs.onnx_opset_version():  # An old release would die of it.
        raise NotImplementedError(f"onnx {onnx.__version__} has no opset {opset}.")
    return onnx.version_converter.convert_version(model, opset)
