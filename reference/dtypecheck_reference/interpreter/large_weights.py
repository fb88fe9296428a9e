"""Evaluates the vendor's operators on block weights that are too large to go through a definition at once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any

import numpy as np

from ..allowed import Allowance, Real, carry
from ..allowed.reduced_precision import computed_in
from ..dtypes import UINT8
from ..graphs.loading import Node
from ..graphs.vendor_bodies import vendor_body
from .declared import covering
from .evaluation import Scope
from .formulas.block_weights import MANY_WEIGHTS, BlockWeights
from .vendor_calls import by_definition, defined

_MANY_WEIGHTS, _WEIGHTS_AT_ONCE = 2**16, 2**20


def matmul_nbits(a: Allowance, *weights: Allowance | None, node: Node, scope: Scope, **_: Any) -> Any:
    """Large weights are unpacked some columns at a time, since they then take many times their size."""
    if plain := _plain_weights(node, a, weights):
        y = plain.multiplied(Real.of(a, bounded=scope.bounded)).allowance().maybe_unrounded()
        if (bias := (*weights, None, None, None)[4]) is None:
            return y
        total = Real.of(y, bounded=scope.bounded) + Real.of(bias, bounded=scope.bounded)
        return total.allowance(defines_nan=True).maybe_unrounded()
    columns, step = node.attributes["N"], max(1, _WEIGHTS_AT_ONCE // max(node.attributes["K"], 1))
    groups = (*weights, None, None)[3]
    if columns <= step or not all(
        x.value.size and not x.value.size % columns for x in weights if x and x is not groups
    ):
        return defined(a, *weights, node=node, scope=scope)

    def some_columns(start: int) -> Allowance:
        rows = itemgetter(slice(start, start + step))
        parts = [
            x if x is None or x is groups else carry(lambda part: rows(_by_column(part, columns)), x)
            for x in weights
        ]
        narrow = replace(node, attributes={**node.attributes, "N": min(step, columns - start)})
        (result,) = by_definition(narrow, [a, *parts], scope.bounded)
        assert result
        return result

    return carry(lambda *parts: np.concatenate(parts, -1), *map(some_columns, range(0, columns, step)))


def _plain_weights(node: Node, a: Allowance, operands: Sequence[Allowance | None]) -> BlockWeights | None:
    """Returns large weights of the usual kind, which need not go through the definition step by step."""
    packed, scales, zero_points, groups, bias = (*operands, None, None, None)[:5]
    columns, depth, block_size, bits = (node.attributes[name] for name in ("N", "K", "block_size", "bits"))
    if not (packed and scales) or groups or columns * depth < MANY_WEIGHTS or not a.value.size:
        return None
    # This also refuses what the definition refuses.
    body = vendor_body(node, tuple((x.dtype, x.shape) if x else None for x in (a, *operands)))
    if computed_in(a.dtype) is not a.dtype or any(map(covering, body.graph.nodes)):
        return None
    blocks = -(-depth // block_size)
    widths = (
        (packed, blocks * block_size * bits // 8),
        (scales, blocks),
        (zero_points, -(-blocks * bits // 8)),
    )
    if not all(x.is_exact and x.value.size == columns * width for x, width in widths if x):
        return None
    if (zero_points and zero_points.dtype is not UINT8) or (bias and bias.readings):
        return None
    points = zero_points.value.reshape(columns, -1) if zero_points else None
    weights = BlockWeights(packed.value.reshape(columns, -1), scales.value.reshape(columns, -1), points, bits)
    return None if weights.may_overflow else weights


def gather_block_quantized(
    data: Allowance, indices: Allowance, *per_block: Allowance | None, node: Node, scope: Scope, **_: Any
) -> Any:
    """Only the rows that are gathered from a large table go through the definition."""
    rank, along = data.value.ndim, node.attributes["gather_axis"]
    tables = [data, *filter(None, per_block)]
    is_by_rows = rank > 1 and along in (0, -rank) and node.attributes["quantize_axis"] not in (0, -rank)
    is_plain = indices.is_exact and all(x.is_exact and x.shape[:1] == data.shape[:1] for x in tables)
    if data.value.size < MANY_WEIGHTS or not (is_by_rows and is_plain):
        return defined(data, indices, *per_block, node=node, scope=scope)
    length, wide = data.shape[0], indices.value.astype(np.int64)
    rows = np.union1d(wide % length, [0])
    places = np.where((wide >= -length) & (wide < length), np.searchsorted(rows, wide % length), len(rows))
    short, *others = (x and Allowance(x.value[rows]) for x in (data, *per_block))
    return defined(short, Allowance(places.astype(indices.value.dtype)), *others, node=node, scope=scope)


def _by_column(weights: np.ndarray, columns: int) -> np.ndarray:
    """Older models keep their scales and zero points flat."""
    return weights if len(weights) == columns else weights.reshape(columns, -1)
