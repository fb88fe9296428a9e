"""The hypotheses, from the one that claims least. The first that accounts for the output is the cause."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from dtypecheck_generators import Case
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
    dtype_of,
)
from dtypecheck_reference.tensors import Value

from ...support.nested import flattened
from ..deferred import Alteration
from ..elements import same_elements
from . import narrowing
from .evidence import Evidence

_FLOATS = (FLOAT64, FLOAT32, FLOAT16, BFLOAT16)
_ROUNDINGS = 2**6  # how many of the narrower type's rounding errors one result may gather
_ENOUGH_TO_TELL = 2  # distinct values; one alone may have few bits by chance


def explain(case: Case, outputs: Sequence[Value]) -> str:
    """The cause of a wrong value, or nothing if no hypothesis holds."""
    with np.errstate(all="ignore"):
        evidence = Evidence.of(case, outputs)
        return next(_causes(evidence), "") if evidence else ""


def _causes(evidence: Evidence) -> Iterator[str]:
    wanted, got = (widened(array)[evidence.wrong] for array in (evidence.allowance.value, evidence.actual))
    dtype = evidence.dtype
    if dtype.is_float and (got == 0).all() and (wanted == 0).all():
        yield "lost the sign of zero"
    yield from _exact_narrowings(evidence)
    if dtype.is_float and (got == 0).all() and (is_subnormal(wanted, dtype) | (wanted == 0)).all():
        yield "flushed subnormals to zero"
    yield from (f"went through {narrow}" for narrow in _FLOATS if _has_precision_of(evidence, narrow))
    yield from (f"went through {narrow}" for narrow in (INT32, UINT32) if _has_range_of(evidence, narrow))
    if dtype.is_integer and _at_limits(got, dtype).all():
        yield "saturated"
    if dtype.is_float and _at_limits(got, dtype).all() and not np.isfinite(wanted).any():
        yield "saturated"
    if dtype.is_float and _at_limits(wanted, dtype).all() and not np.isfinite(got).any():
        yield "did not saturate"
    if _is_one_step_towards_zero(wanted, got, dtype) and len(np.unique(got)) >= _ENOUGH_TO_TELL:
        yield "truncated where it should round"


def _exact_narrowings(evidence: Evidence) -> Iterator[str]:
    dtypes = {evidence.dtype, *evidence.input_dtypes()}
    for narrow in _FLOATS:
        if not any(narrowing.loses_precision(dtype, narrow) for dtype in dtypes):
            continue
        rounded, clamp = (
            partial(one, narrow=narrow) for one in (narrowing.through_float, narrowing.through_clamped_float)
        )
        if _holds(evidence, rounded) or _holds(evidence, clamp, rounded):
            yield f"went through {narrow}"
    for narrow in (INT32, UINT32):
        if not any(narrowing.loses_range(dtype, narrow) for dtype in dtypes):
            continue
        wrap, clamp = (partial(one, narrow=narrow) for one in (narrowing.wrapped, narrowing.saturated))
        if _holds(evidence, wrap):
            yield f"went through {narrow}"
        if _holds(evidence, clamp, wrap):
            yield f"saturated to {narrow}"
    if any(dtype.is_float and dtype.bits < 32 for dtype in dtypes):
        alter = narrowing.bits_as_numbers
        if evidence.is_predicted_by(alter(evidence.allowance.value)) or evidence.is_predicted_by(
            evidence.rerun(alter)
        ):
            yield "read bits as numbers"


def _holds(evidence: Evidence, alter: Alteration, *other_endings: Alteration) -> bool:
    """Whether altering the result, the inputs or both gives what the backend gave."""
    if evidence.is_predicted_by(alter(evidence.allowance.value)):
        return True
    result = evidence.rerun(alter)
    return result is not None and any(
        map(evidence.is_predicted_by, [result, *(ending(result) for ending in (alter, *other_endings))])
    )


def _has_precision_of(evidence: Evidence, narrow: DType) -> bool:
    """Arithmetic in a narrower type rounds in steps that we cannot retrace, but leaves no more bits."""
    if not narrowing.loses_precision(evidence.dtype, narrow):
        return False
    actual = evidence.actual
    if not same_elements(narrowing.through_float(actual, narrow), actual)[
        evidence.decided | evidence.wrong
    ].all():
        return False
    wanted, got = (array.astype(np.float64)[evidence.wrong] for array in (evidence.allowance.value, actual))
    if evidence.dtype.is_float:
        telling = np.isfinite(got) & (got != 0) & ~fits_precision(wanted, narrow.precision)
        telling &= np.abs(wanted) <= narrow.max
        if len(np.unique(got[telling])) < _ENOUGH_TO_TELL:
            return False
        wanted, got = wanted[telling], got[telling]
        scale = np.maximum(np.abs(wanted), np.median(np.abs(wanted)))
        return bool((np.abs(got - wanted) <= _ROUNDINGS * np.ldexp(scale, -narrow.precision)).mean() > 0.5)
    operands = [one for one in flattened(evidence.case.operands.values()) if dtype_of(one).is_integer]
    largest = max((np.abs(one.astype(np.float64)).max(initial=0) for one in operands), default=0)
    scale = np.maximum(np.abs(wanted), largest)
    is_near = np.abs(got - wanted) <= _ROUNDINGS * np.ldexp(scale, -narrow.precision)
    # What rounds up to the power of two past the type's range has no value in it.
    is_past_range = np.abs(wanted).astype(narrow.numpy) >= narrow.numpy.type(evidence.dtype.max + 1)
    return bool(((scale >= 2.0 ** (narrow.precision - 1)) & (is_near | is_past_range)).all())


def _has_range_of(evidence: Evidence, narrow: DType) -> bool:
    """Every element fits the narrower integer, though some should not, and they are not a mere filling."""

    def fits(array: Array) -> bool:
        return bool((narrowing.wrapped(array, narrow) == array)[evidence.decided].all())

    got = evidence.actual[evidence.wrong]
    if not narrowing.loses_range(evidence.dtype, narrow) or fits(evidence.allowance.value):
        return False
    is_varied = len(np.unique(got)) >= _ENOUGH_TO_TELL and not np.isin(got, (0, 1)).all()
    return fits(evidence.actual) and (is_varied or got[0] in (narrow.min or narrow.max, narrow.max))


def _at_limits(values: Array, dtype: DType) -> Array:
    return (values == values.dtype.type(dtype.max)) | (values == values.dtype.type(dtype.min))


def _is_one_step_towards_zero(wanted: Array, got: Array, dtype: DType) -> bool:
    if dtype.is_float:
        return bool((np.abs(got) + ulp(got, dtype) == np.abs(wanted)).all() and (got * wanted >= 0).all())
    return dtype.is_integer and bool((got + np.sign(wanted) == wanted).all())
