"""Gives a gather or a scatter more indices than its data has places, or one, or none."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from dtypecheck_reference.interpreter.traits import has_trait
from dtypecheck_reference.traits import Trait

from ...cases import Question
from ..declaring import Neighbour, variation
from ..graph_edits import tensors_in
from ..near.views import require
from ..neighbour_editor import NeighbourEditor
from .nodes import Site, attribute_of, read_instead, sites_of

_FIRST_WITH_REDUCTION = 16


@variation()
def index_counts(question: Question) -> Iterator[Neighbour]:
    """Indices are repeated together with their updates, so the order of the writes does not matter."""
    sites, tensors = sites_of(question), tensors_in(question.operands)
    for site in (site for site in sites if has_trait(site.op, Trait.GATHERS | Trait.SCATTERS)):
        if not all(name in tensors for name in site.node.input[1:]):
            continue
        indices = tensors[site.node.input[1]]
        if indices.size and (axis := _counting_axis(site, indices.ndim)) is not None:
            kinds = ("none", "one", "longer", "longer-and-equal")[: 4 if _may_repeat(site) else 2]
            reduction = attribute_of(site.node, "reduction", b"").decode()
            for kind in kinds:
                name = f"{site.label}.{reduction}{'-' if reduction else ''}index-count={kind}"
                yield Neighbour(name, partial(_edit, site, axis, kind), weight=1 if len(sites) == 1 else 0.4)


def _counting_axis(site: Site, rank: int) -> int | None:
    """Returns the axis of the indices, and of the updates, whose extent is free."""
    if has_trait(site.op, Trait.TUPLE_INDICES):
        axis = attribute_of(site.node, "batch_dims", 0)
        return axis if axis < rank - 1 else None
    if not rank:
        return None
    return 0 if site.op == "Gather" else attribute_of(site.node, "axis", 0) % rank


def _may_repeat(site: Site) -> bool:
    """Without a reduction, ScatterND asks for distinct indices, and ScatterElements does from version 16."""
    if has_trait(site.op, Trait.GATHERS) or attribute_of(site.node, "reduction", b"none") != b"none":
        return True
    return not has_trait(site.op, Trait.TUPLE_INDICES) and site.signature.version < _FIRST_WITH_REDUCTION


def _edit(site: Site, axis: int, kind: str, editor: NeighbourEditor) -> None:
    node, tensors = site.node_in(editor), editor.tensors
    data, own = np.asarray(editor.values()[node.input[0]]), tensors[node.input[1]].shape[axis]
    require(data.size)
    extent = (
        data.size if has_trait(site.op, Trait.TUPLE_INDICES) else data.shape[attribute_of(node, "axis", 0)]
    )
    count = {"none": 0, "one": 1}.get(kind, max(extent, own) + 2)
    picked = np.arange(count, dtype=np.int64) % (1 if kind == "longer-and-equal" else own)
    for position in range(1, len(node.input)):
        read_instead(editor, node, position, tensors[node.input[position]].take(picked, axis))
    editor.prune()
