"""Wraps a module with a function `rewrite(model)` that returns a model."""

from __future__ import annotations

import contextlib
import inspect
from typing import Any, Sequence

import onnx

from .arrays import MalformedValue

_SOURCE_LINES = r"(?:[A-Z]:)?[/\\]\S+\.(?:h|cc|cpp):\d+: "


class Rewriter:
    def __init__(self, tool: Any, options: dict[str, str]) -> None:
        self.tool = tool
        self.skipped = list(filter(None, options.get("skip", "").split("+")))
        self.keywords = {
            key: int(text) if text.isdecimal() else text for key, text in options.items() if key != "skip"
        }
        inspect.signature(tool.rewrite).bind(None, **self.keywords)
        self.refusals = tuple(getattr(tool, "refusals", ()))
        self.noise = (_SOURCE_LINES, *getattr(tool, "noise", ()))
        self.packages = tuple(getattr(tool, "packages", ()))
        self.passes = _passes_of(tool)
        if unknown := [name for name in self.skipped if name not in self.passes]:
            raise ValueError(f"it has no pass called {unknown[0]!r}")

    def description(self) -> dict[str, Any]:
        return {
            "passes": [name for name in self.passes if name not in self.skipped],
            "own_operators": list(getattr(self.tool, "own_operators", ())),
            "only_annotates": bool(getattr(self.tool, "only_annotates", False)),
        }

    def rewrite(self, model: bytes, skipped: Sequence[str]) -> bytes:
        proto, skipped = onnx.ModelProto.FromString(model), [*self.skipped, *skipped]
        is_too_new = _is_too_new(proto)
        try:
            if skipped:
                result = self.tool.rewrite_without(proto, skipped, **self.keywords)
            else:
                result = self.tool.rewrite(proto, **self.keywords)
        except Exception as error:
            if is_too_new:
                raise NotImplementedError(f"The model is newer than onnx {onnx.__version__}") from error
            raise
        if not isinstance(result, onnx.ModelProto):
            raise MalformedValue(
                f"The rewriter returned a value of type {type(result).__name__}, not a model."
            )
        return result.SerializeToString(deterministic=True)


def _is_too_new(model: onnx.ModelProto) -> bool:
    opset = max((entry.version for entry in model.opset_import if entry.domain == ""), default=1)
    return model.ir_version > onnx.IR_VERSION or opset > onnx.defs.onnx_opset_version()


def _passes_of(tool: Any) -> list[str]:
    passes = getattr(tool, "passes", ()) if hasattr(tool, "rewrite_without") else ()
    with contextlib.suppress(ImportError, AttributeError):  # an early release, which cannot list them
        return list(map(str, passes() if callable(passes) else passes))
    return []
