"""Finds what handles an operator version. The interpreter, the JIT and the recipes keep a registry each."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Iterator
from typing import Generic, TypeVar

from .errors import Unsupported
from .signatures import Signature

Handler = TypeVar("Handler")


class Registry(Generic[Handler]):
    """Fills itself on first use, by importing every module of the `families` package.

    The package `vendor_families` is imported only when a vendor's operator is asked for.
    """

    def __init__(self, owner: str, families: str, vendor_families: str = "") -> None:
        self._owner = owner
        self._families = families
        self._vendor_families = vendor_families or families
        self._loaded: set[str] = set()
        self._entries: dict[str, dict[int, Handler]] = {}
        self._found: dict[Signature, Handler | None] = {}

    def add(self, op: str, since: int, entry: Handler) -> None:
        """The entry serves version `since` and later ones, up to the next entry. `op` is a full name."""
        versions = self._entries.setdefault(op, {})
        if since in versions:
            raise ValueError(f"{op}-{since} is registered twice in {self._owner}.")
        versions[since] = entry
        self._found.clear()

    def get(self, signature: Signature) -> Handler | None:
        if signature.is_too_new:
            return None
        if signature not in self._found:
            self._load(self._vendor_families if signature.definition else self._families)
            versions = self._entries.get(signature.full_name, {})
            fitting = [since for since in versions if since <= signature.version]
            self._found[signature] = versions[max(fitting)] if fitting else None
        return self._found[signature]

    def find(self, signature: Signature) -> Handler:
        entry = self.get(signature)
        if entry is None:
            raise Unsupported(f"{signature} is not covered by {self._owner}.")
        return entry

    def __iter__(self) -> Iterator[tuple[str, int, Handler]]:
        self._load(self._families)
        self._load(self._vendor_families)
        for op, versions in sorted(self._entries.items()):
            for since in sorted(versions):
                yield op, since, versions[since]

    def _load(self, package: str) -> None:
        if package not in self._loaded:
            for module in pkgutil.iter_modules(importlib.import_module(package).__path__):
                importlib.import_module(f"{package}.{module.name}")
            self._loaded.add(package)
