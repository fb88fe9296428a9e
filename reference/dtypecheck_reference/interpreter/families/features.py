"""Implements the operators that prepare the features of a classical model."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...allowed import Allowance, Band, Real, Reason, carry, monotone
from ...allowed.rounding import widened
from ...attributes.ml import choice, one_list, per_feature, rows_and_features
from ...dtypes import FLOAT32, Array
from ...errors import InvalidInput, InvalidModel
from ...graphs.loading import Node
from ...limits import checked_shape
from ...traits import Trait
from ..casting.conversion import convert
from ..combinators.branches import picking, where
from ..combinators.readings import or_if_different
from ..evaluation import Scope
from ..operators import CORRECTLY_ROUNDED, FORMULA, Family
from ..ordering.thresholds import side_of

family = Family("features")


@family.operator("ai.onnx.ml.ArrayFeatureExtractor", unspecified="from a vector, a matrix of one row")
def array_feature_extractor(x: Allowance, indices: Array) -> Allowance:
    if not x.shape or ((indices < 0) | (indices >= x.shape[-1])).any():
        raise InvalidInput(f"An index is out of range for the shape {list(x.shape)}.")
    checked_shape((*x.shape[:-1], indices.size))
    result = carry(lambda part: part[..., indices.reshape(-1)], x)
    if len(x.shape) > 1:
        return result
    return result.or_else(carry(lambda part: part[None], result), Reason.CONVENTION)


@family.operator("ai.onnx.ml.Binarizer", traits=Trait.JUMPS)
def binarizer(x: Allowance, *, threshold: float) -> Allowance:
    return monotone(lambda values: (side_of(values, threshold) > 0).astype(values.dtype), x)


@family.operator("ai.onnx.ml.FeatureVectorizer", CORRECTLY_ROUNDED)
def feature_vectorizer(*inputs: Allowance, inputdimensions: Sequence[int] | None = None) -> Allowance:
    shapes = [rows_and_features(x.shape) for x in inputs]
    if inputdimensions is not None and list(inputdimensions) != [width for _, width in shapes]:
        raise InvalidInput(f"Inputs of shapes {shapes} do not have the sizes {list(inputdimensions)}.")
    return carry(
        lambda *parts: np.hstack([*map(np.atleast_2d, parts)]), *(convert(x, FLOAT32) for x in inputs)
    )


@family.operator("ai.onnx.ml.Imputer")
def imputer(
    x: Allowance, *, replaced_value_float: float, replaced_value_int64: int, node: Node, **_: object
) -> Allowance:
    given = per_feature(one_list(node, "imputed_value_"), x.shape)
    imputed = Allowance(np.broadcast_to(given.astype(x.dtype.numpy), x.shape))
    if (given.dtype.kind == "f") != x.dtype.is_float or (
        x.dtype.is_integer and (imputed.value != given).any()
    ):
        raise InvalidModel(f"The imputed values do not fit {x.dtype}.")
    replaced = np.float64(replaced_value_float) if x.dtype.is_float else np.int64(replaced_value_int64)

    def may_hold_it(band: Band) -> Array:
        low, high = (end.astype(replaced.dtype) for end in band)
        return np.isnan(low) if np.isnan(replaced) else (low <= replaced) & (replaced <= high)

    is_missing = may_hold_it(Band(widened(x.value), widened(x.value)))
    result = carry(picking(is_missing), imputed, x)
    doubtful = x.uncertain() & (may_hold_it(x.spans[-1]) | is_missing)
    return result.or_else(carry(picking(is_missing), x, imputed), Reason.UNCERTAIN_INPUT, doubtful)


@family.operator(
    "ai.onnx.ml.Normalizer",
    f"{FORMULA}, in float32",
    unspecified="the largest of a row with NaN; a divisor that underflows",
)
def normalizer(x: Allowance, *, node: Node, scope: Scope, **_: object) -> Real:
    rows_and_features(x.shape)
    real, norm = Real.of(x, FLOAT32, scope.bounded), choice(node, "norm", ("MAX", "L1", "L2"))
    if not real.value.size:
        return real

    def largest(maximum: np.ufunc) -> Real:
        def of_rows(part: Array) -> Array:
            return maximum.reduce(part, -1, keepdims=True)

        return Real.of(monotone(of_rows, x, reasons=of_rows), FLOAT32, scope.bounded)

    def divided(divisor: Real, is_zero: Array) -> Real:
        return real / where(is_zero, Real(np.ones((), np.float64), FLOAT32), divisor)

    if norm == "MAX":
        top, top_number = largest(np.maximum), largest(np.fmax)
        result = divided(top, top.value == 0)
        result = result.or_else(
            divided(top_number, top_number.value == 0), Reason.NAN_ORDER, np.isnan(top.value)
        )
        divisor, is_zero = top, top.value == 0
    else:
        total = (abs(real) if norm == "L1" else real * real).sum(-1, keepdims=True)
        result = divided(total if norm == "L1" else total.sqrt(), total.value == 0)
        divisor, is_zero = total, (real.value == 0).all(-1, keepdims=True)
    is_tiny = (np.abs(divisor.value) < FLOAT32.smallest_normal) & ~is_zero
    result = result.unspecified(is_tiny, Reason.ILL_CONDITIONED)
    return result.unspecified(is_zero & x.uncertain().any(-1, keepdims=True), Reason.UNCERTAIN_INPUT)


@family.operator(
    "ai.onnx.ml.Scaler", f"{FORMULA}, in float32", unspecified="an input that is rounded to float32 first"
)
def scaler(
    x: Allowance, *, offset: Sequence[float] = (0.0,), scale: Sequence[float] = (1.0,), scope: Scope
) -> Allowance:
    shift, factor = (
        Real.of(Allowance(per_feature(np.array(numbers, np.float32), x.shape))) for numbers in (offset, scale)
    )
    own = Real.of(x, bounded=scope.bounded)
    if x.dtype.is_integer:  # float64 does not hold every int64
        own = Real(own.value, own.dtype, own.radii, own.reason, x.dtype.bits > 32, bounded=own.bounded)
    result = ((own - shift.to(own.dtype)).to(FLOAT32) * factor).allowance(defines_nan=True)
    if x.dtype is FLOAT32 or not scope.bounded:
        return result
    narrow = (Real.of(convert(x, FLOAT32)) - shift) * factor
    return or_if_different(
        result,
        narrow.allowance(defines_nan=True),
        Reason.CONVENTION,
        widened(x.value) != own.value.astype(np.float32).astype(x.dtype.numpy),
    )
