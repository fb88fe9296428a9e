"""Edits that each take one notable thing out of a draft. They give None if it has no such thing."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

import numpy as np
from onnx import AttributeProto, NodeProto

from dtypecheck_generators.builder import Arrival
from dtypecheck_generators.values.landmarks import as_dtype
from dtypecheck_reference.allowed.rounding import is_subnormal, widened
from dtypecheck_reference.dtypes import STRING, Array, DType, Kind, at, dtype_of
from dtypecheck_reference.tensors import Value

from ...support.nested import flattened, mapped
from ..drafts import Draft

_LONG = 16  # an axis past this extent
_ORDINARY_FLOATS = 2.0**-12, 2.0**12
_ORDINARY_INTEGERS = 2**14
_NAMING_A_TYPE = ("to", "dtype", "output_dtype", "output_datatype")


def is_extreme(tensor: Array) -> Array:
    dtype = dtype_of(tensor)
    if not (dtype.is_float or dtype.is_integer):
        return np.zeros(tensor.shape, np.bool_)
    size = np.abs(tensor.astype(np.float64))
    if dtype.is_integer:
        return np.asarray(size > _ORDINARY_INTEGERS)
    low, high = _ORDINARY_FLOATS
    is_beyond = ~(size <= min(high, dtype.max / 2 if dtype.bits > 6 else high)) | (size < low) & (size != 0)
    return np.asarray(is_beyond & ~is_corner(tensor))


def is_corner(tensor: Array) -> Array:
    dtype = dtype_of(tensor)
    if not dtype.is_float:
        return np.zeros(tensor.shape, np.bool_)
    numbers = widened(tensor)
    is_tiny = is_subnormal(numbers, dtype) & (dtype.bits > 8)
    return np.asarray(is_tiny | (numbers == 0) & np.signbit(numbers))


def with_ordinary_values(draft: Draft, is_notable: Callable[[Array], Array]) -> Draft | None:
    """The constants of a pattern stay, since they are what an optimiser recognises it by."""
    changes: dict[str, Value] = {}
    for name, value in draft.operands.items():
        is_free = len(draft.nodes) == 1 or draft.arrivals[name] is Arrival.FED
        if (
            is_free
            and isinstance(value, np.ndarray | list)
            and any(is_notable(one).any() for one in flattened([value]))
        ):
            (changes[name],) = mapped(lambda one: _ordinary_at(is_notable(one), one), [value])
    return draft.with_operands(changes) if changes else None


def _ordinary_at(mask: Array, tensor: Array) -> Array:
    if not mask.any():
        return tensor
    dtype = dtype_of(tensor)
    numbers = np.arange(tensor.size, dtype=np.int64).reshape(tensor.shape) % 3 + 1
    signs = np.where(tensor.astype(np.float64) < 0, -1, 1)
    plain = tensor.copy()
    plain[mask] = as_dtype(signs * (numbers * 0.75 if dtype.is_float else numbers), dtype)[mask]
    return plain


def with_short_axes(draft: Draft) -> Draft | None:
    shorter = {
        name: np.ascontiguousarray(tensor[at(*[slice(_LONG)] * tensor.ndim)])
        for name, tensor in draft.tensors.items()
        if max(tensor.shape, default=0) > _LONG
    }
    return draft.with_operands(shorter) if shorter else None


def without_empty_tensors(draft: Draft) -> Draft | None:
    filled = {
        name: _counting([extent or 2 for extent in tensor.shape], dtype_of(tensor))
        for name, tensor in draft.tensors.items()
        if not tensor.size
    }
    return draft.with_operands(filled) if filled else None


def without_scalar(draft: Draft) -> Draft | None:
    """Of a single node's first input, which is its data."""
    name = next(iter(draft.nodes[0].input), "")
    if len(draft.nodes) > 1 or name not in draft.tensors or draft.tensors[name].ndim:
        return None
    return draft.with_operands({name: draft.tensors[name].reshape(1)})


def with_all_fed(draft: Draft) -> Draft | None:
    if all(draft.arrivals[name] is Arrival.FED for name in draft.operands):
        return None
    return replace(draft, arrivals=dict.fromkeys(draft.arrivals, Arrival.FED))


def _counting(shape: Collection[int], dtype: DType) -> Array:
    numbers = np.arange(np.prod(list(shape), dtype=np.int64), dtype=np.int64).reshape(tuple(shape)) % 3 + 1
    return numbers.astype(str).astype(object) if dtype is STRING else as_dtype(numbers, dtype)


def retyped(draft: Draft, old: DType, new: DType) -> Draft:
    """Also where an attribute names the type."""

    def converted(tensor: Array) -> Array:
        if dtype_of(tensor) is not old:
            return tensor
        if old.kind in (Kind.STRING, Kind.COMPLEX):
            return _counting(tensor.shape, new)
        numbers = widened(tensor)
        return as_dtype(numbers if new.is_float else np.clip(numbers, new.min, new.max), new)

    nodes = tuple(map(copied, draft.nodes))
    for attribute in (attribute for node in nodes for attribute in node.attribute):
        if attribute.name in _NAMING_A_TYPE and attribute.i == old.code:
            attribute.i = new.code
    operands = {
        name: mapped(converted, [value])[0] if isinstance(value, np.ndarray | list) else value
        for name, value in draft.operands.items()
    }
    kinds = {
        name: kind._replace(dtype=new) if kind and kind.dtype is old else kind
        for name, kind in draft.kinds.items()
    }
    return replace(draft, nodes=nodes, operands=operands, kinds=kinds)


def settings_of(draft: Draft) -> Iterator[tuple[str, str]]:
    """The optional attributes that are not at their default, each with its value if that is a word or a flag."""
    for node in draft.loaded_nodes:
        for attribute in node.proto.attribute:
            rule = node.signature.schema.attributes.get(attribute.name)
            if rule is None or rule.required or attribute.name in _NAMING_A_TYPE:
                continue
            if attribute.type == AttributeProto.STRING and attribute.s != rule.default_value.s:
                yield attribute.name, str(node.attributes[attribute.name])
            elif attribute.type == AttributeProto.INT and not (
                rule.default_value.HasField("i") and attribute.i == rule.default_value.i
            ):
                yield attribute.name, str(attribute.i)
            elif attribute.type not in (AttributeProto.STRING, AttributeProto.INT) and len(draft.nodes) == 1:
                yield attribute.name, ""


def without_attribute(draft: Draft, name: str) -> Draft:
    nodes = tuple(map(copied, draft.nodes))
    for node in nodes:
        kept = [attribute for attribute in node.attribute if attribute.name != name]
        del node.attribute[:]
        node.attribute.extend(kept)
    return replace(draft, nodes=nodes)


def optional_inputs_of(draft: Draft) -> Iterator[tuple[int, str]]:
    """Of a single node: their positions, and their names in the schema."""
    for node in draft.loaded_nodes if len(draft.nodes) == 1 else ():
        for position, name in reversed(list(enumerate(node.inputs))):
            if name and (parameter := node.signature.input(position)).optional:
                yield position, parameter.name


def without_input(draft: Draft, position: int) -> Draft:
    node = copied(draft.nodes[0])
    node.input[position] = ""
    while node.input and not node.input[-1]:
        node.input.pop()
    return replace(draft, nodes=(node,)).pruned()


def copied(node: NodeProto) -> NodeProto:
    copy = NodeProto()
    copy.CopyFrom(node)
    return copy
