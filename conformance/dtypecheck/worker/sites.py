"""Finds where in a runtime's code an error was raised."""

from __future__ import annotations

import ctypes
import dis
import re
import sysconfig
from pathlib import PurePath
from types import TracebackType

from .frames import Header

_SOURCE_LINE = re.compile(r"(?<![\w.-])([\w.-]+\.(?:h|hpp|c|cc|cpp|cu|rs)):(\d+)")
_LIBRARIES = ("numpy", "ml_dtypes", "google")  # These raise for their caller's mistakes.
_STANDARD_LIBRARY = sysconfig.get_paths()["stdlib"]
_UNKNOWN = {"place": "", "kind": "library"}
_PROGRAMMING_ERRORS = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    NameError,
    TypeError,
    ValueError,
)


def site_of(error: BaseException) -> Header:
    """docs/protocol.md describes the kinds of place."""
    error = _first_error(error)
    native = _SOURCE_LINE.findall(str(error))
    if native:
        return {"place": ":".join(native[-1]), "kind": "library"}
    entry = _innermost_own_entry(error)
    if entry is None:
        return _UNKNOWN
    code = entry.tb_frame.f_code
    place = f"{PurePath(code.co_filename).name}:{entry.tb_lineno}"
    is_raise = entry.tb_next is None and dis.opname[code.co_code[entry.tb_lasti]] == "RAISE_VARARGS"
    # A binding passes on all the errors of its native library by one statement.
    own_words = sum(len(text) for text in code.co_consts if isinstance(text, str) and text in str(error))
    if is_raise and 3 * own_words >= len(str(error)):
        return {"place": place, "kind": "statement"}
    if (is_raise and not _is_in_a_binding(entry)) or (
        not is_raise and isinstance(error, _PROGRAMMING_ERRORS)
    ):
        # Its message tells the faults of one function apart, and one fault may show on several lines.
        function = code.co_name if code.co_name.isidentifier() else code.co_firstlineno
        return {"place": f"{PurePath(code.co_filename).name}:{function}", "kind": "code"}
    return _UNKNOWN  # The line only called the library that raised.


def _is_in_a_binding(entry: TracebackType) -> bool:
    """Tells whether the module uses ctypes, and so raises for a native library."""
    values = entry.tb_frame.f_globals.values()
    return any(value is ctypes or value is ctypes.c_char_p for value in values)


def _first_error(error: BaseException) -> BaseException:
    """Follows the errors that only wrap another."""
    seen = {id(error)}
    while True:
        context = error.__context__
        inner = error.__cause__ or (context if context and str(context) in str(error) else None)
        if inner is None or id(inner) in seen or inner.__traceback__ is None:
            return error
        seen.add(id(inner))
        error = inner


def _innermost_own_entry(error: BaseException) -> TracebackType | None:
    found, entry = None, error.__traceback__
    while entry is not None:
        package = str(entry.tb_frame.f_globals.get("__name__")).partition(".")[0]
        path = entry.tb_frame.f_code.co_filename
        is_standard = path.startswith(_STANDARD_LIBRARY) and "-packages" not in path
        if package not in (*_LIBRARIES, __package__) and not is_standard:
            found = entry
        entry = entry.tb_next
    return found
