"""Holds the state that lasts for one run of a model."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from ..settings import Settings
from .recording import Recording


@dataclass
class RunState:
    settings: Settings
    listing: list[str] | None = None  # if wanted, the LLVM text of every kernel that runs
    recording: Recording | None = None
    # Kernels see a string as its position here, so equal strings have equal handles.
    handles: dict[str, int] = field(default_factory=lambda: {"": 0})


_RUN: ContextVar[RunState] = ContextVar("run")
current_run = _RUN.get


@contextmanager
def running(settings: Settings, listing: list[str] | None = None) -> Iterator[None]:
    token = _RUN.set(RunState(settings, listing))
    try:
        yield
    finally:
        _RUN.reset(token)
