from __future__ import annotations

from collections import Counter
from typing import Annotated

import typer
from typer import Argument

from ..backends import BackendSpec
from ..backends.runtimes import RUNTIMES
from ..judging.conclusions import Conclusion
from ..support.errors import UsageError
from ..support.text import counted, printable
from ..terminal.ending import conclude
from . import options


def command(
    worker: Annotated[
        str, Argument(metavar="COMMAND", help="What starts the worker, in quotes; or a backend as for -b.")
    ],
    timeout: Annotated[
        float, options.number("timeout", "--timeout", help="How long to wait for each reply.")
    ] = 60,
) -> None:
    """Check a worker against the protocol."""
    from ..backends.workers.protocol_checks import check_worker

    name = worker.partition(",")[0].partition("@")[0]
    if name in ("program", "outputs") or (name in RUNTIMES and RUNTIMES[name].adapter):
        raise UsageError(f"The backend {name} has no worker of its own; give the command that starts yours.")
    spec = BackendSpec.parse(worker if name in RUNTIMES else f"worker,command={worker}")
    results = Counter[str]()
    for check in check_worker(spec, timeout):
        results[check.result] += 1
        detail = f": {check.detail}" if check.detail else ""
        typer.echo(printable(f"{check.result}  {check.rule}{detail}", 400))
    counts = [counted(results.total(), "check"), f"{results['fail']} failed", f"{results['skip']} skipped"]
    conclude(Conclusion(counts, fails=bool(results["fail"])))
