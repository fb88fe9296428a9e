"""Completes a model's inputs: those that the user does not give get values that keep its indices valid."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from dtypecheck_generators.recipes.operands import Data, Indices, Slot
from dtypecheck_generators.values.limits import as_dtype
from dtypecheck_reference.dtypes import BOOL, STRING, Array, DType
from dtypecheck_reference.feeds import bind_feeds
from dtypecheck_reference.graphs.loading import Graph, Node, Port
from dtypecheck_reference.interpreter.traits import has_trait
from dtypecheck_reference.limits import checked_shape
from dtypecheck_reference.nesting import Map
from dtypecheck_reference.tensors import Value
from dtypecheck_reference.traits import Trait

from ...support.errors import UsageError
from ...support.text import suggestion
from ..structure.decoders import Role, Step
from ..structure.flow import sizing_values
from ..structure.foreign import ForeignNode
from .reading import DataSet, read_arrays, read_value
from .step_inputs import step_input

DEFAULT_BATCH, DEFAULT_EXTENT = 1, 32
_FEW_TOKENS = 8  # Every vocabulary has this many.
_MOST_SETTINGS = 8  # An input with more elements than this holds data, not settings.


def given_inputs(graph: Graph, files: Sequence[str]) -> dict[str, Value]:
    """Reads inputs from `NAME=FILE` texts, or from an .npz whose arrays are named after the inputs."""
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
    """Yields a set of inputs for each stored one, or with `dims`, for each combination of their sizes."""
    symbols = {extent for port in graph.inputs for extent in extents_of(port) if isinstance(extent, str)}
    for name in dims.keys() - symbols:
        hint = suggestion(name, sorted(symbols)) if symbols else "; all its extents are fixed."
        raise UsageError(f"The model's inputs have no dimension {name!r}{hint}")
    for base in stored if stored and not dims else [DataSet("", {})]:
        for sizes in itertools.product(*dims.values()):
            extents = dict(zip(dims, sizes, strict=True))
            name = base.name or ",".join(f"{symbol}={size}" for symbol, size in extents.items())
            inputs = {**base.inputs, **given}
            _add_extents_of(inputs, graph, extents)
            missing = [port for port in graph.inputs if port.name not in {**inputs, **graph.initializers}]
            free = {
                symbol: DEFAULT_EXTENT if axis else DEFAULT_BATCH
                for port in reversed(missing)
                for axis, symbol in reversed(list(enumerate(extents_of(port))))
                if isinstance(symbol, str) and symbol not in extents
            }
            order = [one for port in graph.inputs for one in extents_of(port) if isinstance(one, str)]
            known = extents | free
            data = DataSet(
                name,
                inputs,
                {} if given else base.outputs,
                {symbol: known[symbol] for symbol in order if symbol in known},
                tuple(symbol for symbol in dict.fromkeys(order) if symbol in free),
                tuple(port.name for port in missing),
            )
            sums = {one: size for one in data.free if (size := _spelled_sum(one, known)) is not None}
            yield resized(graph, data, sums, seed)


def resized(graph: Graph, data: DataSet, changes: Mapping[str, int], seed: int) -> DataSet:
    """Returns the set with these sizes changed, and with its generated inputs made anew."""
    sizes, inputs = {**data.sizes, **changes}, dict(data.inputs)
    for place, port in enumerate(graph.inputs):
        if port.name in data.generated:
            inputs[port.name] = _generated(graph, port, sizes, data.step, place, seed)
    return replace(data, inputs=bind_feeds(graph, inputs), sizes=sizes)


def unnamed_dimension(input_name: str, axis: int) -> str:
    """Returns what `--dim` calls a symbolic dimension that has no name of its own, such as `x[1]`."""
    return f"{input_name}[{axis}]"


def extents_of(port: Port) -> list[int | str]:
    """Returns an input's declared shape, with a name for every symbolic dimension."""
    return [
        unnamed_dimension(port.name, axis) if one is None else one
        for axis, one in enumerate(port.shape or ())
    ]


def _spelled_sum(symbol: str, sizes: Mapping[str, int]) -> int | None:
    """Evaluates a dimension that an exporter has named after its formula, such as `past + sequence`."""
    terms = [term.strip() for term in symbol.split("+")]
    known = [int(term) if re.fullmatch("[0-9]{1,6}", term) else sizes.get(term) for term in terms]
    return None if len(terms) < 2 or None in known else sum(filter(None, known))


def _add_extents_of(inputs: Mapping[str, Value], graph: Graph, extents: dict[str, int]) -> None:
    asked = dict(extents)
    for port in graph.inputs:
        value = inputs.get(port.name)
        for symbol, size in zip(
            extents_of(port), np.shape(value) if isinstance(value, np.ndarray) else (), strict=False
        ):
            if isinstance(symbol, str):
                extents.setdefault(symbol, size)
                if asked.get(symbol, size) != size:
                    raise UsageError(
                        f"The input {port.name!r} has {symbol}={size}, but --dim asks for {asked[symbol]}."
                    )


def _generated(
    graph: Graph, port: Port, sizes: Mapping[str, int], step: Step | None, place: int, seed: int
) -> Value:
    if port.type and port.type.key:
        keys = _keys_for(graph, port.name, port.type.key)
        pairs = Map(keys, Data(keys.shape).make(Slot(port.type.dtype, seed=seed, place=place)))
        return [pairs] if port.type.sequence else pairs
    if port.type is None or (port.shape is None and not port.type.sequence):
        raise UsageError(f"The input {port.name!r} has no declared type or shape; give it with --input.")
    extents = [2] if port.shape is None else extents_of(port)
    for axis in range(len(extents)):
        if step and (length := step.decoder.lengths.get((port.name, axis))):
            extents[axis] = step.length(length)
    shape = checked_shape([sizes[one] if isinstance(one, str) else one for one in extents])
    if step and (told := step_input(step, port.name, shape, port.type.dtype)) is not None:
        return told
    slot = Slot(port.type.dtype, seed=seed, place=place)
    if step and step.decoder.roles.get(port.name) is Role.TOKENS and slot.dtype.is_integer:
        return _tokens(graph, port, shape, slot)
    setting = _setting(graph, port, sizes) if len(shape) <= 1 and port.shape is not None else None
    tensor = (
        _tensor(graph, port, shape, slot)
        if setting is None
        else as_dtype(np.full(shape, setting), slot.dtype)
    )
    return [tensor] if port.type.sequence else tensor


def _setting(graph: Graph, port: Port, sizes: Mapping[str, int]) -> int | None:
    """Returns a neutral value if the input says how to treat the others, as a speed or a length does."""
    assert port.type is not None
    dtype, extents = port.type.dtype, extents_of(port)
    if dtype.is_float:
        is_small = all(isinstance(one, int) and one <= _MOST_SETTINGS for one in extents)
        return 1 if is_small and port.name in sizing_values(graph) else None
    if dtype.is_integer and re.search(r"(?i)(^|_)len(gth)?s?$", port.name):
        rows = (extents_of(other) for other in graph.inputs)
        lengths = [sizes[one] for row in rows for one in row[1:] if isinstance(one, str) and one in sizes]
        return min(*lengths, int(dtype.max)) if lengths else None
    return None


def _keys_for(graph: Graph, name: str, dtype: DType) -> Array:
    """Returns keys for a map input: every other one of those that the node which reads it knows."""
    known: Sequence[object] = range(4)
    for node in (node for node in graph.walk() if name in node.inputs):
        vocabulary = node.attributes.get("string_vocabulary") or node.attributes.get("int64_vocabulary")
        known = vocabulary or (range(node.attributes["max_map"])[:64] if node.op == "CastMap" else known)
    keys = list(dict.fromkeys(known))[::2]
    return as_dtype(list(map(str, keys)) if dtype is STRING else keys, dtype)


def _tokens(graph: Graph, port: Port, shape: tuple[int, ...], slot: Slot) -> Array:
    """Draws ids that differ, since attention over equal tokens gives the same whatever its weights are."""
    tables = (*_tables_indexed_by(graph, port.name), *_foreign_tables(graph, port.name))
    rows = min(min(filter(None, tables), default=_FEW_TOKENS), slot.dtype.max + 1)
    if math.prod(shape) > 2:
        return Indices(shape, rows).make(slot)
    # The two ends of the table would be the same in every step.
    return Indices((math.prod(shape) + 2,), rows).make(slot)[1:-1].reshape(shape)


def _with_both_signs(tensor: Array, dtype: DType) -> Array:
    """A few draws may all have one sign, and would then hide half of what the model does."""
    if tensor.size < 2 or not dtype.is_float or dtype.min >= 0:
        return tensor
    if (tensor >= 0).all() or (tensor <= 0).all():
        tensor = tensor.copy()
        tensor.flat[np.abs(tensor).argmax()] *= -1
    return tensor


def _tensor(graph: Graph, port: Port, shape: tuple[int, ...], slot: Slot) -> Array:
    if not (slot.dtype.is_integer or slot.dtype is BOOL):
        return _with_both_signs(Data(shape, low=-1, high=1).make(slot), slot.dtype)
    rows = min(_tables_indexed_by(graph, port.name), default=0)
    if rows and slot.dtype is not BOOL:
        return Indices(shape, min(rows, slot.dtype.max + 1)).make(slot)
    if "mask" in port.name.lower() and len(shape) >= 2:
        mask = np.ones(shape, np.int64)
        mask[..., shape[-1] - shape[-1] // 4 :] = 0  # The last quarter is padding.
        return as_dtype(mask, slot.dtype)
    if slot.dtype.bits <= 8:  # These are flags or quantised data.
        return Data(shape).make(slot)
    if rows := min(_foreign_tables(graph, port.name), default=0):
        return Data(shape, low=0, high=min(rows - 1, slot.dtype.max)).make(slot)
    # Positive suits an extent, a count or a divisor; zero suits an index into a table of unknown size.
    return (
        as_dtype(np.zeros(shape), slot.dtype)
        if 0 in _tables_indexed_by(graph, port.name)
        else Data(shape, low=1, high=3).make(slot)
    )


def _tables_indexed_by(graph: Graph, name: str) -> Iterator[int]:
    """Yields the extent of each axis that the input's values index, or 0 where that is not known."""
    shapes: dict[str, Sequence[object]] = {port.name: port.shape or () for port in graph.inputs}
    shapes |= {name: tensor.shape for name, tensor in graph.constants.items()}
    carriers = {name}
    for node in graph.walk():
        for inner in (one for one in node.attributes.values() if isinstance(one, Graph)):
            shapes |= {name: tensor.shape for name, tensor in inner.initializers.items()}
        if node.inputs and node.inputs[0] in shapes and (shape := _shape_after(graph, node, shapes)):
            shapes[node.outputs[0]] = shape
        is_gather = has_trait(node.op, Trait.GATHERS) and not has_trait(node.op, Trait.TUPLE_INDICES)
        if is_gather and node.inputs[1] in carriers:
            shape, axis = shapes.get(node.inputs[0], ()), node.attributes["axis"]
            extent = shape[axis] if -len(shape) <= axis < len(shape) else 0
            yield extent if isinstance(extent, int) else 0
        if _passes_on(node, carriers):
            carriers.update(node.outputs)


def _shape_after(graph: Graph, node: Node, shapes: Mapping[str, Sequence[object]]) -> Sequence[object]:
    """Follows a table through the nodes that unpack it, as one that is tied to a model's last product is."""
    shape = shapes[node.inputs[0]]
    if has_trait(node.op, Trait.CONVERTS) or node.op == "Identity":
        return shape
    if node.op == "Transpose":
        order = node.attributes.get("perm") or range(len(shape))[::-1]
        return [shape[axis] for axis in order] if sorted(order) == [*range(len(shape))] else ()
    if node.op == "Reshape" and node.inputs[-1] in graph.constants and len(node.inputs) > 1:
        return [n if n > 0 else None for n in graph.constants[node.inputs[1]].ravel().tolist()]
    return ()


def _passes_on(node: Node, names: set[str]) -> bool:
    """Tells whether the values of any of these tensors reach the node's outputs unchanged."""
    if not has_trait(node.op, Trait.MOVES) and node.op != "Cast":
        return False
    return not names.isdisjoint(node.inputs if node.signature.inputs[0].variadic else node.inputs[:1])


def _foreign_tables(graph: Graph, name: str) -> Iterator[int]:
    """Yields the row count of each matrix of weights that a vendor's node may index with the input."""
    carriers = {name}
    for node in graph.nodes:
        if _passes_on(node, carriers):
            carriers.update(node.outputs)
        elif (isinstance(node, ForeignNode) or node.signature.definition) and carriers.intersection(
            node.inputs
        ):
            weights = (graph.initializers[one] for one in node.inputs if one in graph.initializers)
            yield from (len(tensor) for tensor in weights if tensor.ndim == 2)
