"""Judging a large graph as a whole, where bounds would allow anything, and tracing a drift to its start."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from dtypecheck_reference.allowed import Allowance, Allowed, Band, Reason
from dtypecheck_reference.allowed.rounding import widened
from dtypecheck_reference.dtypes import BFLOAT16, BOOL, Array, dtype_of
from dtypecheck_reference.nesting import each, tensors_in
from dtypecheck_reference.signatures import ValueType
from dtypecheck_reference.tensors import Value

from ..backends import Backend
from ..backends.outcomes import Status
from ..judging.deferred import Deferred, Region
from ..judging.grading import judge
from ..judging.verdicts import Verdict
from ..support.nested import flattened
from .axes import Shape
from .pieces import Anatomy
from .slabs import regions_of

RULE = "a whole graph may drift by 2^(-p/2) of its largest value; more is imprecise"
REPEATING = "a later run gives what a new session gives, but for 2^(-p/2) of its largest value"
_MOST_PROBES = 24
_BLOCKS = 512  # of a sketch
_FINEST = 64  # bits, more than any type has


class Trail:
    """What is kept of each tensor once its elements are gone."""

    def __init__(self, anatomy: Anatomy) -> None:
        self._anatomy = anatomy
        self.shapes: dict[str, Shape] = {}
        self._sketches: dict[str, Array] = {}
        self._precisions: dict[str, int] = {}

    def note(self, index: int, values: Mapping[str, Value]) -> None:
        inherited = min(map(self.precision, self._anatomy.nodes[index].reads), default=_FINEST)
        for name in self._anatomy.outputs(index):
            value = values[name]
            if isinstance(value, np.ndarray):
                self.shapes[name] = value.shape
            if name in self._anatomy.static:
                continue
            # Anything coarser is a format for quantising, not for arithmetic.
            own = (dtype.precision for dtype in map(dtype_of, tensors_in(value)) if dtype.is_float)
            self._precisions[name] = min([inherited, *(bits for bits in own if bits >= BFLOAT16.precision)])
            if isinstance(value, np.ndarray) and value.dtype.kind not in "Oc":
                self._sketches[name] = _sketch(value)

    def precision(self, name: str) -> int:
        """Of the coarsest arithmetic that went into it: a Cast to a wider type brings no bits back."""
        return self._precisions.get(name, _FINEST)

    def is_inexact(self, name: str) -> bool:
        return self.precision(name) < _FINEST

    def start_of_drift(
        self, last: int, sources: Mapping[str, Value], backend: Backend, tick: Callable[[], None]
    ) -> int:
        """A node whose output drifts though its ancestors' do not, found by running ever shorter prefixes."""
        anatomy = self._anatomy
        suspects = {n for n in anatomy.ancestry(last) - {last} if self._sketches.keys() & anatomy.outputs(n)}
        for _ in range(_MOST_PROBES):
            if not suspects:
                break
            tick()
            middle = sorted(suspects)[len(suspects) // 2]
            prefix = anatomy.ancestry(middle)
            if self._drifts(sorted(prefix), sources, backend):
                last, suspects = middle, (suspects & prefix) - {middle}
            else:
                suspects -= prefix
        return last

    def _drifts(self, indices: list[int], sources: Mapping[str, Value], backend: Backend) -> bool:
        names = self._anatomy.outputs(indices[-1])
        types = {name: ValueType(dtype_of(self._sketches[name])) for name in names if name in self._sketches}
        question = self._anatomy.cut_unjudged(indices, sources, types, self.shapes)
        outcome = question and backend.execute(question.model.SerializeToString(), question.feeds)
        if not outcome or outcome.status is not Status.RAN:
            return False
        for name, got in zip(names, outcome.outputs, strict=False):
            if name in types:
                wanted = self._sketches[name]
                if not isinstance(got, np.ndarray) or (got.dtype, got.shape) != (
                    wanted.dtype,
                    self.shapes[name],
                ):
                    return True
                if (
                    judge([drifting(wanted, True, self.precision(name))], [_sketch(got)], [name]).verdict
                    is not Verdict.PASS
                ):
                    return True
        return False


def drifting(value: Value, shape_known: bool = True, precision: int = _FINEST) -> Allowed:
    """Near the interpreter's answer passes, and any other value of that dtype and shape is imprecise."""
    return each(lambda tensor: replace(_near(tensor, precision, RULE), shape_known=shape_known), value)


def drawn(value: Value, shape_known: bool) -> Allowed:
    """Of an output that depends on a random operator: any values."""
    return each(
        lambda x: Allowance(x, shape_known=shape_known).unspecified(True, Reason.UNCERTAIN_INPUT), value
    )


def repeating(value: Value, is_random: bool, precision: int = _FINEST) -> Allowed:
    """What a later run may give where a new session gave `value`: as much as passes for drift, no more."""
    if is_random:
        return drawn(value, shape_known=False)
    return each(lambda tensor: _near(tensor, precision, REPEATING, is_strict=True), value)


def agrees(expected: Sequence[Value], actual: Sequence[Value], precision: int = _FINEST) -> bool:
    """In type and shape, and in value as far as a later run must."""
    allowed = [repeating(value, False, precision) for value in expected]
    return not judge(allowed, actual, [""] * len(allowed)).verdict.fails(strict=True)


def largest_difference(expected: Sequence[Value], actual: Sequence[Value]) -> float | None:
    """Over the finite floats of all outputs; None if there are none to compare."""
    gaps = []
    for wanted, got in zip(flattened(expected), flattened(actual), strict=False):
        if (wanted.dtype, wanted.shape) == (got.dtype, got.shape) and dtype_of(wanted).is_float:
            with np.errstate(all="ignore"):
                gaps += [
                    _largest(a - b) for a, b in zip(_widened_slabs(wanted), _widened_slabs(got), strict=True)
                ]
    return max(gaps, default=None)


def _sketch(tensor: Array) -> Array:
    """The first, least and greatest element of each block. None moves further than the elements do."""
    flat = tensor.reshape(-1)
    if flat.size <= 3 * _BLOCKS:
        return flat.copy()
    starts = np.arange(_BLOCKS, dtype=np.int64) * flat.size // _BLOCKS
    with np.errstate(all="ignore"):
        return np.concatenate(
            [flat[starts], *(end.reduceat(flat, starts) for end in (np.minimum, np.maximum))],
            dtype=flat.dtype,
        )


def _widened_slabs(tensor: Array) -> Iterator[Array]:
    return (widened(np.asarray(tensor[region])) for region in regions_of(tensor.shape))


def _largest(points: Array) -> float:
    return float(np.abs(points).max(initial=0.0, where=np.isfinite(points)))


def _near(value: Array, precision: int, rule: str, is_strict: bool = False) -> Allowance:
    dtype = dtype_of(value)
    if not (dtype.is_float or dtype.is_integer or dtype is BOOL):
        exact = Allowance(value, rule=rule)
        return exact if is_strict else exact.unspecified(True, Reason.UNCERTAIN_INPUT)
    slack, limits = 0.0, (dtype.min, dtype.max)
    if dtype.is_float:
        largest = max(dtype.smallest_normal, *map(_largest, _widened_slabs(value)))
        slack, limits = largest * 2.0 ** (-min(precision, dtype.precision) / 2), (-np.inf, np.inf)

    def slab(region: Region) -> Allowance:
        part = np.asarray(value[region])
        point = widened(part)
        near = Band(point - slack, point + slack) if slack else Band(point, point)
        if is_strict:
            return Allowance(part, (near,) * 3, rule=rule)
        anything = Band(*(np.broadcast_to(np.asarray(limit, point.dtype), point.shape) for limit in limits))
        # With a precision given, the judge does not ask whether a narrower type was used: nodes tell that.
        return Allowance(
            part, (near, near, anything), rule=rule, precision=dtype.precision if dtype.is_float else None
        )

    regions = regions_of(value.shape)
    return slab(regions[0]) if len(regions) == 1 else Deferred(value, rule=rule, regions=regions, slab=slab)
