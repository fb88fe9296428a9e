"""Finds the shapes that a model declares and its tensors do not have."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from onnx import GraphProto, ValueInfoProto

from .axes import Shape


class WrongShape(NamedTuple):
    name: str
    declared: tuple[int | str, ...]
    actual: Shape
    axes: tuple[int, ...]  # The declaration is wrong on these.
    meanings: Mapping[str, int]  # Earlier tensors have given the symbols on those axes these sizes.

    def __str__(self) -> str:
        declared = ", ".join(map(str, self.declared))
        meanings = "".join(f", with {symbol}={size}" for symbol, size in self.meanings.items())
        return f"{list(self.actual)} is declared as [{declared}]{meanings}, for {self.name!r}"


def declarations_in(graph: GraphProto) -> list[ValueInfoProto]:
    return [*graph.input, *graph.output, *graph.value_info]


def wrong_shapes(infos: Iterable[ValueInfoProto], shapes: Mapping[str, Shape]) -> Iterator[WrongShape]:
    """A symbol stands for one size throughout a model, and the first declaration with it says which."""
    sizes: dict[str, int] = {}
    for info in (one for one in infos if one.name in shapes and one.type.tensor_type.HasField("shape")):
        dims, actual = info.type.tensor_type.shape.dim, shapes[info.name]
        declared = tuple(x.dim_param or (x.dim_value if x.dim_value > 0 else "?") for x in dims)
        if len(declared) != len(actual):
            yield WrongShape(info.name, declared, actual, tuple(range(len(declared))), {})
            continue
        meant = [
            size if one == "?" else sizes.setdefault(one, size) if isinstance(one, str) else one
            for one, size in zip(declared, actual, strict=True)
        ]
        if axes := tuple(axis for axis, size in enumerate(actual) if meant[axis] != size):
            meanings = {one: sizes[one] for axis in axes if isinstance(one := declared[axis], str)}
            yield WrongShape(info.name, declared, actual, axes, meanings)


def forget_wrong_extents(infos: Iterable[ValueInfoProto], wrong: Iterable[WrongShape]) -> None:
    by_name = {one.name: one for one in wrong}
    for info in (info for info in infos if info.name in by_name):
        dims, rank = info.type.tensor_type.shape.dim, len(by_name[info.name].actual)
        if len(dims) != rank:
            del dims[:]
            for _ in range(rank):
                dims.add()
        for axis in (axis for axis in by_name[info.name].axes if axis < rank):
            dims[axis].Clear()
