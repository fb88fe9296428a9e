"""Decides which backends a command may start on the word of a file that may come from anyone."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from ..support.errors import UsageError
from ..support.text import command_line

# These take any text, but only choose among the devices or passes that a runtime has.
_CHOICES = ("provider", "provider.device_id", "device", "skip")


def is_built_in(label: str, choices: Collection[str] = _CHOICES) -> bool:
    """Tells whether a backend names no file, module or command.

    `choices` are the free-text options that it may have.
    """
    from ..backends.runtimes import ANYTHING, COMMON_OPTIONS, RUNTIMES
    from ..backends.spec import split_options

    head, *options = split_options(label)
    runtime = RUNTIMES.get(head.partition("@")[0])
    if runtime is None or runtime.options is None or head.lower().endswith(".py"):
        return False
    patterns = {**runtime.options, **COMMON_OPTIONS}
    return all(
        patterns.get(key, ANYTHING) != ANYTHING or (key in choices and re.fullmatch(r"[\w.:+-]+", value))
        for key, _, value in (option.partition("=") for option in options)
    )


def trusted_backend(label: str, path: Path) -> str:
    """Returns a run file's backend, unless it would start a program, import a module or choose a device."""
    if not is_built_in(label, choices=()):
        raise _refusal(label, path, "names code or a device to run")
    return label


def trusted_settings(labels: Sequence[str], path: Path) -> list[str]:
    """Returns the settings' backends, unless one may run code: they may have been downloaded with a model."""
    from ..backends.installing.uv_settings import project_file_in_use
    from ..backends.spec import BackendSpec

    for label in labels:
        if not is_built_in(label):
            raise _refusal(label, path, "is not taken for a model, since it may name code to run")
        spec = BackendSpec.parse(label)
        if spec.runtime.node_script:
            raise _refusal(label, path, "would take its code from this folder's node_modules or .npmrc")
        if spec.version and not spec.runtime.java_release and (file := project_file_in_use()):
            raise _refusal(label, path, f"would be installed with uv's settings in {file}")
    return list(labels)


def _refusal(label: str, path: Path, why: str) -> UsageError:
    return UsageError(f"A backend of {path} {why}; if you trust it, give {command_line('-b', label)}.")
