"""Replacing calls of a model's own functions by their bodies."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from copy import deepcopy

from onnx import FunctionProto, GraphProto, ModelProto, NodeProto

from ..domains import domain_of, imported
from ..errors import TooLarge
from ..limits import MAX_NESTING, MAX_NODES
from .names import rename
from .walking import nodes_in, subgraphs


def inline_local_functions(model: ModelProto) -> ModelProto:
    """Returns a copy, whose nodes are those of the loaded graph."""
    inlined = deepcopy(model)
    if not model.functions:
        return inlined
    inliner = _Inliner(model.functions)
    if inliner.size(model.graph.node, 0) > MAX_NODES:
        raise TooLarge(f"The model's functions expand past the limit of {MAX_NODES:,} nodes.")
    inliner.inline(inlined.graph)
    del inlined.functions[:]
    for entry in (entry for function in model.functions for entry in function.opset_import):
        if domain_of(entry.domain) not in imported(inlined.opset_import):
            inlined.opset_import.append(entry)
    return inlined


def instantiate(function: FunctionProto, call: NodeProto, prefix: str) -> list[NodeProto]:
    """The function's nodes, with the call's names and attributes. Inner names get the prefix."""
    names = dict.fromkeys(function.input, "") | dict(zip(function.input, call.input, strict=False))
    names |= {formal: actual for formal, actual in zip(function.output, call.output, strict=False) if actual}
    attributes = {attribute.name: attribute for attribute in (*function.attribute_proto, *call.attribute)}
    body = GraphProto(node=function.node)
    rename(body, names, prefix)
    for node in list(nodes_in(body.node)):  # A subgraph that the call passes is not the function's to change.
        for attribute in list(node.attribute):
            if attribute.ref_attr_name in attributes:
                name = attribute.name
                attribute.CopyFrom(attributes[attribute.ref_attr_name])
                attribute.name = name
            elif attribute.ref_attr_name:
                node.attribute.remove(attribute)
    return list(body.node)


class _Inliner:
    def __init__(self, functions: Iterable[FunctionProto]) -> None:
        self._functions = {(entry.domain, entry.name, entry.overload): entry for entry in functions}
        self._sizes: dict[tuple[str, str, str], int] = {}
        self._calls = itertools.count()

    def size(self, nodes: Iterable[NodeProto], depth: int) -> int:
        """Counted before anything is expanded, so that a refusal is quick."""
        if depth > MAX_NESTING:
            raise TooLarge(f"The model's functions recurse, or nest past the limit of {MAX_NESTING} levels.")
        total = 0
        for node in nodes:
            key = (node.domain, node.op_type, node.overload)
            if key in self._functions and key not in self._sizes:
                self._sizes[key] = self.size(self._functions[key].node, depth + 1)
            total += 1 + self._sizes.get(key, 0)
            total += sum(self.size(graph.node, depth + 1) for graph in subgraphs(node))
        return total

    def inline(self, graph: GraphProto) -> None:
        nodes = list(self._expand(graph.node))
        del graph.node[:]
        graph.node.extend(nodes)

    def _expand(self, nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
        for node in nodes:
            if function := self._functions.get((node.domain, node.op_type, node.overload)):
                yield from self._expand(instantiate(function, node, f"{function.name}#{next(self._calls)}/"))
            else:
                for graph in subgraphs(node):
                    self.inline(graph)
                yield node
