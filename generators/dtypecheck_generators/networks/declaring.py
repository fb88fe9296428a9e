"""Registers a function that adds a network's layers as a group of the graphs suite."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ..patterns.formulas import Term
from .network import Network, Sizes
from .styles import EXPORTERS, Exporter

Outputs = dict[str, Term]
Layers = Callable[[Network], Outputs]


class Architecture(NamedTuple):
    layers: Layers
    runs: tuple[Sizes, Sizes]  # A case with fixed sizes has only the first.
    exporters: tuple[Exporter, ...]


NETWORKS: dict[str, Architecture] = {}


def network(*further_exporters: Exporter, **sizes: tuple[int, int]) -> Callable[[Layers], Layers]:
    """Each keyword names a size, and gives it for the first run and for the later one."""

    def register(layers: Layers) -> Layers:
        first, later = ({name: pair[run] for name, pair in sizes.items()} for run in range(2))
        NETWORKS[f"network-{layers.__name__.replace('_', '-')}"] = Architecture(
            layers, (first, later), (*EXPORTERS, *further_exporters)
        )
        return layers

    return register
