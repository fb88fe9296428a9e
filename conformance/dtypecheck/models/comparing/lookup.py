"""Looks up a model's tensors by their operands, and by their values."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from dtypecheck_reference.dtypes import Array, dtype_of

from ..spread.drift import LOWEST_UNMASKED
from .sides import Side

CLAMPS = ("Relu", "Clip")
_SAMPLE = 256  # So many elements of each tensor are searched.
_FEWEST_TELLING = 4  # With fewer distinct values, two tensors may be equal by chance.


class TensorLookup:
    def __init__(self, side: Side) -> None:
        self._side = side
        self._roots: dict[str, str] = {}  # A copy stands for the tensor from which it was made.
        self._by_operands: dict[frozenset[str], list[str]] = defaultdict(list)
        self.names: dict[str, None] = {}
        for index in side.computing:
            node, operands = side.graph.nodes[index], side.operands(index)
            made = [name for name in node.outputs if side.tensor(name) is not None]
            self.names |= dict.fromkeys(made)
            self._by_operands[self._key(operands)] += made
            may_copy = node.op in ("Identity", "Cast", "Dropout") and made and operands
            if may_copy and side.dtype(made[0]) is side.dtype(operands[0]):
                self._roots[made[0]] = self._roots.get(operands[0], operands[0])

    def position(self, name: str) -> int:
        return self._side.indexed.producers.get(name, -1)

    def op(self, name: str) -> str:
        return self._side.graph.nodes[index].op if (index := self.position(name)) >= 0 else ""

    def made_from(self, operands: Iterable[str]) -> list[str]:
        return self._by_operands.get(self._key(operands), [])

    def with_clamps(self, names: list[str]) -> list[str]:
        """Adds each Relu or Clip of these, which a quantiser drops since a range does its work."""
        clamps = (x for name in names for x in self.made_from([name]) if self.op(x) in CLAMPS)
        return [*names, *clamps]

    def similar_to(self, value: Array, earliest: int) -> list[str]:
        """Returns the few float tensors from that position on whose samples are nearest to the value's."""
        names = [x for x in self._by_shape.get(value.shape, ()) if self.position(x) >= earliest]
        if (
            not (names and dtype_of(value).is_float)
            or len(np.unique(ours := _sample(value))) < _FEWEST_TELLING
        ):
            return []
        distances = np.abs(np.stack([self._samples[name] for name in names]) - ours).sum(axis=1)
        return [names[n] for n in np.argsort(distances, kind="stable")[:3]]

    def _key(self, operands: Iterable[str]) -> frozenset[str]:
        return frozenset(self._roots.get(name, name) for name in operands)

    @cached_property
    def _samples(self) -> dict[str, Array]:
        tensors = ((name, self._side.tensor(name)) for name in self.names)
        return {name: _sample(x) for name, x in tensors if x is not None and dtype_of(x).is_float}

    @cached_property
    def _by_shape(self) -> dict[tuple[int, ...], list[str]]:
        found = defaultdict(list)
        for name in self._samples:
            found[self._side.shape(name) or ()].append(name)
        return found


def _sample(tensor: Array) -> Array:
    """Takes elements at a prime stride, which lines up with no axis. Masks and NaNs count as zero."""
    count = min(tensor.size, _SAMPLE)
    points = tensor.flat[np.arange(count, dtype=np.int64) * 1_000_003 % max(tensor.size, 1)].astype(
        np.float64
    )
    return np.where((points > LOWEST_UNMASKED) & (points < -LOWEST_UNMASKED), points, 0.0)
