"""The inputs of a model under check: those given, and for the rest, values that keep its indices valid."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from dtypecheck_generators.recipes.operands import Data, Indices, Slot
from dtypecheck_generators.values.landmarks import as_dtype
from dtypecheck_reference.dtypes import BOOL, STRING, Array, DType
from dtypecheck_reference.feeds import bind_feeds
from dtypecheck_reference.limits import checked_shape
from dtypecheck_reference.model import Graph, Port
from dtypecheck_reference.nesting import Map
from dtypecheck_reference.tensors import Value

from ..support.errors import UsageError
from ..support.text import suggestion
from .reading import DataSet, read_arrays, read_value

DEFAULT_BATCH, DEFAULT_EXTENT = 1, 32
_KEEP_VALUES = {"Cast", "Concat", "Expand", "Flatten", "Identity", "Reshape", "Slice", "Squeeze", "Tile"}
_KEEP_VALUES |= {"Transpose", "Unsqueeze"}
_GATHERS = {"Gather", "GatherElements"}


def given_inputs(graph: Graph, files: Sequence[str]) -> dict[str, Value]:
    """From `NAME=FILE`, or from an .npz whose arrays are named after the inputs."""
    ports = {port.name: port for port in graph.inputs}
    values: dict[str, Value] = {}
    for text in files:
        name = max((name for name in ports if text.startswith(f"{name}=")), key=len, default=None)
        if name is not None:
            values[name] = read_value(Path(text[len(name) + 1 :]), ports[name])
            continue
        if "=" not in text and not text.lower().endswith(".npz"):
            raise UsageError(f"--input takes NAME=FILE or an .npz file, not {text!r}.")
        for name in list(read_arrays(Path(text))) if "=" not in text else [text.partition("=")[0]]:
            if name not in ports:
                raise UsageError(f"The model has no input {name!r}{suggestion(name, ports)}")
            values[name] = read_value(Path(text), ports[name])
    return values


def data_sets(
    graph: Graph,
    stored: Sequence[DataSet],
    given: Mapping[str, Value],
    dims: Mapping[str, Sequence[int]],
    seed: int,
) -> Iterator[DataSet]:
    """One for each stored set, or with `dims`, for each combination of their sizes."""
    symbols = {extent for port in graph.inputs for extent in port.shape or () if isinstance(extent, str)}
    for name in dims.keys() - symbols:
        hint = suggestion(name, sorted(symbols)) if symbols else "; all its extents are fixed."
        raise UsageError(f"The model's inputs have no dimension {name!r}{hint}")
    for base in stored if stored and not dims else [DataSet("", {})]:
        for sizes in itertools.product(*dims.values()):
            extents = dict(zip(dims, sizes, strict=True))
            name = base.name or ",".join(f"{symbol}={size}" for symbol, size in extents.items())
            inputs = {**base.inputs, **given}
            _add_extents_of(inputs, graph, extents)
            for place, port in enumerate(graph.inputs):
                if port.name not in inputs and port.name not in graph.initializers:
                    inputs[port.name] = _generated(graph, port, extents, place, seed)
            yield DataSet(name, bind_feeds(graph, inputs), {} if given else base.outputs)


def _add_extents_of(inputs: Mapping[str, Value], graph: Graph, extents: dict[str, int]) -> None:
    asked = dict(extents)
    for port in graph.inputs:
        value = inputs.get(port.name)
        for symbol, size in zip(
            port.shape or (), np.shape(value) if isinstance(value, np.ndarray) else (), strict=False
        ):
            if isinstance(symbol, str):
                extents.setdefault(symbol, size)
                if asked.get(symbol, size) != size:
                    raise UsageError(
                        f"The input {port.name!r} has {symbol}={size}, but --dim asks for {asked[symbol]}."
                    )


def _generated(graph: Graph, port: Port, extents: dict[str, int], place: int, seed: int) -> Value:
    if port.type and port.type.key:
        keys = _keys_for(graph, port.name, port.type.key)
        pairs = Map(keys, Data(keys.shape).make(Slot(port.type.dtype, seed=seed, place=place)))
        return [pairs] if port.type.sequence else pairs
    if port.type is None or (port.shape is None and not port.type.sequence):
        raise UsageError(f"The input {port.name!r} has no declared type or shape; give it with --input.")
    shape = []
    for axis, extent in enumerate((2,) if port.shape is None else port.shape):
        default = DEFAULT_EXTENT if axis else DEFAULT_BATCH
        shape.append(extents.setdefault(extent, default) if isinstance(extent, str) else extent)
        shape[-1] = default if shape[-1] is None else shape[-1]
    tensor = _tensor(
        graph, port, checked_shape([n or 0 for n in shape]), Slot(port.type.dtype, seed=seed, place=place)
    )
    return [tensor] if port.type.sequence else tensor


def _keys_for(graph: Graph, name: str, dtype: DType) -> Array:
    """Every other one of those that its reader knows."""
    known: Sequence[object] = range(4)
    for node in (node for node in graph.walk() if name in node.inputs):
        vocabulary = node.attributes.get("string_vocabulary") or node.attributes.get("int64_vocabulary")
        known = vocabulary or (range(node.attributes["max_map"])[:64] if node.op == "CastMap" else known)
    keys = list(dict.fromkeys(known))[::2]
    return as_dtype(list(map(str, keys)) if dtype is STRING else keys, dtype)


def _tensor(graph: Graph, port: Port, shape: tuple[int, ...], slot: Slot) -> Array:
    if not (slot.dtype.is_integer or slot.dtype is BOOL):
        return Data(shape, low=-1, high=1).make(slot)
    rows = min(_tables_indexed_by(graph, port.name), default=0)
    if rows and slot.dtype is not BOOL:
        return Indices(shape, min(rows, slot.dtype.max + 1)).make(slot)
    if "mask" in port.name.lower() and len(shape) >= 2:
        mask = np.ones(shape, np.int64)
        mask[..., shape[-1] - shape[-1] // 4 :] = 0  # padding at the end
        return as_dtype(mask, slot.dtype)
    if slot.dtype.bits <= 8:  # flags or quantised data
        return Data(shape).make(slot)
    # Positive suits an extent, a count or a divisor; zero suits an index into a table of unknown size.
    return (
        as_dtype(np.zeros(shape), slot.dtype)
        if 0 in _tables_indexed_by(graph, port.name)
        else Data(shape, low=1, high=3).make(slot)
    )


def _tables_indexed_by(graph: Graph, name: str) -> Iterator[int]:
    """The extent of each axis that the input's values index, or 0 where that is not known."""
    shapes: dict[str, Sequence[object]] = {port.name: port.shape or () for port in graph.inputs}
    shapes |= {name: tensor.shape for name, tensor in graph.initializers.items()}
    carriers = {name}
    for node in graph.walk():
        if node.op == "Constant" and "value" in node.attributes:
            shapes[node.outputs[0]] = node.attributes["value"].shape
        elif node.op in ("DequantizeLinear", "Cast", "Identity"):
            shapes[node.outputs[0]] = shapes.get(node.inputs[0], ())
        if node.op in _KEEP_VALUES and carriers.intersection(
            node.inputs[: None if node.op == "Concat" else 1]
        ):
            carriers.update(node.outputs)
        elif node.op in _GATHERS and node.inputs[1] in carriers:
            shape, axis = shapes.get(node.inputs[0], ()), node.attributes["axis"]
            extent = shape[axis] if -len(shape) <= axis < len(shape) else 0
            yield extent if isinstance(extent, int) else 0
