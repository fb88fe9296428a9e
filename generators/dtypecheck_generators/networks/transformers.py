"""Defines the transformers: two encoders, and two decoders that take a cache and put it out again."""

from __future__ import annotations

from dtypecheck_reference.dtypes import INT32, INT64

from ..patterns.formulas import Term
from .activations import gelu, layer_norm, rms_norm, silu, tanh_gelu
from .attention import (
    HEAD,
    attention,
    by_head,
    causal_mask,
    heads_first,
    merged,
    padding_mask,
    repeated,
    rotated,
    rotation,
    self_attention,
)
from .declaring import Outputs, network
from .image_layers import images, in_own_layout
from .network import Network
from .operands import Padding, Positions, Uniform
from .shapes import as_scalar, expanded, extent, reshaped, split
from .styles import EARLY_TORCHSCRIPT, Tool
from .weights import bias, convolution, dense, linear, stored

_HEADS = 4
_WIDTH, _INNER, _WORDS, _LONGEST = _HEADS * HEAD, 48, 40, 16


def token_ids(g: Network, name: str = "input_ids", count: int = _WORDS) -> Term:
    dtype = INT32 if g.tool is Tool.TF2ONNX else INT64
    return g.fed(name, "batch", "tokens", dtype=dtype, operand=lambda shape, _: Uniform(shape, 0, count - 1))


def embedded(g: Network, ids: Term, count: int = _WORDS, width: int = _WIDTH) -> Term:
    return g.Gather(stored(g, count, width), ids)


@network(EARLY_TORCHSCRIPT, batch=(2, 1), tokens=(7, 10))
def bert(g: Network) -> Outputs:
    ids, kinds = token_ids(g), token_ids(g, "token_type_ids", 2)
    kept = g.fed(
        "attention_mask", "batch", "tokens", dtype=ids.dtype, operand=lambda shape, _: Padding(shape)
    )
    if g.is_symbolic:
        steps = g.Range(g.setting(0), as_scalar(g, extent(g, ids, 1, "tokens")), g.setting(1))
        positions = g.Expand(g.Unsqueeze(steps, axes=[0]), g.Shape(ids))
    else:
        positions = g.setting([list(range(g.runs[0]["tokens"]))] * g.runs[0]["batch"])
    x = embedded(g, ids) + embedded(g, positions, _LONGEST) + embedded(g, kinds, 2)
    x, mask = g.block(layer_norm(g, x, _WIDTH)), padding_mask(g, kept)
    for _ in range(2):
        query, key, value = (by_head(g, linear(g, x, _WIDTH, _WIDTH), _HEADS) for _ in range(3))
        mixed = merged(g, self_attention(g, query, key, value, mask), _WIDTH)
        x = g.block(layer_norm(g, linear(g, mixed, _WIDTH, _WIDTH) + x, _WIDTH))
        x = layer_norm(g, linear(g, gelu(g, linear(g, x, _WIDTH, _INNER)), _INNER, _WIDTH) + x, _WIDTH)
    first = g.Gather(x, g.setting(0), axis=1)
    return {"last_hidden_state": x, "pooler_output": g.Tanh(dense(g, first, _WIDTH, _WIDTH))}


@network(batch=(1, 3))
def vit(g: Network) -> Outputs:
    """One product gives the queries, the keys and the values."""
    tokens = 3 * 3 + 1
    patches = in_own_layout(g, convolution(g, images(g, 12, 12), (_WIDTH, 3, 4, 4), strides=[4, 4]))
    batch = extent(g, patches, 0, "batch")
    if g.tool is Tool.TF2ONNX:
        x = reshaped(g, patches, batch, -1, _WIDTH)
    else:
        x = g.Transpose(reshaped(g, patches, batch, _WIDTH, -1), perm=[0, 2, 1])
    summary = expanded(g, g.learned(1, 1, _WIDTH, low=-1, high=1), batch, 1, 1)
    x = g.block(g.Concat(summary, x, axis=1) + bias(g, 1, tokens, _WIDTH))
    packed = linear(g, layer_norm(g, x, _WIDTH), _WIDTH, 3 * _WIDTH)
    packed = reshaped(g, packed, extent(g, packed, 0, "batch"), tokens, 3, _HEADS, HEAD)
    parts = split(g, g.Transpose(packed, perm=[2, 0, 3, 1, 4]), [1, 1, 1], 0)
    query, key, value = (g.Squeeze(part, axes=[0]) for part in parts)
    mixed = merged(g, attention(g, query, key, value, None), _WIDTH, tokens)
    x = g.block(x + linear(g, mixed, _WIDTH, _WIDTH))
    x = x + linear(g, gelu(g, linear(g, layer_norm(g, x, _WIDTH), _WIDTH, _INNER)), _INNER, _WIDTH)
    x = layer_norm(g, x, _WIDTH)
    return {"logits": dense(g, g.Gather(x, g.setting(0), axis=1), _WIDTH, 10), "tokens": x}


# The later run decodes one token after those of the first.
_STEPS = {"batch": (2, 2), "tokens": (4, 1), "past": (3, 7), "total": (7, 8)}


@network(**_STEPS)
def llama(g: Network) -> Outputs:
    """It has rotary positions, and two heads of queries for each of keys."""

    def projected(x: Term, heads: int) -> Term:
        return heads_first(g, by_head(g, linear(g, x, _WIDTH, heads * HEAD, has_bias=False), heads))

    ids, positions, mask = _decoder_inputs(g)
    x, angles, shared = embedded(g, ids), rotation(g, positions), _HEADS // 2
    normal = rms_norm(g, x, _WIDTH)
    query, key = (rotated(g, projected(normal, heads), *angles) for heads in (_HEADS, shared))
    cache = _cached(g, shared, key=key, value=projected(normal, shared))
    key, value = (repeated(g, one, shared, 2) for one in cache.values())
    mixed = merged(g, attention(g, query, key, value, mask), _WIDTH)
    x = g.block(x + linear(g, mixed, _WIDTH, _WIDTH, has_bias=False))
    normal = rms_norm(g, x, _WIDTH)
    gate, up = (linear(g, normal, _WIDTH, _INNER, has_bias=False) for _ in range(2))
    x = g.block(x + linear(g, silu(g, gate) * up, _INNER, _WIDTH, has_bias=False))
    return {"logits": linear(g, rms_norm(g, x, _WIDTH), _WIDTH, _WORDS, has_bias=False), **cache}


@network(**_STEPS)
def gpt(g: Network) -> Outputs:
    """It has learned positions, and flattens the tokens for each product."""

    def flat_product(x: Term, inner: int, width: int) -> Term:
        batch, tokens = extent(g, x, 0, "batch"), extent(g, x, 1, "tokens")
        return reshaped(g, dense(g, reshaped(g, x, -1, inner), inner, width), batch, tokens, width)

    ids, positions, mask = _decoder_inputs(g)
    x = embedded(g, ids) + embedded(g, positions, _LONGEST)
    parts = split(g, flat_product(layer_norm(g, x, _WIDTH), _WIDTH, 3 * _WIDTH), [_WIDTH] * 3, 2)
    query, key, value = (heads_first(g, by_head(g, part, _HEADS)) for part in parts)
    cache = _cached(g, _HEADS, key=key, value=value)
    key, value = cache.values()
    x = g.block(flat_product(merged(g, attention(g, query, key, value, mask), _WIDTH), _WIDTH, _WIDTH) + x)
    inner = tanh_gelu(g, flat_product(layer_norm(g, x, _WIDTH), _WIDTH, _INNER))
    x = g.block(x + flat_product(inner, _INNER, _WIDTH))
    return {"logits": linear(g, layer_norm(g, x, _WIDTH), _WIDTH, _WORDS, has_bias=False), **cache}


def _decoder_inputs(g: Network) -> tuple[Term, Term, Term]:
    """Returns the tokens, their positions and the mask."""
    ids = token_ids(g)
    kept = g.fed("attention_mask", "batch", "total", dtype=INT64, operand=lambda shape, _: Padding(shape))
    positions = g.fed(
        "position_ids",
        "batch",
        "tokens",
        dtype=INT64,
        operand=lambda shape, sizes: Positions(shape, sizes["past"]),
    )
    return ids, positions, causal_mask(g, kept, positions)


def _cached(g: Network, heads: int, **new: Term) -> Outputs:
    return {
        f"present.0.{name}": g.Concat(
            g.fed(f"past_key_values.0.{name}", "batch", heads, "past", HEAD), x, axis=-2
        )
        for name, x in new.items()
    }
