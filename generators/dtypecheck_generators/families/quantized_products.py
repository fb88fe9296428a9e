from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from dtypecheck_reference.dtypes import FLOAT32, Array, DType

from ..recipes.choices import FLAG, Isolated, changed, choices, chosen
from ..recipes.forms import Form, Forms, Op, recipe
from ..recipes.operands import Computed, Given, Operand, Slot
from ..recipes.spatial import geometries
from ..recipes.windows import GROUPINGS, WINDOW, window
from ..values.classes import Work
from ..values.draws import Draw
from ..values.limits import as_dtype

Shape = tuple[int, ...]

# Some CPUs add pairs of 8-bit products in 16 bits. With one factor this small, no pair overflows there.
SAFE_REACH = 63
_FLOAT_REACH = 100


class QuantizedTensor(NamedTuple):
    shape: Shape
    parameters: Shape = ()  # the shape of its scale and zero point
    reach: int = 255  # of its levels, from 0

    def levels(self, fed: bool = True) -> Computed:
        def make(slot: Slot) -> Array:
            draw, count, dtype = slot.draw(self.shape), math.prod(self.shape), slot.dtype
            if dtype.is_float:
                reach = min(self.reach, _FLOAT_REACH)
                return as_dtype(draw.uniform(-reach, reach, count).reshape(self.shape), dtype)
            low, high = max(dtype.min, -self.reach), min(dtype.max, self.reach)
            values = draw.integers(low, high, count)
            values[:1], values[-1:] = low, high
            return as_dtype(values.reshape(self.shape), dtype)

        return Computed(make, fed=fed)

    def zero(self, dtype: DType) -> Given:
        """Returns a zero point near the middle of the levels but off it, so that sums have both signs."""
        if dtype.is_float:
            return Given(np.zeros(self.parameters, np.float64))
        middle = -3 if dtype.is_signed else self.reach // 2 + 4
        return Given(middle + jitter(self.parameters, 9).round())

    def scale(self, size: float) -> Given:
        return Given(size * (1 + jitter(self.parameters, 0.5)))

    def spread(self, dtype: DType) -> float:
        """Estimates the standard deviation of the levels."""
        if dtype.is_float:
            return min(self.reach, _FLOAT_REACH) * 0.58
        return (min(dtype.max, self.reach) - max(dtype.min, -self.reach)) * 0.29


def jitter(shape: Shape, size: float) -> Array:
    return Draw(shape).uniform(-size, size, math.prod(shape)).reshape(shape) * bool(shape)


def extremes(shape: Shape) -> Computed:
    """Fills mostly with the type's limit of largest magnitude, so that neighbouring products pass 16 bits."""

    def make(slot: Slot) -> Array:
        far, near = (slot.dtype.min, slot.dtype.max) if slot.dtype.is_signed else (slot.dtype.max, 1)
        rare = slot.draw(shape).one_in(5, math.prod(shape))
        return as_dtype(np.where(rare, near, far).reshape(shape), slot.dtype)

    return Computed(make)


def _matrices() -> Iterator[tuple[str, QuantizedTensor, QuantizedTensor]]:
    def pair(name: str, a: Shape, b: Shape, rows: Shape = (), columns: Shape = ()) -> Any:
        return name, QuantizedTensor(a, rows), QuantizedTensor(b, columns, SAFE_REACH)

    yield pair("main", (11, 5), (5, 9))
    yield "whole-range-right", QuantizedTensor((11, 5), reach=SAFE_REACH), QuantizedTensor((5, 9))
    yield pair("tiles", (9, 67), (67, 35))
    yield pair("per-column", (7, 5), (5, 9), columns=(9,))
    yield pair("per-row", (7, 5), (5, 7), rows=(7,))
    yield pair("batch-per-column", (2, 3, 5), (2, 5, 7), columns=(2, 1, 7))
    yield pair("batch-per-row", (2, 3, 5), (2, 5, 7), rows=(2, 3, 1))
    yield pair("batch-broadcast", (2, 1, 3, 4), (3, 4, 2))
    yield pair("vector-left", (37,), (37, 5))
    yield pair("vector-right", (5, 37), (37,))
    yield pair("empty-inner", (2, 0), (0, 3))
    yield pair("empty-rows", (0, 3), (3, 2))


def _images() -> Iterator[tuple[str, QuantizedTensor, QuantizedTensor, dict[str, Any]]]:
    def pair(name: str, x: Shape, w: Shape, per_channel: bool = False, **attributes: Any) -> Any:
        return (
            name,
            QuantizedTensor(x),
            QuantizedTensor(w, w[:1] if per_channel else (), SAFE_REACH),
            attributes,
        )

    yield pair("main", (2, 2, 5, 6), (3, 2, 2, 2))
    yield (
        "whole-range-weights",
        QuantizedTensor((1, 2, 5, 6), reach=SAFE_REACH),
        QuantizedTensor((3, 2, 2, 2)),
        {},
    )
    for name, image, kernel, attributes in geometries():
        yield pair(name, (1, 2, *image), (3, 2, *kernel), kernel_shape=kernel, **attributes)
    yield pair("per-channel", (1, 2, 5, 6), (5, 2, 2, 2), True)
    yield pair("groups", (2, 4, 4, 5), (6, 2, 2, 3), group=2)
    yield pair("depthwise", (1, 16, 5, 5), (16, 1, 3, 3), group=16, pads=[1, 1, 1, 1])
    yield pair("many-channels", (1, 16, 4, 4), (19, 16, 3, 3))
    yield pair("empty-batch", (0, 2, 4, 4), (3, 2, 2, 2))


def _integer_forms(op: Op, name: str, a: QuantizedTensor, b: QuantizedTensor, **attributes: Any) -> Forms:
    levels = a.levels(), b.levels()
    zeros = a.zero(op.dtype), b.zero(op.input_type(1).dtype)
    yield Form(name, *levels, *zeros, values=["ordinary"], **attributes)
    if name == "main":
        yield Form("no-zero-points", *levels)
        yield Form("first-zero-point", *levels, zeros[0])
        yield Form("second-zero-point", *levels, None, zeros[1])
        limits = (Given(op.input_type(n).dtype.min or op.input_type(n).dtype.max) for n in (0, 1))
        yield Form("zero-points-at-limits", *levels, *limits)


@recipe("MatMulInteger", Work.COMPUTES)
def matmul_integer(op: Op) -> Forms:
    for name, a, b in _matrices():
        yield from _integer_forms(op, name, a, b)
    yield Form("pairs-past-16-bits", extremes((5, 16)), extremes((16, 17)))
    yield Form(
        "sums-past-24-bits",
        QuantizedTensor((2, 9001)).levels(),
        QuantizedTensor((9001, 3), reach=SAFE_REACH).levels(),
        *_far_zeros(op),
    )


@recipe("ConvInteger", Work.COMPUTES)
def conv_integer(op: Op) -> Forms:
    for name, x, w, attributes in _images():
        yield from _integer_forms(op, name, x, w, **attributes)
    yield Form("pairs-past-16-bits", extremes((1, 4, 4, 5)), extremes((5, 4, 2, 2)))
    x, w = QuantizedTensor((1, 1001, 3, 4)), QuantizedTensor((3, 1001, 3, 3), reach=SAFE_REACH)
    yield Form("sums-past-24-bits", x.levels(), w.levels(), *_far_zeros(op))


def _far_zeros(op: Op) -> list[Given]:
    """These zero points give every term one sign, so that a sum outgrows what float32 counts exactly."""
    return [Given(op.input_type(position).dtype.min) for position in (0, 1)]


def quantized_operands(
    op: Op, a: QuantizedTensor, b: QuantizedTensor, terms: int, sign: int = 1, fed: bool = True
) -> list[Operand]:
    """The output's scale puts about one result in ten past a limit."""
    first, second, target = op.dtype, op.input_type(3).dtype, op.output_type().dtype
    spread = a.spread(first) * b.spread(second) * math.sqrt(max(terms, 1)) * 0.11 * 0.07
    y_scale = spread / (min(target.max, 448) * 0.6 if target.is_float else 77)
    return [
        *(a.levels(), a.scale(0.11), a.zero(first)),
        *(b.levels(fed), b.scale(0.07 * sign), b.zero(second)),
        *(Given(y_scale), QuantizedTensor(()).zero(target)),
    ]


def tied_operands(op: Op, a: Shape, b: Shape) -> list[Operand]:
    """Makes operands whose small sums are halved, so that every odd one is an exact tie."""
    left, right = QuantizedTensor(a, reach=7).levels(), QuantizedTensor(b, reach=3).levels()
    zero = 0 if op.output_type().dtype.is_float else 1 if op.output_type().dtype.is_signed else 101
    return [left, Given(0.5), Given(2), right, Given(0.25), Given(1), Given(0.25), Given(zero)]


def saturating_operands(a: Shape, b: Shape) -> list[Operand]:
    return [extremes(a), Given(0.11), Given(0), extremes(b), Given(0.07), Given(0), Given(67), Given(0)]


def centred_saturating_operands(op: Op, a: Shape, b: Shape) -> list[Operand]:
    """The output's zero point is in the middle, so that negative sums show too."""
    return [*saturating_operands(a, b)[:-1], Given(0 if op.output_type().dtype.is_signed else 128)]


def _negative_pairs(op: Op, a: Shape, b: Shape) -> Forms:
    """Factors of mixed signedness give negative sums, which an unsigned output with zero point 0 hides."""
    target = op.output_type().dtype
    if op.dtype.is_signed != op.input_type(3).dtype.is_signed and target.is_integer and not target.is_signed:
        yield Form("negative-pairs-past-16-bits", *centred_saturating_operands(op, a, b))


@recipe("QLinearMatMul", Work.ORDERS)
def qlinear_matmul(op: Op) -> Forms:
    is_usual = all(kind.dtype.is_integer or kind.dtype is FLOAT32 for kind in op.types.values())
    for name, a, b in _matrices():
        if is_usual or name in ("main", "tiles", "per-column"):
            yield Form(name, *quantized_operands(op, a, b, a.shape[-1]), values=["ordinary"])
        if name == "main":
            yield Form("negative-scale", *quantized_operands(op, a, b, a.shape[-1], sign=-1))
    if op.dtype.is_integer and op.input_type(3).dtype.is_integer:
        yield Form("ties", *tied_operands(op, (11, 3), (3, 9)))
        yield Form("pairs-past-16-bits", *saturating_operands((5, 16), (16, 17)))
        yield from _negative_pairs(op, (5, 16), (16, 17))


@recipe("QLinearConv", Work.ORDERS)
def qlinear_conv(op: Op) -> Forms:
    for name, x, w, attributes in _images():
        terms = math.prod(w.shape[1:])
        bias = Given(jitter(w.shape[:1], 4000).round())
        # Constant weights, which runtimes pack ahead of time for their kernels of many channels.
        operands = quantized_operands(op, x, w, terms, fed=w.shape[0] < 16)
        if op.dtype is op.output_type().dtype or name in ("main", "pads", "per-channel", "depthwise"):
            yield Form(name, *operands, bias, values=["ordinary"], **attributes)
        if name == "main":
            yield Form("no-bias", *operands)
            yield Form("negative-scale", *quantized_operands(op, x, w, terms, sign=-1))
            large = Given([2**30 + 1, -(2**29), 2**24 + 12345])
            yield Form("large-bias", *operands[:6], Given(77777), operands[7], large)
    yield Form("ties", *tied_operands(op, (1, 1, 7, 9), (3, 1, 2, 2)))
    yield Form("pairs-past-16-bits", *saturating_operands((1, 4, 4, 5), (5, 4, 2, 2)))
    yield from _negative_pairs(op, (1, 4, 4, 5), (5, 4, 2, 2))


_CONVOLVING: dict[str, Any] = WINDOW | {"groups": tuple(GROUPINGS), "per_channel": FLAG, "batch": (1, 2)}


def _convolved(
    groups: str, per_channel: bool, batch: int, **geometry: Any
) -> tuple[QuantizedTensor, QuantizedTensor, dict[str, Any]]:
    (image, kernel, _, attributes), (channels, maps, group) = window(**geometry), GROUPINGS[groups]
    w = QuantizedTensor((maps, channels // (group or 1), *kernel), (maps,) if per_channel else (), SAFE_REACH)
    return QuantizedTensor((batch, channels, *image)), w, attributes | {"group": group}


@choices(
    "ConvInteger",
    lambda per_channel, w_zero_point: w_zero_point or not per_channel,
    lead="T3",
    **changed(_CONVOLVING, per_channel=(False, Isolated(True))),
    x_zero_point=FLAG,
    w_zero_point=FLAG,
)
def any_conv_integer(op: Op, x_zero_point: bool, w_zero_point: bool, **picks: Any) -> Form:
    x, w, attributes = _convolved(**picks)
    return chosen(
        x.levels(),
        w.levels(),
        x_zero_point=x.zero(op.dtype) if x_zero_point else None,
        w_zero_point=w.zero(op.input_type(1).dtype) if w_zero_point else None,
        **attributes,
    )


@choices(
    "QLinearConv",
    partners=lambda op: op.dtype is op.output_type().dtype,
    lead="T4",
    **_CONVOLVING,
    bias=FLAG,
    symmetric=FLAG,
)
def any_qlinear_conv(op: Op, bias: bool, symmetric: bool, **picks: Any) -> Form:
    """Runtimes have kernels of their own for `symmetric` weights, whose zero point is 0."""
    x, w, attributes = _convolved(**picks)
    operands = quantized_operands(op, x, w, math.prod(w.shape[1:]))
    if symmetric:
        operands[5] = Given(np.zeros(w.parameters, np.float64))
    return chosen(*operands, B=Given(jitter(w.shape[:1], 4000).round()) if bias else None, **attributes)


_BATCHES = {"matrix": (), "one": (1,), "batch": (3,), "outer": (2, 1)}
_MULTIPLYING: dict[str, Any] = {
    "left": tuple(_BATCHES),
    "right": tuple(_BATCHES),
    "m": (3, 1),
    "k": (5, 1, 16),
    "n": (7, 1),
    "per_column": FLAG,
}


def _multiplied(
    left: str, right: str, m: int, k: int, n: int, per_column: bool
) -> tuple[QuantizedTensor, QuantizedTensor]:
    batches = _BATCHES[right]
    columns = (*batches, 1, n) if batches else (n,)
    return QuantizedTensor((*_BATCHES[left], m, k)), QuantizedTensor(
        (*batches, k, n), columns if per_column else (), SAFE_REACH
    )


@choices(
    "MatMulInteger",
    lambda per_column, b_zero_point: b_zero_point or not per_column,
    lead="T3",
    **_MULTIPLYING,
    a_zero_point=FLAG,
    b_zero_point=FLAG,
)
def any_matmul_integer(op: Op, a_zero_point: bool, b_zero_point: bool, **picks: Any) -> Form:
    a, b = _multiplied(**picks)
    return chosen(
        a.levels(),
        b.levels(),
        a_zero_point=a.zero(op.dtype) if a_zero_point else None,
        b_zero_point=b.zero(op.input_type(1).dtype) if b_zero_point else None,
    )


@choices(
    "QLinearMatMul",
    lead="TS",
    partners=lambda op: (
        op.dtype is op.output_type().dtype and op.dtype.is_integer and op.input_type(3).dtype.is_integer
    ),
    **_MULTIPLYING,
)
def any_qlinear_matmul(op: Op, **picks: Any) -> Form:
    a, b = _multiplied(**picks)
    return chosen(*quantized_operands(op, a, b, a.shape[-1]))
