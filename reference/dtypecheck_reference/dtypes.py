"""Holds the table of element types. Everything that differs between dtypes is derived from a row here."""

from __future__ import annotations

import difflib
import enum
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from .errors import InvalidInput, Unsupported

# One element per array item: types under 8 bits take a byte each, strings are `str` objects.
Array: TypeAlias = NDArray[Any]


def at(*index: Any) -> Any:
    """Makes an index of mixed parts, as in `x[at(..., *slices)]`, which numpy's type stubs reject bare."""
    return index


class Kind(enum.Enum):
    BOOL = enum.auto()
    SIGNED = enum.auto()
    UNSIGNED = enum.auto()
    FLOAT = enum.auto()
    COMPLEX = enum.auto()
    STRING = enum.auto()


class Specials(enum.Enum):
    """Says which bit patterns of a float are not finite numbers."""

    IEEE = enum.auto()  # top exponent: infinities and NaNs
    NAN_ALL_ONES = enum.auto()  # no infinity; exponent and mantissa all ones is NaN
    NAN_NEGATIVE_ZERO = enum.auto()  # no infinity and no -0; its pattern is NaN
    NONE = enum.auto()


@dataclass(frozen=True, eq=False, repr=False)
class DType:
    name: str
    onnx_name: str
    code: int
    kind: Kind
    bits: int
    first_ir_version: int = 3
    exponent_bits: int = 0
    mantissa_bits: int = 0
    bias: int = 0
    specials: Specials = Specials.NONE

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return dtype_named, (self.name,)

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        if self.kind is Kind.STRING:
            return np.dtype(object)
        return np.dtype(getattr(ml_dtypes, self.name, self.name))

    @cached_property
    def is_float(self) -> bool:
        return self.kind is Kind.FLOAT

    @cached_property
    def is_integer(self) -> bool:
        return self.kind in (Kind.SIGNED, Kind.UNSIGNED)

    @cached_property
    def is_signed(self) -> bool:
        """Tells whether the type holds negative numbers."""
        return self.kind is Kind.SIGNED or (
            self.is_float and self.bits > self.exponent_bits + self.mantissa_bits
        )

    @property
    def has_infinity(self) -> bool:
        return self.specials is Specials.IEEE

    @property
    def has_nan(self) -> bool:
        return self.specials is not Specials.NONE

    @property
    def has_negative_zero(self) -> bool:
        return self.is_float and self.is_signed and self.specials is not Specials.NAN_NEGATIVE_ZERO

    @cached_property
    def precision(self) -> int:
        """Counts the significand bits of a float, the hidden one included."""
        return self.mantissa_bits + 1

    @cached_property
    def min_exponent(self) -> int:
        """Returns the smallest normal's exponent. A type without mantissa has no subnormals or zero."""
        return 1 - self.bias if self.mantissa_bits else -self.bias

    @cached_property
    def smallest_normal(self) -> float:
        return math.ldexp(1.0, self.min_exponent)

    @cached_property
    def smallest_subnormal(self) -> float:
        return math.ldexp(1.0, self.min_exponent - self.mantissa_bits)

    @cached_property
    def max(self) -> Any:
        """Returns the largest finite value, as a Python int or float."""
        if not self.is_float:
            return 1 if self.kind is Kind.BOOL else 2 ** (self.bits - self.is_signed) - 1
        reserved = {Specials.IEEE: 2**self.mantissa_bits, Specials.NAN_ALL_ONES: 1}.get(self.specials, 0)
        pattern = 2 ** (self.exponent_bits + self.mantissa_bits) - 1 - reserved
        exponent, mantissa = divmod(pattern, 2**self.mantissa_bits)
        return math.ldexp(2**self.mantissa_bits + mantissa, exponent - self.bias - self.mantissa_bits)

    @cached_property
    def min(self) -> Any:
        """Returns the lowest finite value, as a Python int or float."""
        if self.is_float:
            return -self.max if self.is_signed else self.smallest_normal
        return -self.max - 1 if self.is_signed else 0


BOOL = DType("bool", "bool", 9, Kind.BOOL, 8)
INT2 = DType("int2", "int2", 26, Kind.SIGNED, 2, 13)
INT4 = DType("int4", "int4", 22, Kind.SIGNED, 4, 10)
INT8 = DType("int8", "int8", 3, Kind.SIGNED, 8)
INT16 = DType("int16", "int16", 5, Kind.SIGNED, 16)
INT32 = DType("int32", "int32", 6, Kind.SIGNED, 32)
INT64 = DType("int64", "int64", 7, Kind.SIGNED, 64)
UINT2 = DType("uint2", "uint2", 25, Kind.UNSIGNED, 2, 13)
UINT4 = DType("uint4", "uint4", 21, Kind.UNSIGNED, 4, 10)
UINT8 = DType("uint8", "uint8", 2, Kind.UNSIGNED, 8)
UINT16 = DType("uint16", "uint16", 4, Kind.UNSIGNED, 16)
UINT32 = DType("uint32", "uint32", 12, Kind.UNSIGNED, 32)
UINT64 = DType("uint64", "uint64", 13, Kind.UNSIGNED, 64)
FLOAT4E2M1 = DType("float4_e2m1fn", "float4e2m1", 23, Kind.FLOAT, 4, 11, 2, 1, 1)
FLOAT6E2M3 = DType("float6_e2m3fn", "float6e2m3", 27, Kind.FLOAT, 6, 14, 2, 3, 1)
FLOAT6E3M2 = DType("float6_e3m2fn", "float6e3m2", 28, Kind.FLOAT, 6, 14, 3, 2, 3)
FLOAT8E4M3FN = DType("float8_e4m3fn", "float8e4m3fn", 17, Kind.FLOAT, 8, 9, 4, 3, 7, Specials.NAN_ALL_ONES)
FLOAT8E4M3FNUZ = DType(
    "float8_e4m3fnuz", "float8e4m3fnuz", 18, Kind.FLOAT, 8, 9, 4, 3, 8, Specials.NAN_NEGATIVE_ZERO
)
FLOAT8E5M2 = DType("float8_e5m2", "float8e5m2", 19, Kind.FLOAT, 8, 9, 5, 2, 15, Specials.IEEE)
FLOAT8E5M2FNUZ = DType(
    "float8_e5m2fnuz", "float8e5m2fnuz", 20, Kind.FLOAT, 8, 9, 5, 2, 16, Specials.NAN_NEGATIVE_ZERO
)
FLOAT8E8M0 = DType("float8_e8m0fnu", "float8e8m0", 24, Kind.FLOAT, 8, 12, 8, 0, 127, Specials.NAN_ALL_ONES)
BFLOAT16 = DType("bfloat16", "bfloat16", 16, Kind.FLOAT, 16, 4, 8, 7, 127, Specials.IEEE)
FLOAT16 = DType("float16", "float16", 10, Kind.FLOAT, 16, 3, 5, 10, 15, Specials.IEEE)
FLOAT32 = DType("float32", "float", 1, Kind.FLOAT, 32, 3, 8, 23, 127, Specials.IEEE)
FLOAT64 = DType("float64", "double", 11, Kind.FLOAT, 64, 3, 11, 52, 1023, Specials.IEEE)
COMPLEX64 = DType("complex64", "complex64", 14, Kind.COMPLEX, 64)
COMPLEX128 = DType("complex128", "complex128", 15, Kind.COMPLEX, 128)
STRING = DType("string", "string", 8, Kind.STRING, 0)

DTYPES: tuple[DType, ...] = tuple(row for row in list(globals().values()) if isinstance(row, DType))

_BY_CODE = {dtype.code: dtype for dtype in DTYPES}
_BY_NUMPY = {dtype.numpy: dtype for dtype in DTYPES}
_BY_NAME = {spelling: dtype for dtype in DTYPES for spelling in (dtype.name, dtype.onnx_name)}


def dtype_coded(code: int) -> DType:
    """Returns the row for a `TensorProto.DataType` number."""
    if code not in _BY_CODE:
        raise Unsupported(f"Element type {code} is not one that dtypecheck knows.")
    return _BY_CODE[code]


def dtype_named(name: str) -> DType:
    """Returns the row for a numpy, ml_dtypes or ONNX spelling, in any letter case."""
    spelling = name.strip().lower().removeprefix("tensor(").removesuffix(")")
    if spelling not in _BY_NAME:
        close = difflib.get_close_matches(spelling, _BY_NAME, n=1)
        hint = f"; did you mean {_BY_NAME[close[0]].name}?" if close else "."
        raise InvalidInput(f"Unknown dtype {name!r}{hint}")
    return _BY_NAME[spelling]


def dtype_of(array: Array) -> DType:
    if array.dtype not in _BY_NUMPY:
        raise InvalidInput(f"numpy's {array.dtype} is not an ONNX element type.")
    return _BY_NUMPY[array.dtype]


def part_of(complex_type: DType) -> DType:
    """Returns the type of the real and imaginary parts."""
    return FLOAT32 if complex_type is COMPLEX64 else FLOAT64
