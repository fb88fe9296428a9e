"""A ModelProto as plain Python: decoded tensors, and nodes that know their version and defaults."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import Any, TypeAlias

import onnx
from onnx import (
    AttributeProto,
    GraphProto,
    ModelProto,
    NodeProto,
    TensorShapeProto,
    TypeProto,
    ValueInfoProto,
)

from ..domains import NEWEST, Opsets, as_opsets, imported
from ..dtypes import Array, dtype_coded
from ..errors import InvalidModel, TooLarge, Unsupported
from ..limits import MAX_NESTING
from ..signatures import Signature, ValueType, signature_in
from ..tensors import decode_text, from_proto, from_sparse_proto
from .local_functions import inline_local_functions
from .protos import node_name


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
        return f"{self.signature} node {node_name(self.proto)!r}"


@dataclass(frozen=True, eq=False)
class Graph:
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    initializers: Mapping[str, Array]
    nodes: tuple[Node, ...]

    @cached_property
    def outer_names(self) -> tuple[str, ...]:
        """Names that are read before the graph defines them."""
        defined = {port.name for port in self.inputs}.union(self.initializers)
        missing: list[str] = []
        for node in self.nodes:
            if not defined.issuperset(node.reads):
                missing += (name for name in node.reads if name not in defined)
            defined.update(node.outputs)
        missing += [port.name for port in self.outputs if port.name not in defined]
        return tuple(dict.fromkeys(missing))

    @cached_property
    def last_uses(self) -> tuple[tuple[str, ...], ...]:
        """For each node, the names that nothing needs once it has run."""
        needed, unneeded = {port.name for port in self.outputs}, []
        for node in reversed(self.nodes):
            names = {*node.reads, *node.outputs} - needed
            unneeded.append(tuple(names))
            needed |= names
        return tuple(reversed(unneeded))

    @cached_property
    def constants(self) -> dict[str, Array]:
        """Its initializers, and the tensors that Constant nodes of any scope hold."""
        nodes = (node for node in self.walk() if node.op == "Constant" and "value" in node.attributes)
        return {**self.initializers, **{node.outputs[0]: node.attributes["value"] for node in nodes}}

    def walk(self) -> Iterator[Node]:
        """Every node, those of subgraphs too."""
        for node in self.nodes:
            yield node
            for attribute in node.attributes.values():
                if isinstance(attribute, Graph):
                    yield from attribute.walk()


NodeLoader: TypeAlias = Callable[[NodeProto, Opsets, int], Node]  # It also gets the depth of nesting.


def load_model(model: ModelProto, loader: NodeLoader | None = None) -> Graph:
    if model.functions:
        model = inline_local_functions(model)
    graph = load_graph(model.graph, opsets_of(model), 0, loader)
    if graph.outer_names:
        raise InvalidModel(f"The model reads {graph.outer_names[0]!r} before anything defines it.")
    return graph


def opsets_of(model: ModelProto) -> dict[str, int]:
    # IR versions before 3 had no imports, and meant opset 1.
    return imported(model.opset_import) or {"": 1}


def default_opset(model: ModelProto) -> int:
    return opsets_of(model).get("", 1)


def load_graph(
    graph: GraphProto, opset: int | Opsets, depth: int = 0, loader: NodeLoader | None = None
) -> Graph:
    if depth > MAX_NESTING:
        raise TooLarge(f"The model's subgraphs nest past the limit of {MAX_NESTING} levels.")
    # Slicing a repeated field takes half the time of iterating over it.
    initializers = {tensor.name: from_proto(tensor) for tensor in graph.initializer[:]}
    initializers |= {tensor.values.name: from_sparse_proto(tensor) for tensor in graph.sparse_initializer[:]}
    return Graph(
        tuple(map(load_port, graph.input[:])),
        tuple(map(load_port, graph.output[:])),
        initializers,
        tuple([(loader or load_node)(node, as_opsets(opset), depth) for node in graph.node[:]]),
    )


def load_node(node: NodeProto, opset: int | Opsets, depth: int = 0) -> Node:
    signature = signature_in(node, opsets := as_opsets(opset))
    if signature.is_too_new:
        raise Unsupported(f"{signature} is newer than opset {NEWEST[signature.domain]}, and is not covered.")
    inputs, outputs = tuple(node.input[:]), tuple(node.output[:])
    given, types = {}, []
    for attribute in node.attribute[:]:
        given[attribute.name] = _attribute_value(attribute, opset, depth)
        types.append((attribute.name, _attribute_type(attribute)))
    try:
        _check_node(signature, tuple(map(bool, inputs)), len(outputs), tuple(types))
    except InvalidModel as error:
        if signature.definition:  # A vendor changes an operator without giving it a new version.
            raise Unsupported(f"This form is not covered: {error}") from None
        raise
    given.pop("consumed_inputs", None)  # a hint to allocators, in opset 1
    return Node(signature, opsets, inputs, outputs, _default_attributes(signature) | given, node)


def load_port(info: ValueInfoProto) -> Port:
    return Port(info.name, *load_type(info.type))


def load_type(proto: TypeProto) -> tuple[ValueType | None, tuple[int | str | None, ...] | None]:
    form = proto.WhichOneof("value")
    if optional := form == "optional_type":
        proto = proto.optional_type.elem_type
        form = proto.WhichOneof("value")
    if sequence := form == "sequence_type":
        proto = proto.sequence_type.elem_type
        form = proto.WhichOneof("value")
    if form == "map_type" and (code := proto.map_type.value_type.tensor_type.elem_type):
        return ValueType(dtype_coded(code), sequence, optional, dtype_coded(proto.map_type.key_type)), None
    if form not in (None, "tensor_type"):
        raise Unsupported(f"Values of {form} in this position are not covered.")
    tensor = proto.tensor_type
    kind = ValueType(dtype_coded(code), sequence, optional) if (code := tensor.elem_type) else None
    if not tensor.HasField("shape"):
        return kind, None
    return kind, tuple(map(_extent, tensor.shape.dim[:]))


def _extent(dim: TensorShapeProto.Dimension) -> int | str | None:
    value = dim.dim_value
    return value if value > 0 or (value == 0 and dim.HasField("dim_value")) else dim.dim_param or None


@lru_cache(maxsize=1024)
def _check_node(
    signature: Signature, has_input: tuple[bool, ...], outputs: int, attributes: tuple[tuple[str, int], ...]
) -> None:
    """`attributes` holds the name and the type of each one that the node sets."""
    schema = signature.schema
    if not schema.min_input <= len(has_input) <= schema.max_input:
        raise InvalidModel(f"{signature} does not take {len(has_input)} inputs.")
    if not schema.min_output <= outputs <= schema.max_output:
        raise InvalidModel(f"{signature} does not give {outputs} outputs.")
    for position, is_given in enumerate(has_input):
        if not (is_given or (parameter := signature.input(position)).optional):
            raise InvalidModel(f"{signature} needs the input {parameter.name!r}.")
    for name, kind in attributes:
        if name not in signature.attribute_types:
            raise InvalidModel(f"{signature} has no attribute {name!r}.")
        if kind != signature.attribute_types[name]:
            raise InvalidModel(f"The attribute {name!r} of {signature} has the wrong type.")
    if missing := _required_attributes(signature) - {name for name, _ in attributes}:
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
