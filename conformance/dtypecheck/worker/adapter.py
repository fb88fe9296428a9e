"""What a runtime's adapter provides."""

from __future__ import annotations

import abc
import re
import traceback
from typing import Callable, Dict, List

from .arrays import Value

# Runs a loaded model. The model is released when the last reference to this goes.
Run = Callable[[Dict[str, Value]], List[Value]]

_SLIPS = (AttributeError, ImportError, IndexError, KeyError, NameError)


class Adapter(abc.ABC):
    version = ""
    packages: tuple[str, ...] = ()  # distributions whose versions a run records
    picks_kernels_at_load = False
    has_optimizer = False  # one is on, and `load` can turn it off
    refusals = ""  # a pattern that finds the runtime's ways to say that it lacks something

    def __init__(self, options: dict[str, str]) -> None:
        self.options = options

    @abc.abstractmethod
    def load(self, model: bytes, optimize: bool) -> Run: ...

    def declines(self, error: BaseException) -> bool:
        if isinstance(error, NotImplementedError):
            return True
        return bool(self.refusals and re.search(self.refusals, f"{type(error).__name__}: {error}"))

    def is_own_fault(self, error: BaseException) -> bool:
        """Whether the adapter slipped, and not the runtime."""
        innermost = [frame for frame, _ in traceback.walk_tb(error.__traceback__)][-1]
        return isinstance(error, _SLIPS) and innermost.f_globals["__name__"].startswith(__package__)

    def message(self, error: BaseException) -> str:
        return f"{type(error).__name__}: {error}"
