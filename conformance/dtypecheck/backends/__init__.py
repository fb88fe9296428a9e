"""Runtimes under test, each in a worker process."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .spec import BackendSpec

if TYPE_CHECKING:
    from .backend import Backend, BackendInfo, Session

__all__ = ["Backend", "BackendInfo", "BackendSpec", "Session"]


def __getattr__(name: str) -> Any:
    """Parsing a spec does not pay for importing numpy and onnx."""
    if name not in __all__:
        raise AttributeError(name)
    from . import backend

    return getattr(backend, name)
