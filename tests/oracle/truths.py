"""Each function as the spec writes it, in mpmath, with the accuracy that docs/numerics.md promises for it."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

import mpmath

mp = mpmath.mp.clone()
mp.prec = 160


class Truth(NamedTuple):
    op: str
    formula: Callable
    ulps: float  # the pass band is at most this many times 2^(1-p) of the scale
    floor: Callable = lambda x: 0  # the scale is the larger of this and the result
    domain: Callable = lambda x: True
    attributes: dict = {}  # noqa: RUF012

    def __str__(self):
        return "-".join([self.op, *map(str, self.attributes.values())])

    def takes(self, form):
        return (self.op, form.name) != ("Shrink", "bfloat16")

    def at(self, x):
        """As a Fraction. Sizes far outside float64's range are cut off."""
        y = mp.mpf(
            self.formula(mp.mpf(x.numerator) / x.denominator if isinstance(x, Fraction) else mp.mpf(x))
        )
        size = min(max(abs(y), mp.ldexp(1, -1200)), mp.ldexp(1, 1200))
        return int(mp.sign(y)) * int(size.man) * Fraction(2) ** int(size.exp)


def exp(x):
    return mp.exp(min(max(x, -2000), 2000))


def sigmoid(x):
    return 1 / (1 + exp(-x))


def softplus(x):
    return x if x > 1000 else mp.log1p(exp(x))


def expm1(x):
    return mp.expm1(min(max(x, -2000), 2000))


def clamp(x, size):
    return min(max(x, -size), size)


def gelu(x):
    return x * mp.erfc(-clamp(x, 100) / mp.sqrt(2)) / 2


def tanh_gelu(x):
    return x * sigmoid(2 * mp.sqrt(2 / mp.pi) * (x + mp.mpf("0.044715") * x**3))  # (1 + tanh u) / 2


def hard_sigmoid(x, alpha, beta):
    return max(0, min(1, alpha * x + beta))


def quarter(x):
    return 0.25


def gate(x):
    return abs(x) / 4


def up_to_one(x):
    return min(abs(x), 1)


# Attributes are float32. These numbers are too, and the narrower types have to round them.
A, B = 1 + 1365 / 4096, 2731 / 4096

FUNCTIONS = (
    Truth("Reciprocal", lambda x: 1 / x, 2, domain=lambda x: x != 0),
    Truth("Sqrt", mp.sqrt, 2, domain=lambda x: x >= 0),
    Truth("Erf", lambda x: mp.erf(clamp(x, 100)), 8),
    Truth("Exp", exp, 4),
    Truth("Expm1", expm1, 4),
    Truth("Log", mp.log, 4, domain=lambda x: x > 0),
    Truth("Log1p", mp.log1p, 4, domain=lambda x: x > -1),
    Truth("Sin", mp.sin, 4, up_to_one),
    Truth("Cos", mp.cos, 4, up_to_one),
    Truth("Tan", mp.tan, 8, up_to_one),
    Truth("Asin", mp.asin, 4, domain=lambda x: abs(x) <= 1),
    Truth("Acos", mp.acos, 8, quarter, lambda x: abs(x) <= 1),
    Truth("Atan", mp.atan, 4),
    Truth("Sinh", lambda x: mp.sinh(clamp(x, 2000)), 8, quarter),
    Truth("Cosh", lambda x: mp.cosh(clamp(x, 2000)), 4),
    Truth("Asinh", mp.asinh, 8, quarter),
    Truth("Acosh", mp.acosh, 8, quarter, lambda x: x >= 1),
    Truth("Atanh", mp.atanh, 8, quarter, lambda x: abs(x) < 1),
    Truth("Sigmoid", sigmoid, 8, quarter),
    Truth("Tanh", lambda x: mp.tanh(clamp(x, 2000)), 8, quarter),
    Truth("Softplus", softplus, 8, quarter),
    Truth("Softsign", lambda x: x / (1 + abs(x)), 4),
    Truth("HardSigmoid", lambda x: hard_sigmoid(x, A, B), 6, lambda x: B, attributes={"alpha": A, "beta": B}),
    # In a formula of several steps, each further rounding adds half a unit.
    Truth("HardSwish", lambda x: x * hard_sigmoid(x, mp.mpf(1) / 6, 0.5), 6.5, lambda x: abs(x) / 2),
    Truth("Swish", lambda x: x * sigmoid(A * x), 8.5, gate, attributes={"alpha": A}),
    Truth("Mish", lambda x: x * mp.tanh(min(softplus(x), 2000)), 8.5, gate),
    Truth("Gelu", gelu, 8.5, gate),
    Truth("Gelu", tanh_gelu, 8.5, gate, attributes={"approximate": "tanh"}),
    Truth("LeakyRelu", lambda x: B * x if x < 0 else x, 1.5, attributes={"alpha": B}),
    Truth("Elu", lambda x: A * expm1(x) if x < 0 else x, 9.5, lambda x: A / 4, attributes={"alpha": A}),
    Truth(
        "Selu",
        lambda x: B * A * expm1(x) if x <= 0 else B * x,
        10.5,
        lambda x: A * B / 4,
        attributes={"alpha": A, "gamma": B},
    ),
    Truth(
        "Celu", lambda x: max(0, x) + min(0, A * expm1(x / A)), 13, lambda x: A / 4, attributes={"alpha": A}
    ),
    Truth(
        "Shrink",
        lambda x: x + B if x < -1.5 else x - B if x > 1.5 else 0,
        1.5,
        attributes={"lambd": 1.5, "bias": B},
    ),
)
EXACT_FUNCTIONS = (
    Truth("Neg", lambda x: -x, 0),
    Truth("Abs", abs, 0),
    Truth("Sign", mp.sign, 0),
    Truth("Floor", mp.floor, 0),
    Truth("Ceil", mp.ceil, 0),
    Truth("Round", mp.nint, 0),
    Truth("Relu", lambda x: max(x, 0), 0),
    Truth("ThresholdedRelu", lambda x: x if x > 0.75 else 0, 0, attributes={"alpha": 0.75}),
)


def truncated_remainder(a, b):
    return a - b * math.trunc(Fraction(a) / b)
