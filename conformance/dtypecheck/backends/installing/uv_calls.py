"""Calls uv, with only those of the user's settings that say where packages come from."""

from __future__ import annotations

import sys
import tempfile
import threading
from pathlib import Path

import tomlkit

from .tools import ToolFailed, output_of
from .uv_settings import kept_settings, kept_variables

_FINDING_UV = threading.Lock()  # it reads sysconfig, which is not safe in threads before Python 3.12


def resolve(requirements: list[str], minor: int, *flags: str) -> list[str]:
    """Returns pins that satisfy the requirements with wheels, or none. Trouble with the index raises."""
    return compiled(requirements, minor, *flags).split()


def compiled(requirements: list[str], minor: int, *flags: str) -> str:
    """Returns what `uv pip compile` writes for Python 3.`minor`, or nothing if there is no solution."""
    try:
        return call_uv(
            *("pip", "compile", "-", "--no-header", "--no-annotate", "--only-binary", ":all:", *flags),
            *("--python", sys.executable, "--python-version", f"3.{minor}"),
            stdin="\n".join(requirements),
        )
    except ToolFailed as error:
        if "No solution found" in str(error):
            return ""
        raise


def call_uv(*arguments: str, stdin: str = "") -> str:
    from uv import find_uv_bin

    with _FINDING_UV:
        uv = find_uv_bin()
    with tempfile.TemporaryDirectory(prefix="dtypecheck-") as folder:
        settings = Path(folder, "uv.toml")
        settings.write_text(tomlkit.dumps(kept_settings()), encoding="utf-8")
        command = [uv, "--quiet", "--color", "never", "--config-file", str(settings), *arguments]
        return output_of(command, stdin, kept_variables())
