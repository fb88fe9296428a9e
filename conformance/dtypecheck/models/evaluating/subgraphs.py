"""Lifts out a subgraph as a graph of its own: the branch that is taken, or a body's first iteration."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from dtypecheck_reference.graphs.lifting import first_run
from dtypecheck_reference.graphs.loading import Graph
from dtypecheck_reference.tensors import Value

from ..structure.foreign import standard_op
from .indexed_graph import IndexedGraph


def first_subgraph_run(
    indexed: IndexedGraph, index: int, values: Mapping[str, Value]
) -> tuple[Graph, dict[str, Value]] | None:
    """Returns the graph and its inputs, the outer values that it reads among them, or None if none runs."""
    node = indexed.nodes[index]
    # A value cannot tell whether it is wrapped in an optional.
    if standard_op(node) not in ("If", "Loop", "Scan") or indexed.has_optionals:
        return None
    try:
        if (found := first_run(node.proto, values)) is None:
            return None
        body, inputs = node.attributes[found[0]], found[1]
    except (AttributeError, LookupError, TypeError, ValueError):  # The node is refused later.
        return None
    if len(inputs) != len(body.inputs):
        return None
    outer = {name: values[name] for name in body.outer_names}
    fixed = {name: x for name, x in outer.items() if isinstance(x, np.ndarray) and indexed.is_fixed(name, x)}
    inputs |= {name: x for name, x in outer.items() if name not in fixed}
    return replace(body, initializers={**fixed, **body.initializers}), inputs
