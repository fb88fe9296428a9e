"""Finds sizes for symbolic dimensions that fit together, by trying them on the interpreter."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dtypecheck_reference.errors import InvalidInput, TooLarge
from dtypecheck_reference.graphs.loading import Graph, Node
from dtypecheck_reference.nesting import tensors_in
from dtypecheck_reference.tensors import Value

from ..loading.inputs import DEFAULT_EXTENT, extents_of, resized
from ..loading.reading import DataSet
from ..loading.steps import at_last_step, at_step, first_steps, with_one_batch
from ..structure.decoders import Decoder, Role, decoder_of
from .evaluator import ModelEvaluator
from .indexed_graph import IndexedGraph

# This replaces the default in a model that makes much of little, as one that speaks a text does.
LEAN_EXTENT = 8
_MUCH_WORK = 2**25  # Sizes are taken to fit once this many elements have been computed.
_MOST_WORK, _MOST_TRIES = 16 * _MUCH_WORK, 400  # These limit a whole search.
_MOST_TRIES_OF_A_STEP = 24  # Only the width of a decoder's caches is left to find.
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

    A decoder gets the inputs of its first step. If no sizes are found, it raises the error that the first
    ones gave.
    """
    search = _SizeSearch(IndexedGraph(graph, data.inputs), evaluator, seed, tick)
    if (decoder := decoder_of(graph)) and (first := _first_step(search, data, decoder)):
        return first
    if not data.free:
        return data
    attempt = search.attempt(data)
    if attempt.error is None:
        lean = {name: LEAN_EXTENT for name in data.free if data.sizes[name] == DEFAULT_EXTENT}
        if attempt.work > _MUCH_WORK and lean and (smaller := search.attempt(data, lean)).error is None:
            return smaller.data
        return data
    if (found := search.from_failure(attempt, _MOST_TRIES)) is None:
        raise attempt.error
    return found


@dataclass(frozen=True)
class _SizeSearch:
    indexed: IndexedGraph
    evaluator: ModelEvaluator
    seed: int
    tick: Callable[[], None]
    enough: float = math.inf  # Sizes are taken to fit once this many nodes have been computed.

    def attempt(self, data: DataSet, changes: Mapping[str, int] = {}) -> _SizeAttempt:
        indexed = self.indexed
        data = resized(indexed.graph, data, changes, self.seed) if changes else data
        values, work, reached = dict(data.inputs), 0, 0
        try:
            for index in self.evaluator.run(indexed, values):
                self.tick()
                made = (name for name in indexed.outputs(index) if name not in indexed.constants)
                work += sum(tensor.size for name in made for tensor in tensors_in(values[name]))
                reached = index + 1
                if work > _MUCH_WORK or reached >= self.enough:
                    break
        except InvalidInput as error:
            node = indexed.nodes[reached]
            extents = [*_head_sizes(node, values), *(n for x in node.reads for n in _extents(values[x]))]
            failure = error.with_traceback(None)
            return _SizeAttempt(data, work, reached, failure, tuple(dict.fromkeys(extents)))
        return _SizeAttempt(data, work, reached)

    def from_failure(self, first: _SizeAttempt, most_tries: int) -> DataSet | None:
        """Keeps each change of sizes that gets further into the graph, until the model runs."""
        graph, best, work, tried = self.indexed.graph, first, first.work, {tuple(first.data.sizes.items())}
        while best.error is not None:
            for changes in _changes(best):
                key = tuple({**best.data.sizes, **changes}.items())
                if key in tried or not all(_is_sensible(graph, first.data, *x) for x in changes.items()):
                    continue
                if work > _MOST_WORK or len(tried) > most_tries:
                    return None
                tried.add(key)
                try:
                    attempt = self.attempt(best.data, changes)
                except TooLarge:
                    continue
                work += attempt.work
                if attempt.reached > best.reached:
                    best = attempt
                    break
            else:
                return None
        return best.data


def _first_step(search: _SizeSearch, data: DataSet, decoder: Decoder) -> DataSet | None:
    """Returns the inputs of the first plan whose last and first steps both run."""
    graph, seed = search.indexed.graph, search.seed
    search = replace(search, enough=_nodes_of_first_layers(search.indexed, decoder))
    data = with_one_batch(graph, data, decoder)
    for first in first_steps(graph, data, decoder):
        last = at_last_step(graph, data, first, seed)
        # The batch is no suspect, and a size of it that fits by chance would only slow the check.
        suspects = tuple(name for name in last.free if name != _batch_symbol(graph, decoder))
        found = search.from_failure(search.attempt(replace(last, free=suspects)), _MOST_TRIES_OF_A_STEP)
        if found is not None:
            found = at_step(graph, replace(data, sizes=found.sizes), first, seed)
            if first.count == 1 or search.attempt(found).error is None:
                return found
    return None


def _batch_symbol(graph: Graph, decoder: Decoder) -> int | str:
    return next(extents_of(x)[0] for x in graph.inputs if decoder.roles.get(x.name) is Role.TOKENS)


def _nodes_of_first_layers(indexed: IndexedGraph, decoder: Decoder) -> float:
    """Counts the nodes up to the second layer with each shape of cache. Later layers are like those."""
    places = defaultdict[object, list[int]](list)
    for cache in decoder.caches:
        places[cache.past.shape].append(indexed.producers.get(cache.present.name, 0))
    # A layer has up to two caches, so the third is of another layer.
    return max(sorted(own)[2] + 1 if len(own) > 2 else math.inf for own in places.values())


def _is_sensible(graph: Graph, data: DataSet, name: str, size: int) -> bool:
    """Tells whether a size is worth trying.

    Only sound comes in many thousands: so many tokens, or pixels a side, would fill the memory.
    """
    floats = (port for port in graph.inputs if port.type and port.type.dtype.is_float and port.shape)
    is_sound = any(port.shape and port.shape[-1] == name and len(port.shape) <= 3 for port in floats)
    return size <= max(_LONGEST_SOUND if is_sound else _LONGEST, sum(data.sizes.values()))


def _head_sizes(node: Node, values: Mapping[str, Value]) -> list[int]:
    """Returns what the width of an attention node's first operand gives for each head."""
    counts = {one.name: one.i for one in node.proto.attribute if one.name.endswith("num_heads")}
    first = values[node.reads[0]] if node.reads else None
    if not (counts and isinstance(first, np.ndarray) and first.ndim):
        return []
    shared = counts.get("kv_num_heads", max(counts.values()))
    heads = (max(counts.values()), max(counts.values()) + 2 * shared)  # Keys and values may be packed in.
    return [first.shape[-1] // n for n in heads if n > 0 and first.shape[-1] % n == 0]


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
    for name in () if failed.data.step else free:  # A step's lengths add up already.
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
