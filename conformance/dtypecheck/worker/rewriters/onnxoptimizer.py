"""Rewrites with the passes that onnxoptimizer runs by default."""

from __future__ import annotations

from typing import Sequence

import onnx
import onnxoptimizer

from ..adapter import LACKS

refusals = (LACKS, "Unknown tensor data type")


def rewrite(model: onnx.ModelProto) -> onnx.ModelProto:
    return onnxoptimizer.optimize(model)


def passes() -> list[str]:
    return onnxoptimizer.get_fuse_and_elimination_passes()


def rewrite_without(model: onnx.ModelProto, skipped: Sequence[str]) -> onnx.ModelProto:
    return onnxoptimizer.optimize(model, [name for name in passes() if name not in skipped])
