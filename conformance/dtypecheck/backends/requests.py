"""Describes what a backend is asked, and what it says of itself."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeAlias

from dtypecheck_reference.graphs.packaging import ExternalData
from dtypecheck_reference.tensors import Value

from .outcomes import Outcome, RewriterInfo
from .saved import SavedModel
from .scope import Scope

Runs: TypeAlias = Sequence[Mapping[str, Value]]


class Request(NamedTuple):
    """Holds a model with the inputs of each run of one session."""

    model: bytes
    runs: Runs
    optimize: bool = True
    threads: int = 1
    skipped: Sequence[str] = ()  # The optimiser leaves these passes out.
    saved: SavedModel | None = None  # The model can be loaded from this file.
    case_id: str = ""  # Outputs that were made elsewhere are found by it.
    referring: bytes = b""  # This is `model` before its large weights were read into it.
    weights: int = 0  # `model` lacks this many bytes of weights, so it has to be loaded from `saved`.
    external: ExternalData | None = None  # A backend that loads files gets these tensors beside the model.


@dataclass(frozen=True)
class BackendInfo:
    """Describes the runtime's side, which may be another machine."""

    name: str
    version: str
    platform: str
    packages: dict[str, str] = field(default_factory=dict)
    has_optimizer: bool = False  # One is on, and can be turned off.
    passes: tuple[str, ...] = ()  # These passes of its optimiser can be skipped, and run in this order.
    cpu: tuple[str, ...] = ()
    float32: str = "float32"  # It may compute float32 in this type.
    script: Mapping[str, Any] = field(default_factory=dict)  # A repro script calls its adapter by this.
    rewriter: RewriterInfo | None = None
    setup: str = ""  # This says how it computes, if its default and exact settings may differ in that.
    loads_files: bool = False  # It can load a model from a path, with its external data.
    accuracy: tuple[str, ...] = ()  # It declares these rows of the interpreter's `DECLARATIONS`.
    is_narrow_by_default: bool = False  # Its `float32` is narrower only through its default settings.
    display_name: str = ""
    scope: Scope = Scope()  # noqa: RUF009


@dataclass(frozen=True)
class PlacedNode:
    """Names a node of the graph as the runtime has optimised it, and the provider that runs it."""

    provider: str
    op: str
    name: str


class Driver(Protocol):
    """Reaches a runtime in one way: through a worker, a program, or a folder of its outputs."""

    @property
    def processes_started(self) -> int: ...

    @property
    def info(self) -> BackendInfo: ...

    def answer(self, request: Request) -> Outcome: ...
