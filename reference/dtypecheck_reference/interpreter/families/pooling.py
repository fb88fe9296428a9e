from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from ...allowed import Allowance, Reason
from ...allowed.rounding import greater, widened
from ...dtypes import Array
from ...model import Node
from ..operators import operator
from ..ordering import selected
from ..windows import Windows


@operator("MaxPool", unspecified="NaN; the sign of a zero; a window of padding alone; the index of a tie")
def max_pool(x: Allowance, *, node: Node, storage_order: int = 0, **geometry: Any) -> tuple[Allowance, ...]:
    windows = Windows.over(x.shape[2:], **geometry)

    def largest(values: Array) -> Array:
        lowest = -np.inf if values.dtype.kind == "f" else np.iinfo(values.dtype).min
        return functools.reduce(greater, (tap for _, tap in windows.taps(values, lowest)))

    only_padding = largest(np.ones(x.shape[2:], np.uint8)) == 0
    y = selected(largest, x, reasons=largest).unspecified(only_padding, Reason.EMPTY_REDUCTION)
    if len(node.outputs) == 1:
        return (y,)
    return y, _indices_of(y, x, windows, storage_order)


def _indices_of(y: Allowance, x: Allowance, windows: Windows, storage_order: int) -> Allowance:
    spatial = x.shape[2:]
    within = np.arange(math.prod(spatial), dtype=np.int64).reshape(
        spatial, order="F" if storage_order else "C"
    )
    planes = np.arange(math.prod(x.shape[:2]), dtype=np.int64).reshape(x.shape[:2] + (1,) * len(spatial))
    positions = windows.stacked(planes * within.size + within, -1)
    seen, best = windows.stacked(widened(x.value)), widened(y.value)
    winners = (positions >= 0) & ((seen == best) | (seen != seen))
    result = Allowance(
        np.take_along_axis(positions, winners.argmax(axis=0)[np.newaxis], 0)[0], reason=y.reason
    )
    rivals = (positions >= 0) & (windows.stacked(x.flushable().spans[-1].high) >= y.spans[-1].low)
    return result.unspecified(rivals.sum(axis=0, dtype=np.int64) > 1, Reason.TIE)
