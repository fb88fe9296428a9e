"""Number formats, written out again from their definitions. Nothing here comes from the code under test."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import ml_dtypes
import numpy as np
from hypothesis import strategies as st


@dataclass(frozen=True)
class Format:
    name: str
    exponent_bits: int
    mantissa_bits: int
    bias: int
    largest: float
    nans: tuple[int, ...] | None = None  # the patterns; None for IEEE's infinities and NaNs

    def __str__(self):
        return self.name

    @property
    def bits(self):
        return 1 + self.exponent_bits + self.mantissa_bits

    @property
    def precision(self):
        return self.mantissa_bits + 1

    @property
    def least_normal(self):
        return math.ldexp(1, 1 - self.bias)

    @cached_property
    def numpy(self):
        return numpy_type(self.name)

    def decode(self, pattern):
        negative, rest = divmod(pattern, 2 ** (self.bits - 1))
        exponent, mantissa = divmod(rest, 2**self.mantissa_bits)
        if self.nans is None and exponent == 2**self.exponent_bits - 1:
            size = math.nan if mantissa else math.inf
        elif pattern in (self.nans or ()):
            size = math.nan
        else:
            significand = mantissa + (2**self.mantissa_bits if exponent else 0)
            size = math.ldexp(significand, max(exponent, 1) - self.bias - self.mantissa_bits)
        return -size if negative else size

    def ulp(self, number):
        size = max(abs(Fraction(number)), Fraction(self.least_normal))
        exponent = size.numerator.bit_length() - size.denominator.bit_length()
        return Fraction(2) ** (exponent - (size < Fraction(2) ** exponent) - self.mantissa_bits)

    def round(self, number, to_integer=round):
        """To nearest, ties to even, as a Python float. Infinite past the largest value."""
        if isinstance(number, float) and (number == 0 or not math.isfinite(number)):
            return number
        step = self.ulp(number)
        size = abs(to_integer(Fraction(number) / step) * step)
        return (math.inf if size > self.largest else float(size)) * (-1 if number < 0 else 1)

    def array(self, values):
        """Of values that the format holds."""
        return np.array(values, np.float64).astype(self.numpy)

    def finite(self):
        """Any finite value, by its bits, or one of everyday size."""
        patterns = st.integers(0, 2**self.bits - 1).map(self.decode).filter(math.isfinite)
        return patterns | st.floats(-8, 8).map(self.round)

    def sample(self, random, lowest, highest):
        """A value of either sign with a full significand and an exponent in this range."""
        size = math.ldexp(random.getrandbits(52) + 2**52, random.randint(lowest, highest) - 52)
        return self.round(size) * random.choice((1, -1))


FLOAT16 = Format("float16", 5, 10, 15, 65504)
BFLOAT16 = Format("bfloat16", 8, 7, 127, float.fromhex("0x1.fep127"))
FLOAT32 = Format("float32", 8, 23, 127, float.fromhex("0x1.fffffep127"))
FLOAT64 = Format("float64", 11, 52, 1023, float.fromhex("0x1.fffffffffffffp1023"))
ARITHMETIC = (FLOAT16, BFLOAT16, FLOAT32, FLOAT64)
SMALL = (
    Format("float8_e4m3fn", 4, 3, 7, 448, (0x7F, 0xFF)),
    Format("float8_e4m3fnuz", 4, 3, 8, 240, (0x80,)),
    Format("float8_e5m2", 5, 2, 15, 57344),
    Format("float8_e5m2fnuz", 5, 2, 16, 57344, (0x80,)),
    Format("float6_e2m3fn", 2, 3, 1, 7.5, ()),
    Format("float6_e3m2fn", 3, 2, 3, 28, ()),
    Format("float4_e2m1fn", 2, 1, 1, 6, ()),
)


@dataclass(frozen=True)
class Integer:
    bits: int
    signed: bool

    def __str__(self):
        return f"{'' if self.signed else 'u'}int{self.bits}"

    @property
    def numpy(self):
        return numpy_type(str(self))

    @property
    def low(self):
        return -(2 ** (self.bits - 1)) if self.signed else 0

    @property
    def high(self):
        return self.low + 2**self.bits - 1

    def holds(self, number):
        return self.low <= number <= self.high

    def wrap(self, number):
        return (number - self.low) % 2**self.bits + self.low

    def array(self, values):
        return np.array(values, np.int64 if self.signed else np.uint64).astype(self.numpy)

    def values(self):
        near_a_power = st.builds(
            lambda power, step, sign: self.wrap(sign * 2**power + step),
            st.integers(0, self.bits),
            st.integers(-2, 2),
            st.sampled_from((1, -1)),
        )
        return st.integers(self.low, self.high) | near_a_power


INTEGERS = tuple(Integer(bits, signed) for bits in (8, 16, 32, 64) for signed in (True, False))
SUB_BYTE = tuple(Integer(bits, signed) for bits in (2, 4) for signed in (True, False))


def numpy_type(name):
    return np.dtype(getattr(ml_dtypes, name, name))


def same(a, b):
    """Zeros differ by their signs; all NaNs are equal."""
    return (a != a and b != b) or (a == b and math.copysign(1, a) == math.copysign(1, b))
