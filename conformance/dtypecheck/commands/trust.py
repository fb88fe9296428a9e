"""Which backends a command may start on the word of a run file."""

from __future__ import annotations

from pathlib import Path

from ..support.errors import UsageError
from ..support.text import command_line


def harmless(label: str, path: Path) -> str:
    """A run file may come from anyone, so it starts no program and imports no module of its choosing."""
    from ..backends.catalog import ANYTHING, COMMON_OPTIONS, RUNTIMES
    from ..backends.spec import split_options

    head, *options = split_options(label)
    runtime = RUNTIMES.get(head.partition("@")[0])
    if runtime and runtime.options is not None and not head.lower().endswith(".py"):
        patterns = {**runtime.options, **COMMON_OPTIONS}
        if all(patterns.get(option.partition("=")[0], ANYTHING) != ANYTHING for option in options):
            return label
    given = command_line("-b", label)
    raise UsageError(f"A backend of {path} names code or a device to run; if you trust it, give {given}.")
