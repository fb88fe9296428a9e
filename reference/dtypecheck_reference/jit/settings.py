"""Parses the backend's options."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from ..errors import InvalidInput

MAX_THREADS = 256
_CHOICES = {"tier": ("auto", "quick", "fast"), "cpu": ("host", "generic")}


@dataclass(frozen=True)
class Settings:
    tier: str = "auto"
    cpu: str = "host"
    threads: int = 1
    cache: str = ""  # a file in which compiled kernels are kept

    @staticmethod
    def parse(options: Mapping[str, str | int]) -> Settings:
        given = {name: str(value) for name, value in options.items()}
        threads, cache = given.pop("threads", "1"), given.pop("cache", "")
        if not (threads.isdecimal() and 1 <= int(threads) <= MAX_THREADS):
            raise InvalidInput(f"The JIT's threads must be from 1 to {MAX_THREADS}, not {threads!r}.")
        for name, value in given.items():
            if name not in _CHOICES:
                raise InvalidInput(f"The JIT has no option {name!r}; it takes tier, cpu, threads and cache.")
            if value not in _CHOICES[name]:
                raise InvalidInput(f"The JIT's {name} is one of {', '.join(_CHOICES[name])}, not {value!r}.")
        return Settings(threads=int(threads), cache=cache, **given)
