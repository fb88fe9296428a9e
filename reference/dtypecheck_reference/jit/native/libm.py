"""Binds the C library's functions by address. Left alone, LLVM finds an old C runtime on Windows."""

from __future__ import annotations

import ctypes
import ctypes.util
import sys

import llvmlite.binding as llvm

# Under names that LLVM does not know, it cannot rewrite one call into another that is not bound.
PREFIX = "dtypecheck_"
_CALLED = (
    *("exp", "exp2", "expm1", "log", "log2", "log1p", "pow", "fmod", "erf", "erfc"),
    *(
        "sin",
        "cos",
        "tan",
        "asin",
        "acos",
        "atan",
        "atan2",
        "sinh",
        "cosh",
        "tanh",
        "asinh",
        "acosh",
        "atanh",
    ),
)
# What LLVM calls by itself on a CPU that lacks the instruction.
_IMPLIED = tuple(name + suffix for name in ("floor", "ceil", "trunc", "rint", "fma") for suffix in ("", "f"))


def bind() -> None:
    library = _library()
    for prefix, names in ((PREFIX, _CALLED), ("", _IMPLIED)):
        for name in names:
            llvm.add_symbol(prefix + name, ctypes.cast(library[name], ctypes.c_void_p).value)


def _library() -> ctypes.CDLL:
    if sys.platform == "win32":
        return ctypes.CDLL("ucrtbase")
    process = ctypes.CDLL(None)
    return process if hasattr(process, "erfc") else ctypes.CDLL(ctypes.util.find_library("m"))
