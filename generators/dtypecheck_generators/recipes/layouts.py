"""Many tables share these choices of rank, extents and axes."""

from __future__ import annotations

from collections.abc import Sequence

from .choices import Isolated

Shape = tuple[int, ...]

RANKS = (3, 1, 2, 4)
AXES = (None, 0, 1, 2, -1, -2, -3)
EXTENTS = ("distinct", "square", "first-1", "last-1", "wide")
EXTENTS_OR_EMPTY = (*EXTENTS, Isolated("empty"))
SUBSETS = ("last", "first", "inner", "ends", "leading", "trailing", "all")
SPELLINGS = ("ascending", "negative", "descending", "mixed")
BROADCASTS = ("full", "scalar", "one", "row", "column", "ones", "outer")


def shape_of(rank: int, extents: str = "distinct") -> Shape:
    shape = [3] * rank if extents == "square" else [2, 3, 2, 4, 3, 5][6 - rank :]
    changes = {"first-1": (0, 1), "last-1": (-1, 1), "wide": (-1, 19), "empty": (rank // 2, 0)}
    if rank and extents in changes:
        axis, shape[axis] = changes[extents]
    return tuple(shape)


def replaced(shape: Sequence[int], axis: int, extent: int) -> Shape:
    return tuple(extent if at == axis % len(shape) else old for at, old in enumerate(shape))


def axis_fits(rank: int, axis: int | None) -> bool:
    return axis is None or -rank <= axis < rank


def subset_of(rank: int, subset: str) -> list[int]:
    axes = list(range(rank))
    return {
        "first": axes[:1],
        "last": axes[-1:],
        "inner": axes[1:-1] or axes[:1],
        "ends": axes[:1] + axes[1:][-1:],
        "leading": axes[:2],
        "trailing": axes[-2:],
        "all": axes,
    }[subset]


def spelled(axes: Sequence[int], rank: int, spelling: str) -> list[int]:
    """Returns the same axes in another order, or counted from the back."""
    ordered = axes[::-1] if spelling in ("descending", "mixed") else axes
    return [
        axis - rank if spelling == "negative" or (spelling == "mixed" and at % 2 == 0) else axis
        for at, axis in enumerate(ordered)
    ]


def narrowed(shape: Shape, broadcast: str) -> Shape:
    """Returns a shape that broadcasts to this one."""
    return {
        "full": shape,
        "scalar": (),
        "one": (1,) * min(len(shape), 1),
        "row": shape[-1:],
        "column": (*shape[:-1], 1)[: len(shape)],
        "ones": (1,) * len(shape),
        "outer": shape[:1] + (1,) * (len(shape) - 1),
    }[broadcast]
