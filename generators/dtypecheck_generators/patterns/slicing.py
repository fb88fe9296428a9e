"""Takes tensors apart and puts them together, which optimisers merge, cancel or turn into a Split."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from dtypecheck_reference.dtypes import BOOL, FLOAT16, FLOAT32, INT8, INT32, INT64, STRING

from ..values.classes import Work
from .declaring import ARITHMETIC, MOVED, Pattern, family, rewrites
from .formulas import Branching, Drawing, Formula, Step, Term
from .steps import END, applying, chains, in_turn, pairs, slicing


def _pick(index: Any, axis: int = 1) -> Step:
    return lambda g, x: g.Gather(x, g.setting(index), axis=axis)


def _each(*steps: Step) -> Branching:
    """Applies each step to the input.

    A node follows each, since optimisers often spare a graph's last node.
    """
    return lambda g, x: [g.Unsqueeze(step(g, x), axes=[0]) for step in steps]


def _joined(*steps: Step, axis: int = 1) -> Step:
    return lambda g, x: g.Concat(*(step(g, x) for step in steps), axis=axis)


@family
def slices() -> dict[str, Pattern]:
    def ranged(start: int, limit: int, delta: int, g: Formula, x: Term) -> Term:
        return g.Gather(
            x, g.Range(g.setting(start), g.Gather(g.Shape(x), g.setting(1)) + limit, g.setting(delta)), axis=1
        )

    def quarter(row: int, column: int) -> Step:
        return applying("Slice", starts=[row, column], ends=[END, END], axes=[2, 3], steps=[2, 2])

    def focus(order: Sequence[tuple[int, int]], g: Formula) -> Term:
        return _joined(*(quarter(*corner) for corner in order))(g, g.input(1, 2, 4, 4))

    canonical: dict[str, Branching] = {
        "of-two-axes": in_turn(slicing(1, 3, 0), slicing(2, 5)),
        "of-one-axis": in_turn(slicing(1, 5), slicing(1, 3)),
        "halves": _each(slicing(0, 3, -1, None), slicing(3, 6, -1, None)),
        "rejoined": _joined(slicing(0, 2), slicing(2, END)),
        "gathers": _each(_pick(0, 0), _pick(1, 0), _pick(2, 0)),
        "gather-and-slice": _each(_pick([0]), slicing(1, 6)),
        "gather-of-run": _pick([1, 2, 3]),
        "gather-of-range": partial(ranged, 1, -1, 2),
        "gather-of-gather": in_turn(_pick([4, 0, 2]), _pick([2, 0])),
    }
    near_misses: dict[str, Branching] = {
        "strided-twice": in_turn(slicing(1, END, 1, 2), slicing(1, END, 1, 2)),
        "strided-then-cut": in_turn(slicing(0, END, 1, 2), slicing(1, 2)),
        "reversed-then-cut": in_turn(slicing(-1, -END, 1, -1), slicing(1, 3)),
        "cut-then-reversed": in_turn(slicing(1, 4), slicing(END, -END - 1, 1, -2)),
        "from-the-end-twice": in_turn(slicing(-5, -1), slicing(-3, -1)),
        "past-the-first": in_turn(slicing(1, 3), slicing(1, 5)),
        "one-axis-by-two-names": in_turn(slicing(1, 5, 1), slicing(1, 3, -1)),
        "default-axes": in_turn(applying("Slice", starts=[1], ends=[3]), slicing(1, 2, 0)),
        "index-types-differ": lambda g, x: g.Slice(
            slicing(1, 3, 0)(g, x), *(g.setting([n], INT32) for n in (1, 4, 1, 1))
        ),
        "to-nothing": in_turn(slicing(4, 2), slicing(0, END, 0)),
        "whole-reversed": in_turn(slicing(END, -END, 1, -1), applying("Transpose")),
        "whole-but-last": in_turn(slicing(0, -1), applying("Transpose")),
        "backwards-from-first": in_turn(slicing(0, -END, 1, -1), applying("Transpose")),
        "odd-halves": lambda g, x: _each(slicing(0, 1, -1, None), slicing(1, 3, -1, None))(g, g.Transpose(x)),
        "parts-overlap": _each(slicing(0, 4), slicing(2, 6)),
        "parts-leave-gap": _each(slicing(0, 2), slicing(3, 6)),
        "parts-out-of-order": _each(slicing(-2, END), slicing(0, 1), slicing(1, -2)),
        "parts-strided": _each(slicing(0, 3, 1, 2), slicing(3, 6, 1, 2)),
        "parts-and-nothing": _each(slicing(0, 6), slicing(6, 6)),
        "rejoined-swapped": _joined(slicing(2, END), slicing(0, 2)),
        "rejoined-across": _joined(slicing(0, 3), slicing(3, 6), axis=0),
        "rejoined-interleaved": _joined(slicing(0, END, 1, 2), slicing(1, END, 1, 2)),
        "gathers-from-end": _each(_pick(-1, 0), _pick(0, -2), _pick([1], 0)),
        "gathers-repeat": _each(_pick(0, 0), _pick(0, 0), _pick(2, 0)),
        "gathers-of-matrices": _each(_pick([[0]], 0), _pick([[1]], 0), _pick([[2]], 0)),
        "gather-of-last": in_turn(_pick([-1]), applying("Transpose")),
        "gather-of-run-past-zero": _pick([-2, -1, 0, 1]),
        "gather-of-run-to-end": _pick([-3, -2, -1]),
        "gather-of-all": in_turn(_pick([[0, 1, 2]], 0), applying("Transpose")),
        "gather-of-range-past-zero": partial(ranged, -2, -4, 1),
        "gather-of-range-falling": partial(ranged, 4, -7, -1),
        "gather-of-range-to-end": partial(ranged, -3, -6, 1),
        "gather-drops-axis-first": in_turn(_pick(1, 0), _pick([2, 0], 0)),
    }
    return rewrites(
        MOVED,
        chains((3, 6), canonical) | {"space-to-depth": partial(focus, [(0, 0), (0, 1), (1, 0), (1, 1)])},
        chains((3, 6), near_misses)
        | {"space-to-depth-by-column": partial(focus, [(0, 0), (1, 0), (0, 1), (1, 1)])},
    )


@family
def joins() -> dict[str, Pattern]:
    def nested(g: Formula, inner: int, outer: int, rows: int = 2) -> Term:
        return g.Concat(g.input(rows, 2), g.Concat(g.input(2, 2), g.input(2, 2), axis=inner), axis=outer)

    def undone(cuts: Sequence[Step], g: Formula) -> list[Term]:
        whole = g.Concat(g.weight(2), g.weight(3), g.weight(2), axis=0)
        return [g.Concat(step(g, whole), g.input(1), axis=0) for step in cuts]

    def split(g: Formula, order: Sequence[int], axis: int) -> Term:
        parts = g.several(3, "Split", g.input(2, 6), split=[2, 2, 2], axis=1)
        return g.Concat(*(parts[index] for index in order), axis=axis)

    def resplit(sizes: list[int], g: Formula) -> list[Term]:
        return g.several(2, "Split", g.Concat(g.input(2, 1), g.input(2, 3), axis=1), split=sizes, axis=1)

    def unbound(g: Formula) -> list[Term]:
        parts = g.several(2, "Split", g.input(3, 2, 1), split=[1, 1], axis=1)
        return [g.Squeeze(part, axes=[1]) for part in parts]

    def restacked(g: Formula) -> Term:
        return g.Concat(*(g.Unsqueeze(part, axes=[0]) for part in unbound(g)), axis=0)

    def doubled(g: Formula) -> Term:
        left, right = g.several(2, "Split", g.input(1, 1, 2, 2), split=[1, 1], axis=3)
        return g.Concat(left, left, right, right, axis=3)

    def padded(first: float, second: float, pads: list[int], g: Formula, **attributes: Any) -> Term:
        x = g.Pad(g.input(3, 4), g.setting(pads), g.number(first), **attributes)
        return g.Pad(x, g.setting([1, 1, 0, 2]), g.number(second), **attributes)

    def scattered(g: Formula, rows: list[int], **attributes: Any) -> Term:
        return g.ScatterND(
            g.input(3, 2), g.setting([[row] for row in rows]), g.input(len(rows), 2), **attributes
        )

    def assigned(g: Formula) -> Term:
        x = g.input(3, 2)
        rows = g.Range(g.setting(0), g.Gather(g.Shape(x, start=0), g.setting(0), axis=0), g.setting(1))
        return g.ScatterND(x, g.Unsqueeze(rows, axes=[-1]), g.input(3, 2), reduction="none")

    canonical: dict[str, Drawing] = {
        "nested": partial(nested, inner=1, outer=1),
        "of-one": lambda g: g.Transpose(g.Concat(g.input(2, 3), axis=0)),
        "with-nothing": lambda g: g.Concat(g.input(2, 3), g.weight(2, 0), g.input(2, 1), axis=1),
        "sliced-apart": partial(undone, [slicing(0, 2, 0), slicing(2, 5, 0), slicing(5, END, 0)]),
        "split-rejoined": partial(split, order=[0, 1, 2], axis=1),
        "split-apart": partial(resplit, [1, 3]),
        "unbound": unbound,
        "restacked": restacked,
        "split-doubled": doubled,
        "pads": partial(padded, 0, 0, [0, 1, 2, 0]),
        "scatter-of-all": partial(scattered, rows=[0, 1, 2]),
        "scatter-of-range": assigned,
    }
    near_misses: dict[str, Drawing] = {
        "nested-across": partial(nested, inner=0, outer=1, rows=4),
        "nested-from-end": partial(nested, inner=-2, outer=-1, rows=4),
        "nested-twice": lambda g: g.Concat(
            y := g.Concat(g.input(2), g.input(1), axis=0), g.input(1), y, axis=0
        ),
        "of-nothing": lambda g: g.Concat(g.input(2, 0), g.weight(2, 0), axis=1),
        "empty-across": lambda g: g.Concat(g.input(0, 2), g.weight(0, 3), axis=1),
        "sliced-elsewhere": partial(undone, [slicing(0, 3, 0), slicing(3, 5, 0), slicing(5, END, 0)]),
        "sliced-with-steps": partial(undone, [slicing(0, 2, 0), slicing(2, 5, 0, 2), slicing(5, END, 0)]),
        "sliced-out-of-order": partial(undone, [slicing(-2, END, 0), slicing(0, 2, 0), slicing(2, 5, 0)]),
        "split-reordered": partial(split, order=[1, 0, 2], axis=1),
        "split-partly-rejoined": partial(split, order=[0, 1], axis=1),
        "split-rejoined-across": partial(split, order=[0, 1, 2], axis=0),
        "split-elsewhere": partial(resplit, [3, 1]),
        "split-into-one": lambda g: g.Transpose(g.Split(g.input(2, 3), split=[3], axis=1)),
        "pads-of-two-values": partial(padded, 1, 0, [0, 1, 2, 0]),
        "pads-crop-first": partial(padded, 0, 0, [-1, -1, 0, -2]),
        "pads-reflect": partial(padded, 0, 0, [0, 1, 2, 0], mode="reflect"),
        "pads-cancel": lambda g: g.Transpose(g.Pad(g.input(3, 4), pads=[1, 0, -1, 0])),
        "pad-sliced-off": lambda g: slicing(0, 4)(g, g.Pad(g.input(3, 4), pads=[0, 1, 0, 0])),
        "scatter-reordered": partial(scattered, rows=[2, 0, 1]),
        "scatter-of-some": partial(scattered, rows=[0, 1]),
    }
    sums: dict[str, Drawing] = {
        f"scatter-of-all-by-{how}": partial(scattered, rows=[0, 1, 2], reduction=how)
        for how in ("add", "max")
    }
    return rewrites(MOVED, canonical, near_misses) | rewrites(ARITHMETIC, {}, sums, opset=18)


_MOVES: dict[str, Step] = {
    "Transpose": applying("Transpose", perm=[1, 2, 0]),
    "TransposeBack": applying("Transpose", perm=[2, 0, 1]),
    "Reshape": applying("Reshape", shape=[0, -1, 2]),
    "Slice": applying("Slice", starts=[1], ends=[2**62], axes=[2]),
    "Reverse": applying("Slice", starts=[-1], ends=[-(2**62)], axes=[2], steps=[-1]),
    "Gather": lambda g, x: g.Gather(x, g.setting([1, 0, -1, 1]), axis=1),
    "Concat": lambda g, x: g.Concat(x, x, axis=1),
    "Pad": applying("Pad", pads=[0, 1, 0, 0, 1, 2]),
    "Tile": applying("Tile", repeats=[1, 1, 2]),
    "UnsqueezeSqueeze": lambda g, x: g.Squeeze(g.Unsqueeze(x, axes=[0, 2]), axes=[2, 0]),
}


@family
def movement_pair() -> dict[str, Pattern]:
    """Movement goes by element size, so one type of each size and kind stands for the rest."""
    dtypes = [BOOL, INT8, FLOAT16, FLOAT32, INT64, STRING]
    return pairs(_MOVES, _MOVES, dtypes=dtypes, work=Work.MOVES, stagings=["constant"])
