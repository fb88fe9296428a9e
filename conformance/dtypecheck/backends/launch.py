"""Works out how to start the worker for a spec: the command, and what it is told first."""

from __future__ import annotations

import functools
import os
import re
import shlex
import shutil
import sys
import tokenize
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..support.errors import UsageError
from ..worker import boot
from .plugins import Plugin
from .runtimes import COMMON_OPTIONS, ENTRY_POINT_GROUP, RUNTIMES, VENV_PYTHON
from .spec import BackendSpec

# `python -c` puts the current folder first on the path, where a typing.py would hide the real one.
_READ_AND_RUN = "import sys;sys.path[:]=filter(None,sys.path);exec(sys.stdin.buffer.readline())"
_WORKER_FOLDER = Path(boot.__file__).parent


@dataclass(frozen=True)
class Launch:
    command: list[str]
    environment: dict[str, str]
    preamble: bytes  # written before the worker greets
    start: dict[str, Any]  # the header of the first frame
    shares_memory: bool
    is_debugged: bool = False
    writes_files: bool = False  # It gets a folder for them, which is deleted when it has ended.


def launch_for(spec: BackendSpec) -> Launch:
    runtime, options, variables = spec.runtime, dict(spec.options), dict(os.environ)
    start: dict[str, Any] = {"op": "start", "adapter": runtime.adapter, "options": _adapter_options(spec)}
    folder = _environment(spec)
    if runtime.node_script:
        command = ["node", str(_WORKER_FOLDER / runtime.node_script), str(folder or Path.cwd())]
        return Launch(command, variables, b"", start, shares_memory=False)
    if runtime.java_release and folder:
        from .installing.maven import java_command

        return Launch(java_command(runtime, folder), variables, b"", start, shares_memory=False)
    if not runtime.adapter:
        return Launch(
            split_command(start["options"].pop("command")), variables, b"", start, shares_memory=False
        )
    if "python" in options:
        python = split_command(options["python"])
    elif folder:
        python = [str(folder / VENV_PYTHON)]
        variables = {
            name: text for name, text in variables.items() if name not in ("PYTHONPATH", "PYTHONHOME")
        }
    else:
        python = [sys.executable, "-E"] if sys.flags.ignore_environment else [sys.executable]
        start["path"] = [*filter(None, sys.path)]
    if runtime.module and runtime.name not in RUNTIMES:  # only a user's own module may be in this folder
        start["path"] = [*start.get("path", ()), os.curdir]
    # ssh hands its arguments to a shell.
    script = shlex.quote(_READ_AND_RUN) if Path(python[0]).stem == "ssh" else _READ_AND_RUN
    return Launch([*python, "-c", script], variables, python_source(), start, "python" not in options)


def how_to_install(spec: BackendSpec) -> str:
    runtime = spec.runtime
    installer = "npm install" if runtime.node_script else "pip install"
    by_hand = f"{installer} {' '.join((*runtime.packages, *runtime.also_needs))}"
    return f"use -b {runtime.name}@latest, which builds an environment for it, or {by_hand}"


def _environment(spec: BackendSpec) -> Path | None:
    if not (version := spec.version or spec.runtime.java_release):
        return None
    from .installing.environments import environment_for

    return environment_for(spec.runtime, version)


def split_command(text: str) -> list[str]:
    """Splits as a shell would, except that a backslash is ordinary and a path may hold spaces."""
    if os.path.isfile(os.path.expanduser(text)):  # noqa: PTH111, PTH113 (these never raise)
        return [str(Path(text).expanduser().absolute())]
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.escape, lexer.commenters = True, "", ""
    try:
        program, *arguments = lexer
    except ValueError:
        raise UsageError(f"The command {text!r} is empty or has an unclosed quote.") from None
    program = os.path.expanduser(program)  # noqa: PTH111 (a Path would drop a leading ./)
    # Windows looks beside the running program before it looks on PATH, and would find our own Python.
    return [shutil.which(program) or program if sys.platform == "win32" else program, *arguments]


def _adapter_options(spec: BackendSpec) -> dict[str, str]:
    options = {key: value for key, value in spec.options if key not in COMMON_OPTIONS}
    if spec.plugin:
        options |= _plugin_options(spec.plugin, is_local="python" not in dict(spec.options))
    module = spec.runtime.module
    if module:
        ours = "dtypecheck" if module.startswith("dtypecheck_reference.") else ""
        options |= {"$module": module, "$package": next(iter(spec.runtime.packages), ours)}
    if module == spec.name and "python" in dict(spec.options):
        options["$entry_points"] = ENTRY_POINT_GROUP
    if module and Path(module).is_absolute():
        try:
            with tokenize.open(module) as file:
                options["$source"] = file.read()
        except (OSError, SyntaxError, UnicodeError) as error:
            raise UsageError(f"The backend file {spec.name} cannot be read as Python: {error}.") from None
    return options


def _plugin_options(plugin: Plugin, is_local: bool) -> dict[str, str]:
    """Returns what onnxruntime's adapter has to know of the plugin."""
    if plugin.library:
        path = str(Path(plugin.library).expanduser().absolute()) if is_local else plugin.library
        return {"plugin": path if re.search(r"[/\\]", path) else f"./{path}"}
    options = {"plugin": re.sub(r"[-.]", "_", plugin.package.lower()), "$package": plugin.package}
    if plugin.is_implied:
        options["$unless_built_in"] = "yes"
    if plugin.version:
        from .installing.environments import environment_for

        folder = environment_for(plugin.runtime, plugin.version)
        options["$folder"] = str(next(folder.glob("lib/*/site-packages"), folder / "Lib" / "site-packages"))
    return options


def python_source(forking: dict[str, Any] | None = None) -> bytes:
    """Gives one line that runs the worker in any Python, with no file on its side. See `boot`."""
    sources = _worker_sources()
    return f"exec({sources[f'{boot.PACKAGE}.boot']!a}); boot({sources!a}, {forking!a})\n".encode()


@functools.cache
def _worker_sources() -> dict[str, str]:
    paths = {path: path.relative_to(_WORKER_FOLDER).with_suffix("") for path in _WORKER_FOLDER.rglob("*.py")}
    return {".".join((boot.PACKAGE, *name.parts)): path.read_text("utf-8") for path, name in paths.items()}
