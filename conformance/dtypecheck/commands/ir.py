from __future__ import annotations

from typing import Annotated

import typer
from typer import Argument, Option

from . import options


def command(
    case_id: Annotated[str, Argument(metavar="CASE_ID", help="As `list --cases` prints it.")],
    tier: Annotated[str, Option("--tier", metavar="auto|quick|fast", help="The JIT's tier.")] = "auto",
    cpu: Annotated[str, Option("--cpu", metavar="host|generic", help="The CPU to compile for.")] = "host",
    seed: options.Seed = 0,
) -> None:
    """Print the LLVM IR that the JIT compiles for a case, one module after another."""
    from dtypecheck_generators import build_case
    from dtypecheck_reference import jit

    case = build_case(case_id, seed)
    modules = jit.prepare(case.model, tier=tier, cpu=cpu).llvm_modules(case.feeds)
    if not modules:
        typer.echo("; No kernel runs: every result is empty or a constant.")
    for number, module in enumerate(modules, 1):
        typer.echo(f"; module {number} of {len(modules)}")
        for line in module.splitlines():
            typer.echo(line if line.startswith(("de", "}")) or line.endswith(":") else f"  {line}")
        typer.echo()
