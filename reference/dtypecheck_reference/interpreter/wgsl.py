"""Applies the accuracy table of WGSL, the shading language of WebGPU, to the operators that it serves.

The table is "Accuracy of concrete floating point operations" in the WGSL standard. Where an entry is
inherited from an expression, the errors of its steps are added up here. Where WGSL promises nothing, as
for infinities and NaN, it declares no accuracy either, so ONNX's rules stand.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ..allowed import Allowance, Allowed
from ..allowed.rounding import ulp, widened
from ..dtypes import BOOL, FLOAT16, FLOAT32, Array, DType
from ..graphs.loading import Node
from ..signatures import vendor_operators
from .declared import DeclaredAccuracy


class Column(NamedTuple):
    """Holds the table's numbers for one type."""

    dtype: DType
    exp_ulps: float  # This is at 0, and grows by 2 |x|.
    log_near_one: float  # This and the next two are absolute errors.
    sin_and_cos: float
    asin_and_acos: float
    atan_ulps: float

    @property
    def step(self) -> float:
        """One ULP is at most this share of a value."""
        return 2.0 ** (1 - self.dtype.precision)

    def ulps(self, count: Array | float, value: Array) -> Array:
        return np.asarray(count * ulp(value, self.dtype))


_COLUMNS = {
    FLOAT32: Column(FLOAT32, 3, 2.0**-21, 2.0**-11, 6.81e-5, 4096),
    FLOAT16: Column(FLOAT16, 1, 2.0**-7, 2.0**-7, 3.91e-3, 5),
}
_DIVISION_ULPS, _LOG_ULPS, _TANH_ERROR = 2.5, 3, 1e-5
_ROOT_ULPS = 2 + _DIVISION_ULPS  # A square root is 1 / inverseSqrt(x).


def _quotient(column: Column, y: Array, *_: Array) -> Array:
    return column.ulps(_DIVISION_ULPS, y)


def _sqrt(column: Column, y: Array, x: Array) -> Array:
    return column.ulps(_ROOT_ULPS, y)


def _exp(column: Column, y: Array, x: Array) -> Array:
    return column.ulps(column.exp_ulps + 2 * np.abs(x), y)


def _log(column: Column, y: Array, *_: Array, share: Array | float = 0.0) -> Array:
    """Its operand may itself be off by `share` of its size."""
    carried = -np.log1p(-np.minimum(share, 1.0))
    near_one = np.where(np.abs(y) <= np.log(2.0) + carried, column.log_near_one, 0.0)
    return np.asarray(carried + np.maximum(near_one, column.ulps(_LOG_ULPS, y)))


def _log_without_maximum(column: Column, *_: Array) -> Array:
    """Once the maximum is taken out of a sum of exponentials, that may be near 1 whatever the result is."""
    return np.asarray(column.log_near_one)


def _atan(column: Column, y: Array, x: Array) -> Array:
    return column.ulps(column.atan_ulps, y)


def _atanh(column: Column, y: Array, x: Array) -> Array:
    """This is log((1 + x) / (1 - x)) / 2."""
    return _log(column, 2 * y, share=(2 + _DIVISION_ULPS) * column.step) / 2


def _exp_share(column: Column, x: Array) -> Array:
    """Past the point where it overflows, an exponential has no accuracy to pass on."""
    return np.asarray((column.exp_ulps + 2 * np.minimum(np.abs(x), np.log(column.dtype.max))) * column.step)


def _root(column: Column, square: Array, error: Array | float) -> Array:
    """Gives the error of the root of a value that has this error itself."""
    root = np.sqrt(square)
    return np.asarray(root - np.sqrt(np.maximum(square - error, 0.0)) + column.ulps(_ROOT_ULPS, root))


def _wave(column: Column, y: Array, x: Array) -> Array:
    """WGSL covers only one period. Beyond it the same error is granted, after rounding to that period."""
    return np.asarray(column.sin_and_cos + np.where(np.abs(x) > np.pi, column.ulps(2, x), 0.0))


def _tan(column: Column, y: Array, x: Array) -> Array:
    error = _wave(column, y, x)
    least_cosine = np.maximum(np.abs(np.cos(x)) - error, 0.0)
    return np.asarray(error * (1 + np.abs(y)) / least_cosine + _quotient(column, y))


def _asin_or_acos(column: Column, y: Array, x: Array) -> Array:
    inherited = _atan(column, y, x) + np.abs(x) * _root(column, 1 - x * x, column.step)
    return np.asarray(np.maximum(column.asin_and_acos, inherited))


def _sinh_or_cosh(column: Column, y: Array, x: Array) -> Array:
    return np.asarray(_exp_share(column, x) * np.cosh(x) + column.ulps(1, y))


def _tanh(column: Column, y: Array, x: Array) -> Array:
    inherited = (_exp_share(column, x) + column.step) * (1 + np.abs(y)) + _quotient(column, y)
    return np.asarray(np.maximum(_TANH_ERROR, inherited))


def _log_of_sum_with_root(column: Column, y: Array, x: Array, one: float) -> Array:
    """This is log(x + sqrt(x * x + one)), whose operand is e^y."""
    error = _root(column, x * x + one, column.ulps(1, x * x) + column.ulps(1, x * x + one))
    return _log(column, y, share=error / np.exp(y) + column.step)


def _pow(column: Column, y: Array, x: Array, power: Array) -> Array:
    """This is exp2(power * log2(x)). log2 has the same entry as log."""
    logarithm = np.log2(np.abs(x))
    log_error = np.where(np.abs(logarithm) <= 1, column.log_near_one, column.ulps(_LOG_ULPS, logarithm))
    exponent = power * logarithm
    factor = np.exp2(np.abs(power) * log_error + column.ulps(1, exponent))
    return np.asarray(
        np.abs(y) * (factor - 1) + column.ulps(column.exp_ulps + 2 * np.abs(exponent), y * factor)
    )


def _remainder(column: Column, y: Array, x: Array, divisor: Array) -> Array:
    """This is x - divisor * trunc(x / divisor), where the quotient may fall on either side of an integer."""
    quotient = x / divisor
    doubt = column.ulps(_DIVISION_ULPS, quotient)
    steps = np.trunc(quotient + doubt) - np.trunc(quotient - doubt)
    return np.asarray(steps * np.abs(divisor) + column.ulps(2, x))


# Each takes the column, the exact result and the node's operands, and returns the absolute error.
_ERRORS: dict[str, Callable[..., Array]] = {
    "Div": _quotient,
    "Reciprocal": _quotient,
    "Mod": _remainder,
    "Sqrt": _sqrt,
    "Pow": _pow,
    "Exp": _exp,
    "Log": _log,
    "Sin": _wave,
    "Cos": _wave,
    "Tan": _tan,
    "Asin": _asin_or_acos,
    "Acos": _asin_or_acos,
    "Atan": _atan,
    "Sinh": _sinh_or_cosh,
    "Cosh": _sinh_or_cosh,
    "Tanh": _tanh,
    "Asinh": partial(_log_of_sum_with_root, one=1.0),
    "Acosh": partial(_log_of_sum_with_root, one=-1.0),
    "Atanh": _atanh,
    # These are no built-in functions, but end in a logarithm.
    "Softplus": _log,
    "ReduceLogSum": _log,
    "LogSoftmax": _log_without_maximum,
    "ReduceLogSumExp": _log_without_maximum,
}
# ONNX has these exact, and WGSL lets them take a subnormal for zero, as all arithmetic may anyway.
_FLUSHING = frozenset(
    [
        "Equal",
        "Less",
        "LessOrEqual",
        "Greater",
        "GreaterOrEqual",
        "Abs",
        "Neg",
        "Sign",
        "Floor",
        "Ceil",
        "Min",
        "Max",
        "Clip",
        "Relu",
        "ThresholdedRelu",
        "ReduceMin",
        "ReduceMax",
        "ArgMin",
        "ArgMax",
        "MaxPool",
        "GlobalMaxPool",
        "TopK",
    ]
)


class Wgsl(DeclaredAccuracy):
    reason = "WGSL, the shading language of WebGPU, allows it"

    def covers(self, node: Node) -> bool:
        """A vendor's node is covered for the sake of those that define it. MatMulNBits has only products."""
        is_defined_by_others = node.op in vendor_operators() and node.op != "MatMulNBits"
        return node.op in _ERRORS or self.flushes(node) or is_defined_by_others

    def flushes(self, node: Node) -> bool:
        if node.op in ("ScatterND", "ScatterElements"):
            return node.attributes.get("reduction") in ("min", "max")
        return node.op in _FLUSHING or (node.op == "Cast" and node.attributes["to"] in (BOOL.code, "BOOL"))

    def result_error(self, node: Node, inputs: Sequence[Allowed], result: Allowance) -> Array | None:
        if node.op not in _ERRORS or result.dtype not in _COLUMNS:
            return None
        y = widened(result.value)
        operands = (widened(x.value).astype(np.float64) for x in inputs if isinstance(x, Allowance))
        error = _ERRORS[node.op](_COLUMNS[result.dtype], y, *operands)
        return np.where(np.isfinite(y) & ~np.isnan(error), error, 0.0)
