"""Examines two sides on one set of inputs: the error at each matched tensor, and what may have caused it."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Container, Iterator
from functools import cached_property
from typing import NamedTuple

from dtypecheck_reference.interpreter.traits import has_trait
from dtypecheck_reference.traits import Trait

from ..spread.drift import difference_of
from ..structure.flow import makes_steps
from ..structure.foreign import standard_op
from .kinds import Cause, Causes
from .matching import Match, Ports, match_tensors
from .outputs import worst_distance
from .restoring import Restoration
from .results import NodeError, SuspectKind
from .sides import Side
from .storage import Limits, extent_of, limits_of, quantisation_of

_CHANGES = (SuspectKind.CHANGED_WEIGHT, SuspectKind.CHANGED_OPERATOR)
_MOST_GROWTH = 1000  # An error at the output of more times a node's own is not put down to its rounding.
_LONGEST_CHAIN = 32  # At most so many tensors before a flip are put right with it.


class Candidate(NamedTuple):
    match: Match
    tensors: frozenset[str]  # These have to be put right together.
    cause: Cause | None  # One that seems only to round has none yet, since finding it reads the weights.


class Examination:
    def __init__(self, first: Side, second: Side, ports: Ports, tolerance: float) -> None:
        self.first, self.second, self.tolerance, self._ports = first, second, tolerance, ports
        self.matches = match_tensors(first, second, ports)
        self._computed = [match for match in self.matches.values() if match.nodes]
        self._causes = Causes(first, second, self.matches.keys())
        self._errors: dict[frozenset[str], float] = {}

    def error_with(self, restored: frozenset[str] = frozenset()) -> float:
        """Runs the second model with these tensors put right, and returns the error of the worst output."""
        if restored not in self._errors:
            outputs = Restoration(self.first, self.second, self.matches, restored).outputs()
            distance = worst_distance(self.first.values, outputs, self._ports.outputs)
            self._errors[restored] = distance.error(self.tolerance)
        return self._errors[restored]

    def node_errors(self) -> Iterator[NodeError]:
        for match in self._computed:
            index, none = self._causes.main_node(match), (None, None, None)
            yield NodeError(
                self.second.node_name(index),
                standard_op(self.second.graph.nodes[index]),
                match.tensor,
                match.first,
                match.way,
                str(self.second.dtype(match.tensor) or ""),
                self._inherited[match.tensor],
                match.own_error,
                *(self.extents[match.tensor] or none),
                *(limits_of(self.second, match.tensor) or none),
            )

    def unmatched(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Names the nodes of each model that have no matched result, and do more than convert one."""

        def of(side: Side, matched: set[str]) -> tuple[str, ...]:
            nodes = ((index, side.graph.nodes[index]) for index in side.computing)
            return tuple(
                side.node_name(index)
                for index, node in nodes
                if matched.isdisjoint(node.outputs) and not has_trait(node.op, Trait.CONVERTS)
            )

        return of(self.first, {x.first for x in self._computed}), of(self.second, set(self.matches))

    @cached_property
    def candidates(self) -> list[Candidate]:
        """Lists what could be put right, the likeliest first, without running anything more."""

        def rank(candidate: Candidate) -> tuple[int, float]:
            error, kind = candidate.match.own_error, candidate.cause and candidate.cause.kind
            is_loud = self._is_loud(candidate.match)
            return (0 if kind in _CHANGES else 1) if is_loud else 2 if kind is SuspectKind.FLIP else 3, -error

        return sorted(filter(None, map(self._candidate, self._computed)), key=rank)

    def main_node(self, match: Match) -> int:
        return self._causes.main_node(match)

    def cause_of(self, candidate: Candidate) -> Cause:
        match, backend = candidate.match, self.second.backend
        cause = candidate.cause or self._causes.change(match) or self._causes.other(match)
        is_enough = not candidate.cause and self._errors.get(candidate.tensors, math.inf) <= self.tolerance
        if backend and is_enough and self.error_with() > _MOST_GROWTH * match.own_error:
            detail = f"{backend.spec} gets it right alone, but not together with the nodes beside it"
            return Cause(SuspectKind.CHANGED_OPERATOR, cause.position, detail)
        return cause

    def nodes_of(self, tensors: frozenset[str]) -> tuple[str, ...]:
        positions = {index for name in tensors for index in self.matches[name].nodes}
        return tuple(map(self.second.node_name, sorted(positions)))

    @cached_property
    def extents(self) -> dict[str, Limits | None]:
        """Gives the range of the first model's values for each matched tensor of the second."""
        tensors = ((name, self.first.tensor(match.first)) for name, match in self.matches.items())
        return {name: None if tensor is None else extent_of(tensor) for name, tensor in tensors}

    def with_readers(self, name: str, lost: Container[str]) -> frozenset[str]:
        """Adds what reads a tensor that the second model cannot hold, until the values fit again."""
        found = [name]
        for one in found:
            found += (x for x in self._readers[one] if x not in found) if one in lost else ()
        return frozenset(found)

    def _candidate(self, match: Match) -> Candidate | None:
        name, loss, is_loud = match.tensor, self._losses.get(match.tensor), self._is_loud(match)
        tensors = self.with_readers(name, self._unheld) | {*self._sharing.get(name, ())}
        change = self._causes.change(match) if is_loud else None
        if change and change.kind in _CHANGES:
            return Candidate(match, tensors, change)
        if any(one in self._unheld for one in match.reads) or self._origins.get(name, name) != name:
            return None  # It is put right with a tensor before it.
        if change or loss:
            return Candidate(match, tensors, change or loss)
        if self.makes_steps(match):
            return Candidate(match, self.with_sources(match), self._flip(match))
        return Candidate(match, tensors, self._causes.other(match) if is_loud else None)

    def _is_loud(self, match: Match) -> bool:
        return match.own_error > 0 and match.own_error > self._causes.noise(match)

    @cached_property
    def _unheld(self) -> set[str]:
        """Putting these right is not enough, since their readers would still get them in their type."""
        return {x for x in self._losses if self.matches[x].levels or not quantisation_of(self.second, x)}

    @cached_property
    def _origins(self) -> dict[str, str]:
        """Follows each bad range through the nodes that only move values, and are quantised with it again."""
        found: dict[str, str] = {}
        for match in self._computed:
            origin = found.get(match.reads[0]) if match.reads else None
            quantisation = quantisation_of(self.second, match.tensor)
            ops = (self.second.graph.nodes[index].op for index in match.nodes)
            is_moved = all(
                op in ("MaxPool", "Relu") or has_trait(op, Trait.MOVES | Trait.CONVERTS) for op in ops
            )
            if (
                origin
                and is_moved
                and (not quantisation or quantisation.limits == limits_of(self.second, origin))
            ):
                found[match.tensor] = origin
            elif quantisation and match.tensor in self._losses:
                found[match.tensor] = match.tensor
        return found

    @cached_property
    def _sharing(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for name, origin in self._origins.items():
            found[origin].append(name)
        return found

    @cached_property
    def _losses(self) -> dict[str, Cause]:
        found = ((x.tensor, self._causes.loss(x, self.extents[x.tensor])) for x in self._computed)
        return {name: cause for name, cause in found if cause}

    @cached_property
    def _inherited(self) -> dict[str, float | None]:
        def error(match: Match) -> float | None:
            wanted, got = self.first.tensor(match.first), self.second.tensor(match.tensor)
            if wanted is None or got is None:
                return None
            return difference_of(wanted, match.levels.decoded(got) if match.levels else got).relative

        return {name: error(match) for name, match in self.matches.items()}

    @cached_property
    def _readers(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for match in self._computed:
            for name in match.reads:
                found[name].append(match.tensor)
        return found

    def makes_steps(self, match: Match) -> bool:
        node, values = self.second.graph.nodes[match.nodes[-1]], self.second.values
        is_known = all(name in values for name in (*node.reads, *node.outputs) if name)
        return is_known and not has_trait(node.op, Trait.MEASURES) and makes_steps(node, values)

    def _flip(self, match: Match) -> Cause | None:
        """Tells whether a result has moved by whole steps, though its operands are only rounded."""
        wanted, got = self.first.tensor(match.first), self.second.tensor(match.tensor)
        errors = [self._inherited[name] for name in match.reads]
        if wanted is None or got is None or wanted.shape != got.shape or not self._inherited[match.tensor]:
            return None
        if any(error is None or error > max(self.tolerance, self._causes.noise(match)) for error in errors):
            return None
        count = int((wanted != got).sum())
        detail = f"rounding before it flips {count:,} of the {wanted.size:,} elements of {match.first!r}"
        return Cause(SuspectKind.FLIP, match.nodes[-1], detail)

    def with_sources(self, match: Match) -> frozenset[str]:
        """Adds the element-wise float arithmetic before a step, whose rounding decides the way it goes."""
        found = [match.tensor]
        for name in found:
            for source in (self.matches[one] for one in self.matches[name].reads):
                ops = [self.second.graph.nodes[index].op for index in source.nodes]
                is_light = ops and all(has_trait(op, Trait.ELEMENTWISE | Trait.MOVES) for op in ops)
                dtype = self.first.dtype(source.first)
                if is_light and dtype and dtype.is_float and len(found) < _LONGEST_CHAIN:
                    found += [source.tensor] if source.tensor not in found else []
        return frozenset(found)
