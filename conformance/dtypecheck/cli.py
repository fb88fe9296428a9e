"""The command line: finds the commands, and turns whatever they raise into an exit status."""

from __future__ import annotations

import importlib
import io
import os
import pkgutil
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from dtypecheck_reference.errors import ModelError, Unsupported

from . import commands
from .errors import UsageError
from .settings import defaults_for
from .text import printable

BAD_USAGE, OUR_FAULT, INTERRUPTED = 2, 3, 130


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a cp1252 console, or a lone surrogate
    try:
        # Left on, Windows would expand a `*` or `~` in a backend's options or in -k.
        _application(arguments)(arguments, prog_name="dtypecheck", windows_expand_args=False)
    except SystemExit as stop:
        return stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    except KeyboardInterrupt:
        return INTERRUPTED
    except (UsageError, ModelError, Unsupported) as error:
        print(f"dtypecheck: {printable(str(error))}", file=sys.stderr)
        return BAD_USAGE
    except Exception:
        print(*map(printable, traceback.format_exc().splitlines()), sep="\n", file=sys.stderr)
        print("dtypecheck: this is a fault of dtypecheck, not of a backend.", file=sys.stderr)
        return OUR_FAULT
    return 0


def _application(arguments: list[str]) -> typer.Typer:
    # numpy's thread pool takes longer to start than a case to run, and -j already fills the cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    application = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,  # importing rich would double the time of --help
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    application.callback()(_root)
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    for name in [name for name in names if name in arguments[:1]] or names:
        module = importlib.import_module(f"{commands.__name__}.{name}")
        if hasattr(module, "command"):
            application.command(name)(module.command)
    return application


def _print_version(wanted: bool) -> None:
    if wanted:
        from .machine import package_version

        print("dtypecheck", package_version("dtypecheck"))
        raise typer.Exit


def _root(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
    no_settings: Annotated[
        bool, typer.Option("--no-settings", help="Ignore [tool.dtypecheck] in pyproject.toml.")
    ] = False,
) -> None:
    """Does this ONNX runtime, on this platform, honour every element type that the spec allows?

    Exit status: 0 nothing fails, 1 failures or divergences, 2 bad usage or input, 3 our own fault.
    """
    if not no_settings and (name := context.invoked_subcommand):
        context.default_map = {name: defaults_for(name, Path.cwd())}
