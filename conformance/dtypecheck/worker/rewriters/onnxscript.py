"""Rewrites with onnxscript's optimiser, which PyTorch's exporter runs."""

from __future__ import annotations

import contextlib
import sys
from typing import Any, Sequence
from unittest import mock

import onnx
import onnxscript.optimizer

from ..adapter import LACKS

refusals = (LACKS,)
noise = (r"^(?:Pass|Serde)Error: .*\((?=\w+Error: )", r"\)+$")  # all but the first cause


def rewrite(model: onnx.ModelProto, inline: str = "on") -> onnx.ModelProto:
    keywords = {"inline": False} if inline == "off" else {}
    return onnxscript.optimizer.optimize(model, **keywords) or model  # early releases work in place


def passes() -> list[str]:
    return [*_rules(), *_pass_classes()]


def rewrite_without(model: onnx.ModelProto, skipped: Sequence[str], **options: str) -> onnx.ModelProto:
    """The optimiser has no switch for this, so its parts are replaced for the length of the call."""

    def idle(self: Any, model: Any) -> Any:
        return onnxscript.ir.passes.PassResult(model, modified=False)

    with contextlib.ExitStack() as stack:
        for name, rule in _rules().items():
            if name in skipped:
                stack.enter_context(mock.patch.object(rule, "try_rewrite", lambda *_, **__: None))
        for name, kind in _pass_classes().items():
            if name in skipped:
                stack.enter_context(mock.patch.object(kind, "call", idle))
        return rewrite(model, **options)


def _rules() -> dict[str, Any]:
    """Not every rule has a name, so the variable that holds it serves as one."""
    defaults = getattr(sys.modules.get("onnxscript.rewriter"), "_DEFAULT_REWRITE_RULES", ())
    names = {id(value): name for name, value in _definitions("onnxscript.rewriter.") if name != "rule"}
    labels = [names.get(id(rule)) or rule.name or "rule" for rule in defaults]
    return {
        f"{label}_{labels[:at].count(label) + 1}" if label in labels[:at] else label: rule
        for at, (label, rule) in enumerate(zip(labels, defaults))
    }


def _pass_classes() -> dict[str, Any]:
    return {
        name: value
        for name, value in _definitions(("onnxscript.optimizer.", "onnx_ir.passes.common"))
        if name.endswith("Pass") and isinstance(value, type) and "call" in vars(value)
    }


def _definitions(prefix: str | tuple[str, ...]) -> list[tuple[str, Any]]:
    modules = [module for name, module in sys.modules.items() if name.startswith(prefix)]
    return [item for module in modules for item in vars(module).items()]
