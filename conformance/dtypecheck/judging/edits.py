"""What the experiments on a failing case share."""

from __future__ import annotations

from typing import Any

from dtypecheck_generators.editing import CaseEditor
from dtypecheck_reference.graphs.loading import Node, load_model


def changed(draft: CaseEditor, **fields: Any) -> CaseEditor:
    """Returns a copy with other values for these fields, such as `later` or `threads`."""
    edited = draft.copy()
    vars(edited).update(fields)
    return edited


def loaded_nodes(draft: CaseEditor) -> list[Node]:
    """Returns the nodes with functions inlined, except those that only store an operand."""
    operands = draft.operands.keys()
    return [node for node in load_model(draft.model).nodes if operands.isdisjoint(node.outputs)]
