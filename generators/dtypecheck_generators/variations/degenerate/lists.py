"""Cuts a node's lists to one element or to none, whether they are attributes, tensors or constant inputs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from dtypecheck_reference.interpreter.traits import sizing_inputs

from ...cases import Question
from ..declaring import Neighbour, variation
from ..graph_edits import tensors_in
from ..neighbour_editor import NeighbourEditor
from .nodes import Site, attribute_of, read_instead, set_attributes, sites_of

_IN_A_GRAPH = 0.1
# The lengths of these follow from a rank, or from a structure that their elements refer to.
_FIXED = (
    "activation", "base_values", "block_shape", "class", "dilations", "image_shape", "kernel_", "leaf_",
    "membership_values", "ngram_", "nodes_", "output_padding", "output_shape", "pads", "pool", "strides",
    "target_", "tree_roots",
)  # fmt: skip
# The text says what an empty list means for these attributes. For others it may also mean the default.
_MAY_BE_EMPTY = ("shape", "stopwords", "value")


@variation()
def short_lists(question: Question) -> Iterator[Neighbour]:
    """Lists of one length go together, as keys and values do. A name has the first of them."""
    sites = sites_of(question)
    for site in sites:
        lists = _lists(site, question)
        for length in sorted({len(one) for one in lists.values()}):
            names = [name for name, one in lists.items() if len(one) == length]
            may_be_empty = all(
                name.startswith(_MAY_BE_EMPTY) or name not in site.signature.attribute_types for name in names
            )
            for count in (count for count in (1, 0)[: 1 + may_be_empty] if count < length):
                name = f"{site.label}.{names[0]}.of-{count}"
                weight = 1 if len(sites) == 1 else _IN_A_GRAPH
                yield Neighbour(name, partial(_cut, site, names, count), weight=weight)


def _lists(site: Site, question: Question) -> dict[str, Any]:
    """Returns the lists by their names in the schema."""
    found = {one.name: attribute_of(site.node, one.name) for one in site.node.attribute}
    tensors = tensors_in(question.operands)
    for position, name in enumerate(site.node.input):
        if position in sizing_inputs(site.op) and name in tensors and tensors[name].dtype.kind == "i":
            found[site.signature.input(position).name] = tensors[name]
    return {
        name: value
        for name, value in found.items()
        if (isinstance(value, list) or np.ndim(value) == 1) and not name.startswith(_FIXED)
    }


def _cut(site: Site, names: Sequence[str], count: int, editor: NeighbourEditor) -> None:
    node, positions = site.node_in(editor), {one.name: n for n, one in enumerate(site.signature.inputs)}
    for name in names:
        if name in site.signature.attribute_types:
            set_attributes(site, node, editor.opsets, **{name: attribute_of(node, name)[:count]})
        else:
            read_instead(editor, node, positions[name], editor.tensors[node.input[positions[name]]][:count])
    editor.prune()
