"""Gives every form of an image operator's recipe many channels, which runtimes move to a blocked layout."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from dtypecheck_reference.dtypes import FLOAT32

from ..recipes.calls import Call, calls_of
from ..recipes.forms import Op
from ..recipes.operands import Data, Given, Operand

_BLOCK = 16
_OPS = ("Conv", "ConvTranspose", "MaxPool", "AveragePool", "LpPool", "Resize")
_SIZES = 3  # the position of that input of Resize


def with_many_channels(op: Op) -> Iterator[Call]:
    is_blocked = op.name in _OPS and op.dtype is FLOAT32
    for call in calls_of(op) if is_blocked else ():
        x = call.inputs[0]
        if type(x) is Data and len(x.shape) == 4 and all(x.shape) and x.shape[1] < _BLOCK:
            grow = _convolution if "Conv" in op.name else _resizing if op.name == "Resize" else _pool
            if grown := grow(call, x):
                yield grown


def _times_block(operand: Data, *axes: int) -> Data:
    return replace(
        operand, shape=tuple(n * _BLOCK if axis in axes else n for axis, n in enumerate(operand.shape))
    )


def _pool(call: Call, x: Data) -> Call:
    return replace(call, inputs=[_times_block(x, 1), *call.inputs[1:]])


def _convolution(call: Call, x: Data) -> Call | None:
    """Multiplies the channels of a convolution. A depthwise one stays so, and gets more groups."""
    weights = [operand for operand in call.inputs[1:] if operand]
    if not all(type(operand) is Data for operand in weights):
        return None
    w, *bias = (operand for operand in weights if isinstance(operand, Data))
    group = call.attributes.get("group", 1)
    is_depthwise = group == x.shape[1] > 1
    inputs: list[Operand | None] = [
        _times_block(x, 1),
        _times_block(w, 0) if is_depthwise else _times_block(w, 0, 1),
    ]
    inputs += [_times_block(operand, 0) for operand in bias]
    return replace(
        call, inputs=inputs, attributes=call.attributes | ({"group": group * _BLOCK} if is_depthwise else {})
    )


def _resizing(call: Call, x: Data) -> Call | None:
    """Multiplies the channels of a Resize, if it plainly leaves their number as it is."""
    target = call.inputs[-1]
    if not isinstance(target, Given) or {"axes", "keep_aspect_ratio_policy"} & call.attributes.keys():
        return None
    numbers, has_sizes = list(target.content), len(call.inputs) > _SIZES
    if len(numbers) != 4 or numbers[1] != (x.shape[1] if has_sizes else 1):
        return None
    numbers[1] *= _BLOCK if has_sizes else 1
    return replace(call, inputs=[_times_block(x, 1), *call.inputs[1:-1], replace(target, content=numbers)])
