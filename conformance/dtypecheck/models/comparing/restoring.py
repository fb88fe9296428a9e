"""Puts tensors of the second model right: the first model's nodes compute them, in its types."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from copy import deepcopy
from itertools import groupby

from onnx import NodeProto

from dtypecheck_reference.dtypes import Array, DType, dtype_of
from dtypecheck_reference.graphs.editing import GraphEditor, empty_model
from dtypecheck_reference.graphs.loading import Graph, Node
from dtypecheck_reference.graphs.names import Names, rename_in_node
from dtypecheck_reference.tensors import Value

from ..evaluating.indexed_graph import IndexedGraph
from ..structure.foreign import load_any_node
from .matching import Match
from .sides import Side, needed_for


class Restoration:
    """Holds the second model's nodes with some of the first's among them. Many may be left unread.

    Where two restored tensors follow each other, nothing is rounded between them.
    """

    def __init__(
        self, first: Side, second: Side, matches: Mapping[str, Match], tensors: Collection[str]
    ) -> None:
        self._first, self._second, self._matches = first, second, matches
        self._names = Names([*second.given, *second.indexed.producers])
        self._opsets = second.graph.nodes[0].opsets if second.graph.nodes else {"": 1}
        self._editor = GraphEditor(empty_model(self._opsets, "restored"), self._names)
        self.nodes: list[Node] = []
        self.constants: dict[str, Array] = {}
        self.originals: list[Node] = []  # These nodes of the first model have been copied.
        self.restored: set[str] = set()
        self._unrounded: dict[str, str] = {}  # This names a tensor of the second in the first's type.
        self._copied_constants: dict[str, str] = {}
        self._copies: dict[tuple[int, tuple[str, ...]], dict[str, str]] = {}
        for node in second.graph.nodes:
            chosen = [name for name in node.outputs if name in tensors or self._only_widens(name)]
            if not chosen:
                self.nodes.append(node)
            elif len(chosen) < len(node.outputs):
                self.nodes.append(_renamed(node, {name: self._names.fresh(name) for name in chosen}))
            for name in chosen:
                self._restore(matches[name])

    def outputs(self) -> dict[str, Value]:
        """Runs the nodes, each where its model runs, and returns the outputs that came out."""
        second = self._second
        graph = Graph((), (), {**second.graph.initializers, **self.constants}, tuple(self.nodes))
        indexed, values = IndexedGraph(graph, second.fed.data.inputs), {**second.given, **self.constants}
        if second.backend is None:  # A backend runs all that it can at once, since it may fuse nodes.
            changed = set(self.restored)
            for node in self.nodes:
                changed.update(() if changed.isdisjoint(node.reads) else node.outputs)
            values |= {name: value for name, value in second.values.items() if name not in changed}
        needed = needed_for(indexed, second.outputs, values)
        own = set(second.graph.nodes)
        for is_own, group in groupby(needed, lambda index: not second.backend or self.nodes[index] in own):
            stage = list(group)
            later = (name for index in needed if index > stage[-1] for name in indexed.reads[index])
            side = second if is_own else self._first
            values |= side.run(indexed, stage, values, {*later, *second.outputs})
        return {name: values[name] for name in second.outputs if name in values}

    def _only_widens(self, name: str) -> bool:
        """Tells whether a tensor is merely a restored one that is cast back to the first model's type."""
        match = self._matches.get(name)
        return bool(
            match and self._is_cast(match) and match.reads[0] in self.restored and self._is_wide(match)
        )

    def _is_cast(self, match: Match) -> bool:
        ops = [self._second.graph.nodes[index].op for index in match.nodes]
        return ops == ["Cast"] and len(match.reads) == 1 and not match.first_nodes

    def _is_wide(self, match: Match) -> bool:
        return _dtype(self._second, match.tensor) in (None, _dtype(self._first, match.first))

    def _restore(self, match: Match) -> None:
        names = {first: self._in_first_type(self._matches[second]) for first, second in match.sources}
        for index in match.first_nodes:
            node = self._first.graph.nodes[index]
            names |= {name: self._constant(name) for name in node.reads if name not in names}
            key = index, tuple(names[name] for name in node.reads)
            if key not in self._copies:
                self._copies[key] = {
                    name: match.tensor if name == match.first and self._is_wide(match) else self._fresh(name)
                    for name in self._first.indexed.outputs(index)
                }
                self.nodes.append(_renamed(node, names | self._copies[key]))
                self.originals.append(node)
            names |= self._copies[key]
        result = self._unrounded[match.tensor] = names.get(match.first) or self._constant(match.first)
        self.restored.add(match.tensor)
        dtype = _dtype(self._second, match.tensor)
        if result == match.tensor:
            return
        if match.levels:
            self._add(self._editor.make("QuantizeLinear", result, *match.levels.names, output=match.tensor))
        elif dtype is None or self._is_wide(match):
            self._add(self._editor.make("Identity", result, output=match.tensor))
        else:
            self._cast(result, dtype, match.tensor)

    def _in_first_type(self, match: Match) -> str:
        name, dtype = match.tensor, _dtype(self._first, match.first)
        if name in self._unrounded:
            return self._unrounded[name]
        if dtype is None or self._is_wide(match):
            return name
        if self._is_cast(match):
            return self._in_first_type(self._matches[match.reads[0]])
        result = self._unrounded[name] = self._fresh(match.first)
        if match.levels:
            self._add(self._editor.make("DequantizeLinear", name, *match.levels.names, output=result))
        else:
            self._cast(name, dtype, result)
        return result

    def _constant(self, name: str) -> str:
        if name not in self._copied_constants:
            tensor = self._first.tensor(name)
            assert tensor is not None
            self._copied_constants[name] = self._fresh(name)
            self.constants[self._copied_constants[name]] = tensor
        return self._copied_constants[name]

    def _fresh(self, name: str) -> str:
        return self._names.fresh(f"{name}_{self._first.dtype(name) or 'restored'}")

    def _cast(self, name: str, dtype: DType, output: str) -> None:
        self._editor.add_cast(name, dtype, output)
        self._add(self._editor.graph.node[-1])

    def _add(self, proto: NodeProto) -> None:
        self.nodes.append(load_any_node(proto, self._opsets, 0))


def _dtype(side: Side, name: str) -> DType | None:
    return None if (tensor := side.tensor(name)) is None else dtype_of(tensor)


def _renamed(node: Node, names: Mapping[str, str]) -> Node:
    rename_in_node(proto := deepcopy(node.proto), names)
    return load_any_node(proto, node.opsets, 0)
