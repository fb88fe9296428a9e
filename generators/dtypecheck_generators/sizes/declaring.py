"""Registers how an operator scales: a function from its extents, whose defaults are small, to forms."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias, TypeVar

from dtypecheck_reference.dtypes import DType
from dtypecheck_reference.registry import Registry

from ..recipes.constrained import FAR
from ..recipes.forms import Forms, Op

Shape: TypeAlias = tuple[int, ...]
Extents: TypeAlias = Mapping[str, int]
# An extent takes these values. The first is for every type and the second for the commonest.
# The rest are asked only at full depth.
TriedExtents: TypeAlias = tuple[int, ...]
Function = TypeVar("Function", bound=Callable[..., Forms])

USUAL: TriedExtents = (4099, 512, 259, 1031)  # Only 512 is a whole number of any kernel's blocks.
MODEST: TriedExtents = (1031, 256, 67)
SLOW: TriedExtents = (67, 16, 259)  # for an extent that the interpreter loops over
_TRIED: dict[str, TriedExtents] = {"rank": (9, 6, 7, 8), "count": (67, 9, 33, 259)}
_FILLERS = (2, 3, 1, 2, 2, 1, 2, 1)
_ALL_AT_ONCE = {2: (259, 261), 3: (37, 67, 35), 4: (9, 19, 17, 35)}  # each is past 65,536 elements
_MOST_WITHOUT_THREADS = 128
_THREADS = 3  # seldom divides the work evenly


class Size(NamedTuple):
    name: str
    extents: Extents
    priority: int = 0
    has_constant_weights: bool = False

    @property
    def threads(self) -> int:
        is_large = len(self.extents) > 1 or max(self.extents.values(), default=0) > _MOST_WITHOUT_THREADS
        return _THREADS if is_large else 1


@dataclass(frozen=True)
class Scalable:
    forms: Callable[..., Forms]
    far: str = ""
    coordinates: str = ""
    tried: Mapping[str, TriedExtents] = field(default_factory=dict)
    shapes: Mapping[str, Extents] = field(default_factory=dict)
    layers: Mapping[str, Extents] = field(default_factory=dict)
    is_tight: bool = False
    types: Callable[[Op], bool] | None = None

    def sizes(self, dtype: DType) -> list[Size]:
        fixed = set(self.coordinates.split() if dtype.bits == 16 else ())
        return [size for size in self._sizes if fixed.isdisjoint(size.extents)]

    @cached_property
    def _sizes(self) -> list[Size]:
        return list(self._grown())

    def _grown(self) -> Iterator[Size]:
        parameters = list(inspect.signature(self.forms).parameters.values())[1:]
        small = {one.name: one.default for one in parameters if one.kind is not one.KEYWORD_ONLY}
        tried = {name: self.tried.get(name, _TRIED.get(name, USUAL)) for name in small}
        plain = [name for name in small if tried[name] is USUAL]
        for name, values in tried.items():
            if name in self.far.split():
                least = {other: min(small[other], 2) for other in plain}
                yield Size(f"{name}-{FAR}", least | {name: FAR})
                values = (*values[1:], values[0])
            for priority, extent in enumerate(values, start=name in self.far.split()):
                yield Size(f"{name}-{extent}", {name: extent}, priority, has_constant_weights=priority == 1)
        together = dict(zip(plain, _ALL_AT_ONCE.get(len(plain), ()), strict=False))
        shapes = {"all": together, **self.shapes}
        yield from (Size(name, extents) for name, extents in shapes.items() if extents)
        yield from (Size(name, extents, has_constant_weights=True) for name, extents in self.layers.items())


SCALABLES: Registry[Scalable] = Registry(
    "the sizes", "dtypecheck_generators.sizes", "dtypecheck_generators.vendor"
)


def scalable(ops: str, *, since: int = 1, **options: Any) -> Callable[[Function], Function]:
    """Registers a function that gives valid forms, with the same names, for any extents that are tried.

    Its parameters after the `Op` are grown one at a time, and then all at once. Keyword-only ones are not.

    - `far`: the extents, with spaces between them, that also grow past what 16 bits can index.
    - `coordinates`: those along which positions are computed in floats, so that 16 bits keep them small.
    - `tried`: for extents that do not take the usual values.
    - `shapes`: by name, further extents to ask for together.
    - `layers`: the same for the layers of real networks, whose weights are constants.
    - `is_tight`: its operands keep bounds tight, so its forms are worth asking at their defaults too.
    - `types`: which combinations of types to ask for, in place of one for each dtype.
    """

    def register(function: Function) -> Function:
        for op in ops.split():
            SCALABLES.add(op, since, Scalable(function, **options))
        return function

    return register


def padded(shape: Shape, rank: int, at: int = 1) -> Shape:
    """Puts short axes into the shape at position `at`, until it has that rank."""
    return (*shape[:at], *_FILLERS[: max(rank - len(shape), 0)], *shape[at:])


def along(outer: int, length: int, inner: int, rank: int) -> tuple[Shape, int]:
    """Returns a shape, and the position of its axis of that length.

    With an `inner` of 1, that is the last.
    """
    shape = padded((outer, length) if inner == 1 else (outer, length, inner), rank)
    return shape, len(shape) - (1 if inner == 1 else 2)


COLUMNS = {"columns": {"length": 4099, "inner": 3, "outer": 1}}  # a long axis that is not the last


def is_float(op: Op) -> bool:
    return op.dtype.is_float and op.dtype.bits >= 16
