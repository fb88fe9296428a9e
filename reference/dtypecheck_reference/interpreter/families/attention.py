"""Implements scaled dot-product attention and rotary embeddings."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ...allowed import Allowance, Real, Reason, carry
from ...allowed.radii import own_error
from ...dtypes import BOOL, FLOAT32, Array, DType, dtype_coded
from ...errors import InvalidInput, InvalidModel
from ...graphs.loading import Node
from ...limits import checked_shape
from ...shapes import broadcast_shape
from ...traits import Trait
from ..combinators.branches import where
from ..evaluation import Scope
from ..formulas.attention_heads import joined_heads, shared_heads, split_heads
from ..formulas.softmax import softmax_over
from ..operators import FORMULA, Family
from .activations import tanh

family = Family("attention")

_ROOT_ROUNDINGS = 4  # of the head's size, its root, the reciprocal and the root of that


@family.operator(
    "Attention",
    f"{FORMULA}, with the scale's root in float32 or the type of Q",
    unspecified="NaN for a negative scale; an integer mask where keys are also barred; "
    "from version 24, a mask of one column, which may be broadcast or padded",
    traits=Trait.ATTENDS,
)
def attention(
    q: Allowance,
    k: Allowance,
    v: Allowance,
    mask: Allowance | None = None,
    past_key: Allowance | None = None,
    past_value: Allowance | None = None,
    lengths: Array | None = None,
    *,
    node: Node,
    scope: Scope,
    is_causal: int,
    softcap: float,
    qk_matmul_output_mode: int,
    scale: float | None = None,
    q_num_heads: int | None = None,
    kv_num_heads: int | None = None,
    softmax_precision: int | None = None,
    left_window_size: int = -1,
    right_window_size: int = -1,
) -> tuple[Allowance, ...]:
    if (past_key is None) != (past_value is None) or qk_matmul_output_mode not in range(4):
        raise InvalidModel("past_key and past_value go together, and qk_matmul_output_mode is 0 to 3.")
    keys = _appended(past_key, split_heads(k, kv_num_heads))
    values = _appended(past_value, split_heads(v, kv_num_heads))
    query = Real.of(split_heads(q, q_num_heads), bounded=scope.bounded)
    batch, heads, queries, size = query.shape
    key, value = (
        Real.of(x, bounded=scope.bounded).move(lambda part: shared_heads(part, heads)) for x in (keys, values)
    )
    if key.shape[:3] != value.shape[:3] or key.shape[0] != batch:
        raise InvalidInput(f"Q, K and V of shapes {[list(x.shape) for x in (q, k, v)]} do not fit together.")
    shape = checked_shape((batch, heads, queries, key.shape[2]))

    factor = 1 / math.sqrt(max(size, 1)) if scale is None else scale
    root = scale_root(abs(factor), q.dtype)
    raw = (query * (-root if factor < 0 else root)) @ (key * root).swapaxes(2, 3)
    capped = tanh(raw / softcap) * softcap if softcap else raw
    window = left_window_size, 0 if is_causal else right_window_size
    visible = _visible(shape, past_key, lengths, *window)

    def attended(pads_mask: bool) -> list[Allowance]:
        bias = _bias(mask, visible, shape, q.dtype, pads_mask)
        scores = capped + bias if mask or bias.value.any() else capped
        weights = _weights(scores, bias, dtype_coded(softmax_precision) if softmax_precision else q.dtype)
        y = averaged(weights, value)
        stage = (raw, capped, scores, weights)[qk_matmul_output_mode]
        results = y.move(joined_heads) if len(q.shape) == 3 else y, stage
        # The function body takes the root of the scale.
        return [result.allowance().or_else(np.nan, Reason.CONTRADICTION, factor < 0) for result in results]

    y, stage = attended(pads_mask=node.version >= 24)
    if node.version >= 24 and mask and mask.shape[-1:] == (1,) and shape[3] > 1 and scope.bounded:
        other_y, other_stage = attended(pads_mask=False)
        y = y.or_else(other_y, Reason.CONTRADICTION)
        stage = stage.or_else(other_stage, Reason.CONTRADICTION, qk_matmul_output_mode >= 2)
    return y, keys, values, stage


def _appended(past: Allowance | None, new: Allowance) -> Allowance:
    return carry(lambda *parts: np.concatenate(parts, axis=2), past, new) if past else new


def scale_root(factor: float, dtype: DType) -> Real:
    """The function body takes the scale's root in float32, also for float64."""
    root = np.asarray(math.sqrt(factor), np.float64)
    if math.frexp(root)[0] == 0.5:
        return Real.constant(root, dtype)
    error = _ROOT_ROUNDINGS * 2.0**-FLOAT32.precision * root
    return Real(root, dtype, own_error(error, root, dtype), unrounded=True)


def _visible(
    shape: tuple[int, ...], past: Allowance | None, lengths: Array | None, left: int, right: int
) -> Array:
    """Tells which keys each query may see, whatever the mask says."""
    batch, _, queries, keys = shape
    key = np.arange(keys, dtype=np.int64)
    ends = np.asarray(keys, np.int64) if lengths is None else lengths.reshape(batch, 1, 1, 1)
    offset = past.shape[2] if past else 0 if lengths is None else ends - queries
    ahead = key - (np.arange(queries, dtype=np.int64)[:, None] + offset)
    return np.asarray((key < ends) & ((left < 0) | (-ahead <= left)) & ((right < 0) | (ahead <= right)))


def _bias(mask: Allowance | None, visible: Array, shape: tuple[int, ...], dtype: DType, pads: bool) -> Real:
    barred = Real(np.asarray(-np.inf), dtype)
    if mask is None:
        bias = Real(np.zeros((), np.float64), dtype)
    elif mask.dtype is BOOL:
        bias = Real(np.where(mask.value, 0.0, -np.inf), dtype)
        bias = bias.unspecified(mask.uncertain(), Reason.UNCERTAIN_INPUT)
    else:
        bias = Real.of(mask, dtype)
    if pads and bias.ndim and (missing := shape[3] - bias.shape[-1]) > 0:
        padding = (*bias.shape[:-1], missing)
        bias = bias.move(
            lambda given, rest: np.concatenate([given, np.broadcast_to(rest, padding)], -1), barred
        )
    if broadcast_shape(bias.shape, shape) != shape:
        raise InvalidInput(f"A mask of shape {list(bias.shape)} does not broadcast to {list(shape)}.")
    bias = where(visible, bias, barred)
    # The function body converts its -infinity to the type of the mask.
    is_lost = mask is not None and mask.dtype.is_integer and bool(np.isinf(bias.value).any())
    return bias.unspecified(is_lost, Reason.CONTRADICTION)


def _weights(scores: Real, bias: Real, precision: DType) -> Real:
    weights = softmax_over(scores.to(precision), (3,)).to(scores.dtype)
    blind = np.asarray((bias.value == -np.inf).all(-1, keepdims=True))
    nothing = replace(bias, value=np.zeros(bias.shape, np.float64), radii=None, unrounded=False)
    return where(blind, nothing, weights)


def averaged(weights: Real, value: Real) -> Real:
    """Where V has a type of its own, a runtime may multiply in either."""
    coarser = min(weights.dtype, value.dtype, key=lambda dtype: dtype.precision)
    y = (weights.to(coarser) @ value.to(coarser)).to(weights.dtype)
    # A runtime may add up first and divide by the sum of the weights last.
    reach = np.where(np.isfinite(value.value), np.abs(value.value), 0.0).sum(2, keepdims=True)
    return y.or_non_finite(Reason.INTERMEDIATE_OVERFLOW, reach > min(weights.dtype.max, value.dtype.max))


@family.operator("RotaryEmbedding", f"{FORMULA}; elements that are not rotated are exact")
def rotary_embedding(
    x: Allowance,
    cos: Real,
    sin: Real,
    positions: Array | None = None,
    *,
    scope: Scope,
    interleaved: int,
    rotary_embedding_dim: int,
    num_heads: int | None = None,
) -> Allowance:
    heads = split_heads(x, num_heads)
    width = rotary_embedding_dim or heads.shape[3]
    if positions is not None:
        cos, sin = cos[positions], sin[positions]
    half = width // 2
    angles = (heads.shape[0], heads.shape[2], half)
    if (
        width % 2
        or not 0 <= width <= heads.shape[3]
        or any(
            table.shape[-1:] != (half,) or broadcast_shape(table.shape, angles) != angles
            for table in (cos, sin)
        )
    ):
        raise InvalidInput(f"Caches of shape {list(cos.shape)} cannot rotate {width} of {list(x.shape)}.")
    cos, sin = (table.move(lambda part: np.broadcast_to(part, angles)[:, None]) for table in (cos, sin))
    first, second = (
        (np.s_[..., 0:width:2], np.s_[..., 1:width:2])
        if interleaved
        else (np.s_[..., :half], np.s_[..., half:width])
    )
    real = Real.of(heads, bounded=scope.bounded)
    a, b = real[first], real[second]

    def assembled(whole: Array, new_a: Array, new_b: Array) -> Array:
        result = whole.copy()
        result[first], result[second] = new_a, new_b
        return joined_heads(result) if len(x.shape) == 3 else result

    return carry(assembled, heads, (cos * a - sin * b).allowance(), (sin * a + cos * b).allowance())
