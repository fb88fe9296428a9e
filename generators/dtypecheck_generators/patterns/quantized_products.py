"""Draws products and convolutions with quantised operands, which optimisers give to kernels of their own."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

from dtypecheck_reference.dtypes import FLOAT16, FLOAT32, INT4, INT8, INT32, UINT4, UINT8, Array, DType

from ..recipes.operands import Computed, Given, Slot
from ..values.classes import Work
from ..values.limits import as_dtype
from .declaring import Pattern, RewriteTypes, family, rewrites
from .formulas import Drawing, Formula, Term
from .quantizers import CHANNEL_SCALES, COARSE, FINE, Quantizer, byte_rewrites, reals_of


def _signed_weights(g: Formula, *shape: int) -> Term:
    """Makes weights of 7 bits, as the tools advise: pairs of full products saturate on some processors."""
    return g.weight(*shape, dtype=INT8, low=-63, high=63)


@family
def quantised_layer() -> dict[str, Pattern]:
    def layer(
        g: Formula,
        op: str,
        axis: int,
        bias: float | None = 1,
        zero: int = 0,
        after: Quantizer | None = COARSE,
        **attributes: Any,
    ) -> Term:
        """`bias` is the ratio of the bias's scale to that of the products. Kernels take it to be 1."""
        is_window = op.startswith("Conv")
        x = FINE.dequantised(g, g.input(*((1, 3, 3, 2) if is_window else (4, 3))))
        integers = _signed_weights(g, *((3, 3, 2, 1) if is_window else (3, 3)))
        zeros = g.number([0, zero, -zero], INT8)
        operands = [x, g.DequantizeLinear(integers, reals_of(g, CHANNEL_SCALES), zeros, axis=axis)]
        if bias is not None:
            scales = reals_of(g, [scale * FINE.scale * bias for scale in CHANNEL_SCALES])
            operands.append(g.DequantizeLinear(g.number([-700, 31, 2900], INT32), scales, axis=0))
        y = g.node(op, *operands, **attributes)
        return after.quantised(g, y) if after else y

    def real_operand(g: Formula, is_bias: bool) -> Term:
        x = FINE.dequantised(g, g.input(1, 2, 3, 3))
        if is_bias:
            weights = g.DequantizeLinear(
                _signed_weights(g, 2, 2, 2, 1), reals_of(g, 0.0119), g.number(0, INT8)
            )
        else:
            weights = g.weight(2, 2, 2, 1, dtype=FLOAT32, low=-1, high=1, steady=True)
        return COARSE.quantised(g, g.Conv(x, weights, g.weight(2, dtype=FLOAT32, steady=True)))

    def dynamic(g: Formula, scale: Any = 0.0119, bias: tuple[int, ...] = (3,)) -> Term:
        # With both ends of the range given, the scale is a power of two and no element is near a tie.
        rows = [[-4, 11.9375, 0.25, 1.5], [3, -0.0625, 7.125, -2.5], [0, 5, -1.75, 9.5]]
        integers, step, zero = g.several(3, "DynamicQuantizeLinear", g.operand(Given(rows), FLOAT32))
        product = g.MatMulInteger(integers, g.weight(4, 3, low=-63, high=63), zero, g.number(3))
        return product.to(FLOAT32) * (step * reals_of(g, scale)) + g.weight(*bias, dtype=FLOAT32, steady=True)

    def to_float(g: Formula, rows: Any = 0.0237) -> Term:
        product = g.MatMulInteger(g.input(3, 4), _signed_weights(g, 4, 3), g.number(5), g.number(2, INT8))
        return product.to(FLOAT32) * (g.operand(Given(rows), FLOAT32) * reals_of(g, CHANNEL_SCALES))

    def padded(g: Formula, zero: int) -> Term:
        x = g.Pad(g.input(1, 2, 3, 3), pads=[0, 0, 1, 0, 0, 0, 0, 1])
        return g.ConvInteger(x, g.weight(2, 2, 2, 2, low=-63, high=63), g.number(zero))

    def zero_bias(g: Formula) -> Term:
        x, weights = g.input(1, 2, 3, 3), g.weight(2, 2, 2, 1, low=-63, high=63)
        grid = reals_of(g, 0.0071), g.number(0)
        return g.QLinearConv(
            x, *FINE.operands(g), weights, *grid, *COARSE.operands(g), g.number([0, 0], INT32)
        )

    canonical: dict[str, Drawing] = {
        "Conv": partial(layer, op="Conv", axis=0),
        "Gemm": partial(layer, op="Gemm", axis=0, transB=1),
        "MatMul": partial(layer, op="MatMul", axis=1, bias=None),
        "dynamic": dynamic,
        "to-float": to_float,
        "padded": partial(padded, zero=0),
    }
    near_misses: dict[str, Drawing] = {
        "Conv-by-input-channel": partial(layer, op="Conv", axis=1, bias=None),
        "Conv-bias-rescaled": partial(layer, op="Conv", axis=0, bias=3),
        "Conv-zero-points": partial(layer, op="Conv", axis=0, zero=9),
        "Conv-real-bias": partial(real_operand, is_bias=True),
        "Conv-real-weights": partial(real_operand, is_bias=False),
        "ConvTranspose": partial(layer, op="ConvTranspose", axis=1),
        "Gemm-by-depth": partial(layer, op="Gemm", axis=0, bias=None),
        "Gemm-bias-rescaled": partial(layer, op="Gemm", axis=1, bias=3),
        "Gemm-alpha": partial(layer, op="Gemm", axis=1, alpha=0.5),
        "Gemm-beta": partial(layer, op="Gemm", axis=1, beta=2.0),
        "Gemm-to-float": partial(layer, op="Gemm", axis=1, zero=9, after=None),
        "MatMul-by-depth": partial(layer, op="MatMul", axis=0, bias=None),
        "MatMul-by-depth-to-float": partial(layer, op="MatMul", axis=0, bias=None, after=None),
        "MatMul-zero-points": partial(layer, op="MatMul", axis=-1, bias=None, zero=9),
        "dynamic-by-column": partial(dynamic, scale=CHANNEL_SCALES),
        "dynamic-by-row": partial(dynamic, scale=[[scale] for scale in CHANNEL_SCALES]),
        "dynamic-bias-by-row": partial(dynamic, bias=(3, 1)),
        "dynamic-bias-of-each": partial(dynamic, bias=(3, 3)),
        "to-float-by-row": partial(to_float, rows=[[0.5], [0.25], [2]]),
        "to-float-by-column-twice": partial(to_float, rows=[0.5, 0.25, 2]),
        "zero-bias": zero_bias,
        "padded-off-zero": partial(padded, zero=7),
    }
    return byte_rewrites(canonical, near_misses)


def _weights(
    g: Formula,
    shape: tuple[int, ...],
    axis: int | None,
    block: int = 0,
    centred: bool = False,
    real: DType = FLOAT32,
) -> Term:
    """Dequantises weights with one scale, one for each index of `axis`, or one for each block along it."""
    attributes: dict[str, Any] = {} if axis is None else {"axis": axis}
    grid: tuple[int, ...] = () if axis is None else (shape[axis],)
    if block and axis is not None:
        grid = tuple(-(-n // block) if index == axis % len(shape) else n for index, n in enumerate(shape))
        attributes["block_size"] = block
    integers, scale = g.weight(*shape), g.weight(*grid, dtype=real, low=0.125, high=1, steady=True)
    return g.DequantizeLinear(integers, scale, *([] if centred else [g.weight(*grid)]), **attributes)


def _data(g: Formula, *shape: int, real: DType = FLOAT32) -> Term:
    """Makes data that survives a fused kernel's rounding to 8 bits, so that this masks no other fault."""

    def make(slot: Slot) -> Array:
        steps = slot.draw(shape).integers(-127, 127, math.prod(shape)).reshape(shape)
        steps[..., ::8] = 127
        return as_dtype(steps / 32, real)

    return g.operand(Computed(make), real)


@family
def dequantised_weights() -> dict[str, Pattern]:
    def matmul(g: Formula, depth: int = 32, axis: int | None = 0, real: DType = FLOAT32, **how: Any) -> Term:
        return _data(g, 2, depth, real=real) @ _weights(g, (depth, 3), axis, real=real, **how)

    def gemm(g: Formula, transposed: int = 0, **attributes: Any) -> Term:
        weights = _weights(g, (32, 32), transposed, 16)
        return g.Gemm(
            _data(g, 2, 32),
            weights,
            g.weight(32, dtype=FLOAT32, steady=True),
            transB=transposed,
            **attributes,
        )

    def biased_later(g: Formula, *bias: int) -> Term:
        """A Gemm has become a product of packed weights before its bias is looked at."""
        y = g.Gemm(_data(g, 2, 32), _weights(g, (32, 2), 0, 16))
        return y + g.weight(*bias, dtype=FLOAT32, steady=True)

    canonical: dict[str, Drawing] = {
        "blocks": partial(matmul, block=16),
        "blocks-centred": partial(matmul, block=32, centred=True),
        "blocks-bias": lambda g: matmul(g, block=16) + g.weight(3, dtype=FLOAT32, steady=True),
        "columns": partial(matmul, axis=1),
        "gemm": gemm,
        "conv": lambda g: g.Conv(_data(g, 1, 2, 3, 3), _weights(g, (2, 2, 2, 2), 0)),
        "embedding": lambda g: g.Gather(_weights(g, (5, 32), 1, 16), g.setting([[4, 0], [-1, 2]])),
        "transposed": lambda g: _data(g, 2, 3) @ g.Transpose(_weights(g, (3, 3), 0), perm=[1, 0]),
    }
    near_misses: dict[str, Drawing] = {
        "blocks-of-any-data": lambda g: (
            g.input(2, 32, dtype=FLOAT32, steady=True) @ _weights(g, (32, 3), 0, 16)
        ),
        "one-scale": partial(matmul, axis=None),
        "rows": partial(matmul, depth=3),
        "blocks-of-columns": lambda g: _data(g, 2, 32) @ _weights(g, (32, 32), 1, 16),
        "blocks-from-end": partial(matmul, axis=-2, block=16),
        "blocks-ragged": partial(matmul, depth=41, block=16),
        "blocks-odd-count": partial(matmul, depth=48, block=16),
        "block-past-depth": partial(matmul, depth=24, block=64),
        "blocks-float16": partial(matmul, block=16, real=FLOAT16),
        "blocks-first": lambda g: _weights(g, (32, 32), 0, 16) @ _data(g, 32, 2),
        "blocks-of-batches": lambda g: _data(g, 2, 2, 32) @ _weights(g, (2, 32, 3), 1, 16),
        "blocks-by-vector": lambda g: _data(g, 32) @ _weights(g, (32, 3), 0, 16),
        "blocks-shared": lambda g: [
            _data(g, 2, 32) @ (w := _weights(g, (32, 3), 0, 16)),
            _data(g, 1, 32) @ w,
        ],
        "gemm-transposed": partial(gemm, transposed=1),
        "gemm-scaled": partial(gemm, alpha=0.5, beta=2.0),
        "gemm-then-bias": lambda g: biased_later(g, 2),
        "gemm-then-column": lambda g: biased_later(g, 2, 1),
    }
    # Kernels are written for some block sizes, and the selector must know which.
    for block in (2, 8, 24, 64, 128, 256, 512, 1024):
        near_misses[f"blocks-of-{block}"] = partial(matmul, depth=2 * block, block=block)
    return rewrites(
        RewriteTypes((INT4, UINT8, UINT4, INT8), Work.ORDERS), canonical, near_misses, values=["full"]
    )
