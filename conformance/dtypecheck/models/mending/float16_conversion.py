"""Converts every node of a float32 model that can be to float16. The inputs and outputs keep their types."""

from __future__ import annotations

from copy import deepcopy

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper

from dtypecheck_reference.dtypes import FLOAT16, FLOAT32, Array, DType
from dtypecheck_reference.graphs.editing import FIRST_IR_WITH_CONSTANTS, GraphEditor
from dtypecheck_reference.graphs.loading import Graph, Node
from dtypecheck_reference.graphs.names import rename_in_node
from dtypecheck_reference.graphs.protos import find_attribute, node_name, remove_attribute
from dtypecheck_reference.interpreter.traits import has_trait, sizing_inputs
from dtypecheck_reference.mapping.maps import parts_of
from dtypecheck_reference.mapping.references import reference_to
from dtypecheck_reference.signatures import Parameter, ValueType
from dtypecheck_reference.tensors import to_proto
from dtypecheck_reference.traits import Trait

from ..comparing.sides import Side
from ..comparing.storage import held_as
from ..spread.drift import LOWEST_UNMASKED
from ..structure.foreign import ForeignNode


def in_float16(side: Side) -> ModelProto:
    """Returns a copy of the side's model, whose tensors keep their names. It has its types from a run."""
    converter = _Converter(side)
    for node, proto in zip(side.graph.nodes, converter.editor.graph.node, strict=True):
        converter.convert(node, proto)
    converter.editor.apply()
    del converter.editor.graph.value_info[:]
    return converter.editor.model


class _Converter:
    def __init__(self, side: Side) -> None:
        self._side, self.editor = side, GraphEditor(deepcopy(side.fed.model))
        self._narrow: set[str] = set()  # These tensors were float32, and are float16 under the same name.
        self._forms: dict[tuple[str, DType], str] = {}  # These name a tensor in its other type.
        self._has_default = {port.name for port in side.graph.inputs}
        if side.fed.model.ir_version < FIRST_IR_WITH_CONSTANTS:
            self._has_default.clear()

    def convert(self, node: Node, proto: NodeProto) -> None:
        part, inputs = self.editor.part(node_name(proto)), list(node.inputs)
        is_converted = self._can_convert(node)
        for place, name in enumerate(inputs):
            if node.op == "Cast" or has_trait(node.op, Trait.MEASURES):
                inputs[place] = self._forms.get((name, FLOAT16), name) if name in self._side.outputs else name
            elif self._is_float32(name):
                is_narrow = is_converted and self._takes_float16(node, place)
                inputs[place] = self._in(FLOAT16 if is_narrow else FLOAT32, name, part)
        outer = {x: self._in(FLOAT32, x, part) for x in node.reads if _has_graph(node) and x in self._narrow}
        narrowed = [
            name
            for place, name in enumerate(node.outputs)
            if is_converted and self._is_float32(name) and _allows_float16(node, node.signature.output(place))
        ]
        inner = {name: self.editor.name(f"{name}_float16") for name in narrowed if name in self._side.outputs}
        copy = part.add_copy(proto, inputs, [inner.get(name, name) for name in node.outputs])
        rename_in_node(copy, outer)
        if narrowed:
            _narrow_attributes(node, copy)
        for name, inner_name in inner.items():
            self._forms[name, FLOAT16] = inner_name
            part.add_cast(inner_name, FLOAT32, name)
        self._narrow.update(name for name in narrowed if name not in inner)
        self.editor.replace(proto, part)

    def _is_float32(self, name: str) -> bool:
        return self._side.dtype(name) is FLOAT32

    def _can_convert(self, node: Node) -> bool:
        if isinstance(node, ForeignNode) or _has_graph(node) or node.op in ("Constant", "BitCast"):
            return False
        # The type of a scale or of a draw is part of what the node means.
        if has_trait(node.op, Trait.QUANTIZES | Trait.RANDOM) or node.op == "DequantizeLinear":
            return False
        if "dtype" in node.signature.attribute_types or (node.op == "Cast" and node.version < 6):
            return False
        if any(self._side.tensor(name) is None for name in (*node.reads, *filter(None, node.outputs))):
            return False
        first = next((n for n, name in enumerate(node.inputs) if self._is_float32(name)), None)
        return first is None or self._takes_float16(node, first)

    def _takes_float16(self, node: Node, place: int) -> bool:
        is_extent = place in sizing_inputs(node.op) or (node.op == "Resize" and place > 0)
        return not is_extent and _allows_float16(node, node.signature.input(place))

    def _in(self, dtype: DType, name: str, part: GraphEditor) -> str:
        if (name in self._narrow) == (dtype is FLOAT16):
            return name
        if (name, dtype) not in self._forms:
            tensor = self._side.tensor(name)
            if name in self._side.indexed.constants and name not in self._has_default and tensor is not None:
                fresh = self.editor.name(f"{name}_float16")
                part.graph.initializer.append(_initializer(tensor, fresh))
                self._forms[name, dtype] = fresh
            else:
                self._forms[name, dtype] = part.add_cast(name, dtype)
        return self._forms[name, dtype]


def _has_graph(node: Node) -> bool:
    return any(isinstance(one, Graph) for one in node.attributes.values())


def _allows_float16(node: Node, parameter: Parameter) -> bool:
    return ValueType(FLOAT16) in node.signature.constraints[parameter.variable]


def _narrow_attributes(node: Node, proto: NodeProto) -> None:
    if node.op == "Cast":
        find_attribute(proto, "to").i = FLOAT16.code
    elif node.op == "ConstantOfShape":
        value = _constant(node.attributes.get("value", np.zeros(1, np.float32)))
        remove_attribute(proto, "value")
        proto.attribute.append(helper.make_attribute("value", to_proto(value)))


def _initializer(tensor: Array, name: str) -> TensorProto:
    """Mapped weights stay in their file, unless they hold a mask that has to be kept finite."""
    reference = reference_to(tensor)
    if reference and all(tensor[part].min() > LOWEST_UNMASKED for part in parts_of(tensor)):
        return reference.converted(FLOAT16).proto(name)
    return to_proto(_constant(tensor), name)


def _constant(tensor: Array) -> Array:
    """A tiny number by itself guards a division or a logarithm, so it does not become zero."""
    narrow = held_as(tensor, FLOAT16)
    if tensor.size == 1 and tensor.any() and not narrow.any():
        return np.asarray(np.sign(tensor) * FLOAT16.smallest_subnormal, np.float16)
    return narrow
