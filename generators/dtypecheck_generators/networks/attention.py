"""Writes attention, its masks and rotary embeddings, as each exporter has them."""

from __future__ import annotations

import math

from dtypecheck_reference.dtypes import BOOL, FLOAT32

from ..patterns.formulas import Term
from .activations import FIRST_WITH_ATTENTION, from_float32
from .network import Network
from .shapes import END, Extent, as_scalar, expanded, extent, reshaped, sliced
from .styles import Tool
from .weights import quantised

HEAD = 8  # This is the width of each head.
_FIRST_WITH_SCALED_PRODUCT = 14  # From this opset on, PyTorch exports scaled_dot_product_attention.


def is_fused(g: Network) -> bool:
    return g.exporter.opset >= FIRST_WITH_ATTENTION


def is_eager(g: Network) -> bool:
    """Tells whether attention is written as the model's own code has it, with the scale after the product."""
    return g.tool is Tool.TF2ONNX or g.exporter.opset < _FIRST_WITH_SCALED_PRODUCT


def by_head(g: Network, x: Term, heads: int, tokens: str | int = "tokens") -> Term:
    """Splits the last axis. The heads come after the tokens."""
    return reshaped(g, x, *_leading(g, x, tokens), heads, HEAD)


def heads_first(g: Network, x: Term) -> Term:
    return g.Transpose(x, perm=[0, 2, 1, 3])


def merged(g: Network, x: Term, width: int, tokens: str | int = "tokens") -> Term:
    x = heads_first(g, x)
    return reshaped(g, x, *_leading(g, x, tokens), width)


def self_attention(g: Network, query: Term, key: Term, value: Term, mask: Term | None) -> Term:
    """Takes the results of `by_head`. Exporters merge the two Transposes of the keys."""
    query, value = heads_first(g, query), heads_first(g, value)
    if is_fused(g):
        return attention(g, query, heads_first(g, key), value, mask)
    return _spelt_out(g, query, g.Transpose(key, perm=[0, 2, 3, 1]), value, mask)


def attention(g: Network, query: Term, key: Term, value: Term, mask: Term | None) -> Term:
    """Takes tensors whose heads come before the tokens."""
    if is_fused(g):
        return g.Attention(query, key, value, *([mask] if mask else []))
    return _spelt_out(g, query, g.Transpose(key, perm=[0, 1, 3, 2]), value, mask)


def padding_mask(g: Network, kept: Term) -> Term:
    """Turns ones and zeros for the keys into what is added to the scores."""
    rows = g.Unsqueeze(g.Unsqueeze(kept, axes=[1]), axes=[2])
    if is_eager(g):
        return (1.0 - rows.to(g.dtype)) * -10000.0
    batch, tokens = _leading(g, kept, "tokens")
    hidden = 1.0 - expanded(g, rows, batch, 1, tokens, tokens).to(g.dtype)
    return g.Where(hidden.to(BOOL), g.number(g.dtype.min), hidden)


def causal_mask(g: Network, kept: Term, positions: Term) -> Term:
    """Hides the keys that come after a query's position, and those that `kept` has a zero for."""
    keys = g.Range(g.setting(0), as_scalar(g, extent(g, kept, 1, "total")), g.setting(1))
    is_earlier = g.LessOrEqual(keys, g.Unsqueeze(positions, axes=[1, 3]))
    visible = g.And(is_earlier, g.Unsqueeze(kept, axes=[1, 2]).to(BOOL))
    return visible if is_fused(g) else g.Where(visible, g.number(0.0), g.number(g.dtype.min))


def rotation(g: Network, positions: Term) -> tuple[Term, Term]:
    """Returns the cosines and the sines of the positions' angles, which are computed in float32."""
    rates = g.setting([[[1 / 4**step for step in range(HEAD // 2)]]], FLOAT32)
    angles = g.Unsqueeze(positions, axes=[2]).to(FLOAT32) @ rates
    if is_fused(g):
        return from_float32(g, g.Cos(angles)), from_float32(g, g.Sin(angles))
    angles = g.Concat(angles, angles, axis=-1)
    cosines, sines = (g.Unsqueeze(from_float32(g, g.node(op, angles)), axes=[1]) for op in ("Cos", "Sin"))
    return cosines, sines


def rotated(g: Network, x: Term, cosines: Term, sines: Term) -> Term:
    if is_fused(g):
        return g.RotaryEmbedding(x, cosines, sines)
    first, second = sliced(g, x, 0, HEAD // 2, 3), sliced(g, x, HEAD // 2, END, 3)
    return x * cosines + g.Concat(g.Neg(second), first, axis=-1) * sines


def repeated(g: Network, x: Term, heads: int, times: int) -> Term:
    """Repeats each head of the keys or the values for its group of queries."""
    if is_fused(g):
        return x
    batch, total = extent(g, x, 0, "batch"), extent(g, x, 2, "total")
    copies = expanded(g, g.Unsqueeze(x, axes=[2]), batch, heads, times, total, HEAD)
    return reshaped(g, copies, batch, heads * times, total, HEAD)


def _leading(g: Network, x: Term, tokens: str | int) -> tuple[Extent, Extent]:
    return extent(g, x, 0, "batch"), tokens if isinstance(tokens, int) else extent(g, x, 1, tokens)


def _spelt_out(g: Network, query: Term, transposed_key: Term, value: Term, mask: Term | None) -> Term:
    if is_eager(g):
        scores = quantised(g, quantised(g, query) @ quantised(g, transposed_key), 16.0) / math.sqrt(HEAD)
    else:
        root = math.sqrt(1 / math.sqrt(HEAD))
        scores = quantised(g, quantised(g, query * root) @ quantised(g, transposed_key * root))
    shares = g.Softmax(scores + mask if mask else scores, axis=3 if is_eager(g) else -1)
    return quantised(g, quantised(g, shares, 1.2, is_signed=False) @ quantised(g, value))
