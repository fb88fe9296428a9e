"""Gives the sizes of normalisations, attention and recurrent layers.

Each optional input has a large effect.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..recipes.forms import Form, Forms, Op
from ..recipes.operands import Computed, Operand
from .declaring import COLUMNS, MODEST, SLOW, Shape, along, padded, scalable
from .operands import Levels, PeriodicData, Scores, SmallFactors, SpreadIndices, Terms

_GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
_EPSILON = 2.0**-12  # not a subnormal of float16
_TOKENS = {"transformer": {"outer": 16, "length": 768}}


def _spread(shape: Shape, axes: Sequence[int]) -> Terms:
    return Terms(shape, tuple(axes), 4, balanced=True)


@scalable("BatchNormalization", since=9, is_tight=True)
def batch_normalization(op: Op, batch: int = 2, channels: int = 3, pixels: int = 4, rank: int = 3) -> Forms:
    shape, each = padded((batch, channels, pixels), rank, 2), SmallFactors((channels,))
    statistics = each, each, each, SmallFactors((channels,), 4, positive=True)
    yield Form("main", SmallFactors(shape, 4), *statistics)
    x = _spread(shape, (0, *range(2, len(shape))))
    yield Form("training", x, *statistics, training_mode=1, momentum=0.5, epsilon=_EPSILON, outputs=3)


@scalable("InstanceNormalization GroupNormalization", is_tight=True)
def instance_normalization(
    op: Op, batch: int = 2, channels: int = 2, pixels: int = 5, rank: int = 3
) -> Forms:
    shape, each = padded((batch, channels, pixels), rank, 2), SmallFactors((channels,))
    groups = channels if op.name == "GroupNormalization" else None
    yield Form("main", _spread(shape, range(2, len(shape))), each, each, num_groups=groups, epsilon=_EPSILON)
    yield Form("one-group", _spread(shape, range(1, len(shape))), each, each, num_groups=1, epsilon=_EPSILON)


@scalable("LayerNormalization RMSNormalization", layers=_TOKENS, is_tight=True)
def layer_normalization(op: Op, outer: int = 3, length: int = 5, rank: int = 2) -> Forms:
    shape, axis = padded((outer, length), rank), rank // 2
    has_bias = op.name == "LayerNormalization"
    x, weights = _spread(shape, range(axis, rank)), [SmallFactors(shape[axis:])] * (1 + has_bias)
    yield Form("main", x, *weights, axis=axis, outputs=3 if has_bias else 1)
    yield Form("dense", PeriodicData(shape), *weights, axis=axis, epsilon=4, values=["ordinary"])


@scalable("LpNormalization MeanVarianceNormalization", shapes=COLUMNS, is_tight=True)
def along_an_axis(op: Op, outer: int = 3, length: int = 5, inner: int = 1, rank: int = 2) -> Forms:
    shape, axis = along(outer, length, inner, rank)
    x = _spread(shape, (axis,))
    yield Form("main", x, axis=axis) if op.name == "LpNormalization" else Form("main", x, axes=[axis])
    yield Form("p-1", x, axis=axis, p=1)


@scalable("LRN", tried={"size": (67, 9)}, is_tight=True)
def lrn(op: Op, batch: int = 1, channels: int = 4, pixels: int = 3, size: int = 3) -> Forms:
    shape = (batch, max(channels, size), 2, pixels)
    x = SmallFactors(shape) if size < 9 else Terms(shape, (1,))
    yield Form("main", x, size=size, alpha=size, beta=0.5, bias=2)


@scalable(
    "Attention",
    tried={"batch": (259, 16), "heads": (259, 16), "size": MODEST, "value_size": MODEST},
    shapes={"all": {"heads": 4, "queries": 67, "keys": 131, "size": 16, "value_size": 16}},
    layers={"decoder": {"heads": 8, "queries": 1, "keys": 259, "size": 64, "value_size": 64}},
    is_tight=True,
)
def attention(
    op: Op,
    batch: int = 1,
    heads: int = 2,
    queries: int = 3,
    keys: int = 4,
    size: int = 4,
    value_size: int = 3,
) -> Forms:
    def qkv(shared: int = heads, keys: int = keys) -> list[Operand]:
        return [
            Terms((batch, heads, queries, size), unit=0.5),
            SmallFactors((batch, shared, keys, size)),
            SmallFactors((batch, shared, keys, value_size)),
        ]

    yield Form("main", *qkv(), Scores((queries, keys)), scale=0.25)
    yield Form("causal", *qkv(shared=1), scale=0.25, is_causal=1)
    past = qkv(keys=keys + 1)[1:]
    yield Form("past", *qkv(keys=2), Scores((queries, keys + 3)), *past, scale=0.25, outputs=3)


@scalable(
    "RotaryEmbedding",
    far="positions",
    tried={"pairs": MODEST},
    shapes={"all": {"heads": 8, "tokens": 67, "pairs": 64}},
    is_tight=True,
)
def rotary_embedding(
    op: Op, batch: int = 2, heads: int = 2, tokens: int = 3, pairs: int = 2, positions: int = 5
) -> Forms:
    positions = max(positions, tokens)
    x, table = SmallFactors((batch, heads, tokens, 2 * pairs)), SmallFactors((positions, pairs), 0.5)
    places = SpreadIndices((batch, tokens), positions, 1)
    yield Form("main", x, table, table, places)
    yield Form("interleaved", x, table, table, places, interleaved=1)


@scalable(
    "LinearAttention",
    tried={"tokens": SLOW[:1], "size": (259,), "value_size": MODEST, "heads": (259,), "batch": (259,)},
    is_tight=True,
)
def linear_attention(
    op: Op, batch: int = 1, heads: int = 2, tokens: int = 2, size: int = 4, value_size: int = 3
) -> Forms:
    steps = (batch, tokens)

    def sparse(unit: float) -> Computed:
        terms = Terms((*steps, heads, size), unit=unit)
        return Computed(lambda slot: terms.make(slot).reshape(*steps, -1))

    values, past = (
        SmallFactors((*steps, heads * value_size), 2),
        SmallFactors((batch, heads, size, value_size)),
    )
    gates = (
        SmallFactors((*steps, heads), -1, positive=True),
        SmallFactors((*steps, heads), 0.25, positive=True),
    )
    counts: dict[str, Any] = {"q_num_heads": heads, "kv_num_heads": heads}
    yield Form("main", sparse(1), sparse(0.125), values, past, *gates, scale=0.5, outputs=2, **counts)


@scalable(
    "RNN GRU LSTM",
    since=7,
    tried={"steps": (35, 9, 259), "size": (131, 64, 259), "batch": (1031, 64, 259)},
    layers={"speech": {"batch": 4, "width": 80, "size": 128, "steps": 3}},
    is_tight=True,
)
def recurrent(op: Op, steps: int = 1, batch: int = 5, width: int = 2, size: int = 3) -> Forms:
    """A state has a small weight in the next, so that errors die away."""

    def form(name: str, sides: int = 1, lengths: Operand | None = None, **keywords: Any) -> Form:
        rows, state, is_lstm = _GATES[op.name] * size, (sides, batch, size), op.name == "LSTM"
        weights = (
            Terms((sides, rows, width), unit=0.25),
            Terms((sides, rows, size), unit=0.125 if steps == 1 else 0.0625),
        )
        cell = (
            [SmallFactors(state), SmallFactors((sides, 3 * size), 0.5 if steps == 1 else 0.125)]
            if is_lstm
            else []
        )
        inputs = (
            SmallFactors((steps, batch, width)),
            *weights,
            SmallFactors((sides, 2 * rows), 0.25),
            lengths,
            SmallFactors(state),
            *cell,
        )
        return Form(name, *inputs, outputs=2 + is_lstm, hidden_size=size, **keywords)

    yield form("main")
    yield form("bidirectional", 2, Levels((batch,), max(steps - 2, 1), steps), direction="bidirectional")
    yield form("linear-before-reset", linear_before_reset=1)
