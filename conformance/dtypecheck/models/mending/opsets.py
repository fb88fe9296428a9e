"""Raises a model's opset, so that it has the operators in which a vendor's nodes are defined."""

from __future__ import annotations

from copy import deepcopy

from onnx import ModelProto, version_converter

from dtypecheck_reference.domains import MICROSOFT
from dtypecheck_reference.graphs.editing import GraphEditor
from dtypecheck_reference.graphs.loading import default_opset
from dtypecheck_reference.vendor.declaring import definitions

# What the definitions use of later opsets has function bodies that this one can hold.
DEFINING_OPSET = 21


def with_defining_opset(model: ModelProto) -> ModelProto | None:
    """Returns None if the model has that opset already, or if ONNX's converter cannot convert it."""
    if default_opset(model) >= DEFINING_OPSET:
        return None
    # The converter refuses what the default domain does not have, and passes over other domains.
    misplaced = {name for name, one in definitions().items() if one.in_default_domain}
    editor = GraphEditor(deepcopy(model))
    editor.move_to_domain(misplaced, MICROSOFT)
    try:
        editor = GraphEditor(version_converter.convert_version(editor.model, DEFINING_OPSET))
    except (RuntimeError, version_converter.ConvertError):
        return None
    editor.move_to_domain(misplaced, "", MICROSOFT)
    return editor.model
