"""Finds, for each tensor of the second model, its counterpart in the first, and the error that is its own.

The second model's nodes are run in order. Once a tensor is matched, later nodes get the first model's value
in its place. So no node inherits an error, and values tell a counterpart even behind a grave fault.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from dtypecheck_reference.dtypes import Array, dtype_of
from dtypecheck_reference.interpreter.traits import has_trait
from dtypecheck_reference.tensors import Value
from dtypecheck_reference.traits import Trait

from ..spread.drift import UNBOUNDED, difference_of
from .lookup import TensorLookup
from .results import MatchedBy
from .sides import Side, needed_for
from .storage import Quantisation, held_as, levels_of, quantisation_of
from .tolerances import coarsest_in, tolerance_of

_LOOKAHEAD = 4  # So many later tensors may confirm a guess.


@dataclass(frozen=True)
class Match:
    """Pairs two tensors, and the nodes that compute each from the matched tensors before it."""

    tensor: str
    first: str
    way: MatchedBy
    own_error: float = 0.0
    nodes: tuple[int, ...] = ()
    reads: tuple[str, ...] = ()  # `nodes` start from these matched tensors.
    first_nodes: tuple[int, ...] = ()
    # `first_nodes` start from the first of each pair, for which the second model has the other.
    sources: tuple[tuple[str, str], ...] = ()
    levels: Quantisation | None = None  # The second model has integers that stand for the first's floats.


class Ports(NamedTuple):
    """Gives the first model's name for each input and output of the second."""

    inputs: Mapping[str, str]
    outputs: Mapping[str, str]


def match_tensors(first: Side, second: Side, ports: Ports) -> dict[str, Match]:
    """Returns the matches by the second model's names, in its order. The inputs come first."""
    matcher = _Matcher(first, second, ports)
    for index in second.computing:
        matcher.step(index)
    return matcher.matches


class _Found(NamedTuple):
    error: float
    name: str
    way: MatchedBy


class _Result(NamedTuple):
    """Holds a tensor of the second model, as its nodes give it from the first model's values."""

    name: str
    value: Array  # Quantised levels have been decoded.
    nodes: list[int]
    sources: list[str]  # These are the first model's names for what the nodes start from.
    noise: float  # The types of the nodes explain so much error.


class _Matcher:
    def __init__(self, first: Side, second: Side, ports: Ports) -> None:
        self._first, self._second, self._outputs = first, second, ports.outputs
        self._lookup = TensorLookup(first)
        fed = {name: other for name, other in ports.inputs.items() if name not in second.stored}
        self.matches = {name: Match(name, other, MatchedBy.NAME) for name, other in fed.items()}
        self._latest = {other: name for name, other in fed.items()}  # This is keyed by the first's names.
        self._values = dict(second.given)
        # A model that fails, or gives another shape, may have gone wrong where a shape first differs.
        self._is_broken = any(second.shape(name) != first.shape(x) for name, x in ports.outputs.items())

    def step(self, index: int) -> None:
        second = self._second
        results = second.compute(names := second.indexed.outputs(index), self._values)
        for name in names:
            if name in results or name in second.values:
                self._values[name] = results.get(name, second.values.get(name))
            if name in second.indexed.readers or name in self._outputs:
                self._match(name, results.get(name))
        for name in second.graph.last_uses[index]:
            if name not in second.stored:
                self._values.pop(name, None)

    def _match(self, name: str, value: Value) -> None:
        first, second = self._first, self._second
        nodes = needed_for(second.indexed, [name], _Either(self.matches, second.stored))
        reads = [one for one in second.indexed.boundary(nodes) if one in self.matches]
        own = {self.matches[one].first: one for one in reads}
        found = None
        if isinstance(value, np.ndarray):
            noise = tolerance_of(coarsest_in(second, nodes))
            found = self._counterpart(_Result(name, self._decoded(name, value), nodes, [*own], noise))
        elif value is None and name in self._lookup.names:  # Its node has failed.
            found = _Found(UNBOUNDED, name, MatchedBy.NAME)
        if found is None or (wanted := first.tensor(found.name)) is None:
            return
        if found.name not in own:
            self._latest.pop(found.name, None)
        first_nodes = needed_for(first.indexed, [found.name], _Either(self._latest, first.stored))
        starts = first.indexed.boundary(first_nodes) if first_nodes else [found.name]
        sources = tuple((x, own.get(x) or self._latest[x]) for x in starts if x in self._latest)
        parts = (*nodes,), (*reads,), (*first_nodes,), sources
        self.matches[name] = Match(name, found.name, found.way, found.error, *parts, self._levels(name))
        self._latest[found.name] = name
        self._values[name] = self._held(name, wanted)

    def _counterpart(self, result: _Result) -> _Found | None:
        lookup, name, op = self._lookup, result.name, self._second.graph.nodes[result.nodes[-1]].op
        if name in self._outputs:
            return _Found(self._error(self._outputs[name], result.value), self._outputs[name], MatchedBy.NAME)
        earliest = max(map(lookup.position, result.sources), default=-1)
        is_named = name in lookup.names and (lookup.position(name) >= earliest or lookup.op(name) == op)
        named = self._nearest(result, [name] if is_named else [], MatchedBy.NAME)
        if named is None and self._is_broken and is_named and lookup.op(name) == op:
            return _Found(UNBOUNDED, name, MatchedBy.NAME)
        if named and named.error <= result.noise:
            return named

        siblings = lookup.made_from(result.sources) if len(result.nodes) == 1 else []
        twins = [one for one in siblings if lookup.op(one) == op]
        if not named and len(result.sources) == 1 and all(map(self._only_converts, result.nodes)):
            twins += lookup.with_clamps(result.sources)
        twin = self._nearest(result, twins, MatchedBy.STRUCTURE)
        if twin and not named and twin.error > result.noise and len(twins) > 1:
            # A changed projection of attention may be no nearer to its own counterpart than to the others.
            fitting = (x for x in twins if self._fits(x, result.value) and self._is_confirmed(x, result))
            twin = self._nearest(result, fitting, MatchedBy.STRUCTURE) or twin
        found = named if named and not (twin and twin.error < named.error / 2) else twin
        if found and found.error <= result.noise:
            return found

        # A node that has taken in its readers, as Conv does a normalisation, gives a later tensor.
        alike = lookup.similar_to(result.value, lookup.position(found.name) + 1 if found else earliest)
        similar = self._nearest(result, alike, MatchedBy.VALUE)
        if similar and similar.error <= min(result.noise, found.error / 4 if found else result.noise):
            return similar
        if found or len(result.nodes) > _LOOKAHEAD:
            return found

        guesses = [x for x in dict.fromkeys([*lookup.with_clamps(siblings), *alike]) if x not in self._latest]
        if len(result.nodes) == len(result.sources) == 1:  # The node may have been inserted.
            guesses += result.sources
        guesses = [one for one in guesses if self._fits(one, result.value)]
        clipped = [one for one in guesses if self._is_lost_in_range(one, result)]
        confirmed = (one for one in guesses if self._is_confirmed(one, result))
        return self._nearest(result, clipped or islice(confirmed, 1), MatchedBy.VALUE)

    def _is_lost_in_range(self, guess: str, result: _Result) -> bool:
        """Tells whether the guess gives the result once it is quantised, however bad the range is."""
        quantisation, wanted = quantisation_of(self._second, result.name), self._first.tensor(guess)
        if quantisation is None or wanted is None:
            return False
        error = difference_of(quantisation.decoded(quantisation.encoded(wanted)), result.value).relative
        return error < self._error(guess, result.value) / 2

    def _is_confirmed(self, guess: str, result: _Result) -> bool:
        """Tells whether the next nodes give tensors of the first model, if they get the guess to read."""
        second, later, wanted = self._second, [result.name], self._first.tensor(guess)
        for name in islice(later, _LOOKAHEAD):
            readers = second.indexed.readers.get(name, ())
            later += (x for index in readers for x in second.indexed.outputs(index) if x not in later)
        assert wanted is not None
        known = {**self._values, result.name: self._held(result.name, wanted)}
        most = min(result.noise, self._error(guess, result.value) / 4)
        for name, value in second.compute(later[1 : _LOOKAHEAD + 1], known).items():
            if isinstance(value, np.ndarray):
                alike = self._lookup.similar_to(
                    x := self._decoded(name, value), self._lookup.position(guess) + 1
                )
                if any(self._error(one, x) <= most for one in alike):
                    return True
        return False

    def _nearest(self, result: _Result, names: Iterable[str], way: MatchedBy) -> _Found | None:
        found = [_Found(self._error(x, result.value), x, way) for x in names if self._fits(x, result.value)]
        return min(found, key=lambda one: (one.error, one.name in self._latest), default=None)

    def _fits(self, name: str, value: Array) -> bool:
        if (wanted := self._first.tensor(name)) is None or wanted.shape != value.shape:
            return False
        ours, theirs = dtype_of(wanted), dtype_of(value)
        return ours.kind is theirs.kind or (ours.is_integer and theirs.is_integer and theirs.bits > 16)

    def _error(self, name: str, value: Array) -> float:
        wanted = self._first.tensor(name)
        return UNBOUNDED if wanted is None else difference_of(wanted, value).relative

    def _only_converts(self, index: int) -> bool:
        op = self._second.graph.nodes[index].op
        return has_trait(op, Trait.CONVERTS) or op == "Identity"

    def _levels(self, name: str) -> Quantisation | None:
        """Integers that the first model has under the same name are compared as they are."""
        dtype = self._first.dtype(name)
        return (
            None if name in self._outputs or (dtype and dtype.is_integer) else levels_of(self._second, name)
        )

    def _decoded(self, name: str, value: Array) -> Array:
        return levels.decoded(value) if (levels := self._levels(name)) else value

    def _held(self, name: str, wanted: Array) -> Array:
        """Returns a value of the first model as the second would hold it under that name."""
        if levels := self._levels(name):
            return levels.encoded(wanted)
        own = self._values.get(name)
        return held_as(wanted, dtype_of(own)) if isinstance(own, np.ndarray) else wanted


class _Either:
    """Holds the names of several collections, without copying them."""

    def __init__(self, *collections: Container[str]) -> None:
        self._collections = collections

    def __contains__(self, name: object) -> bool:
        return any(name in one for one in self._collections)
