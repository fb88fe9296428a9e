from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from . import options, run
from .presentation import Presentation


def command(
    *,
    folder: Annotated[Path, Argument(metavar="FOLDER", help="From export --no-answers, with the outputs.")],
    version: Annotated[str, Option("--runtime", metavar="TEXT", help="The runtime's release.")] = "",
    platform: Annotated[
        str, Option("--platform", metavar="NAME", help="Where it ran. Default: from platform.txt.")
    ] = "",
    float32: Annotated[
        str, Option("--float32", metavar="TYPE", help="tf32, float16 or bfloat16, if it computes in that.")
    ] = "",
    jobs: options.Jobs = None,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="RUN", help="Keep the run in this file.")
    ] = None,
    presentation: Presentation,
) -> None:
    """Judge the outputs that a runtime made elsewhere for exported cases."""
    from ..runner.exporting_questions import what_was_sent

    selection, seed = what_was_sent(folder)
    settings = {"folder": str(folder), "version": version, "platform": platform, "float32": float32}
    label = ",".join(["outputs", *(f"{key}={text}" for key, text in settings.items() if text)])
    run.judge([label], selection, seed, jobs, presentation, output)
