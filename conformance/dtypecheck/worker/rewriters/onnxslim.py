"""Rewrites with onnxslim, which folds constants with onnxruntime."""

from __future__ import annotations

from typing import Any, Sequence

import onnx
import onnxslim

from ..adapter import LACKS

packages = ("onnxruntime",)
refusals = (LACKS,)


def rewrite(model: onnx.ModelProto, **keywords: Any) -> onnx.ModelProto:
    return onnxslim.slim(model, **keywords)


def passes() -> list[str]:
    from onnxslim.core.optimization import OptimizationSettings
    from onnxslim.core.pattern.registry import DEFAULT_FUSION_PATTERNS

    stages = OptimizationSettings.keys()
    return [*DEFAULT_FUSION_PATTERNS, *(stage for stage in stages if stage != "graph_fusion")]


def rewrite_without(model: onnx.ModelProto, skipped: Sequence[str]) -> onnx.ModelProto:
    from onnxslim.core.pattern.registry import DEFAULT_FUSION_PATTERNS

    patterns = [name for name in skipped if name in DEFAULT_FUSION_PATTERNS]
    stages = [name for name in skipped if name not in patterns]
    return rewrite(model, skip_fusion_patterns=patterns, skip_optimizations=stages)
