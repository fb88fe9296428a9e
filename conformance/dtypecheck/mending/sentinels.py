"""Clamping the int64 numbers that mean "to the end", which a runtime with 32-bit indices would wrap."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np
from onnx import ModelProto, NodeProto

from dtypecheck_reference.domains import domain_of
from dtypecheck_reference.dtypes import INT32, INT64, Array
from dtypecheck_reference.tensors import from_proto

from ..models.editing import Draft, Editor
from ..models.inference import node_name
from ..models.scopes import graphs_in
from .changes import Item

# By operator, the inputs and attributes in which all numbers past an axis's extent mean the same.
_INPUTS = {"Slice": (1, 2), "Loop": (0,)}
_ATTRIBUTES = {"Slice": ("starts", "ends"), "Shape": ("start", "end")}
_PASSES_ELEMENTS = {"Concat": None, "Identity": 1, "Reshape": 1, "Squeeze": 1, "Unsqueeze": 1, "Cast": 1}
_LONGEST_CHAIN = 8
_MOST_ELEMENTS = 64


def clamp_sentinels(model: ModelProto) -> list[Item]:
    """Each reader gets a copy of its own, since the constant may be a true number to another."""
    clamper = _Clamper(model)
    changes = [item for node in clamper.nodes for item in clamper.at(node)]
    clamper.editor.finish()
    return list(dict.fromkeys(changes))


class _Clamper:
    def __init__(self, model: ModelProto) -> None:
        graphs = list(graphs_in(model.graph))
        self.editor = Editor(model)
        self.nodes = [node for graph in graphs for node in graph.node if not domain_of(node.domain)]
        made = Counter(name for graph in graphs for node in graph.node for name in node.output)
        made.update(one.name for graph in graphs for one in (*graph.initializer, *graph.input))
        if model.ir_version < 4:  # every initializer is listed as an input
            made.subtract(tensor.name for tensor in model.graph.initializer)
        # A name that is defined twice is an input with a default, or belongs to two subgraphs.
        self._producers = {name: node for node in self.nodes for name in node.output if made[name] == 1}
        self._tensors = {
            one.name: one for graph in graphs for one in graph.initializer if made[one.name] == 1
        }

    def at(self, node: NodeProto) -> Iterator[Item]:
        draft, found = Draft(self.editor, node_name(node)), list[tuple[str, Array]]()
        places = _INPUTS.get(node.op_type, ())
        if node.op_type == "Loop" and not any(node.input[1:2]):  # then the count alone ends it
            return
        inputs = [self._clamped(x, draft, found) if n in places else x for n, x in enumerate(node.input)]
        for attribute in draft.keep(node, inputs).attribute if node.op_type in _ATTRIBUTES or found else ():
            values = np.array([attribute.i, *attribute.ints], np.int64)
            if attribute.name in _ATTRIBUTES.get(node.op_type, ()) and _is_wide(values):
                found.append((f"{node_name(node)}.{attribute.name}", values))
                if attribute.ints:
                    attribute.ints[:] = _narrowed(values)[1:].tolist()
                else:
                    attribute.i = int(_narrowed(values)[0])
        if found:
            self.editor.replace(node, draft)
        for name, values in found:
            wide = values[values != _narrowed(values)][:1]
            yield Item(
                "sentinel", name, f"{wide[0]} is now {_narrowed(wide)[0]} where {node.op_type} reads it"
            )

    def _clamped(self, name: str, draft: Draft, found: list[tuple[str, Array]], depth: int = 0) -> str:
        if (values := self._constant(name)) is not None:
            if not _is_wide(values):
                return name
            found.append((name, values))
            return draft.constant(_narrowed(values))
        node = self._producers.get(name)
        if node is None or node.op_type not in _PASSES_ELEMENTS or depth > _LONGEST_CHAIN:
            return name
        if any(one.name == "to" and one.i != INT64.code for one in node.attribute):
            return name
        passed = node.input[: _PASSES_ELEMENTS[node.op_type]]
        inputs = [self._clamped(one, draft, found, depth + 1) for one in passed]
        if inputs == passed:
            return name
        copy = draft.keep(node, [*inputs, *node.input[len(inputs) :]], [self.editor.name(f"{name}_clamped")])
        copy.ClearField("name")
        return copy.output[0]

    def _constant(self, name: str) -> Array | None:
        node, tensor = self._producers.get(name), self._tensors.get(name)
        for attribute in node.attribute if node and node.op_type == "Constant" else ():
            if attribute.name in ("value_int", "value_ints"):
                return np.array(attribute.i if attribute.name == "value_int" else attribute.ints, np.int64)
            tensor = attribute.t
        is_fit = tensor and tensor.data_type == INT64.code and math.prod(tensor.dims) <= _MOST_ELEMENTS
        return from_proto(tensor) if tensor and is_fit else None


def _narrowed(values: Array) -> Array:
    return np.asarray(np.clip(values, INT32.min, INT32.max), np.int64)


def _is_wide(values: Array) -> bool:
    return bool((values != _narrowed(values)).any())
