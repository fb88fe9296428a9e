"""A bare Python is sent this file first. It makes the other sources importable from memory."""

from __future__ import annotations

import importlib
import importlib.machinery
import os
import sys
from types import ModuleType
from typing import Any

PACKAGE = "dtypecheck_worker"


class SentSources:
    def __init__(self, sources: dict[str, str]) -> None:
        self.sources = sources

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        is_package = f"{name}.__init__" in self.sources
        if not is_package and name not in self.sources:
            return None
        return importlib.machinery.ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, spec: Any) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        source = self.sources.get(name) or self.sources[f"{name}.__init__"]
        exec(compile(source, f"<{name}>", "exec"), vars(module))


def boot(sources: dict[str, str], forking: dict[str, Any] | None = None) -> None:
    """With `forking`, a start frame, the process imports that runtime and serves in copies of itself."""
    sys.path[:] = [entry for entry in sys.path if entry]  # A file in the current folder must not hide numpy.
    sys.meta_path.insert(0, SentSources(sources))
    serve = importlib.import_module(f"{PACKAGE}.serve")
    if forking:
        serve.adapter_class(forking)
        importlib.import_module(f"{PACKAGE}.sites")
        importlib.import_module(f"{PACKAGE}.fork_server").fork_workers()
    # The frames move to descriptors of their own, which a runtime's prints and reads do not reach.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    serve.serve(requests, replies)
