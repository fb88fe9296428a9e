"""Cutting some nodes out of a model, as a case of their own on the interpreter's inputs."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np
from onnx import ValueInfoProto

from dtypecheck_generators.builder import Arrival, Builder, declare
from dtypecheck_generators.cases import Question
from dtypecheck_reference.feeds import type_of
from dtypecheck_reference.graphs.loading import Graph, Node
from dtypecheck_reference.signatures import ValueType
from dtypecheck_reference.tensors import Value

from ..judging.deferred import Margins
from ..judging.node_cases import opsets_for
from .axes import Shape
from .foreign import ForeignNode, with_inner_nodes
from .slabs import Piece

SHORT_GRAPH = 12  # up to this many nodes, bounds carry through
_LARGEST_FOLDED = 64


def is_short(nodes: Iterable[Node]) -> bool:
    return sum(node.op != "Constant" for node in nodes) <= SHORT_GRAPH


class Anatomy:
    """How a graph's nodes hang together. A node is named by its position."""

    def __init__(self, graph: Graph, fed: Collection[str]) -> None:
        self.graph, self.fed = graph, fed
        self.nodes = graph.nodes
        self.producers = {
            name: index for index, node in enumerate(graph.nodes) for name in node.outputs if name
        }
        self.constants = set(graph.initializers) - set(fed)
        self.constants |= {node.outputs[0] for node in graph.nodes if node.op == "Constant"}
        self.invalid: dict[
            int, str
        ] = {}  # the nodes found to break the spec in a way that runtimes take, and how

    def is_judged(self, index: int) -> bool:
        return index not in self.invalid and not isinstance(self.nodes[index], ForeignNode)

    @property
    def unjudged(self) -> set[int]:
        return {index for index in range(len(self.nodes)) if not self.is_judged(index)}

    def has_long_branches(self, index: int) -> bool:
        """Such an If, as around a merged decoder, is judged by the nodes of its branch only."""
        node = self.nodes[index]
        return node.op == "If" and not is_short(with_inner_nodes(node))

    def can_be_cut(self, index: int) -> bool:
        return self.is_judged(index) and not self.has_long_branches(index)

    @cached_property
    def static(self) -> set[str]:
        """What follows from constants and shapes alone, so that a compiler knows it before the run."""
        names = set(self.constants)
        for node in self.nodes:
            if node.op in ("Shape", "Size") or names.issuperset(node.reads):
                names.update(node.outputs)
        return names

    @cached_property
    def readers(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for index, node in enumerate(self.nodes):
            for name in node.reads:
                found.setdefault(name, []).append(index)
        return found

    def window(self, last: int, size: int) -> tuple[int, ...]:
        """That node and its nearest ancestors, short of foreign ones and those that compute constants."""
        chosen = [last]
        for index in chosen:
            for name in self.nodes[index].reads:
                parent = self.producers.get(name)
                if (
                    parent is not None
                    and parent not in chosen
                    and name not in self.static
                    and self.can_be_cut(parent)
                    and len(chosen) < size
                ):
                    chosen.append(parent)
        return tuple(sorted(chosen))

    def ancestry(self, last: int) -> set[int]:
        """That node and all that it depends on."""
        found = {last}
        for index in range(last, -1, -1):
            if index in found:
                found.update(
                    self.producers[name] for name in self.nodes[index].reads if name in self.producers
                )
        return found

    def boundary(self, indices: Iterable[int]) -> list[str]:
        """The names that these nodes read from outside."""
        nodes = [self.nodes[index] for index in indices]
        inside = {name for node in nodes for name in node.outputs}
        return list(dict.fromkeys(name for node in nodes for name in node.reads if name not in inside))

    def outputs(self, index: int) -> list[str]:
        return [name for name in self.nodes[index].outputs if name]

    def cut(
        self,
        indices: Sequence[int],
        values: Mapping[str, Value],
        shapes: Mapping[str, Shape] | None = None,
        known: Mapping[str, Margins] = {},
    ) -> Question | None:
        """Only the last node's outputs are exposed. `shapes` has those of the tensors between the nodes.

        None if a type at the boundary cannot be told, or if bounds cannot be carried through.
        """
        builder, names = self._builder(indices, values), self.outputs(indices[-1])
        if builder is None or self._may_give_an_optional(indices[-1]):
            return None
        piece = Piece([self.nodes[index] for index in indices], values, shapes)
        if len(indices) > 1 and not piece.can_carry_bounds(names):
            return None
        return builder.finish_with(names, piece.allowed(names, known=known))

    def cut_unjudged(
        self,
        indices: Sequence[int],
        values: Mapping[str, Value],
        types: Mapping[str, ValueType],
        shapes: Mapping[str, Shape] | None = None,
    ) -> Question | None:
        """As `cut`, without the interpreter, so the nodes may be foreign. An output's type may be unknown."""
        builder = self._builder(indices, values)
        ports = [ValueInfoProto(name=name) for name in self.outputs(indices[-1])]
        for port in ports:
            if port.name in types:
                shape = shapes.get(port.name) if shapes else None
                declare(port, port.name, types[port.name], None if shape is None else [None] * len(shape))
        return None if builder is None else builder.finish_unjudged(ports)

    def cut_as(self, index: int, values: Mapping[str, Value]) -> Question | None:
        """Cuts one node out without judging it. Its outputs are declared as `values` has them."""
        names = self.outputs(index)
        types = {name: kind for name in names if (kind := type_of(values[name]))}
        shapes = {name: x.shape for name in names if isinstance(x := values[name], np.ndarray)}
        return self.cut_unjudged([index], values, types, shapes)

    def _builder(self, indices: Sequence[int], values: Mapping[str, Value]) -> Builder | None:
        nodes = [self.nodes[index] for index in indices]
        builder = Builder(opsets_for(nodes))
        optionals = {port.name: port.type for port in self.graph.inputs if port.type and port.type.optional}
        for name in self.boundary(indices):
            value = values[name]
            kind = optionals.get(name) or type_of(value)
            if kind is None or (name in self.producers and self._may_give_an_optional(self.producers[name])):
                return None
            builder.operand(
                value, Arrival.INITIALIZER if self.is_fixed(name, value) else Arrival.FED, name, kind
            )
        builder.model.graph.node.extend(node.proto for node in nodes)
        return builder

    def is_fixed(self, name: str, value: Value) -> bool:
        """Whether a piece gets it as an initializer."""
        is_small = isinstance(value, np.ndarray) and value.size <= _LARGEST_FOLDED
        return name in self.constants or (is_small and name in self.static)

    def _may_give_an_optional(self, index: int) -> bool:
        """An optional with content looks like that content, so the values cannot tell."""
        return self.has_optionals and self.nodes[index].op in ("Optional", "Identity", "If", "Loop")

    @cached_property
    def has_optionals(self) -> bool:
        declared = any(port.type and port.type.optional for port in self.graph.inputs)
        return declared or any(node.op == "Optional" for node in self.graph.walk())
