from __future__ import annotations

import math
from typing import Any

import numpy as np

from dtypecheck_reference.dtypes import BFLOAT16, BOOL, FLOAT16, FLOAT32, FLOAT64, Array

from ..recipes.choices import FLAG, SWITCH, Isolated, choices, chosen
from ..recipes.forms import Form, Forms, Op, recipe
from ..recipes.layers import moderate
from ..recipes.layouts import Shape
from ..recipes.operands import Computed, Data, Given, Indices, Operand, Slot
from ..values.classes import Work
from ..values.limits import as_dtype

_BATCH, _HEADS, _QUERIES, _KEYS, _SIZE, _VALUE_SIZE, _PAST = 2, 2, 3, 5, 4, 7, 2
_SCALE = 0.25  # its root is exact, so float64 is held to its own precision
_WITH_SCORES = (True, False, False, True)


def _mask(*shape: int, blind_row: bool = False) -> Computed:
    """Makes a mask that leaves the first key visible.

    With `blind_row`, the first query sees no key at all.
    """

    def make(slot: Slot) -> Array:
        draw, count, dtype = slot.draw(shape), math.prod(shape), slot.dtype
        barred = draw.one_in(3, count).reshape(shape)
        barred[..., 0] = False
        if blind_row:
            barred[..., 0, :] = True
        if dtype is BOOL:
            return ~barred
        if dtype.is_integer:
            return as_dtype(draw.integers(max(dtype.min, -3), 3, count).reshape(shape), dtype)
        return as_dtype(np.where(barred, -np.inf, draw.uniform(-2, 2, count).reshape(shape)), dtype)

    return Computed(make)


def _heads(
    heads: int = _HEADS,
    shared: int = _HEADS,
    queries: int = _QUERIES,
    keys: int = _KEYS,
    size: int = _SIZE,
    batch: int = _BATCH,
) -> list[Operand]:
    """Makes Q, K and V. Only V takes the classes of values, since the result is linear in it."""
    return [
        moderate((batch, heads, queries, size), 2),
        moderate((batch, shared, keys, size), 2),
        Data((batch, shared, keys, _VALUE_SIZE)),
    ]


def _packed(heads: int, shared: int) -> list[Operand]:
    return [
        moderate((_BATCH, _QUERIES, heads * _SIZE), 2),
        moderate((_BATCH, _KEYS, shared * _SIZE), 2),
        Data((_BATCH, _KEYS, shared * _VALUE_SIZE)),
    ]


def _form(name: str, *inputs: Operand | None, scale: float | None = _SCALE, **keywords: Any) -> Form:
    return Form(name, *inputs, scale=scale, **keywords)


@recipe("Attention", Work.COMPUTES)
def attention(op: Op) -> Forms:
    """The mask's type gets the forms with masks; the rest go where V is like Q."""
    mask_type = op.input_type(3).dtype
    is_plain = op.input_type(2).dtype is op.dtype and mask_type is op.dtype
    yield _form("main", *_heads(), _mask(_QUERIES, _KEYS), values=() if is_plain else ["ordinary"])
    yield _form("mask-per-head", *_heads(), _mask(_BATCH, _HEADS, _QUERIES, _KEYS))
    if mask_type is BOOL or is_plain:
        yield from _masked()
    if is_plain:
        yield from _unmasked(op)


def _masked() -> Forms:
    qkv, mask = _heads(), _mask(_QUERIES, _KEYS)
    past = Data((_BATCH, _HEADS, _PAST, _SIZE), low=-2, high=2), Data((_BATCH, _HEADS, _PAST, _VALUE_SIZE))
    yield _form("mask-per-batch", *qkv, _mask(_BATCH, 1, _QUERIES, _KEYS))
    yield _form("mask-causal", *qkv, mask, is_causal=1)
    yield _form("mask-past", *qkv, _mask(_QUERIES, _PAST + _KEYS), *past, outputs=3)
    yield _form("mask-softcap", *qkv, mask, softcap=0.75)
    yield _form("short-mask", *qkv, _mask(_QUERIES, _KEYS - 2), since=24)
    blind = _mask(_QUERIES, _KEYS, blind_row=True)
    yield _form("blind-row", *qkv, blind)
    yield _form("blind-row-weights", *qkv, blind, outputs=_WITH_SCORES, qk_matmul_output_mode=3)
    for mode in range(4):
        yield _form(
            f"scores-{mode}",
            *qkv,
            mask,
            outputs=_WITH_SCORES,
            softcap=1.5,
            qk_matmul_output_mode=mode or None,
        )


def _unmasked(op: Op) -> Forms:
    q, k, v = qkv = _heads()
    past = moderate((_BATCH, _HEADS, _PAST, _SIZE), 2), Data((_BATCH, _HEADS, _PAST, _VALUE_SIZE))
    yield _form("default-scale", *qkv, scale=None)
    yield _form("scale", *qkv, scale=0.3)
    yield _form(
        "large-scores", moderate((1, 1, 5, 1), 16), moderate((1, 1, 5, 1), 60), Data((1, 1, 5, 7)), scale=1.0
    )
    yield _form("queries", Data((_BATCH, _HEADS, 9, _SIZE)), k, v, values=["special", "zeros"])
    yield _form("grouped", *_heads(heads=4))
    yield _form("one-key-head", *_heads(heads=3, shared=1))
    yield _form("packed", *_packed(2, 2), q_num_heads=2, kv_num_heads=2)
    yield _form("packed-grouped-past", *_packed(4, 2), None, *past, outputs=3, q_num_heads=4, kv_num_heads=2)
    yield _form("causal", *qkv, is_causal=1)
    yield _form("causal-more-queries", *_heads(queries=7), is_causal=1)
    yield _form("causal-past", *_heads(keys=_QUERIES), None, *past, outputs=3, is_causal=1)
    yield _form("decode", *_heads(queries=1, keys=1), None, *past, outputs=3, is_causal=1)
    yield _form("past", q, k, v, None, *past, outputs=3, values=["mixed", "special"])
    yield _form("long", *_heads(1, 1, queries=2, keys=67, size=17, batch=1))
    yield _form("empty-batch", *_heads(batch=0))
    yield _form("empty-queries", *_heads(queries=0))
    for precision in (FLOAT16, BFLOAT16, FLOAT32, FLOAT64):
        if precision is not op.dtype:
            yield _form(f"softmax-{precision}", *qkv, softmax_precision=precision.code)
    yield _form("lengths", *qkv, nonpad_kv_seqlen=Given([5, 3], fed=True))
    yield _form("lengths-causal", *qkv, nonpad_kv_seqlen=Given([4, 2], fed=True), is_causal=1)
    yield _form("window", *qkv, left_window_size=1, right_window_size=2)
    yield _form("window-causal-past", *qkv, None, *past, outputs=3, left_window_size=2, is_causal=1)
    yield _form("window-lengths", *qkv, nonpad_kv_seqlen=Given([5, 4], fed=True), right_window_size=0)


@recipe("RotaryEmbedding", Work.COMPUTES)
def rotary_embedding(op: Op) -> Forms:
    def looked_up(half: int, tokens: int = 3) -> list[Operand]:
        return [moderate((7, half)), moderate((7, half)), Indices((2, tokens), 7)]

    x = Data((2, 3, 3, 6))
    yield Form("main", x, *looked_up(3))
    yield Form("interleaved", x, *looked_up(3), interleaved=1)
    yield Form("partial", x, *looked_up(2), rotary_embedding_dim=4, values=["mixed", "special"])
    yield Form("partial-interleaved", x, *looked_up(2), rotary_embedding_dim=4, interleaved=1)
    yield Form("packed", Data((2, 3, 18)), *looked_up(3), num_heads=3)
    yield Form("no-positions", x, moderate((2, 3, 3)), moderate((2, 3, 3)))
    yield Form("long", Data((2, 1, 3, 74)), *looked_up(37))
    yield Form("long-interleaved", Data((2, 1, 3, 74)), *looked_up(37), interleaved=1)
    yield Form("one-pair", Data((2, 1, 1, 2)), *looked_up(1, tokens=1))
    yield Form("empty", Data((2, 3, 0, 6)), *looked_up(3, tokens=0))


_GROUPS = {"equal": (2, 2), "grouped": (4, 2), "shared": (3, 1), "single": (1, 1)}
_LENGTHS = {"more-keys": (3, 5), "square": (4, 4), "more-queries": (5, 3), "one-query": (1, 4)}


@choices(
    "Attention",
    lambda op, mask: mask or op.input_type(3).dtype is op.dtype,
    lambda op, cache: cache != "lengths" or op.version >= 24,
    lambda op, mask: mask != "short" or op.version >= 24,
    lambda mask, cache: mask != "short" or cache != "lengths",
    lambda is_causal, right_window_size: not is_causal or right_window_size is None,
    lambda scores, softcap: scores != 1 or softcap,
    partners=lambda op: op.input_type(2).dtype is op.dtype and op.input_type(3).dtype in (op.dtype, BOOL),
    is_rich=True,
    packed=FLAG,
    heads=tuple(_GROUPS),
    tokens=tuple(_LENGTHS),
    batch=(2, 1),
    same_size=FLAG,
    mask=(None, "matrix", "heads", "batches", "full", Isolated("keys"), Isolated("short")),
    cache=(None, "past", "lengths"),
    is_causal=SWITCH,
    scale=(None, 0.0625, 1.0),
    softcap=(None, 1.0),
    scores=(None, 0, 1, 2, 3),
    softmax_precision=(None, FLOAT32.code, Isolated(FLOAT64.code)),
    left_window_size=(None, 1),
    right_window_size=(None, 1),
)
def any_attention(
    op: Op,
    packed: bool,
    heads: str,
    tokens: str,
    batch: int,
    same_size: bool,
    mask: str | None,
    cache: str | None,
    scores: int | None,
    **keywords: Any,
) -> Form:
    (q_heads, kv_heads), (queries, keys) = _GROUPS[heads], _LENGTHS[tokens]
    has_past, width = cache == "past", _SIZE if same_size else 3
    total = keys + _PAST * has_past

    def shape(count: int, length: int, size: int) -> Shape:
        return (batch, length, count * size) if packed else (batch, count, length, size)

    masks = {
        "matrix": (queries, total),
        "heads": (q_heads, queries, total),
        "batches": (batch, 1, queries, total),
        "full": (batch, q_heads, queries, total),
        "keys": (batch, 1, 1, total),
        "short": (queries, total - 1),
    }
    if packed:
        keywords |= {"q_num_heads": q_heads, "kv_num_heads": kv_heads}
    if has_past:
        keywords["past_key"] = moderate((batch, kv_heads, _PAST, _SIZE), 2)
        keywords["past_value"] = Data((batch, kv_heads, _PAST, width))
    return chosen(
        moderate(shape(q_heads, queries, _SIZE), 2),
        moderate(shape(kv_heads, keys, _SIZE), 2),
        Data(shape(kv_heads, keys, width)),
        attn_mask=_mask(*masks[mask]) if mask else None,
        nonpad_kv_seqlen=Given([keys - 1, keys][:batch], fed=True) if cache == "lengths" else None,
        outputs=1 + 2 * has_past if scores is None else (True, has_past, has_past, True),
        qk_matmul_output_mode=scores or None,
        **keywords,
    )


@choices(
    "RotaryEmbedding",
    packed=FLAG,
    interleaved=SWITCH,
    rotary_embedding_dim=(None, 2, 4, 8),
    positions=FLAG,
    batch=(2, 1),
    heads=(3, 1, 2),
    tokens=(2, 1, 5),
)
def any_rotary_embedding(
    op: Op, packed: bool, positions: bool, batch: int, heads: int, tokens: int, **attributes: Any
) -> Form:
    half = (attributes["rotary_embedding_dim"] or 8) // 2
    cache = moderate((7, half) if positions else (batch, tokens, half))
    x = Data((batch, tokens, heads * 8) if packed else (batch, heads, tokens, 8))
    return chosen(
        x,
        cache,
        cache,
        position_ids=Indices((batch, tokens), 7) if positions else None,
        num_heads=heads if packed else None,
        **attributes,
    )
