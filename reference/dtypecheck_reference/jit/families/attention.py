"""Lowers scaled dot-product attention and rotary embeddings."""

from __future__ import annotations

import math

from ...dtypes import BOOL
from ...errors import InvalidModel
from ...graphs.loading import Node
from .. import ir
from ..formulas.heads import pack_heads, repeat_heads, unpack_heads
from ..ir import Tensor
from ..lowering import lowering


@lowering("Attention")
def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    lengths: Tensor | None = None,
    *,
    node: Node,
    is_causal: int,
    softcap: float,
    qk_matmul_output_mode: int,
    scale: float | None = None,
    q_num_heads: int = 0,
    kv_num_heads: int = 0,
    softmax_precision: int = 0,
    left_window_size: int = -1,
    right_window_size: int = -1,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Computes in float64 throughout, which is as wide as any softmax_precision."""
    if (past_key is None) != (past_value is None) or not 0 <= qk_matmul_output_mode <= 3:
        raise InvalidModel("Attention needs both past inputs or neither, and an output mode from 0 to 3.")
    query, keys, values = (
        unpack_heads(q, q_num_heads),
        unpack_heads(k, kv_num_heads),
        unpack_heads(v, kv_num_heads),
    )
    if past_key is not None and past_value is not None:
        keys, values = ir.concat([past_key, keys], 2), ir.concat([past_value, values], 2)
    ir.require(
        keys.shape[:3] == values.shape[:3] and keys.shape[0] == query.shape[0],
        "The shapes of Q, K and V do not fit together.",
    )
    heads, size = query.shape[1], query.shape[3]
    products = ir.matmul(query.double(), repeat_heads(keys, heads).double().moveaxis(3, 2))
    raw = products * (max(size, 1) ** -0.5 if scale is None else scale)
    capped = softcap * ir.tanh(raw / softcap) if softcap else raw

    batch, _, row, column = ir.indices(raw.shape)
    bias, position = _bias(mask, raw.shape, pads=node.version >= 24), row
    if lengths is not None:
        end = lengths.reshape(raw.shape[:1])[batch]
        bias, position = ir.where(column < end, bias, -math.inf), row + end - raw.shape[2]
    if past_key is not None:
        position = row + past_key.shape[2]
    if left_window_size >= 0:
        bias = ir.where(position - column > left_window_size, -math.inf, bias)
    if is_causal or right_window_size >= 0:
        bias = ir.where(column - position > (0 if is_causal else right_window_size), -math.inf, bias)
    bias = bias.stored()

    scores = (capped + bias).stored()
    powers = ir.exp(scores - ir.largest(scores, [3])).stored()
    weights = ir.where(ir.largest(bias, [3]) == -math.inf, 0, powers / ir.total(powers, [3])).stored()
    y = ir.matmul(weights, repeat_heads(values, heads).double())
    return (
        pack_heads(y) if q.rank == 3 else y,
        keys,
        values,
        (raw, capped, scores, weights)[qk_matmul_output_mode],
    )


def _bias(mask: Tensor | None, shape: tuple[int, ...], pads: bool) -> Tensor:
    if mask is None:
        return ir.full(shape, 0.0)
    bias = ir.where(mask, 0.0, -math.inf) if mask.dtype is BOOL else mask.double()
    if pads and bias.rank and bias.shape[-1] < shape[3]:
        bias = bias.get(ir.indices((*bias.shape[:-1], shape[3])), -math.inf)
    return bias.expand(shape)


@lowering("RotaryEmbedding")
def rotary_embedding(
    x: Tensor,
    cos: Tensor,
    sin: Tensor,
    positions: Tensor | None = None,
    *,
    interleaved: int,
    rotary_embedding_dim: int,
    num_heads: int = 0,
) -> Tensor:
    heads = unpack_heads(x, num_heads)
    batches, _, tokens, size = heads.shape
    width = rotary_embedding_dim or size
    half = width // 2
    ir.require(
        0 <= width <= size and width % 2 == 0 and cos.shape[-1:] == sin.shape[-1:] == (half,),
        f"Caches of shape {list(cos.shape)} cannot rotate {width} of {size} elements.",
    )

    def angles(cache: Tensor) -> Tensor:
        if positions is None:
            return cache.expand((batches, tokens, half))
        b, t, n = ir.indices((batches, tokens, half))
        return cache[ir.from_end(positions.expand((batches, tokens))[b, t], cache.shape[0]), n].stored()

    batch, head, token, i = ir.indices(heads.shape)
    pair, is_first = (i >> 1, (i & 1) == 0) if interleaved else (ir.where(i < half, i, i - half), i < half)
    distance = 1 if interleaved else half
    partner = heads.get((batch, head, token, ir.where(is_first, i + distance, i - distance))).double()
    c, s = (angles(cache).get((batch, token, pair)) for cache in (cos, sin))
    turned = c * heads.double() + s * ir.where(is_first, -partner, partner)
    y = ir.where(i < width, turned, heads.double()).cast(x.dtype)
    return pack_heads(y) if x.rank == 3 else y
