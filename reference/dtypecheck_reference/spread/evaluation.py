"""Evaluates a graph that fits in memory, and allows each output its spread."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial

import numpy as np

from ..allowed import Allowance, Allowed
from ..allowed.reduced_precision import REDUCED_PRECISIONS
from ..dtypes import FLOAT32, Array, dtype_of
from ..errors import InvalidInput
from ..graphs.loading import Graph
from ..interpreter import evaluate
from ..interpreter.declared import DeclaredAccuracy, declared
from ..interpreter.noise import Noise, disturbed_by
from ..interpreter.operators import conventional
from ..nesting import each, tensors_in
from ..tensors import Value
from .lazy import SampledBands
from .limits import Samples, coarsest_precision, spread_allowance

RULE = "the spread of the whole graph"
# An odd seed would only mirror the one before it.
_USUAL_SEEDS, _ROUGH_SEEDS = range(0, 4, 2), range(4, 14, 2)


def evaluate_by_spread(
    graph: Graph,
    feeds: Mapping[str, Value],
    float32: str = FLOAT32.name,
    accuracies: Sequence[DeclaredAccuracy] = (),
) -> list[Allowed]:
    """Returns what is allowed for each output. It evaluates the graph once, and again only on demand.

    `float32` names the type in which the runtime computes float32, and `accuracies` are what it declares.
    """
    outputs = _plain_outputs(graph, feeds)
    sampler = _Sampler(graph, feeds, float32, accuracies)
    precision = coarsest_precision([*outputs, *feeds.values(), *graph.initializers.values()])
    if stand_in := REDUCED_PRECISIONS.get(float32):
        precision = min(precision, stand_in.precision)
    places = iter(range(len(tensors_in(outputs))))

    def allowed(tensor: Array) -> Allowance:
        place = next(places)
        usual, rough = (partial(sampler.of, tensor, place, is_rough) for is_rough in (False, True))
        if dtype_of(tensor).is_float or dtype_of(tensor).is_integer:
            return SampledBands(tensor, precision, usual, rough).allowance(RULE)
        with np.errstate(all="ignore"):
            return spread_allowance(tensor, Samples(usual(), rough()), precision).under(RULE)

    return [each(allowed, output) for output in outputs]


def _plain_outputs(graph: Graph, feeds: Mapping[str, Value]) -> list[Value]:
    return list(map(conventional, evaluate(graph, feeds, bounded=False)))


class _Sampler:
    """Makes the disturbed evaluations when they are first needed. All outputs share them."""

    def __init__(
        self, graph: Graph, feeds: Mapping[str, Value], float32: str, accuracies: Sequence[DeclaredAccuracy]
    ) -> None:
        self._graph, self._feeds, self._float32, self._accuracies = graph, feeds, float32, accuracies

    def of(self, tensor: Array, place: int, is_rough: bool) -> list[Array]:
        """Returns the samples of the output tensor at that place."""
        found = (sample[place : place + 1] for sample in (self._rough if is_rough else self._usual))
        return [one for tensors in found for one in tensors if one.shape == tensor.shape]

    @cached_property
    def _usual(self) -> list[list[Array]]:
        return [self._sample(seed, False) for seed in _USUAL_SEEDS]

    @cached_property
    def _rough(self) -> list[list[Array]]:
        return [self._sample(seed, True) for seed in _ROUGH_SEEDS]

    def _sample(self, seed: int, is_rough: bool) -> list[Array]:
        noise = Noise(seed, is_rough, self._float32, crosses_ties=True)
        with disturbed_by(noise), declared(self._accuracies), suppress(InvalidInput):
            return tensors_in(_plain_outputs(self._graph, self._feeds))
        return []
