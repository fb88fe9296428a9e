"""Describes for the user the constants that pin a batch size."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dtypecheck_reference.interpreter.traits import has_trait
from dtypecheck_reference.traits import Trait

from .rows import BatchPair


@dataclass(frozen=True)
class Pin:
    constant: str  # This tensor has to change. It is empty if an attribute of the node is to blame.
    value: str
    node: str  # This is the first node that it breaks.
    silent: bool = False  # That node raises nothing, and gives rows that are wrong.


@dataclass(frozen=True)
class BatchReport:
    size: int = 0  # The model runs at this batch size. It is 0 if none could be found.
    fixed_inputs: tuple[str, ...] = ()
    pins: tuple[Pin, ...] = ()
    stopped: str = ""  # If the search did not reach the end of the graph, this says why.
    mixing: tuple[str, ...] = ()  # Rows affect one another at these nodes, by no constant's fault.


def source_constant(rows: BatchPair, name: str, element: int) -> str:
    """Returns the constant from which that element of a shape, or a tensor's first extent, comes."""
    while name in rows.indexed.producers and name in rows.indexed.static:
        node = rows.indexed.nodes[rows.indexed.producers[name]]
        if node.op == "Concat" and np.ndim(rows.usual[name]) == 1:
            for name in node.inputs:
                if element < rows.usual[name].size:
                    break
                element -= rows.usual[name].size
        elif has_trait(node.op, Trait.RESHAPES) or node.op in ("Cast", "ConstantOfShape", "Expand"):
            name = node.inputs[1 if node.op == "Expand" else 0]
        else:
            break
    return name
