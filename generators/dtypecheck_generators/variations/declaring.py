"""Declaring a variation. Its cases have the id of the case that they start from, a `+` and a name."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeAlias, TypeVar

from ..cases import Depth, Entry, Question, Stem
from .workpieces import Workpiece


class Neighbour(NamedTuple):
    """It is kept if the checker and the interpreter accept it, which must not depend on the seed."""

    name: str  # safe in a path, with no `+`, and not that of another variation's neighbour
    edit: Callable[[Workpiece], object]  # changes a copy of the case, whatever its seed
    ops: tuple[str, ...] = ()  # those that it adds
    dtypes: tuple[str, ...] = ()
    depth: Depth = Depth.SMOKE  # the least, whatever case it starts from
    chance: float = math.inf  # of being asked, where there are too many to ask all; `full` doubles it
    opset: int = 0  # that it moves the case to
    is_certain: bool = False  # its edit vets what it does, so it is listed without being built


Neighbours: TypeAlias = Callable[[Question], Iterable[Neighbour]]
Function = TypeVar("Function", bound=Neighbours)


class Variation(NamedTuple):
    neighbours: Neighbours
    depth: Callable[[Entry, Stem], Depth | None]  # from which a case's neighbours are asked; None for never
    ops: frozenset[str]  # all that its neighbours may add
    dtypes: frozenset[str]
    makes_graphs: bool  # its neighbours of a single node are in the graphs suite
    edition: int
    share: Callable[[Entry, Stem], float]  # a factor of the chances of a case's neighbours
    is_near_miss: bool  # it changes what a case computes, not where; `fuzz` joins one of each kind


VARIATIONS: list[Variation] = []


def variation(
    depth: Callable[[Entry, Stem], Depth | None],
    *,
    ops: str = "",
    dtypes: str = "",
    makes_graphs: bool = False,
    edition: int = 2,
    share: Callable[[Entry, Stem], float] = lambda entry, stem: 1,
    is_near_miss: bool = False,
) -> Callable[[Function], Function]:
    """`ops` and `dtypes` are names with spaces between them."""

    def register(function: Function) -> Function:
        added = frozenset(ops.split()), frozenset(dtypes.split())
        is_graph = makes_graphs or bool(ops)
        VARIATIONS.append(Variation(function, depth, *added, is_graph, edition, share, is_near_miss))
        return function

    return register
