"""Declares variations. A neighbour's id is that of the case that it starts from, a `+` and a name."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

from ..cases import Question
from .neighbour_editor import NeighbourEditor


class Neighbour(NamedTuple):
    """Describes an edit of a case.

    The result is a case if the checker and the interpreter accept it, which must not depend on the seed.
    """

    name: str  # safe in a path, with no `+`, and not that of another variation's neighbour
    edit: Callable[[NeighbourEditor], object]  # changes a copy of the case, whatever its seed
    ops: tuple[str, ...] = ()  # those that it adds
    dtypes: tuple[str, ...] = ()
    weight: float = math.inf  # how much it is worth asking, where there are too many to ask all
    opset: int = 0  # that it moves the case to


Neighbours: TypeAlias = Callable[[Question], Iterable[Neighbour]]
Function = TypeVar("Function", bound=Neighbours)
Item = TypeVar("Item")


class Variation(NamedTuple):
    name: str  # that of its function
    neighbours: Neighbours
    makes_graphs: bool  # its neighbours of a single node are in the graphs suite
    is_near_miss: bool  # it changes what a case computes, not where; `fuzz` joins one of each kind


VARIATIONS: list[Variation] = []


def variation(*, makes_graphs: bool = False, is_near_miss: bool = False) -> Callable[[Function], Function]:
    """Registers a function from a case to its neighbours. `curation/sampling.py` says where it starts."""

    def register(function: Function) -> Function:
        VARIATIONS.append(Variation(function.__name__, function, makes_graphs, is_near_miss))
        return function

    return register


def with_equal_weights(items: Sequence[Item], count: float) -> list[tuple[Item, float]]:
    """Gives each item an equal weight, so that all together are worth `count` cases."""
    return [(item, count / len(items)) for item in items]
