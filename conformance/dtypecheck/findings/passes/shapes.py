"""Passes that make tensors smaller and their extents fixed."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from dtypecheck_generators.editing import CaseEditor
from dtypecheck_generators.editing.simplifying import with_values
from dtypecheck_reference.dtypes import Array, at, dtype_of
from dtypecheck_reference.graphs.protos import find_attribute
from dtypecheck_reference.nesting import Map
from dtypecheck_reference.tensors import Value

from ..operands import data_names
from ..reducer import Reducer
from .nodes import with_later_runs

SHORT_AXIS = 16
LONG_AXIS = 64  # A shorter axis that is cut may lose the wrong elements by chance.


def short_axes(reducer: Reducer) -> None:
    """Takes few experiments: all axes at once or, failing that, the longest by halves."""
    if reducer.keep(with_short_axes(reducer.editor)):
        return
    while longest_axis(reducer.editor) > LONG_AXIS and reducer.keep_first(halves(reducer.editor)):
        pass


def smaller_shapes(reducer: Reducer) -> None:
    while reducer.keep_first(_smaller_forms(reducer.editor)):
        pass


def fixed_extents(reducer: Reducer) -> None:
    def forms(editor: CaseEditor) -> Iterator[CaseEditor]:
        for name, tensor in editor.tensors.items():
            declared = editor.declared_extents(name)
            for axis in (axis for axis, extent in enumerate(declared) if not isinstance(extent, int)):
                edited = editor.copy()
                edited.extents[name] = [*declared[:axis], tensor.shape[axis], *declared[axis + 1 :]]
                yield edited

    while reducer.keep_first(forms(reducer.editor)):
        pass


def longest_axis(editor: CaseEditor) -> int:
    return max((max(tensor.shape, default=0) for tensor in editor.tensors.values()), default=0)


def with_short_axes(editor: CaseEditor) -> CaseEditor | None:
    """Returns None if they are all short."""
    shorter = {
        name: np.ascontiguousarray(tensor[at(*[slice(SHORT_AXIS)] * tensor.ndim)])
        for name, tensor in editor.tensors.items()
        if max(tensor.shape, default=0) > SHORT_AXIS
    }
    return with_values(editor, shorter) if shorter else None


def halves(editor: CaseEditor) -> Iterator[CaseEditor]:
    """Yields the first and the second half of the longest axes."""
    extent = longest_axis(editor)
    for kept in itertools.islice(_slices(extent), 2):
        yield _cut(editor, _axes_of(editor, extent), extent, kept)


def _smaller_forms(editor: CaseEditor) -> Iterator[CaseEditor]:
    yield from _with_cut_axes(editor)
    yield from _with_smaller_sizes(editor)
    for name, value in editor.operands.items():
        if isinstance(value, Map):
            parts = (Map(value.keys[kept], value.values[kept]) for kept in _slices(value.keys.size))
            yield from (with_values(editor, {name: part}) for part in parts)
        elif isinstance(value, list):
            yield from (with_values(editor, {name: value[kept]}) for kept in _slices(len(value)))
    data = data_names(editor)
    for name, tensor in editor.tensors.items():  # An index has to shrink before its table can.
        if name not in data and dtype_of(tensor).is_integer and tensor.size > 1 and tensor.any():
            yield with_values(editor, {name: np.zeros_like(tensor)})
    for number, feeds in enumerate(editor.later):
        for smaller in _with_cut_axes(with_later_runs(editor.cut([], feeds, ()), [])):
            yield with_later_runs(
                editor, [*editor.later[:number], smaller.operands, *editor.later[number + 1 :]]
            )


def _with_cut_axes(editor: CaseEditor) -> Iterator[CaseEditor]:
    """Axes of one extent are cut together, since they usually have to match; then each alone."""
    extents = {extent for tensor in editor.tensors.values() for extent in tensor.shape if extent > 1}
    for extent in sorted(extents, reverse=True):
        alike = _axes_of(editor, extent)
        subsets = [alike, *itertools.combinations(alike, 1), *itertools.combinations(alike[:6], 2)]
        for chosen in dict.fromkeys(map(tuple, subsets)):
            yield from (_cut(editor, chosen, extent, kept) for kept in _slices(extent))


def _with_smaller_sizes(editor: CaseEditor) -> Iterator[CaseEditor]:
    """An attribute such as `hidden_size` shrinks with every axis that holds blocks of that size."""
    extents = {extent for tensor in editor.tensors.values() for extent in tensor.shape if extent > 1}
    for position, node in enumerate(editor.nodes):
        sizes = {one.name: one.i for one in node.attribute if one.name.endswith("size") and one.i in extents}
        for name, size in sizes.items():
            for kept in _slices(size):
                edited = with_values(
                    editor, {k: _in_blocks(x, size, kept) for k, x in editor.tensors.items()}
                )
                find_attribute(edited.nodes[position], name).i = kept.stop - kept.start
                yield edited


def _in_blocks(tensor: Array, size: int, kept: slice) -> Array:
    """Keeps a part of each block, along the axes whose extent is a multiple of the size."""
    for axis, extent in enumerate(tensor.shape):
        if extent % size == 0:
            tensor = tensor.take(np.arange(extent, dtype=np.int64).reshape(-1, size)[:, kept].ravel(), axis)
    return tensor


def _axes_of(editor: CaseEditor, extent: int) -> list[tuple[str, int]]:
    return [
        (name, axis) for name, x in editor.tensors.items() for axis, n in enumerate(x.shape) if n == extent
    ]


def _cut(editor: CaseEditor, axes: Iterable[tuple[str, int]], extent: int, kept: slice) -> CaseEditor:
    """Cuts those of the axes that have this extent. In a later run, some may have another."""

    def cut(axis: int, value: Value) -> Value:
        if isinstance(value, np.ndarray) and value.shape[axis] == extent:
            return np.ascontiguousarray(value[at(*[slice(None)] * axis, kept)])
        return value

    edited = editor.copy()
    for name, axis in axes:
        edited.map_operand(name, partial(cut, axis))
    return edited


def _slices(extent: int) -> Iterator[slice]:
    dropped = extent // 2
    while dropped:
        yield from (slice(0, extent - dropped), slice(dropped, extent))
        dropped //= 4 if dropped > 3 else 2
