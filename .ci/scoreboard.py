"""Builds the scoreboard of the built-in runtimes, as the weekly workflow does.

    python .ci/scoreboard.py list                               # their names, as a JSON list
    python .ci/scoreboard.py run NAME SHARD SHARDS [OPTION]...  # writes shards/NAME/SHARD.db
    python .ci/scoreboard.py build [NAME]...                    # writes scoreboard/, by default of them all

The options are those of `dtypecheck run`.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path

from dtypecheck.backends.runtimes import REWRITERS_PACKAGE, RUNTIMES
from dtypecheck.cli import main

SHARDS = Path("shards")


def runtime_names() -> list[str]:
    """A rewriter runs no model, and the interpreter is the judge."""
    installed = (one for one in RUNTIMES.values() if one.packages)
    return ["jit", *(one.name for one in installed if not one.module.startswith(REWRITERS_PACKAGE))]


def print_names() -> int:
    print(json.dumps(runtime_names()))
    return 0


def run(name: str, shard: str, shards: str, *options: str) -> int:
    """Failing cases are what is measured, so they do not fail the job."""
    backend = f"{name}@latest" if RUNTIMES[name].packages else name
    output = SHARDS / name / f"{shard}.db"
    status = main(["run", "-b", backend, "--shard", f"{shard}/{shards}", "-o", str(output), *options])
    return 0 if status == 1 else status


def build(*names: str) -> int:
    """A runtime that lacks a shard is left off the board and fails the job, once the others are on it."""
    runs = {name: f"runs/{name}.db" for name in names or runtime_names()}
    failed = [name for name, path in runs.items() if main(["merge", str(SHARDS / name / "*.db"), "-o", path])]
    merged = [path for name, path in runs.items() if name not in failed]
    status = main(["report", *merged, "--scoreboard", "scoreboard", "--markdown", "summary.md"])
    if failed:
        print(f"::error::These have no whole run, and are not on the scoreboard: {', '.join(failed)}.")
    return status or int(bool(failed))


if __name__ == "__main__":
    command, *arguments = sys.argv[1:]
    sys.exit(print_names() if command == "list" else {"run": run, "build": build}[command](*arguments))
