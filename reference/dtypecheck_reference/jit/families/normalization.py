"""Lowers the normalisations. They compute in float64, which is at least as wide as any stash_type."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ...dtypes import dtype_coded
from ...graphs.loading import Node
from ...shapes import axis_of
from .. import ir
from ..ir import Tensor
from ..lowering import lowering


def _moments(x: Tensor, axes: Sequence[int]) -> tuple[Tensor, Tensor]:
    mean = ir.mean(x.double(), axes).stored()
    centred = x.double() - mean
    return mean, ir.mean(centred * centred, axes).stored()


def _standardised(x: Tensor, mean: Tensor, variance: Tensor, epsilon: float) -> Tensor:
    return (x.double() - mean) / ir.sqrt(variance.double() + epsilon).stored()


def _on_channels(parameter: Tensor, x: Tensor) -> Tensor:
    fits = parameter.rank > 0 and parameter.shape == (x.shape[1:] or (1,))[: parameter.rank]
    ir.require(fits, f"The shape {list(parameter.shape)} does not fit the channels of {list(x.shape)}.")
    return parameter.reshape(parameter.shape + (1,) * (x.rank - 1 - parameter.rank))


def _scaled_by_channel(y: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    return y * _on_channels(scale, y) + _on_channels(bias, y)


@lowering("BatchNormalization")
def batch_normalization(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float,
    momentum: float,
    node: Node,
    training_mode: int | None = None,
    **legacy: object,
) -> tuple[Tensor, ...]:
    if not (any(node.outputs[1:]) if training_mode is None else training_mode):
        y = _standardised(x, _on_channels(mean, x), _on_channels(variance, x), epsilon)
        return (_scaled_by_channel(y, scale, bias),)
    current = _moments(x, [0, *range(1 + mean.rank, x.rank)])
    y = _scaled_by_channel(_standardised(x, *current, epsilon), scale, bias)
    saved = [part.reshape(stored.shape) for part, stored in zip(current, (mean, variance), strict=True)]
    pairs = zip((mean, variance), saved, strict=True)
    return y, *(old.double() * momentum + new * (1 - momentum) for old, new in pairs), *saved


@lowering("InstanceNormalization")
def instance_normalization(
    x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float, **legacy: object
) -> Tensor:
    return _scaled_by_channel(_standardised(x, *_moments(x, range(2, x.rank)), epsilon), scale, bias)


@lowering("LayerNormalization")
def layer_normalization(
    x: Tensor, scale: Tensor, bias: Tensor | None = None, *, axis: int, epsilon: float, stash_type: int
) -> tuple[Tensor, ...]:
    mean, variance = _moments(x, range(axis_of(axis, x.rank), x.rank))
    inverse, stash = (1 / ir.sqrt(variance + epsilon)).stored(), dtype_coded(stash_type)
    y = (x.double() - mean) * inverse * scale.expand(x.shape)
    return y if bias is None else y + bias.expand(x.shape), mean.cast(stash), inverse.cast(stash)


@lowering("GroupNormalization")
def group_normalization(
    x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float, num_groups: int, stash_type: int | None = None
) -> Tensor:
    divides = x.rank > 1 and num_groups > 0 and x.shape[1] % num_groups == 0
    ir.require(divides, f"The channels of {list(x.shape)} do not make {num_groups} equal groups.")
    groups = x.reshape([x.shape[0], num_groups, math.prod(x.shape[1:]) // num_groups])
    y = _standardised(groups, *_moments(groups, [2]), epsilon)
    # Version 18, which has no stash_type, scales whole groups.
    return _scaled_by_channel(y if stash_type is None else y.reshape(x.shape), scale, bias).reshape(x.shape)


@lowering("RMSNormalization")
def rms_normalization(x: Tensor, scale: Tensor, *, axis: int, epsilon: float, stash_type: int) -> Tensor:
    x = x.double()
    power = ir.mean(x * x, range(axis_of(axis, x.rank), x.rank))
    return x / ir.sqrt(power + epsilon).stored() * scale.expand(x.shape)


@lowering("MeanVarianceNormalization")
def mean_variance_normalization(x: Tensor, *, axes: Sequence[int], epsilon: float = 1e-9) -> Tensor:
    mean, variance = _moments(x, axes or range(x.rank))
    return (x.double() - mean) / (ir.sqrt(variance) + epsilon).stored()


@lowering("LpNormalization")
def lp_normalization(x: Tensor, *, axis: int, p: int) -> Tensor:
    ir.require(p in (1, 2), f"The order p is {p}, and not 1 or 2.")
    x = x.double()
    norm = ir.total(abs(x), [axis]) if p == 1 else ir.sqrt(ir.total(x * x, [axis])).stored()
    return ir.where(norm == 0, 0.0, x / norm)


@lowering("LRN")
def lrn(x: Tensor, *, alpha: float, beta: float, bias: float, size: int) -> Tensor:
    ir.require(x.rank > 1 and size > 0, f"The shape {list(x.shape)} has no regions of {size} channels.")
    x = x.double().stored()
    batch, channel, *rest = ir.indices(x.shape)
    before, after = (min(reach, x.shape[1]) for reach in ((size - 1) // 2, size // 2))

    def square(offset: Tensor) -> Tensor:
        neighbour = x.get((batch, channel + offset - before, *rest))
        return neighbour * neighbour

    return x / ir.power(ir.sum_over([before + 1 + after], square) * (alpha / size) + bias, beta)
