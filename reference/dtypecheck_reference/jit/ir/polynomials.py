"""Computes exp, tanh and erf of float32 in plain arithmetic, which vectorises where a call of libm does not.

They work in float64 to a relative error near 1e-9, so that after rounding they are within 0.6 ULP.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from ...dtypes import FLOAT32, FLOAT64, UINT64
from .tensor import Tensor

_EXPM1_OVER_X = [1 / math.factorial(n) for n in range(1, 9)]
# A least-squares fit of erf(x) / x at Chebyshev nodes, in x * x / 8 - 1, for x from 0 to 4.
_ERF_OVER_X = (
    *(0.3535309961284, -0.1765762296073, 0.1316750332812, -0.1077106090908, 0.09021133818554),
    *(-0.07472582373474, 0.05986188302114, -0.04577494912431, 0.03319298713379, -0.02245647880397),
    *(0.01396103129384, -0.008591356989669, 0.005513123097263, -0.002679919737624, 0.0006571006766931),
    *(-0.000460209879869, 0.0005860875783389, -0.000214007603626),
)
# Adding this rounds to a whole number, and leaves it in the last bits as a biased exponent.
_ROUNDER = 1.5 * 2.0**FLOAT64.mantissa_bits + FLOAT64.bias


def exp(x: Tensor) -> Tensor:
    scale, rest = _exponential(_limited(x, 110))
    return (scale * rest + scale).cast(FLOAT32)


def tanh(x: Tensor) -> Tensor:
    scale, rest = _exponential(_limited(x, 20) * 2)
    expm1 = scale * rest + (scale - 1)
    return (x == 0).select(x, (expm1 / (expm1 + 2)).cast(FLOAT32))


def erf(x: Tensor) -> Tensor:
    x = _limited(x, 4)
    return (x * _polynomial(x * x * 0.125 - 1, _ERF_OVER_X)).cast(FLOAT32)


def _limited(x: Tensor, size: float) -> Tensor:
    """NaN passes through."""
    x = (x > size).select(size, x)
    return (x < -size).select(-size, x).double()


def _exponential(x: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the two factors of exp(x) = scale * (1 + rest), where scale is a power of two."""
    rounded = x * (1 / math.log(2)) + _ROUNDER
    reduced = x - (rounded - _ROUNDER) * math.log(2)
    scale = (rounded.bitcast(UINT64) << FLOAT64.mantissa_bits).bitcast(FLOAT64)
    return scale, reduced * _polynomial(reduced, _EXPM1_OVER_X)


def _polynomial(x: Tensor, coefficients: Sequence[float]) -> Tensor:
    """Uses Estrin's scheme, whose steps do not wait for one another. The number of coefficients is even."""
    terms = [low + high * x for low, high in zip(coefficients[::2], coefficients[1::2], strict=True)]
    while len(terms) > 1:
        x = x * x
        terms = [
            terms[n] + terms[n + 1] * x if n + 1 < len(terms) else terms[n] for n in range(0, len(terms), 2)
        ]
    return terms[0]
