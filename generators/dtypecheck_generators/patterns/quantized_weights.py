"""Quantised weights under float data, which optimisers repack for kernels of their own."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

from dtypecheck_reference.dtypes import FLOAT16, FLOAT32, INT4, INT8, UINT4, UINT8, Array, DType

from ..recipes.operands import Made, Slot
from ..values.classes import Work
from ..values.landmarks import as_dtype
from .declaring import Pattern, Types, family, rewrites
from .sketches import Drawing, Sketch, Wire


def _weights(
    g: Sketch,
    shape: tuple[int, ...],
    axis: int | None,
    block: int = 0,
    centred: bool = False,
    real: DType = FLOAT32,
) -> Wire:
    """With one scale, one for each index of `axis`, or one for each block along it."""
    attributes: dict[str, Any] = {} if axis is None else {"axis": axis}
    grid: tuple[int, ...] = () if axis is None else (shape[axis],)
    if block and axis is not None:
        grid = tuple(-(-n // block) if index == axis % len(shape) else n for index, n in enumerate(shape))
        attributes["block_size"] = block
    integers, scale = g.weight(*shape), g.weight(*grid, dtype=real, low=0.125, high=1, steady=True)
    return g.DequantizeLinear(integers, scale, *([] if centred else [g.weight(*grid)]), **attributes)


def _data(g: Sketch, *shape: int, real: DType = FLOAT32) -> Wire:
    """A fused kernel may round the data to 8 bits. These survive that, so that it masks no other fault."""

    def make(slot: Slot) -> Array:
        steps = slot.draw(shape).integers(-127, 127, math.prod(shape)).reshape(shape)
        steps[..., ::8] = 127
        return as_dtype(steps / 32, real)

    return g.operand(Made(make), real)


@family
def dequantised_weights() -> dict[str, Pattern]:
    def matmul(g: Sketch, depth: int = 32, axis: int | None = 0, real: DType = FLOAT32, **how: Any) -> Wire:
        return _data(g, 2, depth, real=real) @ _weights(g, (depth, 3), axis, real=real, **how)

    def gemm(g: Sketch, transposed: int = 0, **attributes: Any) -> Wire:
        weights = _weights(g, (32, 32), transposed, 16)
        return g.Gemm(
            _data(g, 2, 32),
            weights,
            g.weight(32, dtype=FLOAT32, steady=True),
            transB=transposed,
            **attributes,
        )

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
    }
    # Kernels are written for some block sizes, and the selector must know which.
    for block in (2, 8, 24, 64, 128, 256, 512, 1024):
        near_misses[f"blocks-of-{block}"] = partial(matmul, depth=2 * block, block=block)
    return rewrites(Types((INT4, UINT8, UINT4, INT8), Work.ORDERS), canonical, near_misses, values=["full"])
