"""Finds the commands, and turns whatever they raise into an exit status."""

from __future__ import annotations

import importlib
import os
import pkgutil
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from dtypecheck_reference.errors import ModelError, Unsupported

from . import commands
from .commands.groups import with_groups_expanded
from .commands.settings import defaults_for, narrowing
from .judging.conclusions import BAD_USAGE, FAILED, INTERRUPTED, OK, OUR_FAULT
from .support.errors import EmptySelection, UsageError
from .support.streams import check_output, fail_safe_streams
from .support.text import printable

_HELP = ["-h", "--help"]


def main(arguments: Sequence[str] | None = None) -> int:
    with fail_safe_streams():
        return _status(list(sys.argv[1:] if arguments is None else arguments))


def _status(arguments: list[str]) -> int:
    status = OK
    try:
        try:
            with _termination_as_interrupt():
                _dispatch(arguments)
        except SystemExit as stop:
            status = stop.code if isinstance(stop.code, int) else int(stop.code is not None)
        if status in (OK, FAILED):
            check_output()
    except KeyboardInterrupt:
        return INTERRUPTED
    except (UsageError, ModelError, Unsupported) as error:
        print(f"dtypecheck: {printable(str(error))}", file=sys.stderr)
        return BAD_USAGE
    except Exception:
        print(*map(printable, traceback.format_exc().splitlines()), sep="\n", file=sys.stderr)
        print("dtypecheck: this is a fault of dtypecheck, not of a backend.", file=sys.stderr)
        return OUR_FAULT
    return status


@contextmanager
def _termination_as_interrupt() -> Iterator[None]:
    """CI runners and `timeout` send SIGTERM, which then ends a command as Ctrl-C does."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before or signal.SIG_DFL)


def _dispatch(arguments: list[str]) -> None:
    """Only the command that is asked for has its parameters built: typer is slow at that."""
    # numpy's thread pool takes longer to start than a case to run, and -j already fills the cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    application = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,  # importing rich would double the time of --help
    )
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    with_settings = "--no-settings" not in arguments
    arguments = [argument for argument in arguments if argument != "--no-settings"]
    program, defaults = "dtypecheck", {}
    if arguments and arguments[0] in names and (command := _command(arguments[0])):
        name, *arguments = arguments
        application.command()(with_groups_expanded(command))
        program += f" {name}"
        if with_settings and set(_HELP).isdisjoint(arguments):
            defaults = defaults_for(name, Path.cwd())
    else:
        application.callback()(_root)
        for name in names:
            if command := _command(name):
                application.command(name, help=command.__doc__)(_misplaced)
    try:
        application(
            arguments,
            prog_name=program,
            default_map=defaults,
            help_option_names=_HELP,
            max_content_width=110,
            windows_expand_args=False,  # or a `*` or `~` in a backend's options would be expanded
        )
    except EmptySelection as error:
        raise UsageError(f"{error}{narrowing(defaults)}") from None


def _command(name: str) -> Callable[..., None] | None:
    return getattr(importlib.import_module(f"{commands.__name__}.{name}"), "command", None)


def _misplaced() -> None:
    raise UsageError("The command must come first, as in 'dtypecheck run'.")


def _print_version(wanted: bool) -> None:
    if wanted:
        from .support.machine import package_version

        print("dtypecheck", package_version("dtypecheck"))
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Does this ONNX runtime, on this platform, honour every element type that the spec allows?

    Defaults come from [tool.dtypecheck] in pyproject.toml, unless --no-settings is given.

    Exit status: 0 nothing fails, 1 failures or divergences, 2 bad usage or input, 3 our own fault.
    """
