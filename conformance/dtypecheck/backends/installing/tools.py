"""Calls an installer or a compiler."""

from __future__ import annotations

import re
import subprocess
import sys
from pathlib import Path

from ...support.errors import UsageError
from ..exits import describe_exit


class ToolFailed(UsageError):
    pass


def output_of(
    command: list[str], stdin: str = "", variables: dict[str, str] | None = None, folder: Path | None = None
) -> str:
    done = subprocess.run(
        command,
        input=stdin,
        env=variables,
        cwd=folder,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        errors = re.findall(r"\[ERROR\] (.+)", done.stdout)  # Maven's
        said = " ".join((errors[0] if errors else done.stderr).split())[:400]
        why = said or f"it {describe_exit(done.returncode, on_windows=sys.platform == 'win32')}."
        raise ToolFailed(f"{Path(command[0]).stem} failed: {why}")
    return done.stdout
