"""Making and changing single nodes and ports."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from onnx import AttributeProto, NodeProto, TypeProto, ValueInfoProto, helper

from ..domains import Opsets
from ..signatures import ValueType, domain_for, signature_of
from ..tensors import to_proto

# An extent is a number, a symbol, or None where it is unknown.
Extents: TypeAlias = Sequence[int | str | None]


def declare(port: ValueInfoProto, name: str, kind: ValueType, shape: Extents | None) -> ValueInfoProto:
    """Gives the port this name and type, and returns it."""
    port.name = name
    port.type.CopyFrom(_type_proto(kind, None if shape is None else tuple(shape)))
    return port


@lru_cache(maxsize=1024)  # Copying a type is faster than writing it.
def _type_proto(kind: ValueType, shape: Extents | None) -> TypeProto:
    whole = TypeProto()
    proto = whole.optional_type.elem_type if kind.optional else whole
    proto = proto.sequence_type.elem_type if kind.sequence else proto
    if kind.key:
        proto.map_type.key_type = kind.key.code
        proto, shape = proto.map_type.value_type, ()
    tensor = proto.tensor_type
    tensor.elem_type = kind.dtype.code
    if shape is not None:
        tensor.shape.SetInParent()
        for extent in shape:
            dim = tensor.shape.dim.add()
            if isinstance(extent, str):
                dim.dim_param = extent
            elif extent is not None:
                dim.dim_value = extent
    return whole


def forget_extents(port: ValueInfoProto) -> None:
    """Leaves a tensor's port with its type and rank."""
    for dim in port.type.tensor_type.shape.dim:
        dim.Clear()


def make_node(
    op: str, inputs: Sequence[str], outputs: Sequence[str], opset: int | Opsets, /, **attributes: Any
) -> NodeProto:
    """Attributes take the type that the schema gives them; an array becomes a tensor in `raw_data`."""
    signature = signature_of(op, opset if isinstance(opset, int) else opset[domain_for(op)])
    node = NodeProto(op_type=signature.schema.name, input=inputs, output=outputs)
    if signature.node_domain:
        node.domain = signature.node_domain
    types = signature.attribute_types
    for name, value in sorted(attributes.items()):
        if isinstance(value, np.ndarray):
            value = to_proto(value)
        elif types[name] == AttributeProto.FLOAT:
            value = float(value)
        node.attribute.append(helper.make_attribute(name, value, attr_type=types[name]))
    return node


def node_name(node: NodeProto) -> str:
    """A node without a name goes by its first output."""
    return node.name or next(filter(None, node.output), "")


def find_attribute(node: NodeProto, name: str) -> AttributeProto:
    """Returns an empty attribute if the node has none of that name."""
    return next((one for one in node.attribute if one.name == name), AttributeProto())


def remove_attribute(node: NodeProto, name: str) -> None:
    remove_where(node.attribute, lambda attribute: attribute.name == name)


def remove_where(field: Any, is_unwanted: Callable[[Any], bool]) -> None:
    """Deletes entries of a repeated field. The others are not copied, so references to them stay good."""
    for position in reversed([n for n, entry in enumerate(field) if is_unwanted(entry)]):
        del field[position]
