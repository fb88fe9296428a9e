"""A recipe puts these in an operator's inputs. The dtype comes from the schema's type variable."""

from __future__ import annotations

import abc
import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from dtypecheck_reference.allowed.rounding import widened
from dtypecheck_reference.dtypes import INT64, Array, DType
from dtypecheck_reference.nesting import Map
from dtypecheck_reference.tensors import Value

from ..values.classes import Domain, Work, fill
from ..values.draws import Draw
from ..values.limits import as_dtype, cycled, edges, every_value, specials

EVERY_VALUE = "every-value"


class Slot(NamedTuple):
    """Describes the input for which an operand has to make a value."""

    dtype: DType
    values: str = "ordinary"  # the class of values
    work: Work = Work.MOVES
    seed: int = 0
    place: int = 0  # among the operands that follow the class of values
    peers: tuple[DType, ...] = ()  # the dtypes of all those
    key: DType | None = None  # of a map

    def draw(self, *key: object) -> Draw:
        return Draw(self.seed, self.dtype, self.place, *key)


@dataclass(frozen=True)
class Operand(abc.ABC):
    _: KW_ONLY
    dtype: DType | None = None  # only where the schema leaves it open, as in a heterogeneous variadic input
    fed: bool = True  # otherwise an initializer, in all but the cases that vary how tensors arrive

    varies = False  # whether it follows the class of values

    @abc.abstractmethod
    def make(self, slot: Slot) -> Value: ...


@dataclass(frozen=True)
class Data(Operand):
    """This tensor takes each class of values, within its domain. If `steady`, it is always ordinary."""

    shape: tuple[int, ...]
    _: KW_ONLY
    low: float = -math.inf
    high: float = math.inf
    nonzero: bool = False
    steady: bool = False

    varies = True

    def make(self, slot: Slot) -> Array:
        # Only a `Paired` operand, whose shape is free, can hold every value.
        values = "ordinary" if self.steady or slot.values == EVERY_VALUE else slot.values
        domain = Domain(self.low, self.high, self.nonzero)
        return fill(values, slot.dtype, self.shape, slot.work, domain, slot.place, slot.seed)


@dataclass(frozen=True)
class Paired(Data):
    """The edges and special values of this element-wise operand meet those of the other operand.

    Those ignore the domain: what is undefined is told apart by `Form.keep`.
    """

    shape: tuple[int, ...] = (131,)

    def make(self, slot: Slot) -> Array:
        if slot.values not in ("edges", "special", EVERY_VALUE):
            return super().make(slot)
        if len(slot.peers) == 1:
            # Long enough for a vector loop, and odd, so that values meet its tail too.
            pool = _pool(slot.values, slot.peers[0])
            return cycled(pool, [len(pool) if slot.values == EVERY_VALUE else max(len(pool) + 16, 66) | 1])
        pool = _pool(slot.values, slot.peers[slot.place])
        return pool[_pairs(slot.values, slot.peers, slot.seed)[slot.place]]


@dataclass(frozen=True)
class Given(Operand):
    """Holds these very values, such as a shape, axes or a scale. It is a constant unless it is `fed`."""

    content: Any
    _: KW_ONLY
    fed: bool = False

    def make(self, slot: Slot) -> Array:
        if isinstance(self.content, np.ndarray) and self.content.dtype == slot.dtype.numpy:
            return self.content
        return as_dtype(self.content, slot.dtype)


@dataclass(frozen=True)
class Indices(Operand):
    """Holds valid indices into `extent` elements, the first and the last among them."""

    shape: tuple[int, ...]
    extent: int
    _: KW_ONLY
    negative: bool = False

    def make(self, slot: Slot) -> Array:
        low = -self.extent if self.negative else 0
        indices = slot.draw(self.shape, low).integers(low, self.extent - 1, math.prod(self.shape))
        indices[:1], indices[-1:] = low, self.extent - 1
        return as_dtype(indices.reshape(self.shape), slot.dtype)


@dataclass(frozen=True)
class Computed(Operand):
    """A function computes this operand from the slot.

    It may use no libm function and no platform-sized type.
    """

    function: Callable[[Slot], Value]

    def make(self, slot: Slot) -> Value:
        return self.function(slot)


@dataclass(frozen=True)
class Items(Operand):
    """Stands for a sequence of tensors of these shapes."""

    shapes: tuple[tuple[int, ...], ...]

    varies = True

    def make(self, slot: Slot) -> list[Array]:
        slots = (slot._replace(place=slot.place + 10 * index) for index in range(len(self.shapes)))
        return [Data(shape).make(own) for shape, own in zip(self.shapes, slots, strict=True)]


@dataclass(frozen=True)
class MapEntries(Operand):
    """Stands for a map from these keys to the elements of a vector."""

    keys: Sequence[Any]
    content: Operand

    @property
    def varies(self) -> bool:  # type: ignore[override]
        return self.content.varies

    def make(self, slot: Slot) -> Map[Array]:
        return Map(as_dtype(self.keys, slot.key or INT64), np.asarray(self.content.make(slot)))


@dataclass(frozen=True)
class EmptyOptional(Operand):
    """Stands for an empty optional."""

    def make(self, slot: Slot) -> None:
        return None


@dataclass(frozen=True)
class FedBack(Operand):
    """In a later run, stands for the conventional value of that output in the run before.

    A case's bytes are the same everywhere, so no libm function may go into that output.
    """

    output: str

    def make(self, slot: Slot) -> None:
        return None  # The call fills it in, since it has to ask the interpreter.


@cache
def _pool(values: str, dtype: DType) -> Array:
    if values == EVERY_VALUE:
        return every_value(dtype)
    if values == "edges" or not (dtype.is_float or dtype.is_integer):
        return edges(dtype)
    plain = as_dtype([n for n in (0, 1, -1, 2, -3, dtype.max) if dtype.min <= n <= dtype.max], dtype)
    return np.concatenate([specials(dtype), plain]) if dtype.is_float else plain


@lru_cache(maxsize=64)
def _pairs(values: str, peers: tuple[DType, ...], seed: int) -> tuple[Array, Array]:
    """Returns indices into two pools: all pairs or, where those are many, each value with a few partners."""
    pools = [_pool(values, dtype) for dtype in peers]
    first, second = (np.arange(len(pool), dtype=np.int64) for pool in pools)
    if values == EVERY_VALUE or len(first) * len(second) <= 1024:
        return np.repeat(first, len(second)), np.tile(second, len(first))
    draw = Draw(seed, *peers)

    def partners(own: Array, pool: Array) -> tuple[Array, Array]:
        points, last = widened(pool).astype(np.float64), len(pool) - 1
        fixed = [0, last, *np.flatnonzero(np.isin(points, (-1, 0, 1, 2, 3))).tolist()]
        columns = [
            own,
            own + 1,
            last - own,
            draw.integers(0, last, len(own)),
        ]  # itself, a neighbour, its negative
        columns += [np.full(len(own), index, np.int64) for index in fixed]
        return np.tile(own, len(columns)), np.concatenate(columns) % len(pool)

    (a, b), (d, c) = partners(first, pools[1]), partners(second, pools[0])
    unique = np.unique(np.concatenate([a * len(second) + b, c * len(second) + d]))
    unique = unique[draw.permutation(len(unique))]
    return unique // len(second), unique % len(second)
