"""Runs ONNX's checker, which does not know the operators that onnxruntime keeps in the default domain."""

from __future__ import annotations

from copy import deepcopy

import onnx
from onnx import ModelProto, NodeProto

from ..domains import MICROSOFT, domain_of, imported
from ..vendor.declaring import definitions
from .walking import nodes_of


def check_model(model: ModelProto, *, full_check: bool = True) -> None:
    """Raises as onnx does. It passes over those operators, as it does over any of a vendor's domain."""
    opsets = imported(model.opset_import)

    def is_misplaced(node: NodeProto) -> bool:
        definition = None if domain_of(node.domain) else definitions().get(node.op_type)
        is_own = definition is not None and definition.in_default_domain
        return is_own and not onnx.defs.has(node.op_type, opsets.get("", 1))

    if any(map(is_misplaced, nodes_of(model))):
        model = deepcopy(model)
        for node in filter(is_misplaced, nodes_of(model)):
            node.domain = MICROSOFT
        if MICROSOFT not in opsets:
            model.opset_import.add(domain=MICROSOFT, version=1)
    onnx.checker.check_model(model, full_check=full_check)
