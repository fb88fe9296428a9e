from __future__ import annotations

from typing import Annotated

import typer
from typer import Argument, Option

from ..backends import BackendSpec
from ..support.errors import UsageError
from ..support.text import printable


def command(
    names: Annotated[
        list[str] | None,
        Argument(metavar="[BACKEND]...", help="Start these, installing any NAME@VERSION, and try a model."),
    ] = None,
    remove: Annotated[
        bool, Option("--remove", help="Delete each NAME@VERSION from the cache instead.")
    ] = False,
) -> None:
    """Show which backends are here, and how to get the others."""
    from ..backends.installing.environments import remove_environment

    specs = [BackendSpec.parse(name) for name in names or ()]
    if remove and not (specs and all(spec.version for spec in specs)):
        raise UsageError("--remove needs the releases to delete, each as NAME@VERSION.")
    if not specs:
        _print_table()
    for spec in specs:
        if remove:
            typer.echo(f"Removed {remove_environment(spec.runtime, str(spec.version))}")
        else:
            _describe(spec)


def _describe(spec: BackendSpec) -> None:
    from ..backends import Backend
    from ..judging.health import trivial_model_failure

    with Backend(spec) as backend:
        info, failure = backend.info, trivial_model_failure(backend)
    packages = ", ".join(f"{name} {version}" for name, version in info.packages.items())
    typer.echo(printable(f"{spec}: {info.version} on {info.platform} ({packages})"))
    if info.cpu:
        typer.echo(printable(f"  CPU features: {' '.join(info.cpu)}"))
    if info.setup:
        typer.echo(printable(f"  {info.setup}"))
    elif info.float32 != "float32":
        typer.echo(f"  computes float32 in {info.float32}")
    if failure:
        raise UsageError(f"{spec} starts, but gets no trivial float32 model right: {failure}")
    if backend.takes_new_models:
        typer.echo("  gets a trivial model right")


def _print_table() -> None:
    from ..backends.installing.environments import cached_versions, environments_folder, installed_version
    from ..backends.runtimes import RUNTIMES, added_runtimes

    rows = [("Backend", "Installed here", "Oldest", "Options", "Cached releases")]
    for runtime in (*RUNTIMES.values(), *added_runtimes().values()):
        if runtime.packages or runtime.module:
            installed = (installed_version(runtime) or "no") if runtime.packages else "built in"
            cached = " ".join(cached_versions(runtime))
            rows.append((runtime.name, installed, runtime.oldest, ", ".join(runtime.options or ()), cached))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        typer.echo(printable("  ".join(map(str.ljust, row, widths)).rstrip()))
    typer.echo(
        f"\n-b NAME@latest or -b NAME@VERSION installs a release in {environments_folder()}.\n"
        "-b also takes a .py file or a module with prepare(model, device) or rewrite(model),\n"
        "worker,command=COMMAND for a worker of your own, and program,command=COMMAND for any program.\n"
        "A Python backend takes python=COMMAND to run in another Python, and any backend takes memory=MB,\n"
        "float32=tf32|float16|bfloat16 and declared-accuracy=wgsl."
    )
