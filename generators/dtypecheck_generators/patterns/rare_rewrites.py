"""Draws rewrites that only one optimiser has, or that need an exact spelling to match."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from dtypecheck_reference.dtypes import FLOAT16, INT32, INT64

from ..recipes.operands import Given
from .declaring import ARITHMETIC, MOVED, REAL, Pattern, family, rewrites
from .formulas import Drawing, Formula, Step, Term
from .quantizers import byte_rewrites
from .steps import END, EPSILON, applying, chain, in_turn, reshaping, slicing


@family
def rebuilt_shape() -> dict[str, Pattern]:
    """A shape that is taken apart and put together again can be the shape itself, or a constant with a -1."""

    def rebuilt(g: Formula, order: Sequence[int], read: Sequence[int] = (0, 1, 2)) -> Term:
        shape = g.Shape(g.input(2, 3, 4))
        extents = [g.Unsqueeze(g.Gather(shape, g.setting(axis), axis=0), axes=[0]) for axis in read]
        return g.Reshape(g.input(6, 4), g.Concat(*(extents[n] for n in order), axis=0))

    def partly_rebuilt(g: Formula, last: Step, *more: list[int]) -> Term:
        shape = g.Shape(g.input(2, 3))
        first = g.Unsqueeze(g.Gather(shape, g.setting(0)), axes=[0])
        return g.Expand(g.input(1), g.Concat(first, last(g, shape), *map(g.setting, more), axis=0))

    def second(g: Formula, shape: Term) -> Term:
        return g.Unsqueeze(g.Gather(shape, g.setting(1)), axes=[0])

    def one_unknown(g: Formula, shape: Sequence[int], *rest: list[int], stop: int = 1, **how: Any) -> Term:
        x = g.input(*shape)
        first = g.Slice(g.Shape(x), starts=[0], ends=[stop])
        return g.Reshape(x, g.Concat(first, *map(g.setting, rest), axis=0), **how)

    def squeezed(g: Formula, *shape: int) -> Term:
        return g.Reshape(g.Squeeze(g.input(*shape)), shape=[-1])

    def filled(g: Formula) -> Term:
        zeros = g.ConstantOfShape(g.Shape(x := g.input(2, 3)))
        return g.Concat(zeros.to(INT32).to(g.dtype), x, axis=0)

    canonical: dict[str, Drawing] = {
        "whole": partial(rebuilt, order=[0, 1, 2]),
        "one-unknown": lambda g: one_unknown(g, (2, 3, 4), [4], [3]),
        "squeezed-list": lambda g: squeezed(g, 1),
    }
    near_misses: dict[str, Drawing] = {
        "joined-out-of-order": partial(rebuilt, order=[1, 0, 2]),
        "read-out-of-order": partial(rebuilt, order=[0, 1, 2], read=[2, 0, 1]),
        "read-from-end": partial(rebuilt, order=[0, 1, 2], read=[0, 1, -1]),
        "one-more": lambda g: partly_rebuilt(g, second, [2]),
        "last-sliced": lambda g: partly_rebuilt(g, slicing(0, 1, 0)),
        "last-listed": lambda g: partly_rebuilt(g, lambda g, shape: g.Gather(shape, g.setting([1]))),
        "last-doubled": lambda g: partly_rebuilt(g, lambda g, shape: second(g, shape) * 2),
        "unknown-and-inferred": lambda g: one_unknown(g, (2, 3, 4), [-1], [2]),
        "unknown-and-copied": lambda g: one_unknown(g, (2, 3, 4), [0], [4]),
        "unknown-and-pair": lambda g: one_unknown(g, (2, 3, 4), [6, 2]),
        "two-unknown": lambda g: one_unknown(g, (2, 3, 4), [2], [2], stop=2),
        "unknown-beside-nothing": lambda g: one_unknown(g, (2, 0, 4), [4], [0], allowzero=1),
        "two-copied-twice": chain((2, 3, 4), reshaping(0, 0, -1), reshaping(0, 0, 2, 2)),
        "squeezed-matrix": lambda g: squeezed(g, 1, 3),
        "default-filling-cast": filled,
    }
    return rewrites(MOVED, canonical, near_misses)


@family
def whole_axis() -> dict[str, Pattern]:
    """An assignment or a slice that covers a whole axis does nothing of its own. That rests on its extent."""

    def assigned(g: Formula, shape: Sequence[int] = (2, 3), axis: int = 1) -> Term:
        """Exporters write `x[:, :] = y` like this."""
        x = g.input(*shape)
        count = g.Gather(g.Shape(x, start=0), g.setting(axis), axis=0)
        rows = g.Unsqueeze(g.Range(g.setting(0), count, g.setting(1)), axes=[-1])
        target = g.input(*shape[::-1])
        return g.ScatterND(target, rows, g.input(shape[axis], shape[0]), reduction="none")

    def cut(g: Formula, *bounds: tuple[int, int], axes: Sequence[int] = (-1, -1)) -> list[Term]:
        x = g.input(4, 6)
        return [
            g.Transpose(slicing(*pair, axis, None)(g, x)) for pair, axis in zip(bounds, axes, strict=True)
        ]

    def forked(g: Formula, axis: int) -> list[Term]:
        rows = slicing(1, 3, -2)(g, g.input(4, 6))
        return [slicing(0, 2, -1)(g, rows), slicing(1, END, axis)(g, rows)]

    canonical: dict[str, Drawing] = {
        "assigned": assigned,
        "halves": lambda g: cut(g, (0, 3), (3, 6)),
        "slices-from-end": chain((4, 6), slicing(1, 3, -2), slicing(2, 5, -1)),
    }
    near_misses: dict[str, Drawing] = {
        "assigned-in-part": partial(assigned, axis=0),
        "halves-last-first": lambda g: cut(g, (3, 6), (0, 3)),
        "halves-stop-short": lambda g: cut(g, (0, 3), (3, 5)),
        "halves-stop-short-last-first": lambda g: cut(g, (3, 5), (0, 3)),
        "halves-unequal": lambda g: cut(g, (0, 2), (2, 6)),
        "halves-unequal-last-first": lambda g: cut(g, (2, 6), (0, 2)),
        "halves-of-two-axes": lambda g: cut(g, (0, 3), (3, 6), axes=(1, 0)),
        "slice-forks": partial(forked, axis=1),
        "slice-forks-back": partial(forked, axis=0),
        "slice-from-before-start": chain((4, 6), slicing(-9, 6), applying("Transpose")),
        "second-slice-from-end": chain((4, 4), slicing(1, 4, 1), slicing(1, 2, -1)),
    }
    return rewrites(MOVED, canonical, near_misses)


@family
def automatic_padding() -> dict[str, Pattern]:
    """Padding that follows from the input's extents can be written out, if those are known."""

    def conv(g: Formula, x: Term, op: str = "Conv", mode: str = "SAME_UPPER", **how: Any) -> Term:
        return g.node(op, x, g.weight(2, 2, 2, 3), auto_pad=mode, **how)

    def padded(g: Formula, mode: str) -> Term:
        return conv(g, g.Pad(g.input(1, 2, 4, 5), pads=[1, 0, 0, 2], axes=[2, 3]), mode=mode)

    def alone(g: Formula, **how: Any) -> Term:
        return conv(g, g.input(1, 2, 4, 5), **how)

    canonical: dict[str, Drawing] = {
        "strided": partial(alone, strides=[2, 2]),
        "after-pad": partial(padded, mode="SAME_LOWER"),
    }
    near_misses: dict[str, Drawing] = {
        "valid-after-pad": partial(padded, mode="VALID"),
        "stride-past-window": partial(alone, mode="SAME_LOWER", strides=[3, 3]),
    }
    integers: dict[str, Drawing] = {"integers": partial(alone, op="ConvInteger", strides=[2, 1])}
    return rewrites(REAL, canonical, near_misses) | byte_rewrites({}, integers)


@family
def viewed_product() -> dict[str, Pattern]:
    """Exporters flatten the batches for a product and restore them. A factor or a term may move across."""

    def gemm(
        g: Formula, op: str, *shape: int, biased: bool = True, view: Sequence[int] = (2, 2, 4), **how: Any
    ) -> Term:
        bias = [g.weight(4)] if biased else []
        y = g.Reshape(g.Gemm(g.input(4, 3), g.weight(4, 3), *bias, transB=1, **how), shape=list(view))
        return g.node(op, y, g.weight(*shape))

    def flattened(g: Formula, view: Sequence[int], inner: Sequence[int] = (6, 4)) -> Term:
        return g.Reshape(g.Reshape(g.input(2, 3, 4), shape=list(inner)) @ g.weight(4, 2), shape=list(view))

    canonical: dict[str, Drawing] = {
        "scaled": lambda g: gemm(g, "Mul", 4),
        "flattened": partial(flattened, view=(2, 3, 2)),
    }
    near_misses: dict[str, Drawing] = {
        "scaled-by-number": lambda g: gemm(g, "Mul"),
        "scaled-unbiased": lambda g: gemm(g, "Mul", 4, biased=False),
        "scaled-along-rows": lambda g: gemm(g, "Mul", 4, 1, view=(4, 4, 1)),
        "scaled-after-regrouping": lambda g: gemm(g, "Mul", 4, view=(4, 4, 1)),
        "shifted-unbiased": lambda g: gemm(g, "Add", 4, biased=False),
        "shifted-unbiased-with-beta": lambda g: gemm(g, "Add", 4, biased=False, beta=0.5),
        "shifted-with-beta": lambda g: gemm(g, "Add", 4, beta=0.5),
        "shifted-raises-rank": lambda g: gemm(g, "Add", 1, 1, 1, 1),
        "flattened-regrouped": partial(flattened, view=(3, 2, 2)),
        "batches-regrouped": partial(flattened, view=(2, 3, 2), inner=(3, 2, 4)),
    }
    return rewrites(REAL, canonical, near_misses)


@family
def late_fusion() -> dict[str, Pattern]:
    """These fuse into a node that an earlier pass has made, or has declined to make."""

    def product(g: Formula, cast: bool) -> Term:
        """A Cast after it keeps the bias from being taken into a Gemm."""
        dtype = FLOAT16 if cast else g.dtype
        y = g.input(2, 3, 2, dtype=dtype, steady=True) @ g.weight(2, 4, dtype=dtype, steady=True)
        return y.to(g.dtype) if cast else y

    def normalised(
        g: Formula, bias: Sequence[int] = (4,), skip: Sequence[int] = (2, 3, 4), cast: bool = False
    ) -> Term:
        total = product(g, cast) + g.weight(*bias) + g.input(*skip)
        return g.LayerNormalization(total, g.weight(4), g.weight(4), epsilon=EPSILON)

    def bias_first(g: Formula, bias: Sequence[int] = (4,), flipped: bool = False) -> Term:
        y, skip = g.weight(*bias) + product(g, cast=True), g.input(2, 3, 4)
        return g.LayerNormalization(
            skip + y if flipped else y + skip, g.weight(4), g.weight(4), epsilon=EPSILON
        )

    def residual(g: Formula, after: str = "LeakyRelu", flipped: bool = False, **how: Any) -> Term:
        """The channels of its groups fill no block, so the layout stays as it is."""
        y = g.Conv(g.input(1, 6, 3, 3), g.weight(6, 3, 2, 2), g.weight(6), group=2)
        other = g.input(1, 6, 2, 2)
        return g.node(after, other + y if flipped else y + other, **how)

    def picked(g: Formula, start: int = 1, stop: int = 5, step: int = 2) -> Term:
        limit = g.operand(Given(stop), INT64)
        return g.Gather(g.input(3, 6), g.Range(g.setting(start), limit, g.setting(step)), axis=1)

    canonical: dict[str, Drawing] = {
        "bias-first": bias_first,
        "grouped-residual": partial(residual, alpha=0.25),
        "fed-range": picked,
    }
    near_misses: dict[str, Drawing] = {
        "bias-first-skip-first": partial(bias_first, flipped=True),
        "bias-first-of-one": partial(bias_first, bias=(1,)),
        "bias-after-cast": partial(normalised, cast=True),
        "bias-with-shared-skip": partial(normalised, skip=(1, 3, 4)),
        "bias-with-lower-skip": partial(normalised, skip=(3, 4)),
        "bias-of-one-after-cast": partial(normalised, bias=(1,), cast=True),
        "grouped-residual-flipped": partial(residual, after="HardSigmoid", flipped=True, alpha=0.125),
        "grouped-residual-default": residual,
        "zero-bias-transposed": lambda g: g.ConvTranspose(
            g.input(1, 2, 2, 2), g.weight(2, 3, 2, 2), g.number([0, 0, 0])
        ),
        "fed-range-past-zero": partial(picked, start=-2, stop=2, step=1),
        "fed-range-to-negative": partial(picked, stop=-1),
        "fed-range-falling": partial(picked, start=4, stop=-1, step=-1),
    }
    return rewrites(REAL, canonical, near_misses)


@family
def kept_axis() -> dict[str, Pattern]:
    """A reduction and an Unsqueeze can be one node, and a Transpose that moves only 1s a Reshape."""

    def reduced(axes: list[int], restored: list[int], keepdims: int = 0) -> Drawing:
        steps = applying("ReduceSum", axes=axes, keepdims=keepdims), applying("Unsqueeze", axes=restored)
        return chain((2, 3, 4), *steps)

    def moved(shape: Sequence[int], perm: list[int], *view: int) -> Drawing:
        return chain(shape, in_turn(applying("Transpose", perm=perm), reshaping(*view)))

    def in_transposes(shape: Sequence[int], view: Step) -> Drawing:
        return chain(shape, applying("Transpose", perm=[2, 1, 0]), view, applying("Transpose"))

    old = {
        "old-restored": reduced([1], [1]),
        "old-restored-elsewhere": reduced([1], [0]),
        "old-restored-twice": reduced([1], [1], keepdims=1),
    }
    views = {
        "ones-moved": moved((2, 1, 3), [1, 0, 2], -1),
        "ones-moved-then-copied": moved((2, 1, 3), [1, 0, 2], 0, -1),
        "ones-moved-by-view": in_transposes((2, 1, 3), reshaping(1, 3, 2)),
        "all-ones-squeezed": in_transposes((2, 1, 3), applying("Squeeze")),
    }
    return rewrites(ARITHMETIC, {}, old, opset=11) | rewrites(MOVED, {}, views)
