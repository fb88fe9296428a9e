"""Says how a process ended, from its exit status."""

from __future__ import annotations

import signal

_WINDOWS_CODES = {
    0x80000003: "STATUS_BREAKPOINT",
    0xC0000005: "STATUS_ACCESS_VIOLATION",
    0xC0000017: "STATUS_NO_MEMORY",
    0xC000001D: "STATUS_ILLEGAL_INSTRUCTION",
    0xC000008E: "STATUS_FLOAT_DIVIDE_BY_ZERO",
    0xC0000094: "STATUS_INTEGER_DIVIDE_BY_ZERO",
    0xC0000095: "STATUS_INTEGER_OVERFLOW",
    0xC00000FD: "STATUS_STACK_OVERFLOW",
    0xC0000135: "STATUS_DLL_NOT_FOUND",
    0xC0000374: "STATUS_HEAP_CORRUPTION",
    0xC0000409: "STATUS_STACK_BUFFER_OVERRUN",
    0xE06D7363: "an uncaught C++ exception",
}
_WINDOWS_ABORT = 3
STRAY_ACCESSES = (-11, -7, 0xC0000005, 0xC0000374)  # The first two are SIGSEGV and SIGBUS.
_MEMORY_FAULTS = (*STRAY_ACCESSES, -6, 0xC0000409)  # A failed assertion also ends in these two.
WINDOWS_CTRL_C = 0xC000013A


def describe_exit(status: int, *, on_windows: bool) -> str:
    """Returns words such as `died of SIGSEGV`. `on_windows` is about the process that ended."""
    if cause := cause_of_death(status, on_windows=on_windows):
        return f"died of {cause}"
    return f"exited with status {status}" if status < 256 else f"exited with status 0x{status:08X}"


def cause_of_death(status: int, *, on_windows: bool) -> str | None:
    """Names the signal or fault that ended a process. Through Wine, only the low byte of its code arrives."""
    if status < 0:
        names = {number.value: number.name for number in signal.Signals}
        return names.get(-status, f"signal {-status}")
    if on_windows and status == _WINDOWS_ABORT:
        return "abort()"
    for code, name in _WINDOWS_CODES.items():
        if status == code or (on_windows and status == code & 0xFF):
            return f"{name} (0x{code:08X})"
    return None


def alike_exits(status: int, *, on_windows: bool) -> list[int]:
    """Lists the statuses that the same fault may end in. Damaged memory shows in several ways."""
    status = next((code for code in _WINDOWS_CODES if on_windows and status == code & 0xFF), status)
    if on_windows and status == _WINDOWS_ABORT:
        return [*_MEMORY_FAULTS, status]
    return list(_MEMORY_FAULTS) if status in _MEMORY_FAULTS else [status]
