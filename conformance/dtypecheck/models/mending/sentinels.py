"""Clamps the int64 numbers that mean "to the end", which a runtime with 32-bit indices would wrap."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np
from onnx import ModelProto, NodeProto

from dtypecheck_reference.domains import domain_of
from dtypecheck_reference.dtypes import INT32, INT64, Array
from dtypecheck_reference.graphs.constants import small_constants
from dtypecheck_reference.graphs.editing import GraphEditor
from dtypecheck_reference.graphs.protos import find_attribute, node_name
from dtypecheck_reference.graphs.walking import graphs_in
from dtypecheck_reference.interpreter.traits import has_trait
from dtypecheck_reference.traits import Trait

from .changes import MendEntry, MendKind

# In these inputs and attributes of an operator, all numbers past an axis's extent mean the same.
_INPUTS = {"Slice": (1, 2), "Loop": (0,)}
_ATTRIBUTES = {"Slice": ("starts", "ends"), "Shape": ("start", "end")}
_LONGEST_CHAIN = 8
_MOST_ELEMENTS = 64


def clamp_sentinels(model: ModelProto) -> list[MendEntry]:
    """Gives each reader a clamped copy of its own, since the constant may be a true number to another."""
    clamper = _Clamper(model)
    changes = [item for node in clamper.nodes for item in clamper.at(node)]
    clamper.editor.apply()
    return list(dict.fromkeys(changes))


class _Clamper:
    def __init__(self, model: ModelProto) -> None:
        graphs = list(graphs_in(model.graph))
        self.editor = GraphEditor(model)
        self.nodes = [node for graph in graphs for node in graph.node if not domain_of(node.domain)]
        made = Counter(name for graph in graphs for node in graph.node for name in node.output)
        made.update(one.name for graph in graphs for one in (*graph.initializer, *graph.input))
        if model.ir_version < 4:  # Every initializer is listed as an input.
            made.subtract(tensor.name for tensor in model.graph.initializer)
        # A name that is defined twice is an input with a default, or belongs to two subgraphs.
        self._producers = {name: node for node in self.nodes for name in node.output if made[name] == 1}
        constants = (one for graph in graphs for one in small_constants(graph, _MOST_ELEMENTS).items())
        self._constants = {name: x for name, x in constants if made[name] == 1 and x.dtype == np.int64}

    def at(self, node: NodeProto) -> Iterator[MendEntry]:
        part, found = self.editor.part(node_name(node)), list[tuple[str, Array]]()
        places = _INPUTS.get(node.op_type, ())
        if node.op_type == "Loop" and not any(node.input[1:2]):  # Then the count alone ends it.
            return
        inputs = [self._clamped(x, part, found) if n in places else x for n, x in enumerate(node.input)]
        for attribute in (
            part.add_copy(node, inputs).attribute if node.op_type in _ATTRIBUTES or found else ()
        ):
            values = np.array([attribute.i, *attribute.ints], np.int64)
            if attribute.name in _ATTRIBUTES.get(node.op_type, ()) and _is_wide(values):
                found.append((f"{node_name(node)}.{attribute.name}", values))
                if attribute.ints:
                    attribute.ints[:] = _narrowed(values)[1:].tolist()
                else:
                    attribute.i = int(_narrowed(values)[0])
        if found:
            self.editor.replace(node, part)
        for name, values in found:
            wide = values[values != _narrowed(values)][:1]
            yield MendEntry(
                MendKind.SENTINEL,
                name,
                f"{wide[0]} is now {_narrowed(wide)[0]} where {node.op_type} reads it",
            )

    def _clamped(self, name: str, part: GraphEditor, found: list[tuple[str, Array]], depth: int = 0) -> str:
        if (values := self._constants.get(name)) is not None:
            if not _is_wide(values):
                return name
            found.append((name, values))
            return part.add_constant(_narrowed(values))
        node = self._producers.get(name)
        if node is None or depth > _LONGEST_CHAIN:
            return name
        if not (has_trait(node.op_type, Trait.RESHAPES) or node.op_type in ("Cast", "Concat")):
            return name
        if node.op_type == "Cast" and find_attribute(node, "to").i != INT64.code:
            return name
        passed = node.input[: None if node.op_type == "Concat" else 1]
        inputs = [self._clamped(one, part, found, depth + 1) for one in passed]
        if inputs == passed:
            return name
        copy = part.add_copy(
            node, [*inputs, *node.input[len(inputs) :]], [self.editor.name(f"{name}_clamped")]
        )
        copy.ClearField("name")
        return copy.output[0]


def _narrowed(values: Array) -> Array:
    return np.asarray(np.clip(values, INT32.min, INT32.max), np.int64)


def _is_wide(values: Array) -> bool:
    return bool((values != _narrowed(values)).any())
