"""Judging a large graph as a whole, where bounds would allow anything, and tracing a drift to its start."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from dtypecheck_reference.allowed import Allowance, Allowed, Band, Reason
from dtypecheck_reference.allowed.rounding import widened
from dtypecheck_reference.dtypes import BOOL, Array
from dtypecheck_reference.interpreter.operators import conventional, unknown
from dtypecheck_reference.nesting import each
from dtypecheck_reference.tensors import Value

from ..backends import Backend
from ..backends.outcomes import Status
from ..judging.grading import judge
from ..judging.verdicts import Verdict
from ..support.nested import flattened
from .pieces import Anatomy

RULE = "a whole graph may drift by 2^(-p/2) of its largest value; more is imprecise"
REPEATING = "a later run gives what a new session gives, but for 2^(-p/2) of its largest value"
_MOST_PROBES = 24


def drifting(value: Value, shape_known: bool = True) -> Allowed:
    """Near the interpreter's answer passes, and any other value of that dtype and shape is imprecise."""
    allowed = each(_drifting, value)
    if shape_known or allowed is None:
        return allowed
    return unknown(allowed)


def repeating(value: Value, is_random: bool) -> Allowed:
    """What a later run may give where a new session gave `value`: as much as passes for drift, no more."""

    def one(tensor: Array) -> Allowance:
        allowance = _drifting(tensor)
        bands = allowance.bands and (allowance.bands[0],) * len(allowance.bands)
        return Allowance(tensor, bands, rule=REPEATING)

    allowed = each(one, value)
    return unknown(allowed) if is_random and allowed is not None else allowed


def largest_difference(expected: Sequence[Value], actual: Sequence[Value]) -> float | None:
    """Over the finite floats of all outputs; None if there are none to compare."""
    gaps = []
    for wanted, got in zip(flattened(expected), flattened(actual), strict=False):
        if (wanted.dtype, wanted.shape) == (got.dtype, got.shape) and Allowance(wanted).dtype.is_float:
            with np.errstate(all="ignore"):
                gap = np.abs(widened(wanted) - widened(got))
            gaps.append(float(gap[np.isfinite(gap)].max(initial=0.0)))
    return max(gaps, default=None)


def first_drifting_node(anatomy: Anatomy, last: int, sources: Mapping[str, Value], backend: Backend) -> int:
    """A node whose output drifts though its ancestors' do not, found by running ever shorter prefixes."""
    suspects = anatomy.ancestry(last) - {last}
    for _ in range(_MOST_PROBES):
        ordered = sorted(n for n in suspects if not anatomy.static.issuperset(anatomy.nodes[n].outputs))
        if not ordered:
            break
        middle = ordered[len(ordered) // 2]
        prefix = anatomy.ancestry(middle)
        if _drifts(anatomy, sorted(prefix), sources, backend):
            last, suspects = middle, (suspects & prefix) - {middle}
        else:
            suspects -= prefix
    return last


def _drifts(anatomy: Anatomy, indices: list[int], sources: Mapping[str, Value], backend: Backend) -> bool:
    question = anatomy.cut(indices, sources, bounded=False)
    if question is None or question.expected is None:
        return False
    outcome = backend.execute(question.model.SerializeToString(), question.feeds)
    expected = [drifting(conventional(allowed)) for allowed in question.expected]
    names = [output.name for output in question.model.graph.output]
    return (
        outcome.status is Status.RAN and judge(expected, outcome.outputs, names).verdict is not Verdict.PASS
    )


def _drifting(value: Array) -> Allowance:
    exact, point = Allowance(value, rule=RULE), widened(value)
    dtype = exact.dtype
    if dtype.is_float:
        slack = np.abs(point[np.isfinite(point)]).max(initial=dtype.smallest_normal) * 2.0 ** (
            -dtype.precision / 2
        )
        near, limits = Band(point - slack, point + slack), (-np.inf, np.inf)
    elif dtype.is_integer or dtype is BOOL:
        near, limits = Band(point, point), (dtype.min, dtype.max)
    else:
        return exact.unspecified(True, Reason.UNCERTAIN_INPUT)
    anything = Band(*(np.broadcast_to(np.asarray(limit, point.dtype), point.shape) for limit in limits))
    # With a precision given, the judge does not ask whether a narrower type was used: the nodes tell that.
    return Allowance(
        value, (near, near, anything), rule=RULE, precision=dtype.precision if dtype.is_float else None
    )
