"""Gives the sizes of products and convolutions.

One factor is sparse in a narrow type, and the other hides no term.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from dtypecheck_reference.dtypes import (
    FLOAT32,
    INT8,
    INT32,
    UINT8,
    Array,
)

from ..recipes.forms import Form, Forms, Op
from ..recipes.operands import Computed, Given, Operand, Slot
from ..values.limits import as_dtype
from .declaring import MODEST, SLOW, Shape, padded, scalable
from .operands import Levels, Multipliers, SmallFactors, SpreadIndices, Terms

_MATRICES: dict[str, Any] = {
    "shapes": {"all": {"m": 131, "k": 259, "n": 133}},
    "layers": {"decoder": {"m": 1, "k": 384, "n": 259}, "dense": {"m": 16, "k": 256, "n": 128}},
    "is_tight": True,
}
_CONVOLUTIONS: dict[str, Any] = {
    "tried": {"kernel": SLOW, "rank": (6,), "batch": (259, 16), "groups": MODEST},
    "shapes": {"all": {"batch": 2, "channels": 35, "filters": 19, "height": 17, "width": 19}},
    "layers": {
        "depthwise": {"groups": 96, "channels": 1, "filters": 1, "height": 14, "width": 14, "side": 3},
        "pointwise": {"channels": 320, "filters": 80, "height": 7, "width": 7, "side": 1},
        "residual": {"channels": 64, "filters": 64, "height": 8, "width": 8, "side": 3},
        "stem": {"channels": 3, "filters": 16, "height": 12, "width": 12, "side": 7, "stride": 2},
    },
    "is_tight": True,
}


def _is_common_quantized(op: Op) -> bool:
    """Kernels differ by the signs of the two factors. Scales in 16 bits go with unsigned ones."""
    kinds = [kind.dtype for kind in op.types.values() if kind.dtype is not INT32]
    levels, scales = ([one for one in kinds if one.is_float == wanted] for wanted in (False, True))
    if any(scale.bits == 8 for scale in scales) or levels[2:] not in ([], levels[:1]):
        return False
    signs = [(UINT8, UINT8)]
    if scales in ([], [FLOAT32]):
        signs += [(UINT8, INT8), (INT8, INT8)]
    return tuple(levels[:2]) in signs


def _factors(op: Op, a: Shape, b: Shape, summed: Shape, columns: Shape) -> list[Operand]:
    """`summed` are the axes of the second, and `columns` is the shape of its quantisation parameters."""
    if op.name in ("MatMul", "Conv", "ConvTranspose"):
        return [SmallFactors(a), Terms(b, summed)]
    # No pair of products passes 16 bits, as on some CPUs it must not.
    first, second = Levels(a, -128, 255), Levels(b, -31, 62)
    zeros = Given(0 if op.dtype.is_signed else 127), Given(_second_zero(op))
    if "Integer" in op.name:
        return [first, second, *zeros]
    spread = 2.0 ** ((math.prod(b[axis] for axis in summed).bit_length() + 1) // 2)
    scales = Levels(columns, 2, 4, 1 / 64, fed=False)
    zero = Given(np.full(columns, zeros[1].content, np.int64))
    return [first, Given(0.25), zeros[0], second, scales, zero, Given(spread / 2), zeros[0]]


def _second_zero(op: Op) -> int:
    """Signed filters are symmetric, as quantisers make them and tuned kernels expect."""
    is_signed = op.input_type(1 if "Integer" in op.name else 3).dtype.is_signed
    return 0 if is_signed and op.signature.schema.name == "QLinearConv" else 15 if is_signed else 31


@scalable("MatMulInteger QLinearMatMul", types=_is_common_quantized, **_MATRICES)
@scalable("MatMul", far="k", **_MATRICES)
def matmul(op: Op, m: int = 3, k: int = 5, n: int = 7, batch: int = 1, rank: int = 2) -> Forms:
    stack = padded((batch,) if batch > 1 else (), rank - 2)
    others = tuple(1 if axis % 3 == 1 else extent for axis, extent in enumerate(stack))
    yield Form("main", *_factors(op, (*stack, m, k), (*others, k, n), (-2,), () if stack else (n,)))
    a, b, *rest = _factors(op, (2, *stack, m, k), (k, n), (0,), ())
    if not rest:
        yield Form("shared-weights", a, replace(b, fed=False))


@scalable("Gemm", since=7, far="k", **_MATRICES)
def gemm(op: Op, m: int = 3, k: int = 5, n: int = 7) -> Forms:
    alpha, beta = (0.5, -2) if op.dtype.is_float else (2, 3)
    yield Form("main", SmallFactors((m, k)), Terms((k, n), (0,)), SmallFactors((m, n), 2))
    yield Form(
        "linear", Terms((m, k)), SmallFactors((n, k), fed=False), SmallFactors((n,), 2, fed=False), transB=1
    )
    yield Form(
        "scaled",
        Terms((k, m), (0,)),
        SmallFactors((k, n)),
        SmallFactors((m, 1)),
        transA=1,
        alpha=alpha,
        beta=beta,
    )


@scalable("GroupedMatMul", is_tight=True, tried={"picks": (259,)})
def grouped_matmul(op: Op, m: int = 3, k: int = 5, n: int = 4, groups: int = 2, picks: int = 2) -> Forms:
    chosen = SpreadIndices((m, picks), groups, 1)
    yield Form("main", Terms((m, k)), SmallFactors((groups, k, n)), chosen, SmallFactors((groups, n), 2))


@scalable("Einsum", is_tight=True, tried={"count": (9, 5, 33)})
def einsum(
    op: Op, m: int = 3, k: int = 5, n: int = 4, batch: int = 2, rank: int = 3, count: int = 2
) -> Forms:
    stack = padded((batch,), rank - 2)
    # Each further factor is 1 but for one element, so that the product stays small.
    more = [
        Given([2 if row == place % m and place % 8 in (0, 6) else 1 for row in range(m)], fed=True)
        for place in range(count - 2)
    ]
    equation = f"...ij,...jk{',i' * len(more)}->...ik"
    yield Form("main", Terms((*stack, m, k)), SmallFactors((*stack, k, n)), *more, equation=equation)
    letters = "abcdefg"[: len(stack)]
    yield Form("sum", Terms((*stack, m, k, n), (-2,)), equation=f"{letters}ijk->ki{letters[::-1]}")


@scalable("Det", tried={"order": (9, 6, 17)}, is_tight=True)
def det(op: Op, batch: int = 3, order: int = 3, rank: int = 3) -> Forms:
    shape = padded((batch, order), rank - 1)

    def make(slot: Slot) -> Array:
        """Puts one element in each row and column, so that no elimination rounds."""
        places = np.eye(order, dtype=np.bool_)[slot.draw(order).permutation(order)]
        sizes = np.asarray(Multipliers(shape).make(slot))[..., None]
        return np.where(places, sizes, as_dtype(0, slot.dtype))

    yield Form("main", Computed(make))


@scalable("ConvInteger QLinearConv", types=_is_common_quantized, **_CONVOLUTIONS)
@scalable("Conv ConvTranspose", **_CONVOLUTIONS)
def conv(
    op: Op,
    batch: int = 1,
    channels: int = 2,
    filters: int = 3,
    groups: int = 1,
    height: int = 2,
    width: int = 3,
    kernel: int = 2,
    rank: int = 4,
    *,
    side: int = 0,
    stride: int = 1,
) -> Forms:
    """`channels` and `filters` are those of a group. With a `side`, the kernel is square and padded."""
    taps = (*(2,) * (rank - 4), side or 2, side or kernel)
    image = (
        *(3,) * (rank - 4),
        *(n * stride + (0 if side else tap - 1) for n, tap in zip((height, width), taps[-2:], strict=True)),
    )
    geometry: dict[str, Any] = {
        "group": groups,
        "strides": [stride] * len(taps),
        "pads": [side // 2] * 2 * len(taps),
    }
    x, maps = (batch, groups * channels, *image), (groups * filters,)
    if op.name != "ConvTranspose":
        operands = _factors(op, x, (*maps, channels, *taps), tuple(range(1, rank)), maps)
    elif groups > 1:
        operands = [SmallFactors(x), Terms((x[1], filters, *taps), tuple(range(2, rank)))]
    else:
        operands = _factors(
            op, (*x[:2], *(n // stride for n in image)), (x[1], filters, *taps), (0, *range(2, rank)), ()
        )
    bias = (
        []
        if op.name == "ConvInteger"
        else [Levels(maps, -999, 999) if op.dtype.is_integer else SmallFactors(maps, 2)]
    )
    yield Form("main", *operands, *bias, **geometry)
    spaced = [1] * (len(taps) - 1) + [2]
    pads = [side // 2] * (len(taps) - 1) + [2 * taps[-1] - 2] + [0] * len(taps)
    yield Form("spaced", *operands, group=groups, strides=spaced, dilations=spaced, pads=pads)


@scalable("CausalConvWithState", tried={"kernel": SLOW}, is_tight=True)
def causal_conv(op: Op, batch: int = 2, channels: int = 3, length: int = 5, kernel: int = 3) -> Forms:
    x, past = SmallFactors((batch, channels, length)), SmallFactors((batch, channels, kernel - 1))
    yield Form("main", x, Terms((channels, 1, kernel)), SmallFactors((channels,), 2), past, outputs=2)


@scalable(
    "DeformConv",
    coordinates="height width kernel",
    tried={"kernel": (19,), "batch": (259,), "height": MODEST, "width": MODEST},
    is_tight=True,
)
def deform_conv(
    op: Op,
    batch: int = 1,
    channels: int = 2,
    filters: int = 3,
    height: int = 2,
    width: int = 2,
    kernel: int = 2,
) -> Forms:
    x, w = (
        SmallFactors((batch, channels, height + 1, width + kernel - 1)),
        Terms((filters, channels, 2, kernel), (1, 2, 3)),
    )
    taps = (batch, 2 * kernel, height, width)
    offsets = Levels((batch, 4 * kernel, height, width), -1, 1)
    yield Form("main", x, w, offsets, SmallFactors((filters,), 2), SmallFactors(taps, 0.5, positive=True))


@scalable(
    "Col2Im",
    tried={"kernel": SLOW, "batch": MODEST},
    shapes={"all": {"channels": 19, "height": 17, "width": 35}},
    is_tight=True,
)
def col2im(
    op: Op, batch: int = 1, channels: int = 2, height: int = 2, width: int = 3, kernel: int = 2
) -> Forms:
    columns = SmallFactors((batch, channels * 2 * kernel, height * width))
    yield Form("main", columns, Given([height + 1, width * kernel]), Given([2, kernel]), strides=[1, kernel])


@scalable("DFT", tried={"length": (259, 1024, 512)}, is_tight=True)
def dft(op: Op, batch: int = 2, length: int = 4, rank: int = 3) -> Forms:
    shape = padded((batch, length), rank - 1)
    axis = len(shape) - 1
    yield Form("main", Terms((*shape, 2), (-2, -1)), axis=axis)
    yield Form("onesided", Terms((*shape, 1), (-2,)), axis=axis, onesided=1)
    yield Form("inverse", Terms((*shape, 2), (-2, -1), 16), axis=axis, inverse=1)


@scalable("STFT", tried={"length": (259, 512, 400)}, is_tight=True, shapes={"all": {}})
def stft(op: Op, batch: int = 1, frames: int = 2, length: int = 4) -> Forms:
    signal = SmallFactors((batch, length + 3 * (frames - 1), 1))
    yield Form("main", signal, Given(3), Terms((length,)), Given(length))
