"""Changes one or two things in a case, which an optimiser must then leave alone or get right.

A pattern has hundreds of single changes, and any two of them can be joined.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dtypecheck_reference.domains import DEFAULT_DOMAINS
from dtypecheck_reference.errors import ModelError
from dtypecheck_reference.graphs.walking import subgraphs

from ..cases import Question
from .declaring import Neighbour, variation
from .near import roles
from .near.fitting import fit
from .near.operands import broadcast_changes, order_changes, source_changes, value_changes, weight_changes
from .near.opsets import opset_changes
from .near.settings import setting_changes
from .near.shapes import declaration_changes, shape_changes
from .near.views import Change, Shape, ShapeView
from .neighbour_editor import NeighbourEditor

_OLDEST_OPSET = 7  # Earlier opsets broadcast by other rules.
KINDS = (
    shape_changes,
    declaration_changes,
    setting_changes,
    order_changes,
    broadcast_changes,
    value_changes,
    opset_changes,
    source_changes,
    weight_changes,
)


@dataclass(frozen=True)
class _Edit:
    fitted: list[list[Shape | None]]
    changes: tuple[Change, ...]

    def __call__(self, editor: NeighbourEditor) -> None:
        view = ShapeView(editor, self.fitted)
        for change in self.changes:
            change.apply(view)
            fit(view)
        view.drop_unread()


@variation(is_near_miss=True)
def near_misses(question: Question) -> Iterator[Neighbour]:
    if view := view_of(question):
        yield from (neighbour_of(view, change) for kind in KINDS for change in kind(view))


def neighbour_of(view: ShapeView, change: Change) -> Neighbour:
    edit = _Edit([site.fitted for site in view.sites], (change,))
    return Neighbour(change.name, edit, weight=change.weight, opset=change.opset)


def joined(first: Neighbour, second: Neighbour) -> Neighbour:
    """Makes one near miss of two, which are applied in turn."""
    assert isinstance(first.edit, _Edit) and isinstance(second.edit, _Edit)
    edit = _Edit(first.edit.fitted, first.edit.changes + second.edit.changes)
    return Neighbour(f"{first.name},{second.name}", edit, opset=max(first.opset, second.opset))


def view_of(question: Question) -> ShapeView | None:
    """Returns None for a case that has no near misses."""
    try:
        return ShapeView(NeighbourEditor(question, 0)) if _is_plain(question) else None
    except ModelError:  # An optional or an empty sequence lies between its nodes.
        return None


def _is_plain(question: Question) -> bool:
    model = question.model
    return (
        not (question.later or model.functions)
        and all(
            entry.domain in DEFAULT_DOMAINS and entry.version >= _OLDEST_OPSET for entry in model.opset_import
        )
        and all(isinstance(value, np.ndarray) for value in question.feeds.values())
        and any(node.input for node in model.graph.node)
        and not any(node.op_type in roles.UNFORESEEABLE for node in model.graph.node)
        and not any(map(subgraphs, model.graph.node))
    )
