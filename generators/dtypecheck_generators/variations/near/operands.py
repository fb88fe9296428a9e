"""Changes the order of operands, their source, how they broadcast, or their values."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from dtypecheck_reference.allowed.rounding import widened
from dtypecheck_reference.dtypes import BOOL, Array, dtype_of

from ...values.classes import Domain, Work, fill
from ...values.limits import as_dtype
from . import roles
from .views import Change, NodeSite, Shape, ShapeView, require

_ONE_WAY = {"Gemm": (2,), "PRelu": (1,), "LayerNormalization": (1, 2), "RMSNormalization": (1,)}
_VALUES: dict[str, tuple[Callable[[Array], Array], float]] = {
    "zero": (np.zeros_like, 0.3),
    "one": (np.ones_like, 0.3),
    "minus-one": (lambda values: -np.ones_like(values), 0.1),
    "negated": (np.negative, 0.4),
    "doubled": (lambda values: values * 2, 0.3),
    # This is far enough off to be a wrong value in float32, and near enough for a careless comparison.
    "nearly": (lambda values: values * (1 + 2.0**-7), 0.15),
}


def order_changes(view: ShapeView) -> Iterator[Change]:
    sites = [site for site in view.sites if _can_swap(site)]
    for site in sites:
        yield Change(
            f"{site.label}.swapped", partial(_swap, [site.index]), 0.4 if site.op in roles.COMMUTING else 1
        )
    if len(commuting := [site.index for site in sites if site.op in roles.COMMUTING]) > 1:
        yield Change("all-swapped", partial(_swap, commuting), 0.4)


def _can_swap(site: NodeSite) -> bool:
    if site.op not in roles.SWAPPABLE or len(site.node.input) < 2:
        return False
    first, second = site.node.input[site.op == "Where" :][:2]
    is_open = site.divides_integers or (site.op == "Pow" and site.view.dtype(first).is_integer)
    return first != second and not is_open and site.node.output[0] not in site.view.frozen


def _swap(indices: list[int], view: ShapeView) -> None:
    for site in (view.sites[index] for index in indices):
        start = int(site.op == "Where")
        first, second = site.node.input[start : start + 2]
        site.read(start, second)
        site.read(start + 1, first)


def source_changes(view: ShapeView) -> Iterator[Change]:
    """Splits shared values, and feeds or stores operands.

    A rewrite must check that two reads are of one value, and that what it folds is a constant.
    """
    for site in view.sites:
        for position, name in enumerate(site.node.input):
            is_shared = name and name not in view.frozen and len(list(view.readers(name))) > 1
            if is_shared and not site.divides_integers:
                yield Change(
                    f"{site.label}.{position}-apart", partial(_read_other_values, site.index, position), 0.6
                )
    if len(view.sites) > 1:
        for name in view.operands:
            if name not in view.editor.feeds and any(view.readers(name)):
                yield Change(f"{name}.fed", partial(_feed, name), 0.15)
            elif name in view.data and len(view.editor.feeds) > 1:
                yield Change(f"{name}.stored", partial(_store, name), 0.3)


def weight_changes(view: ShapeView) -> Iterator[Change]:
    """Stores a lone node's other operands, which runtimes then pack or fold with separate code."""
    names = [name for name in view.editor.feeds if name not in view.data[:1]]
    if len(view.sites) == 1 and len(view.data) > 1 and names:
        yield Change("weights-stored", partial(_store_all, names), 0.5)


def _store_all(names: list[str], view: ShapeView) -> None:
    for name in (name for name in names if any(view.readers(name))):
        _store(name, view)


def _read_other_values(index: int, position: int, view: ShapeView) -> None:
    site = view.sites[index]
    name = site.node.input[position]
    if name in view.operands:
        old = view.operands[name]
        values = view.editor.draw(name).deal(old.reshape(-1), old.size).reshape(old.shape)
    else:
        values = fill(
            "ordinary", view.dtype(name), view.shape(name), Work.COMPUTES, Domain(1), 9, view.editor.seed
        )
    site.read(position, view.add(values, "other", fed=True))


def _change_arrival(fed: bool, name: str, view: ShapeView) -> None:
    readers = list(view.readers(name))
    require(readers)
    new = view.add(view.operands[name], "x" if fed else "c", fed)
    for site, position in readers:
        site.node.input[position] = new


_feed, _store = partial(_change_arrival, True), partial(_change_arrival, False)


def broadcast_changes(view: ShapeView) -> Iterator[Change]:
    done = {*view.data[:1]}  # `shapes` sees to the main input.
    for site in view.sites:
        positions = (
            range(len(site.node.input)) if site.op in roles.BROADCASTING else _ONE_WAY.get(site.op, ())
        )
        for position in filter(site.has, positions):
            name = view.source(site.node.input[position])
            if name in done or name not in view.data:
                continue
            done.add(name)
            seen = set[Shape]()
            for kind, shape, weight in _broadcasts(view.shape(name), _broadcast_target(site, position)):
                if shape != view.shape(name) and (site.op in roles.BROADCASTING or len(shape) <= site.rank):
                    yield Change(
                        f"{name}.{kind}", partial(_broadcast, name, shape), 0 if shape in seen else weight
                    )
                    seen.add(shape)


def _broadcast_target(site: NodeSite, position: int) -> Shape:
    if site.op == "Gemm":
        return site.shape(0)[site.get("transA", 0)], site.shape(1)[1 - site.get("transB", 0)]
    if site.op not in roles.BROADCASTING:
        return site.shape()
    other = np.broadcast_shapes(*(shape or () for n, shape in enumerate(site.shapes) if n != position))
    # An axis that was reduced to 1 will meet the input again.
    main = site.view.shape(site.view.data[0])
    if len(main) == len(other) and all(n in (1, m) for n, m in zip(other, main, strict=True)):
        return main
    return other


def _broadcasts(own: Shape, other: Shape) -> Iterator[tuple[str, Shape, float]]:
    rank = max(len(own), len(other))
    padded = (1,) * (rank - len(own)) + own
    yield "raises-rank", (1, *padded), 1
    yield "of-equal-rank", padded, 1 if own else 0.3
    yield "scalar", (), 0.5
    yield "one-element", (1,), 0.4
    yield "one-element-of-equal-rank", (1,) * rank, 0.2
    yield "widens", (2, *padded), 0.4
    for axis, extent in enumerate(other):
        shape = (3 if extent == 1 else extent, *(1,) * (len(other) - axis - 1))
        yield f"along-{axis}", shape, 0.5 if axis == len(other) - 1 else 0.3
    yield "whole", other, 0.4


def _broadcast(name: str, shape: Shape, view: ShapeView) -> None:
    view.pinned.add(name)
    view.resize(name, shape, spread=True)


def value_changes(view: ShapeView) -> Iterator[Change]:
    for name in (name for name in view.data if name not in view.editor.feeds):
        old = view.operands[name]
        dtype, sites = dtype_of(old), list(view.readers(name))
        if dtype is BOOL:
            kinds = ["zero", "one"]
        elif dtype.is_float or dtype.is_integer:
            kinds = [kind for kind in _VALUES if all(_is_defined(kind, *reader) for reader in sites)]
        else:
            continue
        seen = set[bytes]()
        for kind in kinds:
            if (content := _revalued(old, kind).tobytes()) != old.tobytes():
                weight = _VALUES[kind][1] * (1 if old.size == 1 else 0.3)
                yield Change(
                    f"{name}.{kind}", partial(_revalue, name, kind), 0 if content in seen else weight
                )
                seen.add(content)


def _is_defined(kind: str, site: NodeSite, position: int) -> bool:
    dtype = site.view.dtype(site.node.input[position])
    is_negative = kind in ("minus-one", "negated")
    if (is_negative and not dtype.is_signed) or (kind == "nearly" and (dtype.is_integer or site.op == "Pow")):
        return False
    if position == 1 and site.op in ("Div", "Mod"):  # The lowest integer over -1 does not fit.
        return kind != "zero" and not (is_negative and dtype.is_integer)
    return not (is_negative and site.op == "Pow" and site.view.dtype(site.node.input[0]).is_integer)


def _revalued(old: Array, kind: str) -> Array:
    dtype = dtype_of(old)
    if dtype is BOOL:
        return np.asarray(_VALUES[kind][0](old))
    if dtype.is_float:
        with np.errstate(over="ignore"):  # The fuzzer's operands reach the limits of float64.
            return np.asarray(as_dtype(_VALUES[kind][0](widened(old).astype(np.float64)), dtype))
    exact = _VALUES[kind][0](np.array(widened(old).reshape(-1).tolist(), object))
    return as_dtype([min(max(n, dtype.min), dtype.max) for n in exact], dtype).reshape(old.shape)


def _revalue(name: str, kind: str, view: ShapeView) -> None:
    view.set(name, _revalued(view.operands[name], kind))
