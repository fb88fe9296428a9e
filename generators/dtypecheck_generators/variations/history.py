"""Later runs of one session. A kernel may keep a result or a plan for one shape, or spoil a constant."""

from __future__ import annotations

from collections.abc import Iterator

from dtypecheck_reference.feeds import type_of
from dtypecheck_reference.tensors import from_proto

from ..builder import declare
from ..cases import Depth, Entry, Question, Stem
from .declaring import Neighbour, variation
from .runs import Feeds, Vetter
from .shares import one_in
from .wiring import (
    READERS,
    freeze,
    hide,
    is_plain,
    is_simple,
    plain_inputs,
    readers_of,
    remove_inputs,
    tensors_in,
)
from .workpieces import Workpiece

_FLOATS = frozenset(("float32", "float16", "float64", "bfloat16"))
_COMMON = _FLOATS | {"int64", "int32", "int8", "uint8", "bool", "string"}
_OF_A_SHAPE = ("EyeLike", "RandomNormalLike", "RandomUniformLike")  # only another shape changes their result
_MOST_SETTING = 8  # elements

_values_elsewhere = one_in("later-values", forms=24, patterns=8)
_shapes_elsewhere = one_in("later-shapes", forms=8, patterns=3)
_weights_elsewhere = one_in("later-weights", forms=12, several=2)


def _is_an_operator(entry: Entry, stem: Stem) -> bool:
    return entry.suite == "ops" and stem.is_main


def _has_one_float(entry: Entry) -> bool:
    floats = _FLOATS.intersection(entry.dtypes)
    return (len(floats) == 1 or entry.ops[0] in _OF_A_SHAPE) and _COMMON.issuperset(entry.dtypes)


def _depth_of_values(entry: Entry, stem: Stem) -> Depth | None:
    if not _is_an_operator(entry, stem):
        return _values_elsewhere(entry, stem)
    is_common = _COMMON.issuperset(entry.dtypes) or (len(entry.dtypes) > 1 and entry.dtypes[0] in _FLOATS)
    return Depth.STANDARD if is_common or stem.type_rank == 0 else Depth.FULL


def _depth_of_shapes(entry: Entry, stem: Stem) -> Depth | None:
    if not _is_an_operator(entry, stem):
        return _shapes_elsewhere(entry, stem)
    if stem.type_rank == 0 or _has_one_float(entry):
        return Depth.STANDARD
    return Depth.FULL if _COMMON.issuperset(entry.dtypes) else None


def _depth_of_weights(entry: Entry, stem: Stem) -> Depth | None:
    if _is_an_operator(entry, stem):
        return _depth_of_shapes(entry, stem)
    return _weights_elsewhere(entry, stem)


@variation(_depth_of_values)
def later_values(question: Question) -> Iterator[Neighbour]:
    def edit(piece: Workpiece) -> None:
        vetter = Vetter(piece)
        others = [vetter.other_values(1), *vetter.other_contents(), *vetter.telling_values()]
        if _are_alike(others[0], piece.feeds):  # its inputs are all given, as a size or a limit is
            small = [name for name, array in tensors_in(piece.feeds).items() if array.size <= _MOST_SETTING]
            others += vetter.other_settings(small)[:1]
        piece.later += [piece.feeds, *others, piece.feeds]

    if not question.later:
        yield Neighbour("later-values", edit, is_certain=True)


@variation(_depth_of_shapes)
def later_shapes(question: Question) -> Iterator[Neighbour]:
    is_a_file = question.model.graph.node[-1].op_type == "ImageDecoder"  # it cannot be cut or repeated
    if is_simple(question) and not is_a_file and any(array.ndim for array in plain_inputs(question).values()):
        yield Neighbour("later-shapes", _add_shapes, is_certain=True)


@variation(one_in("later-batches", patterns=4))
def later_batches(question: Question) -> Iterator[Neighbour]:
    """As most models are exported: fusions that need to know the other extents still apply."""
    if is_plain(question) and any(array.ndim > 1 for array in plain_inputs(question).values()):
        yield Neighbour("later-batches", lambda piece: _add_shapes(piece, batch_only=True), is_certain=True)


@variation(_depth_of_weights, ops=READERS)
def later_with_weights(question: Question) -> Iterator[Neighbour]:
    """Kernels repack constants, and may write an inner value over one."""

    def edit(piece: Workpiece) -> None:
        freeze(piece)
        hide(piece)
        piece.later.append(piece.feeds)
        _add_shapes(piece)

    if is_plain(question) and len(plain_inputs(question)) > 1:
        yield Neighbour("later-weights", edit, readers_of(question), is_certain=True)


@variation(one_in("later-settings", operators=1, forms=16))
def later_settings(question: Question) -> Iterator[Neighbour]:
    """Axes, shapes and scales are fed, and change."""
    stored = {tensor.name: from_proto(tensor) for tensor in question.model.graph.initializer}
    names = [name for name, array in stored.items() if 0 < array.size <= _MOST_SETTING]

    def edit(piece: Workpiece) -> None:
        remove_inputs(piece, stored)
        piece.graph.ClearField("initializer")
        for name, array in piece.original.operands.items():
            if name in stored and (kind := type_of(array)):
                declare(piece.graph.input.add(), name, kind, stored[name].shape)
                piece.feeds[name] = array
        piece.later += [*Vetter(piece).other_settings(names), piece.feeds]

    if is_plain(question) and names:
        yield Neighbour("later-settings", edit, is_certain=True)


def _are_alike(first: Feeds, second: Feeds) -> bool:
    pairs = zip(tensors_in(first).values(), tensors_in(second).values(), strict=True)
    return all(a.dtype != object and a.tobytes() == b.tobytes() for a, b in pairs)


def _add_shapes(piece: Workpiece, batch_only: bool = False) -> None:
    vetter = Vetter(piece)
    piece.later += [*(vetter.other_shapes(batch_only=batch_only) or [vetter.other_values(1)]), piece.feeds]
