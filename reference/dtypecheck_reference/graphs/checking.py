"""Gets past ONNX's checker the operators that a runtime keeps in the default domain."""

from __future__ import annotations

from collections.abc import Iterable
from copy import deepcopy

import onnx
from onnx import ModelProto

from ..domains import MICROSOFT
from ..vendor.declaring import definitions
from .editing import GraphEditor
from .loading import default_opset
from .walking import nodes_of


def check_model(model: ModelProto) -> None:
    """Runs the full check, which passes over every operator of onnxruntime's own."""
    own = (name for name, definition in definitions().items() if definition.in_default_domain)
    onnx.checker.check_model(in_own_domain(model, own), full_check=True)


def in_own_domain(model: ModelProto, names: Iterable[str]) -> ModelProto:
    """Returns the model for ONNX's checker, which passes over the operators of other domains.

    `names` are those that a tool puts in the default domain for its own runtime.
    """
    own = {name for name in names if not onnx.defs.has(name, default_opset(model))}
    if not any(node.op_type in own for node in nodes_of(model)):
        return model
    editor = GraphEditor(deepcopy(model))
    editor.move_to_domain(own, MICROSOFT)
    return editor.model
