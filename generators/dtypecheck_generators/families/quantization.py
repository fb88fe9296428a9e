from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from dtypecheck_reference.allowed.rounding import ulp, widened
from dtypecheck_reference.dtypes import BFLOAT16, FLOAT8E8M0, FLOAT16, FLOAT32, INT32, UINT8, Array, DType

from ..recipes.choices import FLAG, Isolated, choices, chosen
from ..recipes.constrained import SmallIntegers
from ..recipes.forms import Form, Forms, Op, Unreachable, recipe
from ..recipes.layouts import AXES, EXTENTS, RANKS, axis_fits, replaced, shape_of
from ..recipes.operands import EVERY_VALUE, Computed, Data, Given, Operand, Paired, Slot
from ..values.classes import Work
from ..values.draws import Draw
from ..values.limits import as_dtype, every_value, ties_of

_LONG = (131,)


class _Layout(NamedTuple):
    """Holds a tensor's shape, and how scales are spread over it."""

    shape: tuple[int, ...]
    axis: int | None = None
    block_size: int | None = None
    per_tensor: bool = False

    @property
    def scales(self) -> tuple[int, ...]:
        if self.per_tensor:
            return ()
        extents, axis = list(self.shape), 1 if self.axis is None else self.axis
        extents[axis] = -(-extents[axis] // (self.block_size or 1))
        return tuple(extents) if self.block_size else (extents[axis],)

    def spread(self, parameter: Array) -> Array:
        values = widened(parameter).astype(np.float64)
        if self.per_tensor:
            return values
        axis = (1 if self.axis is None else self.axis) % len(self.shape)
        if self.block_size:
            return values.take(np.arange(self.shape[axis], dtype=np.int64) // self.block_size, axis)
        return values.reshape(values.shape + (1,) * (len(self.shape) - axis - 1))


_WHOLE = _Layout(_LONG, per_tensor=True)


@dataclass(frozen=True)
class _Exhaustible(Paired):
    """This operand is `usual`, except in the exhaustive suite, where it has every value of its type."""

    usual: Operand = field(kw_only=True)

    def make(self, slot: Slot) -> Array:
        return super().make(slot) if slot.values == EVERY_VALUE else np.asarray(self.usual.make(slot))


def _layouts(op: Op) -> Iterator[tuple[str, _Layout]]:
    """Odd extents put the rows of a packed type across the bytes' borders."""
    if op.version >= 13:
        yield "per-axis", _Layout((3, 5, 7))
    if op.version == 19 and op.input_type(1).dtype is not FLOAT32:
        return  # later versions take these types through the other layouts
    if op.version >= 13:
        yield "last-axis", _Layout((3, 37), axis=-1)
    if op.version >= 21:
        yield "blocks", _Layout((3, 7, 5), block_size=3)
        yield "last-axis-blocks", _Layout((3, 37), axis=-1, block_size=16)
    if _is_common(op) or op.version in (10, 21):
        yield "scalar", _Layout((), per_tensor=True)
    if _is_common(op):
        yield "empty", _Layout((2, 0, 3), per_tensor=True)
        yield "long", _Layout((3, 1367), per_tensor=True)
    if _is_common(op) and op.version >= 13:
        yield "first-axis", _Layout((5, 3, 3), axis=0)
    if _is_common(op) and op.version >= 21:
        yield "first-axis-blocks", _Layout((8, 5), axis=0, block_size=4)
        yield "one-block", _Layout((3, 5), block_size=8)


def _is_common(op: Op) -> bool:
    """Forms that have little to do with the type go to one signed and one packed type."""
    return {kind.dtype.name for kind in op.types.values()} in ({"float32", "int8"}, {"float32", "uint4"})


def _scales(dtype: DType, shape: tuple[int, ...], size: float) -> Array:
    if dtype.is_integer:
        return as_dtype(
            Draw(shape).integers(3, 9, math.prod(shape)).reshape(shape) * math.copysign(1, size), dtype
        )
    factors = Draw(shape).uniform(0.4, 1.6, math.prod(shape)).reshape(shape) if shape else 1.0
    return as_dtype(size * factors, dtype)


def _zeros(dtype: DType, shape: tuple[int, ...]) -> Array:
    """Draws zero points anywhere in an integer type's range. The types that usually have none get 0."""
    if dtype.is_float or dtype is INT32:
        return as_dtype(np.zeros(shape, np.float64), dtype)
    if not shape:
        return as_dtype(dtype.min + (dtype.max - dtype.min) * 5 // 8, dtype)
    return as_dtype(Draw(shape, dtype).integers(dtype.min, dtype.max, math.prod(shape)).reshape(shape), dtype)


def _quotients(draw: Draw, target: DType, shape: tuple[int, ...], zero: Array) -> Array:
    """Draws x / scale over the whole range and past both limits.

    Some stay small, where narrow floats are still sharp.
    """
    count = math.prod(shape)
    if target.is_float:
        grid = widened(every_value(target))
        values = draw.deal(grid[np.isfinite(grid)], count) * draw.uniform(0.8, 1.25, count)
        limits = [sign * target.max * factor for factor in (1, 1.02, 1.1, 3) for sign in (1, -1)]
    else:
        margin = (target.max - target.min) / 16 + 1
        values = draw.uniform(target.min - margin, target.max + margin, count)
        limits = [end + step for end in (target.min, target.max) for step in (-1, -0.4, 0.4, 1)]
    values[1 : 1 + len(limits)] = limits[: max(count - 1, 0)]
    small = draw.one_in(4, count) & (np.arange(count, dtype=np.int64) > len(limits))
    return np.where(
        small.reshape(shape), draw.uniform(-9, 9, count).reshape(shape), values.reshape(shape) - zero
    )


def _ties(source: DType, target: DType, scale: float) -> Array:
    """Returns the values halfway between two levels, and those next to them."""
    if target.is_float:
        return as_dtype(widened(ties_of(target, source if source.is_float else FLOAT32)) * scale, source)
    wholes = [*range(-9, 9), *(end + step for end in (target.min, target.max) for step in (-2, -1, 0))]
    halves = (np.array(wholes, np.float64) + 0.5) * scale
    step = ulp(halves, source) if source.is_float else 1.0
    return as_dtype(np.concatenate([halves, halves - step, halves + step]), source)


@recipe("QuantizeLinear", Work.ORDERS)
def quantize_linear(op: Op) -> Forms:
    source, scale_type, target = op.dtype, op.input_type(1).dtype, op.output_type().dtype
    size = 0.37 if source.is_float else 3.7
    reach = min(dtype.max for dtype in (source, scale_type) if dtype is source or dtype.has_infinity)

    def operands(layout: _Layout, size: float = size, zero: Array | None = None) -> list[Operand]:
        scale = _scales(scale_type, layout.scales, size)
        offset = _zeros(target, layout.scales) if zero is None else zero

        def make(slot: Slot) -> Array:
            levels = _quotients(slot.draw(layout), target, layout.shape, layout.spread(offset))
            return as_dtype(np.clip(levels * layout.spread(scale), -reach, reach), slot.dtype)

        return [Computed(make), Given(scale), Given(offset)]

    x, scale, zero = operands(_WHOLE)
    yield Form("main", _Exhaustible(usual=x), scale, zero, values=["ordinary"])
    power, nought = 0.25 if source.is_float and scale_type.is_float else 4, as_dtype(0, target)
    ties = Computed(lambda slot: _ties(source, target, power))
    yield Form("ties", ties, Given(power), Given(nought))
    if target.is_integer:
        yield Form("ties-odd-zero-point", ties, Given(power), Given(1))
    else:
        yield Form("zero-point", *operands(_WHOLE, zero=as_dtype(2, target)))
    yield Form(
        "unscaled", Paired(), Given(1), zero, values=["edges", "special"] if source.is_float else ["edges"]
    )
    if scale_type.is_signed:
        yield Form("negative-scale", *operands(_WHOLE, -size))
    unshifted = operands(_WHOLE, zero=nought)[:2]
    if target is UINT8:
        yield Form("no-zero-point", *unshifted)
    if source is FLOAT32:
        yield Form("output-dtype", *unshifted, output_dtype=target.code)
    if target.has_nan:
        yield Form("unsaturated", x, scale, zero, saturate=0)
        yield Form("unsaturated-special", Paired(), Given(1), zero, saturate=0, values=["special"])
    for name, layout in _layouts(op):
        yield Form(name, *operands(layout), axis=layout.axis, block_size=layout.block_size)
    if scale_type in (FLOAT16, BFLOAT16):
        yield Form("precision-float32", x, scale, zero, precision=FLOAT32.code)
    if _is_common(op):
        yield Form("precision-float16", x, scale, zero, precision=FLOAT16.code)
        yield Form("tiny-scale", *operands(_WHOLE, 3e-30))
        yield Form("zero-scale", x, Given(0), zero)


@recipe("DequantizeLinear", Work.ORDERS)
def dequantize_linear(op: Op) -> Forms:
    source, scale_type, target = op.dtype, op.input_type(1).dtype, op.output_type().dtype
    if op.version < 23 and scale_type is not target:
        raise Unreachable("the output has the scale's type")
    keywords: dict[str, Any] = {"output_dtype": None if scale_type is target else target.code}
    # A level that the output's type cannot hold may overflow before it is scaled.
    reach = min(source.max, target.max / 2 if source.is_integer else target.max)

    def levels(shape: tuple[int, ...]) -> Computed:
        def make(slot: Slot) -> Array:
            draw, count = slot.draw(shape), math.prod(shape)
            if source.is_float:
                grid = every_value(source)
                return draw.deal(grid[np.isfinite(widened(grid))], count).reshape(shape)
            low, high = int(max(source.min, -reach - 1)), int(reach)
            values = draw.integers(low, high, count) >> (
                draw.integers(0, source.bits // 2, count) * draw.one_in(3, count)
            )
            values[:1], values[-1:] = low, high
            return as_dtype(values.reshape(shape), source)

        return Computed(make)

    def operands(layout: _Layout, size: float = 0.37) -> list[Operand]:
        scale, zero = _scales(scale_type, layout.scales, size), _zeros(source, layout.scales)
        return [levels(layout.shape), Given(scale), Given(zero)]

    x, scale, zero = operands(_WHOLE)
    yield Form("main", _Exhaustible(usual=x), scale, zero, values=["ordinary"], **keywords)
    classes = ["edges", "special"] if source.is_float else ["edges"]
    yield Form("no-zero-point", Paired(), Given(0.5), values=classes, **keywords)
    if source.is_float:
        yield Form("zero-point", x, scale, Given(2), **keywords)
    elif source is not INT32:
        yield Form(
            "lowest-zero-point" if source.is_signed else "highest-zero-point",
            x,
            scale,
            Given(source.min or source.max),
            **keywords,
        )
    if scale_type is not FLOAT8E8M0:
        yield Form("negative-scale", *operands(_WHOLE, -0.37), **keywords)
    for name, layout in _layouts(op):
        yield Form(name, *operands(layout), axis=layout.axis, block_size=layout.block_size, **keywords)
    if _is_common(op):
        yield Form("output-dtype", x, scale, zero, output_dtype=target.code)
        yield Form("tiny-scale", *operands(_WHOLE, 3e-30))
        yield Form("zero-scale", x, Given(0), zero)


@recipe("DynamicQuantizeLinear", Work.COMPUTES)
def dynamic_quantize_linear(op: Op) -> Forms:
    def form(name: str, x: Operand, **more: Any) -> Form:
        return Form(name, x, outputs=3, **more)

    yield form("main", Data(_LONG))
    yield form("positive", Data((5, 13), low=1))
    # These ranges make the scale 1/4, so that ties are exact.
    halves = [(n + 0.5) / 4 for n in range(-20, 20)]
    yield form("exact-ties", Given([-25, *halves, 38.75], fed=True))
    yield form("ties-odd-zero-point", Given([-25.25, *halves, 38.5], fed=True))
    yield form("zero-point-tie", Given([-25.125, 1, 2, 38.625], fed=True))
    yield form("extremes-last", Given([0.3] * 67 + [-7.1, 9.3], fed=True))
    yield form("scalar", Data(()), values=["ordinary", "negative", "zeros"])
    yield form("long", Data((3, 1367)))
    yield form("empty", Data((2, 0)))


_LEVELS = ("uint8", "int8", "uint4", "int4", "int16", "uint16", "float8_e4m3fn")
_SPREADS: dict[str, Any] = {
    "rank": RANKS,
    "axis": AXES,
    "extents": EXTENTS,
    "per_axis": (True, False),
    "block_size": (None, 2, 4),
    "zero_point": (True, False),
}
_SPREAD_RULES = (
    lambda per_axis, rank, axis: not per_axis or (rank > 1 and axis_fits(rank, axis)),
    lambda per_axis, axis, block_size: per_axis or (axis is None and not block_size),
)


def _spread(rank: int, extents: str, per_axis: bool, axis: int | None, block_size: int | None) -> _Layout:
    """The scaled axis has several blocks, of which the last is short."""
    shape = shape_of(rank, extents)
    shape = replaced(shape, 1 if axis is None else axis, 5) if block_size else shape
    return _Layout(shape, axis, block_size, per_tensor=not per_axis)


@choices(
    "QuantizeLinear",
    *_SPREAD_RULES,
    lambda op, zero_point, output_dtype: zero_point or output_dtype or op.output_type().dtype is UINT8,
    lambda op, saturate: saturate is None or op.output_type().dtype.is_float,
    partners=lambda op: (
        op.dtype.is_float and op.input_type(1).dtype is op.dtype and op.output_type().dtype.name in _LEVELS
    ),
    **_SPREADS,
    output_dtype=FLAG,
    saturate=(None, Isolated(0)),
)
def any_quantize_linear(
    op: Op, zero_point: bool, output_dtype: bool, saturate: int | None, **picks: Any
) -> Form:
    layout, target = _spread(**picks), op.output_type().dtype
    scale = _scales(op.dtype, layout.scales, 0.37)
    zero = _zeros(target, layout.scales) if zero_point else np.zeros(layout.scales, np.float64)

    def make(slot: Slot) -> Array:
        levels = _quotients(slot.draw(layout), target, layout.shape, layout.spread(zero))
        return as_dtype(levels * layout.spread(scale), slot.dtype)

    return chosen(
        Computed(make),
        Given(scale),
        y_zero_point=Given(zero) if zero_point else None,
        axis=layout.axis,
        block_size=layout.block_size,
        output_dtype=target.code if output_dtype else None,
        saturate=saturate,
    )


@choices(
    "DequantizeLinear",
    *_SPREAD_RULES,
    lambda op, zero_point: not zero_point or op.dtype is not INT32,
    lead="T2",
    partners=lambda op: (
        op.dtype.name in (*_LEVELS, "int32") and op.input_type(1).dtype is op.output_type().dtype
    ),
    **_SPREADS,
    output_dtype=FLAG,
)
def any_dequantize_linear(op: Op, zero_point: bool, output_dtype: bool, **picks: Any) -> Form:
    layout, target = _spread(**picks), op.output_type().dtype
    return chosen(
        SmallIntegers(layout.shape, int(min(op.dtype.max, 255))),
        Given(_scales(target, layout.scales, 0.37)),
        x_zero_point=Given(_zeros(op.dtype, layout.scales)) if zero_point else None,
        axis=layout.axis,
        block_size=layout.block_size,
        output_dtype=target.code if output_dtype else None,
    )
