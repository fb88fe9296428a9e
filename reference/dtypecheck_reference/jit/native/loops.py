"""Merges nested loops that walk memory as one, so that a kernel serves many ranks."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from ..expressions import ZERO, Expr, axes_for


class Loop(NamedTuple):
    index: Expr  # type: ignore[assignment]
    extent: int


@lru_cache(maxsize=1024)
def loops_over(shape: tuple[int, ...]) -> tuple[Loop, ...]:
    """An axis of extent 1 needs no loop."""
    return tuple(Loop(*pair) for pair in zip(axes_for(shape), shape, strict=True) if pair[0] is not ZERO)


def fold_steps(fold: Expr) -> int:
    """An extent that depends on the data counts as 1."""
    return math.prod(index.bound or 1 for index in fold.data.indices)


class IndexUses:
    """Records how the nodes of one kernel use their index variables."""

    def __init__(self, nodes: Sequence[Expr], values: Sequence[Expr]) -> None:
        self.strides = {node: _strides(node) for node in nodes if node.op == "address"}
        self._computed_with = {arg for node in nodes if node.op != "address" for arg in node.args}
        self._computed_with.update(values)

    def merged(self, loops: Sequence[Loop]) -> list[Loop]:
        """An index that is merged into the next one drops out of every address."""
        kept: list[Loop] = []
        for loop in loops:
            if kept and self._continues(kept[-1].index, loop):
                outer = kept.pop()
                for strides in self.strides.values():
                    strides.pop(outer.index, None)
                loop = Loop(loop.index, outer.extent * loop.extent)
            kept.append(loop)
        return kept

    def _continues(self, outer: Expr, inner: Loop) -> bool:
        return self._computed_with.isdisjoint((outer, inner.index)) and all(
            strides.get(outer, 0) == strides.get(inner.index, 0) * inner.extent
            for strides in self.strides.values()
        )


def _strides(address: Expr) -> dict[Expr, int]:
    """Returns the bytes by which each term of the index moves the address."""
    strides: dict[Expr, int] = {}
    for index, stride in zip(address.args, address.data.strides, strict=True):
        for term in index.args if index.op == "add" else (index,):
            if term is not ZERO:
                strides[term] = strides.get(term, 0) + stride
    return strides
