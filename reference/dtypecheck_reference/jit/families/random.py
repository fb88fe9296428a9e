"""Lowers the random operators, which hash a key and each element's position."""

from __future__ import annotations

import itertools
import math
import zlib
from collections.abc import Sequence
from typing import Any

from ...dtypes import UINT64, dtype_coded
from ...limits import checked_shape
from .. import ir
from ..ir import Tensor
from ..lowering import lowering

_UNSEEDED = itertools.count()


def _uniform(shape: Sequence[int], seed: float | None, stream: int = 0) -> Tensor:
    """Draws from [0, 1). The key is an input, so that one kernel serves every seed."""
    name = f"{stream}/{seed}/{next(_UNSEEDED) if seed is None else ''}"
    key = ir.vector([zlib.crc32(name.encode())], UINT64)
    (position,) = ir.indices([math.prod(checked_shape(shape))])
    bits = _mixed(_mixed(key) + position.cast(UINT64) * 0x9E3779B97F4A7C15)
    return ((bits >> 11).double() * 2.0**-53).stored().reshape(shape)


def _mixed(bits: Tensor) -> Tensor:
    """Applies the finaliser of MurmurHash3."""
    for factor in (0xFF51AFD7ED558CCD, 0xC4CEB9FE1A85EC53):
        bits = (bits ^ (bits >> 33)) * factor
    return bits ^ (bits >> 33)


@lowering("RandomUniform")
def random_uniform(
    *, shape: Sequence[int], dtype: int, low: float, high: float, seed: float | None = None
) -> Tensor:
    return (_uniform(shape, seed) * (high - low) + low).cast(dtype_coded(dtype))


@lowering("RandomNormal")
def random_normal(
    *, shape: Sequence[int], dtype: int, mean: float, scale: float, seed: float | None = None
) -> Tensor:
    standard = ir.sqrt(ir.log(1 - _uniform(shape, seed)) * -2) * ir.sin(_uniform(shape, seed, 1) * math.tau)
    return (standard * scale + mean).cast(dtype_coded(dtype))


@lowering("RandomUniformLike")
def random_uniform_like(x: Tensor, *, dtype: int | None = None, **options: Any) -> Tensor:
    return random_uniform(shape=x.shape, dtype=dtype or x.dtype.code, **options)


@lowering("RandomNormalLike")
def random_normal_like(x: Tensor, *, dtype: int | None = None, **options: Any) -> Tensor:
    return random_normal(shape=x.shape, dtype=dtype or x.dtype.code, **options)


@lowering("Bernoulli")
def bernoulli(p: Tensor, *, dtype: int | None = None, seed: float | None = None) -> Tensor:
    return (_uniform(p.shape, seed) < p).cast(dtype_coded(dtype or p.dtype.code))


@lowering("Multinomial")
def multinomial(x: Tensor, *, dtype: int, sample_size: int, seed: float | None = None) -> Tensor:
    ir.require(x.rank == 2 and x.shape[1] > 0, f"The shape {list(x.shape)} is not a batch of outcomes.")
    ends = ir.scan(ir.exp(x.double() - ir.largest(x, [1])), 1, lambda a, b: a + b)
    draws = _uniform([x.shape[0], sample_size], seed) * ends[:, -1:]
    kind = dtype_coded(dtype)
    return ir.sum_over([x.shape[1] - 1], lambda k: (ends.along(1, k) <= draws).cast(kind))


@lowering("Dropout")
def old_dropout(x: Tensor, *, ratio: float, is_test: int = 1, **legacy: object) -> tuple[Tensor, Tensor]:
    return _dropped(x, 0.0 if is_test else ratio, None)


@lowering("Dropout", since=12)
def dropout(
    x: Tensor, ratio: Tensor | None = None, training_mode: Tensor | None = None, *, seed: int | None = None
) -> tuple[Tensor, Tensor]:
    is_training = training_mode is not None and training_mode.item()
    return _dropped(x, 0.0 if not is_training else 0.5 if ratio is None else ratio.item(), seed)


def _dropped(x: Tensor, ratio: float, seed: int | None) -> tuple[Tensor, Tensor]:
    ir.require(0 <= ratio < 1, f"The ratio {ratio} is not in [0, 1).")
    if ratio == 0:
        return x, ir.full(x.shape, True)
    kept = _uniform(x.shape, seed) >= ratio
    scaled = x.double() / (1 - ratio)
    return ir.where(kept | ~(abs(scaled) < math.inf), scaled, 0.0), kept  # no mask makes a zero of those
