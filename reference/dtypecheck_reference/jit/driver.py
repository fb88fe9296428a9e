"""Runs a graph node by node: checks types, lowers, rounds results and frees what is no longer needed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
from onnx import TypeProto, helper

from .. import tensors
from ..dtypes import DTYPES, STRING, Array, DType
from ..errors import InvalidInput, InvalidModel, TooLarge, TypeConflict
from ..graphs.loading import Graph, Node
from ..graphs.schema_bodies import body_of
from ..mapping.maps import note_read
from ..nesting import Map, each
from ..signatures import Signature, ValueType
from .fusion import is_fused
from .ir import Tensor
from .lowering import LOWERINGS, LazyValue, Subgraph

NamedValues = Mapping[str, LazyValue]
_TENSOR_TYPES = {dtype: ValueType(dtype) for dtype in DTYPES}


def run_model(graph: Graph, feeds: Mapping[str, tensors.Value]) -> list[tensors.Value]:
    results = run_graph(graph, {name: each(Tensor.of, value) for name, value in feeds.items()}, {})
    for port, result in zip(graph.outputs, results, strict=True):
        found = _type_of(result)
        if found and port.type and found != port.type and found != port.type._replace(optional=False):
            raise TypeConflict(f"The output {port.name!r} is declared as {port.type}, but is {found}.")
    return [each(_unshared_array, result) for result in results]


def run_graph(graph: Graph, inputs: NamedValues, outer: NamedValues) -> list[LazyValue]:
    values: dict[str, LazyValue] = {name: outer[name] for name in graph.outer_names}
    values |= {name: Tensor.of(array) for name, array in graph.initializers.items()}
    values |= inputs
    for node, dead in zip(graph.nodes, graph.last_uses, strict=True):
        try:
            values.update(_run_node(node, values, graph))
        except InvalidInput as error:
            raise InvalidInput(f"{node}: {error}") from error
        except MemoryError:
            raise TooLarge(f"{node}: there is not enough memory.") from None
        for name in dead:
            values.pop(name, None)
            if name in graph.initializers:
                note_read(graph.initializers[name].nbytes)
    return [values[port.name] for port in graph.outputs]


def _run_node(node: Node, scope: NamedValues, graph: Graph) -> dict[str, LazyValue]:
    inputs = [scope[name] if name else None for name in node.inputs]
    types = tuple(map(_type_of, inputs))
    node.signature.check_types(types)
    results = _lower(node, inputs, scope)
    if any(node.outputs[len(results) :]):
        raise InvalidModel(f"{node} names {len(node.outputs)} outputs, but gives {len(results)}.")
    outputs: dict[str, LazyValue] = {}
    output_types = []
    for position, (name, result) in enumerate(zip(node.outputs, results, strict=False)):
        if name:
            dtype = _output_dtype(node.signature, position, types)
            if isinstance(result, Tensor):
                result = result.cast(dtype or result.dtype)
                outputs[name] = result if is_fused(result, name, graph) else result.stored()
            else:
                outputs[name] = _computed(result, dtype)
        output_types.append(_type_of(outputs.get(name)))
    node.signature.check_types(types, output_types)
    return outputs


def _lower(node: Node, inputs: Sequence[LazyValue], scope: NamedValues) -> Sequence[LazyValue]:
    if LOWERINGS.get(node.signature) is None and (body := body_of(node, [*map(_type_proto, inputs)])):
        named = iter(run_graph(body, {}, scope))
        return [next(named) if name else None for name in node.outputs]
    function, takes_node = LOWERINGS.find(node.signature)
    attributes = {name: _attribute(value, scope) for name, value in node.attributes.items()}
    if takes_node:
        attributes["node"] = node
    while inputs and not node.inputs[len(inputs) - 1]:
        inputs = inputs[:-1]
    results = function(*inputs, **attributes)
    return results if isinstance(results, tuple) else (results,)


def _attribute(value: Any, scope: NamedValues) -> Any:
    if isinstance(value, Graph):
        return Subgraph(value, partial(_run_subgraph, value, scope))
    return Tensor.of(value) if isinstance(value, np.ndarray) else value


def _run_subgraph(graph: Graph, outer: NamedValues, inputs: Sequence[LazyValue]) -> list[LazyValue]:
    names = [port.name for port in graph.inputs]
    if len(inputs) > len(names) or any(name not in graph.initializers for name in names[len(inputs) :]):
        raise InvalidModel(f"A subgraph takes {len(names)} inputs, but is given {len(inputs)}.")
    return run_graph(
        graph, {name: _computed(value, None) for name, value in zip(names, inputs, strict=False)}, outer
    )


@lru_cache(maxsize=4096)
def _output_dtype(signature: Signature, position: int, inputs: tuple[ValueType | None, ...]) -> DType | None:
    """Returns the dtype if an input has the same type variable, or if the schema allows only one."""
    output = signature.output(position)
    if output.homogeneous:
        for place, kind in enumerate(inputs):
            if kind is not None and signature.input(place).variable == output.variable:
                return kind.dtype
    allowed = signature.constraints[output.variable]
    return allowed[0].dtype if len(allowed) == 1 else None


def _computed(value: LazyValue, dtype: DType | None) -> LazyValue:
    """Computes every tensor in the value, rounded to the dtype if there is one."""
    if isinstance(value, list):
        return [_computed(item, dtype) for item in value]
    if isinstance(value, Map):
        return each(Tensor.stored, value)
    return None if value is None else value.cast(dtype or value.dtype).stored()


def _type_of(value: LazyValue) -> ValueType | None:
    if isinstance(value, Tensor):
        return _TENSOR_TYPES[value.dtype]
    if isinstance(value, list):
        item = _type_of(value[0]) if value else None
        return item and item._replace(sequence=True)
    return None if value is None else ValueType(value.values.dtype, key=value.keys.dtype)


def _type_proto(value: LazyValue) -> TypeProto:
    if isinstance(value, list):
        return helper.make_sequence_type_proto(_type_proto(value[0] if value else None))
    if isinstance(value, Map):
        return helper.make_map_type_proto(value.keys.dtype.code, _type_proto(value.values))
    return TypeProto() if value is None else helper.make_tensor_type_proto(value.dtype.code, value.shape)


def _unshared_array(tensor: Tensor) -> Array:
    """Copies a view of an input or of the model's weights, which the caller could otherwise overwrite."""
    if tensor.dtype is STRING:
        return tensor.numpy()
    array = tensor.memory()
    return array if array.flags.writeable and array.flags.c_contiguous else tensor.copy().memory()
