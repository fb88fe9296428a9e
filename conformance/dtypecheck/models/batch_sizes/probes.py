"""Makes operands whose elements all differ, on which a node that mixes rows cannot go unseen.

A model's own values may hide that, for instance where an activation has made them all zero.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from dtypecheck_reference.dtypes import BOOL, Array, dtype_of
from dtypecheck_reference.graphs.loading import Node

from ..structure.axes import row_shape
from ..structure.foreign import ForeignNode
from .growth import FACTOR, RowLayout

_PRIME = 8191
_SHRINKING = 8  # The scales of two parts of a batch differ by this factor.


def probes(
    node: Node, values: Mapping[str, Any], layouts: Mapping[str, RowLayout], scale: float = 2
) -> dict[str, Array]:
    """Gives stand-ins for the operands in `layouts`, except integers that may be indices or lengths."""
    data = () if isinstance(node, ForeignNode) else node.inputs[: None if node.op == "Concat" else 1]
    found = {}
    for seed, (name, layout) in enumerate(layouts.items()):
        tensor, dtype = values[name], dtype_of(values[name])
        is_whole = name in data and (dtype is BOOL or (dtype.is_integer and dtype.bits >= 8))
        if not (tensor.size and (dtype.has_infinity or is_whole)):
            continue
        steps = np.arange(tensor.size, dtype=np.int64).reshape(tensor.shape) + 31 * seed + 17
        noise = (steps % _PRIME) ** 3 % _PRIME + steps // _PRIME
        if is_whole:
            found[name] = (noise % 2 if dtype is BOOL else 1 + noise % 113).astype(tensor.dtype)
            continue
        extent = tensor.shape[layout.axis]
        part = np.arange(extent, dtype=np.int64) * layout.lead * FACTOR // extent % FACTOR
        scales = (scale / _SHRINKING**part).reshape(row_shape(layout.axis, tensor.ndim))
        found[name] = ((noise % _PRIME / _PRIME - 0.4) * scales).astype(tensor.dtype)
    return found
