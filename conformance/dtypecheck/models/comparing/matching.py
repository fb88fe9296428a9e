"""Finds, for each tensor of the second model, its counterpart in the first, and the error that is its own.

The second model's nodes are run in order. Once a tensor is matched, later nodes get the first model's value
in its place. So no node inherits an error, and values tell a counterpart even behind a grave fault.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dtypecheck_reference.dtypes import Array, dtype_of
from dtypecheck_reference.interpreter.traits import Trait, has_trait
from dtypecheck_reference.tensors import Value

from ..spread.drift import LOWEST_UNMASKED, UNBOUNDED, difference_of
from .results import MatchedBy
from .sides import Side, needed_for
from .storage import Quantisation, held_as, levels_of
from .tolerances import coarsest_in, tolerance_of

_SAMPLE = 256  # So many elements of each tensor are searched for a counterpart.
_FEWEST_TELLING = 4  # With fewer distinct values, two tensors may be equal by chance.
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


def as_first_has_it(match: Match, value: Array) -> Array:
    return match.levels.decoded(value) if match.levels else value


class _Candidate(NamedTuple):
    error: float
    name: str
    way: MatchedBy


class _Matcher:
    def __init__(self, first: Side, second: Side, ports: Ports) -> None:
        self._first, self._second, self._outputs = first, second, ports.outputs
        self._index = _FirstTensors(first)
        fed = {name: other for name, other in ports.inputs.items() if name not in second.stored}
        self.matches = {name: Match(name, other, MatchedBy.NAME) for name, other in fed.items()}
        self._latest = {other: name for name, other in fed.items()}  # This is keyed by the first's names.
        self._values = dict(second.given)
        # A model that fails, or gives another shape, may have gone wrong where a shape first differs.
        self._is_broken = any(
            name not in second.values or np.shape(second.tensor(name)) != np.shape(first.tensor(other))  # type: ignore[arg-type]
            for name, other in ports.outputs.items()
        )

    def step(self, index: int) -> None:
        second = self._second
        results = second.compute(names := second.indexed.outputs(index), self._values)
        for name in names:
            if name in results or name in second.values:
                self._values[name] = results.get(name, second.values.get(name))
            if name in second.indexed.readers or name in self._outputs:
                self._match(index, name, results.get(name))
        for name in second.graph.last_uses[index]:
            if name not in second.stored:
                self._values.pop(name, None)

    def _match(self, index: int, name: str, value: Value) -> None:
        first, second = self._first, self._second
        nodes = needed_for(second.indexed, [name], _Either(self.matches, second.stored))
        reads = [one for one in second.indexed.boundary(nodes) if one in self.matches]
        levels = levels_of(second, name) if name not in self._outputs else None
        if isinstance(value, np.ndarray):
            found = self._counterpart(index, name, levels.decoded(value) if levels else value, nodes, reads)
        elif value is None and name in self._index.names:
            found = _Candidate(UNBOUNDED, name, MatchedBy.NAME)
        else:
            found = None
        if found is None or (wanted := first.tensor(found.name)) is None:
            return
        own = {self.matches[one].first: one for one in reads}
        if found.name not in own:
            self._latest.pop(found.name, None)
        first_nodes = needed_for(first.indexed, [found.name], _Either(self._latest, first.stored))
        starts = first.indexed.boundary(first_nodes) if first_nodes else [found.name]
        sources = tuple((x, own.get(x) or self._latest[x]) for x in starts if x in self._latest)
        self.matches[name] = Match(
            name, found.name, found.way, found.error, (*nodes,), (*reads,), (*first_nodes,), sources, levels
        )
        self._latest[found.name] = name
        like = value if isinstance(value, np.ndarray) else wanted
        self._values[name] = levels.encoded(wanted) if levels else held_as(wanted, dtype_of(like))

    def _counterpart(
        self, index: int, name: str, value: Array, nodes: list[int], reads: list[str]
    ) -> _Candidate | None:
        tensors, op = self._index, self._second.graph.nodes[index].op

        def best(names: Iterable[str], way: MatchedBy) -> _Candidate | None:
            fitting = (
                x for x in names if (wanted := self._first.tensor(x)) is not None and _fit(wanted, value)
            )
            found = [_Candidate(self._error(x, value), x, way) for x in fitting]
            return min(found, key=lambda one: (one.error, one.name in self._latest), default=None)

        if name in self._outputs:
            return _Candidate(self._error(self._outputs[name], value), self._outputs[name], MatchedBy.NAME)
        earliest = max((tensors.position(self.matches[one].first) for one in reads), default=-1)
        is_named = name in tensors.names and (tensors.position(name) >= earliest or tensors.op(name) == op)
        named = best([name] if is_named else [], MatchedBy.NAME)
        if is_named and named is None and self._is_broken and tensors.op(name) == op:
            return _Candidate(UNBOUNDED, name, MatchedBy.NAME)
        noise = tolerance_of(coarsest_in(self._second, nodes))
        if named and named.error <= noise:
            return named

        is_alone = len(nodes) == 1
        siblings = tensors.made_from(self.matches[one].first for one in reads) if is_alone else []
        twins = [one for one in siblings if tensors.op(one) == op]
        is_conversion = len(reads) == 1 and all(map(self._only_converts, nodes))
        if is_conversion and not named:  # A quantiser drops a Relu or a Clip whose work the range does.
            source = self.matches[reads[0]].first
            twins += [source, *(x for x in tensors.made_from([source]) if tensors.op(x) in ("Relu", "Clip"))]
        twin = best(twins, MatchedBy.STRUCTURE)
        found = named if named and not (twin and twin.error < named.error / 2) else twin
        if found and found.error <= noise:
            return found

        # A node that has taken in its readers, as Conv does a normalisation, gives a later tensor.
        after = tensors.position(found.name) + 1 if found else earliest
        similar = best(tensors.similar_to(value, after), MatchedBy.VALUE)
        if similar and similar.error <= min(noise, found.error / 4 if found else noise):
            return similar
        if found:
            return found
        guesses = [x for x in (*siblings, *tensors.similar_to(value, after)) if x not in self._latest]
        return self._tried(name, value, guesses, noise) if len(nodes) <= _LOOKAHEAD else None

    def _tried(self, name: str, value: Array, guesses: list[str], noise: float) -> _Candidate | None:
        """Finds the counterpart of a changed node: with its value, the next nodes give what they should."""
        second, later = self._second, [name]
        for one in later:
            readers = second.indexed.readers.get(one, ())
            later += (x for index in readers for x in second.indexed.outputs(index) if x not in later)
            if len(later) > _LOOKAHEAD:
                break
        for guess in dict.fromkeys(guesses):
            wanted = self._first.tensor(guess)
            if wanted is None or not _fit(wanted, value) or levels_of(second, name):
                continue
            error, known = self._error(guess, value), {**self._values, name: held_as(wanted, dtype_of(value))}
            for result in second.compute(later[1 : _LOOKAHEAD + 1], known).values():
                if isinstance(result, np.ndarray) and self._shows(result, guess, min(noise, error / 4)):
                    return _Candidate(error, guess, MatchedBy.VALUE)
        return None

    def _shows(self, result: Array, guess: str, most_error: float) -> bool:
        """Tells whether a result is a later tensor of the first model."""
        names = self._index.similar_to(result, self._index.position(guess) + 1)
        return any(self._error(name, result) <= most_error for name in names)

    def _only_converts(self, index: int) -> bool:
        op = self._second.graph.nodes[index].op
        return has_trait(op, Trait.CONVERTS) or op == "Identity"

    def _error(self, name: str, value: Array) -> float:
        wanted = self._first.tensor(name)
        return UNBOUNDED if wanted is None else difference_of(wanted, value).relative


class _Either:
    """Holds the names of two collections, without copying them."""

    def __init__(self, *collections: Container[str]) -> None:
        self._collections = collections

    def __contains__(self, name: object) -> bool:
        return any(name in one for one in self._collections)


class _FirstTensors:
    """Looks up the first model's tensors by their operands, and by their values."""

    def __init__(self, side: Side) -> None:
        self._side = side
        self._roots: dict[str, str] = {}  # A copy stands for the tensor from which it was made.
        self._by_operands: dict[frozenset[str], list[str]] = defaultdict(list)
        self.names: dict[str, None] = {}
        for index in side.computing:
            node, operands = side.graph.nodes[index], side.operands(index)
            made = [name for name in node.outputs if side.tensor(name) is not None]
            self.names |= dict.fromkeys(made)
            self._by_operands[self._key(operands)] += made
            may_copy = node.op in ("Identity", "Cast", "Dropout") and made and operands
            if may_copy and side.dtype(made[0]) is side.dtype(operands[0]):
                self._roots[made[0]] = self._roots.get(operands[0], operands[0])

    def position(self, name: str) -> int:
        return self._side.indexed.producers.get(name, -1)

    def op(self, name: str) -> str:
        return self._side.graph.nodes[index].op if (index := self.position(name)) >= 0 else ""

    def made_from(self, operands: Iterable[str]) -> list[str]:
        return self._by_operands.get(self._key(operands), [])

    def similar_to(self, value: Array, earliest: int) -> list[str]:
        """Returns the few float tensors from that position on whose samples are nearest to the value's."""
        names = [x for x in self._by_shape.get(value.shape, ()) if self.position(x) >= earliest]
        if (
            not (names and dtype_of(value).is_float)
            or len(np.unique(ours := _sample(value))) < _FEWEST_TELLING
        ):
            return []
        distances = np.abs(np.stack([self._samples[name] for name in names]) - ours).sum(axis=1)
        return [names[n] for n in np.argsort(distances, kind="stable")[:3]]

    def _key(self, operands: Iterable[str]) -> frozenset[str]:
        return frozenset(self._roots.get(name, name) for name in operands)

    @cached_property
    def _samples(self) -> dict[str, Array]:
        tensors = ((name, self._side.tensor(name)) for name in self.names)
        return {name: _sample(x) for name, x in tensors if x is not None and dtype_of(x).is_float}

    @cached_property
    def _by_shape(self) -> dict[tuple[int, ...], list[str]]:
        found = defaultdict(list)
        for name in self._samples:
            found[np.shape(self._side.values[name])].append(name)  # type: ignore[arg-type]
        return found


def _sample(tensor: Array) -> Array:
    """Takes elements at a prime stride, which lines up with no axis. Masks and NaNs count as zero."""
    count = min(tensor.size, _SAMPLE)
    points = tensor.flat[np.arange(count, dtype=np.int64) * 1_000_003 % max(tensor.size, 1)].astype(
        np.float64
    )
    return np.where((points > LOWEST_UNMASKED) & (points < -LOWEST_UNMASKED), points, 0.0)


def _fit(wanted: Array, value: Array) -> bool:
    ours, theirs = dtype_of(wanted), dtype_of(value)
    is_alike = ours.kind is theirs.kind or (ours.is_integer and theirs.is_integer and theirs.bits > 16)
    return is_alike and wanted.shape == value.shape
