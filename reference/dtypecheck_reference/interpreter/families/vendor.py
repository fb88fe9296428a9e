"""Registers onnxruntime's own operators, each of which is evaluated by its definition."""

from __future__ import annotations

from dataclasses import replace
from operator import itemgetter
from typing import Any

import numpy as np

from ...allowed import Allowance, carry
from ...domains import MICROSOFT, full_name
from ...graphs.loading import Node
from ...vendor.declaring import definitions
from ..evaluation import Scope
from ..operators import Family
from ..vendor_calls import by_definition

_DEFINED = "the errors of the standard operators that define it"
_WEIGHTS_AT_ONCE = 2**20


def defined(*inputs: Allowance | None, node: Node, scope: Scope, **_: Any) -> tuple[Allowance | None, ...]:
    return tuple(by_definition(node, inputs, scope.bounded))


def matmul_nbits(a: Allowance, *weights: Allowance | None, node: Node, scope: Scope, **_: Any) -> Any:
    """Large weights are unpacked some columns at a time, since they then take many times their size."""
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


def _by_column(weights: np.ndarray, columns: int) -> np.ndarray:
    """Older models keep their scales and zero points flat."""
    return weights if len(weights) == columns else weights.reshape(columns, -1)


for _name, _definition in definitions().items():
    Family(_definition.family).operator(
        full_name(MICROSOFT, _name), _DEFINED, unspecified=_definition.unspecified
    )(matmul_nbits if _name == "MatMulNBits" else defined)
