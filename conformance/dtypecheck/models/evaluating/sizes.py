"""Finds sizes for symbolic dimensions that fit together, by trying them on the interpreter."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from dtypecheck_reference.errors import InvalidInput, TooLarge
from dtypecheck_reference.graphs.loading import Graph
from dtypecheck_reference.nesting import tensors_in
from dtypecheck_reference.tensors import Value

from ..loading.inputs import DEFAULT_EXTENT, resized
from ..loading.reading import DataSet
from .evaluator import ModelEvaluator
from .indexed_graph import IndexedGraph

# This replaces the default in a model that makes much of little, as one that speaks a text does.
LEAN_EXTENT = 8
_MUCH_WORK = 2**25  # Sizes are taken to fit once this many elements have been computed.
_MOST_WORK, _MOST_TRIES = 16 * _MUCH_WORK, 400  # These limit a whole search.
# These are sides of images, and a second of sound.
_USUAL_EXTENTS = (64, 128, 224, 256, 384, 512, 1024, 16000)
_LONGEST, _LONGEST_SOUND = 4096, 2**19


class _SizeAttempt(NamedTuple):
    data: DataSet
    work: int
    reached: int  # This many nodes were computed.
    error: InvalidInput | None = None
    extents: tuple[int, ...] = ()  # The failing node's operands have these extents, or spell them out.


def with_fitting_sizes(
    graph: Graph,
    data: DataSet,
    evaluator: ModelEvaluator,
    seed: int = 0,
    tick: Callable[[], None] = lambda: None,
) -> DataSet:
    """Returns the set with other sizes for `data.free`, if the model needs them.

    If none are found, it raises the error that the first sizes gave.
    """
    if not data.free:
        return data
    indexed = IndexedGraph(graph, data.inputs)

    def attempt_with(changes: Mapping[str, int], base: DataSet) -> _SizeAttempt:
        return _attempt(indexed, resized(graph, base, changes, seed) if changes else base, evaluator, tick)

    first = best = attempt_with({}, data)
    if first.error is None:
        lean = {name: LEAN_EXTENT for name in data.free if data.sizes[name] == DEFAULT_EXTENT}
        if first.work > _MUCH_WORK and lean and (smaller := attempt_with(lean, data)).error is None:
            return smaller.data
        return data
    work, tried = first.work, {tuple(data.sizes.items())}
    while best.error is not None:
        for changes in _changes(best):
            key = tuple({**best.data.sizes, **changes}.items())
            if key in tried or not all(_is_sensible(graph, data, *change) for change in changes.items()):
                continue
            if work > _MOST_WORK or len(tried) > _MOST_TRIES:
                raise first.error
            tried.add(key)
            try:
                attempt = attempt_with(changes, best.data)
            except TooLarge:
                continue
            work += attempt.work
            if attempt.reached > best.reached:
                best = attempt
                break
        else:
            raise first.error
    return best.data


def _is_sensible(graph: Graph, data: DataSet, name: str, size: int) -> bool:
    """Tells whether a size is worth trying.

    Only sound comes in many thousands: so many tokens, or pixels a side, would fill the memory.
    """
    floats = (port for port in graph.inputs if port.type and port.type.dtype.is_float and port.shape)
    is_sound = any(port.shape and port.shape[-1] == name and len(port.shape) <= 3 for port in floats)
    return size <= max(_LONGEST_SOUND if is_sound else _LONGEST, sum(data.sizes.values()))


def _attempt(
    indexed: IndexedGraph, data: DataSet, evaluator: ModelEvaluator, tick: Callable[[], None]
) -> _SizeAttempt:
    values, work, reached = dict(data.inputs), 0, 0
    try:
        for index in evaluator.run(indexed, values):
            tick()
            made = (name for name in indexed.outputs(index) if name not in indexed.constants)
            work += sum(tensor.size for name in made for tensor in tensors_in(values[name]))
            reached = index + 1
            if work > _MUCH_WORK:
                break
    except InvalidInput as error:
        extents = (n for name in indexed.nodes[reached].reads for n in _extents(values[name]))
        return _SizeAttempt(data, work, reached, error.with_traceback(None), tuple(dict.fromkeys(extents)))
    return _SizeAttempt(data, work, reached)


def _extents(value: Value) -> list[int]:
    if not isinstance(value, np.ndarray):
        return []
    is_a_shape = value.dtype == np.int64 and value.ndim == 1 and value.size <= 8
    spelled = [n for n in value.tolist() if n > 0] if is_a_shape else []
    return [*value.shape, *spelled, math.prod(spelled)] if spelled else list(value.shape)


def _changes(failed: _SizeAttempt) -> Iterator[dict[str, int]]:
    """Yields sizes to try, the likeliest first.

    A size of 1 comes last, because it broadcasts, and so fits where it is not meant.
    """
    sizes = failed.data.sizes
    free = sorted(failed.data.free, key=lambda name: ("total" not in name.lower(), sizes[name] == 1))
    for name in free:
        others = sorted((size for other, size in sizes.items() if other != name), reverse=True)
        for a, b in itertools.combinations(others, 2):
            yield from ({name: size} for size in (a + b, a - b) if size > 1 and b > 1)
    groups = [[name for name in free if sizes[name] == size] for size in dict.fromkeys(map(sizes.get, free))]
    groups = [*([name] for name in free), *groups]
    for group in groups:
        yield from (dict.fromkeys(group, extent) for extent in failed.extents if extent > 1)
    for name in free:
        others = sorted((size for other, size in sizes.items() if other != name), reverse=True)
        for a, b in itertools.combinations(others, 2):
            yield from ({name: size} for size in (a + b, a - b, a * b) if size > 1)
    for extent in _USUAL_EXTENTS:
        yield from (dict.fromkeys(group, extent) for group in reversed(groups) if sizes[group[0]] > 1)
    for group in groups:
        size = sizes[group[0]]
        yield from (dict.fromkeys(group, n) for n in (size * 2, size // 2 or DEFAULT_EXTENT, size + 1))
    for extent in (1, 0):
        yield from (dict.fromkeys(group, extent) for group in groups)
