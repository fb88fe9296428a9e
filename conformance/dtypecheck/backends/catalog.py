"""The runtimes that have a name."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

COUNT = "[1-9][0-9]*"
ANYTHING = ".+"

# Each option, with a pattern for its value.
COMMON_OPTIONS = {"python": ANYTHING, "memory": COUNT}


@dataclass(frozen=True)
class Runtime:
    name: str
    adapter: str  # a file in worker/adapters
    module: str = ""  # what the standard adapter imports
    options: Mapping[str, str] | None = field(default_factory=dict)  # None: whatever `prepare` takes


RUNTIMES = {
    runtime.name: runtime
    for runtime in (
        Runtime(
            "jit",
            "standard",
            module="dtypecheck_reference.jit",
            options={"tier": ANYTHING, "cpu": ANYTHING, "threads": COUNT},
        ),
        Runtime("interpreter", "standard", module="dtypecheck_reference.interpreter"),
        Runtime(
            "onnxruntime",
            "onnxruntime",
            options={"optimize": "off|basic|extended|all", "provider": ANYTHING, "threads": COUNT},
        ),
    )
}
