"""Decides which results the fast tier leaves uncomputed, to become part of their reader's kernel."""

from __future__ import annotations

from collections import Counter
from weakref import WeakKeyDictionary

from ..graphs.loading import Graph
from .expressions import walk
from .ir import Tensor
from .native.launch import is_fast

_FUSABLE: WeakKeyDictionary[Graph, frozenset[str]] = WeakKeyDictionary()


def is_fused(tensor: Tensor, name: str, graph: Graph) -> bool:
    """A loop could be repeated for each of the reader's elements, and a check has to fail at its own node."""
    if tensor.array is not None or not is_fast(tensor.size) or name not in _fusable_names(graph):
        return False
    return not tensor.expr.has_loop and all(node.op != "check" for node in walk([tensor.expr]))


def _fusable_names(graph: Graph) -> frozenset[str]:
    """Returns the names that one node reads, and not from a subgraph, which may run many times."""
    if graph not in _FUSABLE:
        readers = Counter(name for node in graph.nodes for name in node.reads)
        readers.update(port.name for port in graph.outputs)
        plain = (
            node for node in graph.nodes if not any(isinstance(a, Graph) for a in node.attributes.values())
        )
        _FUSABLE[graph] = frozenset(name for node in plain for name in node.inputs if readers[name] == 1)
    return _FUSABLE[graph]
