"""A ModelProto as plain Python: decoded tensors, and nodes that know their version and defaults."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import onnx
from onnx import AttributeProto, GraphProto, ModelProto, NodeProto, TypeProto, ValueInfoProto

from ..domains import NEWEST, Opsets, as_opsets, imported
from ..dtypes import Array, dtype_coded
from ..errors import InvalidModel, TooLarge, Unsupported
from ..limits import MAX_NESTING
from ..signatures import Signature, ValueType, signature_in
from ..tensors import decode_text, from_proto, from_sparse_proto
from .local_functions import inline_local_functions


@dataclass(frozen=True)
class Port:
    """An input or output of a graph. An extent is a number, a symbol, or None where unknown."""

    name: str
    type: ValueType | None
    shape: tuple[int | str | None, ...] | None


@dataclass(frozen=True, eq=False)
class Node:
    signature: Signature
    opsets: Opsets
    inputs: tuple[str, ...]  # "" where an optional one is left out
    outputs: tuple[str, ...]
    attributes: Mapping[str, Any]  # with the schema's defaults filled in
    proto: NodeProto

    @property
    def op(self) -> str:
        return self.signature.op

    @property
    def opset(self) -> int:
        """Of the default domain."""
        return self.opsets.get("", 1)

    @property
    def version(self) -> int:
        return self.signature.version

    @cached_property
    def reads(self) -> tuple[str, ...]:
        """Its inputs, and the outer names that its subgraphs use."""
        names = [name for name in self.inputs if name]
        for attribute in self.attributes.values():
            if isinstance(attribute, Graph):
                names += attribute.outer_names
        return tuple(dict.fromkeys(names))

    def __str__(self) -> str:
        return f"{self.signature} node {self.proto.name or next(iter(self.outputs), '')!r}"


@dataclass(frozen=True, eq=False)
class Graph:
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    initializers: Mapping[str, Array]
    nodes: tuple[Node, ...]

    @cached_property
    def outer_names(self) -> tuple[str, ...]:
        """Names that are read before the graph defines them."""
        defined = {port.name for port in self.inputs} | set(self.initializers)
        missing: list[str] = []
        for node in self.nodes:
            missing += (name for name in node.reads if name not in defined)
            defined.update(node.outputs)
        missing += (port.name for port in self.outputs if port.name not in defined)
        return tuple(dict.fromkeys(missing))

    @cached_property
    def last_uses(self) -> tuple[tuple[str, ...], ...]:
        """For each node, the names that nothing needs once it has run."""
        last = {name: index for index, node in enumerate(self.nodes) for name in (*node.reads, *node.outputs)}
        kept = {port.name for port in self.outputs}
        return tuple(
            tuple({name for name in (*node.reads, *node.outputs) if last[name] == index} - kept)
            for index, node in enumerate(self.nodes)
        )

    def walk(self) -> Iterator[Node]:
        """Every node, those of subgraphs too."""
        for node in self.nodes:
            yield node
            for attribute in node.attributes.values():
                if isinstance(attribute, Graph):
                    yield from attribute.walk()


def load_model(model: ModelProto) -> Graph:
    if model.functions:
        model = inline_local_functions(model)
    graph = load_graph(model.graph, opsets_of(model))
    if graph.outer_names:
        raise InvalidModel(f"The model reads {graph.outer_names[0]!r} before anything defines it.")
    return graph


def opsets_of(model: ModelProto) -> dict[str, int]:
    # IR versions before 3 had no imports, and meant opset 1.
    return imported(model.opset_import) or {"": 1}


def default_opset(model: ModelProto) -> int:
    return opsets_of(model).get("", 1)


def load_graph(graph: GraphProto, opset: int | Opsets, depth: int = 0) -> Graph:
    if depth > MAX_NESTING:
        raise TooLarge(f"The model's subgraphs nest past the limit of {MAX_NESTING} levels.")
    initializers = {tensor.name: from_proto(tensor) for tensor in graph.initializer}
    initializers |= {tensor.values.name: from_sparse_proto(tensor) for tensor in graph.sparse_initializer}
    return Graph(
        tuple(map(load_port, graph.input)),
        tuple(map(load_port, graph.output)),
        initializers,
        tuple(load_node(node, opset, depth) for node in graph.node),
    )


def load_node(node: NodeProto, opset: int | Opsets, depth: int = 0) -> Node:
    signature = signature_in(node, opsets := as_opsets(opset))
    if signature.is_too_new:
        raise Unsupported(f"{signature} is newer than opset {NEWEST[signature.domain]}, and is not covered.")
    given = {attribute.name: _attribute_value(attribute, opset, depth) for attribute in node.attribute}
    _check_node(node, signature)
    given.pop("consumed_inputs", None)  # a hint to allocators, in opset 1
    attributes = {**_default_attributes(signature), **given}
    return Node(signature, opsets, tuple(node.input), tuple(node.output), attributes, node)


def load_port(info: ValueInfoProto) -> Port:
    return Port(info.name, *load_type(info.type))


def load_type(proto: TypeProto) -> tuple[ValueType | None, tuple[int | str | None, ...] | None]:
    optional = proto.HasField("optional_type")
    if optional:
        proto = proto.optional_type.elem_type
    sequence = proto.HasField("sequence_type")
    if sequence:
        proto = proto.sequence_type.elem_type
    if proto.HasField("map_type") and (code := proto.map_type.value_type.tensor_type.elem_type):
        return ValueType(dtype_coded(code), sequence, optional, dtype_coded(proto.map_type.key_type)), None
    if proto.WhichOneof("value") not in (None, "tensor_type"):
        raise Unsupported(f"Values of {proto.WhichOneof('value')} in this position are not covered.")
    tensor = proto.tensor_type
    kind = ValueType(dtype_coded(tensor.elem_type), sequence, optional) if tensor.elem_type else None
    if not tensor.HasField("shape"):
        return kind, None
    return kind, tuple(
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param or None
        for dim in tensor.shape.dim
    )


def _check_node(node: NodeProto, signature: Signature) -> None:
    schema = signature.schema
    if not schema.min_input <= len(node.input) <= schema.max_input:
        raise InvalidModel(f"{signature} does not take {len(node.input)} inputs.")
    if not schema.min_output <= len(node.output) <= schema.max_output:
        raise InvalidModel(f"{signature} does not give {len(node.output)} outputs.")
    for parameter, name in zip(signature.inputs, node.input, strict=False):
        if not (name or parameter.optional or parameter.variadic):
            raise InvalidModel(f"{signature} needs the input {parameter.name!r}.")
    types, required = signature.attribute_types, _required_attributes(signature)
    for attribute in node.attribute:
        if attribute.name not in types:
            raise InvalidModel(f"{signature} has no attribute {attribute.name!r}.")
        if _attribute_type(attribute) != types[attribute.name]:
            raise InvalidModel(f"The attribute {attribute.name!r} of {signature} has the wrong type.")
    if missing := required - {attribute.name for attribute in node.attribute}:
        raise InvalidModel(f"{signature} needs the attribute {min(missing)!r}.")


@cache
def _required_attributes(signature: Signature) -> frozenset[str]:
    return frozenset(name for name, attribute in signature.schema.attributes.items() if attribute.required)


@cache
def _default_attributes(signature: Signature) -> dict[str, Any]:
    return {
        name: _attribute_value(attribute.default_value, signature.version, 0)
        for name, attribute in signature.schema.attributes.items()
        if attribute.default_value.type
    }


def _attribute_type(attribute: AttributeProto) -> Any:
    """The oldest models leave the type out, so that the field that is set has to tell."""
    if attribute.type:
        return attribute.type
    fields = {"f": "FLOAT", "i": "INT", "s": "STRING", "t": "TENSOR", "g": "GRAPH"}
    fields |= {"floats": "FLOATS", "ints": "INTS", "strings": "STRINGS"}
    names = (fields[field.name] for field, _ in attribute.ListFields() if field.name in fields)
    return AttributeProto.AttributeType.Value(next(names, "INTS"))


def _attribute_value(attribute: AttributeProto, opset: int | Opsets, depth: int) -> Any:
    match _attribute_type(attribute):
        case AttributeProto.INT:
            return attribute.i
        case AttributeProto.FLOAT:
            return attribute.f
        case AttributeProto.STRING:
            return decode_text(attribute.s)
        case AttributeProto.INTS:
            return tuple(attribute.ints)
        case AttributeProto.FLOATS:
            return tuple(attribute.floats)
        case AttributeProto.STRINGS:
            return tuple(map(decode_text, attribute.strings))
        case AttributeProto.TENSOR:
            return from_proto(attribute.t)
        case AttributeProto.SPARSE_TENSOR:
            return from_sparse_proto(attribute.sparse_tensor)
        case AttributeProto.GRAPH:
            return load_graph(attribute.g, opset, depth + 1)
    return onnx.helper.get_attribute_value(attribute)
