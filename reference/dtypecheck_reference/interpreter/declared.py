"""Lets nodes be as far off as a runtime's documentation or a device's standard declares.

A result that needs this room is `imprecise`, with the declaration's reason. To add a declaration, write a
subclass of `DeclaredAccuracy` and give it a row in `declarations.DECLARATIONS`. An adapter names that row.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from ..allowed import Allowance, Allowed
from ..dtypes import Array
from ..graphs.loading import Graph, Node
from .noise import NOISE


class DeclaredAccuracy:
    """Says how much further off the nodes of one graph may be. Errors are absolute, and None adds nothing."""

    reason = ""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def covers(self, node: Node) -> bool:
        """It is also asked about the nodes that define a vendor's operator."""
        raise NotImplementedError

    def inside(self, node: Node) -> Sequence[DeclaredAccuracy]:
        """Returns what holds only for the nodes that define this vendor's node, which it covers."""
        return ()

    def flushes(self, node: Node) -> bool:
        """Tells whether a node that it covers may take subnormals for zeros, and ignore a zero's sign."""
        return False

    def operand_error(self, node: Node, first: Allowance) -> Array | None:
        return None

    def result_error(self, node: Node, inputs: Sequence[Allowed], result: Allowance) -> Array | None:
        return None


_IN_FORCE: ContextVar[Sequence[DeclaredAccuracy]] = ContextVar("declared accuracy", default=())


@contextmanager
def declared(accuracies: Sequence[DeclaredAccuracy]) -> Iterator[None]:
    """Has evaluations widen their bounds by these errors, or add them to their noise."""
    before = _IN_FORCE.set(accuracies)
    try:
        yield
    finally:
        _IN_FORCE.reset(before)


@contextmanager
def declared_inside(node: Node) -> Iterator[bool]:
    """Adds what is declared for the definition of a vendor's node, and tells whether there is any."""
    added = [inner for one in covering(node) for inner in one.inside(node)]
    with declared([*_IN_FORCE.get(), *added]):
        yield bool(added)


def covering(node: Node) -> Sequence[DeclaredAccuracy]:
    accuracies = _IN_FORCE.get()
    return accuracies and [one for one in accuracies if one.covers(node)]


def with_error(tensor: Allowance, error: Array | None, bounded: bool) -> Allowance:
    if error is None:
        return tensor
    if bounded:
        return tensor.or_declared(error)
    return noise.within(tensor, error) if (noise := NOISE.get()) else tensor
