"""Cuts a few nodes out of a model, as a case of their own on the interpreter's inputs."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np

from dtypecheck_generators.cases import Question
from dtypecheck_generators.editing import Arrival, CaseEditor, UnknownType
from dtypecheck_reference.feeds import type_of
from dtypecheck_reference.graphs.index import GraphIndex
from dtypecheck_reference.graphs.loading import Graph, Node
from dtypecheck_reference.graphs.protos import declare
from dtypecheck_reference.interpreter.traits import has_trait
from dtypecheck_reference.mapping.maps import in_row_order
from dtypecheck_reference.nesting import each
from dtypecheck_reference.signatures import ValueType
from dtypecheck_reference.tensors import Value
from dtypecheck_reference.traits import Trait

from ...judging.outputs.deferred import PassMargins
from ..structure.axes import Shape
from ..structure.foreign import ForeignNode, with_inner_nodes
from .slabs import SlabEvaluator

SHORT_GRAPH = 12  # Bounds carry through up to this many nodes.
_LARGEST_FOLDED = 64


def is_short(nodes: Iterable[Node]) -> bool:
    return sum(node.op != "Constant" for node in nodes) <= SHORT_GRAPH


class IndexedGraph(GraphIndex):
    """Indexes a loaded graph, and knows which of its nodes can be cut out and judged."""

    def __init__(self, graph: Graph, fed: Collection[str]) -> None:
        super().__init__(node.proto for node in graph.nodes)
        self.graph, self.fed, self.nodes = graph, fed, graph.nodes
        self.constants = set(graph.initializers) - set(fed)
        self.constants |= {node.outputs[0] for node in graph.nodes if node.op == "Constant"}
        # This says how a node breaks the spec, for the invalid nodes that runtimes take.
        self.invalid: dict[int, str] = {}
        # This says what is not known of a vendor's node, where that shows only once it has its inputs.
        self.unknown: dict[int, str] = {}

    def is_judged(self, index: int) -> bool:
        return not (
            index in self.invalid or index in self.unknown or isinstance(self.nodes[index], ForeignNode)
        )

    @property
    def unjudged(self) -> set[int]:
        return {index for index in range(len(self.nodes)) if not self.is_judged(index)}

    def has_long_branches(self, index: int) -> bool:
        """Tells whether the node is an If, as around a merged decoder, that is judged only by its nodes."""
        node = self.nodes[index]
        return node.op == "If" and not is_short(with_inner_nodes(node))

    def can_be_cut(self, index: int) -> bool:
        return self.is_judged(index) and not self.has_long_branches(index)

    @cached_property
    def static(self) -> set[str]:
        """These names follow from constants and shapes alone, so a compiler knows them before the run."""
        names = set(self.constants)
        for node in self.nodes:
            if has_trait(node.op, Trait.MEASURES) or names.issuperset(node.reads):
                names.update(node.outputs)
        return names

    def window(self, last: int, size: int) -> tuple[int, ...]:
        """Returns that node and its nearest ancestors, except foreign ones and those with static results."""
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

    def cut(
        self,
        indices: Sequence[int],
        values: Mapping[str, Value],
        shapes: Mapping[str, Shape] | None = None,
        known: Mapping[str, PassMargins] = {},
    ) -> Question | None:
        """Makes a model of these nodes that puts out only the last one's results, with their bounds.

        `shapes` has those of the tensors between the nodes. It returns None if a type at the boundary cannot
        be told, or if bounds cannot be carried through.
        """
        # A transposed table is put in order once, and not for each backend.
        values = {name: each(in_row_order, values[name]) for name in self.boundary(indices)}
        editor, names = self._editor(indices, values), self.outputs(indices[-1])
        if editor is None or self._may_give_an_optional(indices[-1]):
            return None
        slabs = SlabEvaluator([self.nodes[index] for index in indices], values, shapes)
        if len(indices) > 1 and not slabs.can_carry_bounds(names):
            return None
        try:
            return editor.question(expected=tuple(slabs.allowed(names, known=known)))
        except UnknownType:
            return None

    def cut_unjudged(
        self,
        indices: Sequence[int],
        values: Mapping[str, Value],
        types: Mapping[str, ValueType],
        shapes: Mapping[str, Shape] | None = None,
    ) -> Question | None:
        """Cuts the nodes out without the interpreter, so they may be foreign and their types unknown."""
        if (editor := self._editor(indices, values)) is None:
            return None
        for port in editor.graph.output:
            if port.name in types:
                shape = shapes.get(port.name) if shapes else None
                declare(port, port.name, types[port.name], None if shape is None else [None] * len(shape))
        return editor.question_as_declared(())

    def cut_as(self, index: int, values: Mapping[str, Value]) -> Question | None:
        """Cuts one node out without judging it. Its outputs are declared as `values` has them."""
        names = self.outputs(index)
        types = {name: kind for name in names if (kind := type_of(values[name]))}
        shapes = {name: x.shape for name in names if isinstance(x := values[name], np.ndarray)}
        return self.cut_unjudged([index], values, types, shapes)

    def _editor(self, indices: Sequence[int], values: Mapping[str, Value]) -> CaseEditor | None:
        operands = {name: values[name] for name in self.boundary(indices)}
        optionals = {port.name: port.type for port in self.graph.inputs if port.type and port.type.optional}
        for name, value in operands.items():
            is_known = name in optionals or type_of(value)
            if not is_known or (name in self.producers and self._may_give_an_optional(self.producers[name])):
                return None
        fixed = {name: Arrival.INITIALIZER for name, x in operands.items() if self.is_fixed(name, x)}
        nodes, opsets = [self.protos[index] for index in indices], self.nodes[indices[0]].opsets
        editor = CaseEditor.from_nodes(nodes, opsets, operands, fixed, optionals)
        editor.set_outputs(self.outputs(indices[-1]))
        return editor

    def is_fixed(self, name: str, value: Value) -> bool:
        """Tells whether nodes that are cut out get this value as an initializer."""
        is_small = isinstance(value, np.ndarray) and value.size <= _LARGEST_FOLDED
        return name in self.constants or (is_small and name in self.static)

    def _may_give_an_optional(self, index: int) -> bool:
        """An optional with content looks like that content, so the values cannot tell."""
        signature = self.nodes[index].signature
        kinds = (kind for output in signature.outputs for kind in signature.constraints[output.variable])
        return self.has_optionals and any(kind.optional for kind in kinds)

    @cached_property
    def has_optionals(self) -> bool:
        declared = any(port.type and port.type.optional for port in self.graph.inputs)
        return declared or any(node.op == "Optional" for node in self.graph.walk())
