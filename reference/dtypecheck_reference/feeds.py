"""Matches a caller's inputs to a graph's, as the standard backend API takes them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .dtypes import Array, DType, dtype_of
from .errors import InvalidInput
from .graphs.loading import Graph, Port
from .nesting import Map, in_key_order
from .signatures import ValueType
from .tensors import Value, decode_text, strings


def bind_feeds(graph: Graph, inputs: Sequence[Any] | Mapping[str, Any] | Array) -> dict[str, Value]:
    """Returns the inputs by name, checked against the graph. A list may omit those with an initializer."""
    ports = {port.name: port for port in graph.inputs}
    required = [name for name in ports if name not in graph.initializers]
    if isinstance(inputs, np.ndarray):
        inputs = [inputs]
    if not isinstance(inputs, Mapping):
        if len(inputs) not in (len(required), len(ports)):
            raise InvalidInput(f"The model takes {len(required)} inputs, not {len(inputs)}.")
        inputs = dict(zip(required if len(inputs) == len(required) else ports, inputs, strict=True))
    if unknown := [name for name in inputs if name not in ports]:
        raise InvalidInput(f"The model has no input {unknown[0]!r}; it takes {list(ports)}.")
    feeds = {name: _checked(ports[name], value) for name, value in inputs.items()}
    for name in required:
        if name not in feeds:
            feeds[name] = _checked(ports[name], None)
    return feeds


def type_of(value: Value) -> ValueType | None:
    """Returns None where the value does not tell its type, as for an empty sequence or optional."""
    if isinstance(value, list):
        item = type_of(value[0]) if value else None
        return item and item._replace(sequence=True)
    if isinstance(value, Map):
        return ValueType(dtype_of(value.values), key=dtype_of(value.keys))
    return None if value is None else ValueType(dtype_of(value))


def _checked(port: Port, value: Any) -> Value:
    if value is None:
        if port.type is None or not port.type.optional:
            raise InvalidInput(f"The input {port.name!r} is missing.")
        return None
    if port.type is not None and port.type.sequence:
        return [_checked_item(Port(port.name, port.type, None), item) for item in value]
    return _checked_item(port, value)


def _checked_item(port: Port, value: Any) -> Array | Map[Array]:
    if port.type is None or port.type.key is None:
        return _checked_tensor(port, value)
    if isinstance(value, Mapping):
        value = Map(_column(list(value), port.type.key), _column(list(value.values()), port.type.dtype))
    if not isinstance(value, Map):
        raise InvalidInput(f"The input {port.name!r} must be a map.")
    keys = _checked_tensor(Port(port.name, ValueType(port.type.key), None), value.keys)
    values = _checked_tensor(port, value.values)
    try:
        return in_key_order(keys, values)
    except ValueError as error:
        raise InvalidInput(f"The input {port.name!r} is not valid: {error}.") from None


def _column(items: list[Any], declared: DType) -> Array:
    """Python's numbers have no width, so they take the declared one."""
    plain = (int, float) if declared.is_float else (int,) if declared.is_integer else (str, bytes)
    try:
        return np.array(items, declared.numpy if all(type(item) in plain for item in items) else None)
    except (OverflowError, ValueError):
        raise InvalidInput(f"The entries of a map do not fit {declared}.") from None


def _checked_tensor(port: Port, value: Any) -> Array:
    array = np.asarray(value)
    if array.dtype.kind in "OSU":
        texts = [decode_text(text) if isinstance(text, bytes) else str(text) for text in array.flat]
        array = strings(texts, array.shape)
    elif not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    if port.type is not None and dtype_of(array) is not port.type.dtype:
        raise InvalidInput(f"The input {port.name!r} must be {port.type.dtype}, not {dtype_of(array)}.")
    if port.shape is not None and not shape_fits(array.shape, port.shape):
        raise InvalidInput(
            f"The input {port.name!r} must have shape {list(port.shape)}, not {list(array.shape)}."
        )
    return array


def shape_fits(shape: Sequence[int], declared: Sequence[int | str | None]) -> bool:
    if shape == declared:
        return True
    return len(shape) == len(declared) and all(
        extent == wanted for extent, wanted in zip(shape, declared, strict=True) if isinstance(wanted, int)
    )
