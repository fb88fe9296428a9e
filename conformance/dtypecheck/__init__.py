"""A cross-platform dtype conformance suite for ONNX runtimes. See docs/python.md for these names."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dtypecheck_generators import Selection, build_case, select

    from .api import assess, diff, export, merge, run, update_baseline
    from .judging.verdicts import Verdict
    from .models.checking.check import check
    from .models.checking.results import CheckReport, CheckResult
    from .models.comparing.compare import compare
    from .models.comparing.results import CompareReport
    from .models.inspecting.inspect import inspect
    from .models.mending.mend import mend
    from .reports.writing import report
    from .repro.writing import repro as write_repro
    from .runs import Result, Run, open_run
    from .support.errors import UsageError

__all__ = [
    "CheckReport",
    "CheckResult",
    "CompareReport",
    "Result",
    "Run",
    "Selection",
    "UsageError",
    "Verdict",
    "assess",
    "build_case",
    "check",
    "compare",
    "diff",
    "export",
    "inspect",
    "mend",
    "merge",
    "open_run",
    "report",
    "run",
    "select",
    "update_baseline",
    "write_repro",
]

_HOMES = {
    **dict.fromkeys(["Selection", "build_case", "select"], "dtypecheck_generators"),
    **dict.fromkeys(["Result", "Run", "open_run"], ".runs"),
    **dict.fromkeys(["CheckReport", "CheckResult"], ".models.checking.results"),
    "check": ".models.checking.check",
    "compare": ".models.comparing.compare",
    "CompareReport": ".models.comparing.results",
    "inspect": ".models.inspecting.inspect",
    "mend": ".models.mending.mend",
    "write_repro": ".repro.writing:repro",  # `repro` is the name of the subpackage
    "report": ".reports.writing",
    "UsageError": ".support.errors",
    "Verdict": ".judging.verdicts",
}


if not TYPE_CHECKING:  # With this function, mypy would accept any name.

    def __getattr__(name: str) -> Any:
        """Imported on first use, so that `--help` does not wait for numpy and onnx."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module, _, attribute = _HOMES.get(name, ".api").partition(":")
        return getattr(importlib.import_module(module, __name__), attribute or name)
