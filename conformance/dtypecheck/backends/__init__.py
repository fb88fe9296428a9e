"""Runs and installs the runtimes and rewriters under test."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .spec import BackendSpec

if TYPE_CHECKING:
    from .backend import Backend

__all__ = ["Backend", "BackendSpec"]


if not TYPE_CHECKING:  # With this function, mypy would accept any name.

    def __getattr__(name: str) -> Any:
        """Parsing a spec does not pay for importing numpy and onnx."""
        if name not in __all__:
            raise AttributeError(name)
        from . import backend

        return getattr(backend, name)
