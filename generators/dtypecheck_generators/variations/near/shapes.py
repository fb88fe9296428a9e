"""Gives the operands other ranks and extents."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from functools import partial

from . import roles
from .fitting import has_rule
from .views import Change, Shape, ShapeView, require

_Proposal = tuple[str, Mapping[str, Shape], float]  # a name, the operands' new shapes, a weight
_LARGEST = 20_000
_AT_BACK = "last-axis"


def shape_changes(view: ShapeView) -> Iterator[Change]:
    shapes = {name: view.shape(name) for name in view.data}
    if not shapes or not any(has_rule(site.op) for site in view.sites):
        return
    inputs = {name: shape for name, shape in shapes.items() if name in view.editor.feeds}
    proposals = [
        *_spatial_ranks(view, shapes),
        *_filters(view, shapes),
        *_ranks("rank", inputs, 1),
        *_ranks("all-rank", shapes, 0.3),
        *_extents(shapes, inputs or shapes),
        *(proposal for name in shapes for proposal in _of_one(name, shapes[name], len(shapes))),
    ]
    seen: list[Mapping[str, Shape]] = []
    for name, wanted, weight in proposals:
        new = {operand: shape for operand, shape in wanted.items() if shape != shapes[operand]}
        if new and all(math.prod(shape) <= _LARGEST for shape in new.values()):
            yield Change(name, partial(_resize, new, name.startswith(_AT_BACK)), 0 if new in seen else weight)
            seen.append(new)


def _resize(shapes: Mapping[str, Shape], at_back: bool, view: ShapeView) -> None:
    view.at_back = at_back
    view.pinned.add(next(iter(shapes)))
    for name, shape in shapes.items():
        view.resize(name, shape)


def _ranks(prefix: str, shapes: Mapping[str, Shape], weight: float) -> Iterator[_Proposal]:
    """Adds and drops axes at the front, as broadcasting does."""
    top = max(map(len, shapes.values()), default=0)
    for rank in range(top):
        lowered = {name: shape[max(len(shape) - rank, 0) :] for name, shape in shapes.items()}
        yield f"{prefix}-{rank}", lowered, weight * (1 if rank == 1 else 0.4)
    for more, own in (((2,), 0.5), ((3, 2), 0.25), ((1,), 0.15)):
        raised = {name: (*more, *shape) for name, shape in shapes.items() if len(shape) == top}
        yield f"{prefix}-{top + len(more)}" + ("-of-1" if more == (1,) else ""), raised, weight * own


def _spatial_ranks(view: ShapeView, shapes: Mapping[str, Shape]) -> Iterator[_Proposal]:
    """Adds and drops axes at the back, so that what lies along the channels stays there."""
    spatial = roles.CONVOLUTIONS | roles.POOLS | roles.CHANNEL_NORMS | {"Resize"}
    weight = 0.6 if any(site.op in spatial for site in view.sites) else 0.1
    top = max(map(len, shapes.values()))
    deep = {name: shape for name, shape in shapes.items() if len(shape) >= max(min(top, 3), 1)}
    yield f"{_AT_BACK}-dropped", {name: shape[:-1] for name, shape in deep.items()}, weight
    yield f"{_AT_BACK}-doubled", {name: (*shape, shape[-1]) for name, shape in deep.items()}, weight / 2


def _filters(view: ShapeView, shapes: Mapping[str, Shape]) -> Iterator[_Proposal]:
    """Resizes convolutions' filters. Runtimes change the layout where the channels fill their blocks."""
    sites = [site for site in view.sites if site.op in roles.CONVOLUTIONS]
    filters = {name: shapes[name] for site in sites if (name := view.source(site.node.input[1])) in shapes}
    if filters and (main := next(iter(shapes))) not in filters:
        yield "pointwise", {name: (*s[:2], *[1] * (len(s) - 2)) for name, s in filters.items()}, 0.6
        wide = {main: (*shapes[main][:1], 16, *shapes[main][2:])}
        yield "16-channels", wide | {name: (16, 16, *s[2:]) for name, s in filters.items()}, 0.5


def _extents(shapes: Mapping[str, Shape], inputs: Mapping[str, Shape]) -> Iterator[_Proposal]:
    """Proposes other extents. Axes of one extent are taken to belong together."""

    def mapped(new: Mapping[int, int], among: Mapping[str, Shape] = shapes) -> dict[str, Shape]:
        return {name: tuple(new.get(n, n) for n in shape) for name, shape in among.items()}

    first = next(iter(inputs.values()))
    extents = sorted({n for shape in shapes.values() for n in shape} - {1})
    side = min(max((*first[-1:], 3)), 4)
    yield "square", mapped(dict.fromkeys(extents, side)), 0.6
    yield (
        "cube",
        mapped(dict.fromkeys(extents, side)) | mapped(dict.fromkeys([1, *extents], side), inputs),
        0.4,
    )
    yield "single", mapped(dict.fromkeys(extents, 1)), 0.3
    for axis in range(len(first)):
        name = next(iter(inputs))
        yield f"empty-axis-{axis}", {name: (*first[:axis], 0, *first[axis + 1 :])}, 0.2 if axis else 0.4
    for extent in extents:
        yield f"extent-{extent}-as-1", mapped({extent: 1}), 0.25
        yield f"extent-{extent}-as-0", mapped({extent: 0}), 0.08
        yield f"extent-{extent}-as-{extent * 2 + 1}", mapped({extent: extent * 2 + 1}), 0.05
    yield "extent-1-as-2", mapped({1: 2}, inputs), 0.3


def _of_one(name: str, shape: Shape, among: int) -> Iterator[_Proposal]:
    """Reshapes one operand alone, so that it broadcasts against the others."""
    if not shape:
        return
    for axis in range(len(shape)):
        yield f"{name}.axis-{axis}-as-1", {name: (*shape[:axis], 1, *shape[axis + 1 :])}, 0.3 / among
    yield f"{name}.lower", {name: shape[1:]}, 0.6 / among
    yield f"{name}.higher", {name: (2, *shape)}, 0.6 / among
    yield f"{name}.higher-by-1", {name: (1, *shape)}, 0.3 / among


def declaration_changes(view: ShapeView) -> Iterator[Change]:
    """Makes the inputs' extents symbolic.

    An optimiser that cannot see an extent must not assume that it is not 0, not 1, or like another.
    """
    has_axes = any(view.shape(name) for name in view.data if name in view.editor.feeds)
    if has_axes and any(has_rule(site.op) for site in view.sites):
        yield Change("extents-unknown", _hide_extents, 0.3)


def _hide_extents(view: ShapeView) -> None:
    ports = [port for port in view.editor.graph.input if port.name in view.data]
    dims = [
        dim for port in ports if port.name in view.editor.feeds for dim in port.type.tensor_type.shape.dim
    ]
    require(dims)
    for number, dim in enumerate(dims):
        dim.dim_param = f"d{number}"
