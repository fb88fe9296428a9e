"""A hypothesis, and those about a backend's arithmetic."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from dtypecheck_reference.allowed.rounding import fits_precision, is_subnormal, ulp, widened
from dtypecheck_reference.dtypes import (
    BFLOAT16,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT32,
    UINT32,
    Array,
    DType,
    dtype_named,
    dtype_of,
)
from dtypecheck_reference.interpreter.traits import has_trait
from dtypecheck_reference.traits import Trait

from ...judging.diagnosis import Cause, Mechanism
from ...judging.outputs.elements import same_elements
from ...support.nested import flattened
from ..reducer import Attempt
from . import fresh_inputs, narrowing
from .evidence import Alteration, Evidence, evidence_in
from .fresh_inputs import Redraw

_FLOATS = (FLOAT64, FLOAT32, FLOAT16, BFLOAT16)
_ROUNDINGS = 2**6  # One result may gather so many of the narrower type's rounding errors.


class Hypothesis(NamedTuple):
    cause: Cause
    fits: Callable[[Attempt], bool]  # It tells whether the cause accounts for a wrong result.
    redraws: Sequence[Redraw] = (fresh_inputs.nearby, fresh_inputs.anywhere)
    least_wrong: int = 3  # It has to predict so many wrong elements on fresh inputs.
    alter: Alteration | None = None  # If doing this to the inputs spoils a result, the backend must fail too.


def arithmetic_hypotheses(failure: Attempt) -> Iterator[Hypothesis]:
    """Yields those that the types allow, and of two narrowings the lesser first."""
    dtypes = set(map(dtype_named, failure.case.dtypes))
    yield Hypothesis(
        Cause(Mechanism.LOSES_ZERO_SIGN), _on_evidence(_lost_zero_sign), [fresh_inputs.with_negative_zeros]
    )
    evidence = evidence_in(failure)
    for narrow in (INT32, UINT32):
        is_asked_for = evidence is not None and evidence.dtype is narrow
        if not is_asked_for and any(narrowing.loses_range(dtype, narrow) for dtype in dtypes):
            wrap, clamp = (partial(one, narrow=narrow) for one in (narrowing.wrapped, narrowing.saturated))
            yield _narrowing(Mechanism.NARROWS, narrow, _on_evidence(_holds, wrap), wrap)
            yield _narrowing(Mechanism.CLAMPS, narrow, _on_evidence(_holds, clamp, wrap), clamp)
    for narrow in _FLOATS:
        if any(narrowing.loses_precision(dtype, narrow) for dtype in dtypes):
            rounded = partial(narrowing.through_float, narrow=narrow)
            yield _narrowing(Mechanism.NARROWS, narrow, _on_evidence(_went_through_float, narrow), rounded)
    if any(dtype.is_float and dtype.bits < 32 for dtype in dtypes):
        yield Hypothesis(Cause(Mechanism.READS_BITS), _on_evidence(_holds, narrowing.bits_as_numbers))
    yield Hypothesis(
        Cause(Mechanism.FLUSHES), _on_evidence(_flushed), [fresh_inputs.with_subnormals, fresh_inputs.nearby]
    )
    yield Hypothesis(Cause(Mechanism.SATURATES), _on_evidence(_saturated))
    yield Hypothesis(Cause(Mechanism.OVERFLOWS), _on_evidence(_did_not_saturate), [fresh_inputs.nearby])
    yield Hypothesis(Cause(Mechanism.TRUNCATES), _on_evidence(_truncated), least_wrong=12)


def _narrowing(
    mechanism: Mechanism, narrow: DType, fits: Callable[[Attempt], bool], alter: Alteration
) -> Hypothesis:
    """An index or a truth value hides how much was lost, unless the inputs are barely apart."""
    close = partial(fresh_inputs.barely_apart, narrow=narrow)
    redraws: list[Redraw] = [fresh_inputs.nearby, fresh_inputs.anywhere, fresh_inputs.nearby, close]
    if narrow.is_integer:  # A float would keep these apart, and saturating would not.
        redraws.append(partial(fresh_inputs.barely_apart, narrow=FLOAT64))
    return Hypothesis(Cause(mechanism, narrow.name), fits, redraws, alter=alter)


def _on_evidence(holds: Callable[..., bool], *arguments: object) -> Callable[[Attempt], bool]:
    return lambda attempt: (evidence := evidence_in(attempt)) is not None and holds(evidence, *arguments)


def _wrong_pairs(evidence: Evidence) -> tuple[Array, Array]:
    """Gives what the wrong elements should be, and what they are."""
    return widened(evidence.allowance.value)[evidence.wrong], widened(evidence.actual)[evidence.wrong]


def _lost_zero_sign(evidence: Evidence) -> bool:
    wanted, got = _wrong_pairs(evidence)
    return evidence.dtype.is_float and bool(((got == 0) & (wanted == 0) & np.signbit(wanted)).all())


def _flushed(evidence: Evidence) -> bool:
    wanted, got = _wrong_pairs(evidence)
    return evidence.dtype.is_float and bool(((got == 0) & is_subnormal(wanted, evidence.dtype)).all())


def _saturated(evidence: Evidence) -> bool:
    dtype, (wanted, got) = evidence.dtype, _wrong_pairs(evidence)
    if dtype.is_float:
        is_past_range = np.isinf(wanted) if dtype.has_infinity else np.isnan(wanted)
        keeps_its_sign = np.isnan(wanted) | (np.signbit(wanted) == np.signbit(got))
        return bool(((np.abs(got) == dtype.max) & is_past_range & keeps_its_sign).all())
    if any(has_trait(op, Trait.QUANTIZES) for op in evidence.case.ops):
        return False  # It has to saturate, and its operands are in other units than its result.
    if not dtype.is_integer or not ((got == dtype.min) | (got == dtype.max)).all():
        return False
    return evidence.is_predicted_by(evidence.rerun(partial(narrowing.clamped, narrow=dtype)))


def _did_not_saturate(evidence: Evidence) -> bool:
    dtype, (wanted, got) = evidence.dtype, _wrong_pairs(evidence)
    return dtype.is_float and bool((np.abs(wanted) == dtype.max).all() and not np.isfinite(got).any())


def _truncated(evidence: Evidence) -> bool:
    dtype, (wanted, got) = evidence.dtype, _wrong_pairs(evidence)
    if dtype.is_float:
        return bool((np.abs(got) + ulp(got, dtype) == np.abs(wanted)).all() and (got * wanted >= 0).all())
    # What only moves or compares integers has nothing to round.
    may_round = evidence.allowance.has_bounds or any(
        dtype_named(one).is_float for one in evidence.case.dtypes
    )
    return dtype.is_integer and may_round and bool((got + np.sign(wanted) == wanted).all())


def _went_through_float(evidence: Evidence, narrow: DType) -> bool:
    rounded, clamp = (
        partial(one, narrow=narrow) for one in (narrowing.through_float, narrowing.through_clamped_float)
    )
    is_of_output = narrowing.loses_precision(evidence.dtype, narrow)
    if is_of_output and not same_elements(rounded(evidence.actual), evidence.actual)[evidence.wrong].all():
        # Only the inputs can have been narrowed, which the wrong elements then have to show exactly.
        return evidence.is_predicted_by(evidence.rerun(rounded))
    # A result that is asked for in that type may neither be clamped nor flushed.
    if evidence.dtype is narrow:
        return _holds(evidence, rounded)
    flushed = partial(narrowing.through_flushing_float, narrow=narrow)
    ways = ([rounded], [clamp, rounded], [flushed])
    return _has_precision_of(evidence, narrow) or any(_holds(evidence, *way) for way in ways)


def _holds(evidence: Evidence, alter: Alteration, *other_endings: Alteration) -> bool:
    """Tells whether altering the result, the inputs or both gives what the backend gave."""
    if evidence.is_predicted_by(alter(evidence.allowance.value)):
        return True
    result = evidence.rerun(alter)
    return result is not None and any(
        map(evidence.is_predicted_by, [result, *(ending(result) for ending in (alter, *other_endings))])
    )


def _has_precision_of(evidence: Evidence, narrow: DType) -> bool:
    """Arithmetic in a narrower type rounds in steps that we cannot retrace, but leaves no more bits."""
    actual = evidence.actual
    if not narrowing.loses_precision(evidence.dtype, narrow):
        return False
    if not same_elements(narrowing.through_float(actual, narrow), actual)[
        evidence.decided | evidence.wrong
    ].all():
        return False
    wanted, got = (array.astype(np.float64)[evidence.wrong] for array in (evidence.allowance.value, actual))
    if evidence.dtype.is_float:
        telling = np.isfinite(got) & (got != 0) & ~fits_precision(wanted, narrow.precision)
        telling &= np.abs(wanted) <= narrow.max
        if not telling.any():
            return False
        wanted, got = wanted[telling], got[telling]
        if got.size > 2 and fits_precision(got, narrow.precision - 3).all():  # A still narrower type did it.
            return False
        scale = np.maximum(np.abs(wanted), np.median(np.abs(wanted)))
        return bool((np.abs(got - wanted) <= _ROUNDINGS * np.ldexp(scale, -narrow.precision)).mean() > 0.5)
    operands = [one for one in flattened(evidence.case.operands.values()) if dtype_of(one).is_integer]
    largest = max((np.abs(one.astype(np.float64)).max(initial=0) for one in operands), default=0)
    scale = np.maximum(np.abs(wanted), largest)
    is_near = np.abs(got - wanted) <= _ROUNDINGS * np.ldexp(scale, -narrow.precision)
    # What rounds up to the power of two past the type's range has no value in it.
    is_past_range = np.abs(wanted).astype(narrow.numpy) >= narrow.numpy.type(evidence.dtype.max + 1)
    return bool(((scale >= 2.0 ** (narrow.precision - 1)) & (is_near | is_past_range)).all())
