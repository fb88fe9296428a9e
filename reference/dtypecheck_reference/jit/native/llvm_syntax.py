"""Writes types, constants and single instructions in LLVM's syntax."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from functools import cache

from ...dtypes import BOOL, DTYPES, FLOAT32, FLOAT64, STRING
from ..expressions import Expr

NATIVE_FLOATS = {FLOAT32: "float", FLOAT64: "double"}
# Other floats, complex numbers and string handles are held as bit patterns.
REGISTER = {dtype: f"i{dtype.bits}" for dtype in DTYPES} | NATIVE_FLOATS | {BOOL: "i1", STRING: "i64"}
MEMORY = REGISTER | {dtype: "i8" for dtype in DTYPES if 0 < dtype.bits <= 8}
# Constants of other types are a kernel's arguments.
LITERAL_TYPES = frozenset(dtype for dtype in DTYPES if REGISTER[dtype] != MEMORY[dtype] or dtype.bits > 64)

_CONVERSIONS = frozenset(("trunc", "zext", "sext", "fptrunc", "fpext", "sitofp", "uitofp", "bitcast"))


def instruction(op: str, result: str, types: Sequence[str], operands: Sequence[str]) -> str:
    if op in _CONVERSIONS:
        return f"{op} {types[0]} {operands[0]} to {result}"
    if op == "select":
        return f"select {typed(types, operands)}"
    return f"{op} {types[0]} {', '.join(operands)}"


def typed(types: Sequence[str], operands: Sequence[str]) -> str:
    return ", ".join([f"{kind} {operand}" for kind, operand in zip(types, operands, strict=True)])


@cache
def mangled(kind: str) -> str:
    """Writes a type as it appears in an intrinsic's name."""
    return (
        kind.replace("<", "v").replace(" x ", "").strip(">").replace("float", "f32").replace("double", "f64")
    )


def word(constant: Expr) -> int:
    """Returns the 64 bits that carry a constant to a kernel, as a signed number."""
    if constant.dtype in NATIVE_FLOATS:
        code = "<f" if constant.dtype is FLOAT32 else "<d"
        return int.from_bytes(struct.pack(code, constant.data), "little", signed=True)
    return (int(constant.data) + 2**63) % 2**64 - 2**63


def literal(constant: Expr) -> str:
    if constant.dtype in NATIVE_FLOATS:
        width = constant.dtype.bits
        return f"bitcast (i{width} {word(constant)} to {REGISTER[constant.dtype]})"
    return str(int(constant.data))
