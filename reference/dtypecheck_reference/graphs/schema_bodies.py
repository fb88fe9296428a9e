"""The function bodies by which schemas define operators in terms of simpler ones."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

from onnx import FunctionProto, NodeProto, TypeProto, helper

from ..domains import imported
from ..dtypes import Array, DType, dtype_coded, dtype_of
from .loading import Graph, Node, Port, load_node
from .local_functions import instantiate
from .vendor_bodies import vendor_body


def body_of(node: Node, input_types: Sequence[TypeProto]) -> Graph | None:
    """A graph without inputs, which reads the node's inputs by name and gives the outputs that it names."""
    call = _with_defaults(node)
    function = _function(node, call, input_types)
    if function is None:
        return None
    opsets = {**node.opsets, **imported(function.opset_import)}
    prefix = f"{node.op}({','.join(node.outputs)})/"
    nodes = tuple(load_node(inner, opsets) for inner in instantiate(function, call, prefix))
    return Graph((), tuple(Port(name, None, None) for name in node.outputs if name), {}, nodes)


def body_for_tensors(node: Node, tensors: Mapping[str, Array]) -> Graph | None:
    """The body holds for other inputs too. Only a vendor's definition is told extents, and sees to that."""

    def type_of(tensor: Array) -> TypeProto:
        shape = tensor.shape if node.signature.definition else [None] * tensor.ndim
        return helper.make_tensor_type_proto(dtype_of(tensor).code, shape)

    return body_of(node, [type_of(tensors[name]) if name else TypeProto() for name in node.inputs])


def _with_defaults(node: Node) -> NodeProto:
    call = deepcopy(node.proto)
    given = {attribute.name for attribute in call.attribute}
    for name, attribute in node.signature.schema.attributes.items():
        if name not in given and attribute.default_value.type:
            call.attribute.append(attribute.default_value)
    return call


def _function(node: Node, call: NodeProto, input_types: Sequence[TypeProto]) -> FunctionProto | None:
    if node.signature.definition:
        return vendor_body(node, tuple(map(_form, input_types))).function
    schema: Any = node.signature.schema
    opset = node.opsets.get(node.signature.domain, 1)
    if versions := schema.function_opset_versions:
        encoded = schema.get_function_with_opset_version(_closest(versions, opset))
    elif versions := schema.context_dependent_function_opset_versions:
        encoded = schema.get_context_dependent_function_with_opset_version(
            _closest(versions, opset),
            call.SerializeToString(),
            [kind.SerializeToString() for kind in input_types],
        )
    else:
        return None
    return FunctionProto.FromString(encoded) if encoded else None


def _form(kind: TypeProto) -> tuple[DType, tuple[int, ...]] | None:
    tensor = kind.tensor_type
    shape = tuple(dim.dim_value for dim in tensor.shape.dim)
    return (dtype_coded(tensor.elem_type), shape) if tensor.elem_type else None


def _closest(versions: Sequence[int], opset: int) -> int:
    return max((version for version in versions if version <= opset), default=min(versions))
