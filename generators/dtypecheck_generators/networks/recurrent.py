"""Defines the recurrent networks."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..patterns.formulas import Term
from .activations import layer_norm, relu, sigmoid
from .declaring import Outputs, network
from .network import Network
from .shapes import extent, reshaped, shape_of, split
from .styles import Tool
from .transformers import embedded, token_ids
from .weights import bias, convolution, dense, linear, stored

_HIDDEN = 16
_GATES = {"LSTM": 4, "GRU": 3}


@network(batch=(2, 3), tokens=(5, 3))
def lstm(g: Network) -> Outputs:
    """It tags tokens with two layers, of which the first reads in both directions."""

    def zeros(x: Term, directions: int) -> list[Term]:
        shape = shape_of(g, directions, extent(g, x, 1, "batch"), _HIDDEN)
        if g.tool is Tool.TORCHSCRIPT:
            return [g.Expand(g.number(0.0), shape) for _ in range(2)]
        return [g.ConstantOfShape(shape, value=np.zeros(1, g.dtype.numpy))] * 2

    x = g.Transpose(embedded(g, token_ids(g), width=_HIDDEN), perm=[1, 0, 2])
    both, *_ = _layer(g, "LSTM", x, _HIDDEN, zeros(x, 2), 2, direction="bidirectional")
    x = g.block(g.Reshape(g.Transpose(both, perm=[0, 2, 1, 3]), shape=[0, 0, -1]))
    steps, hidden, cell = _layer(g, "LSTM", x, 2 * _HIDDEN, zeros(x, 1))
    x = g.block(g.Transpose(g.Squeeze(steps, axes=[1]), perm=[1, 0, 2]))
    return {"tags": linear(g, layer_norm(g, x, _HIDDEN), _HIDDEN, 9), "hidden": hidden, "cell": cell}


@network(batch=(1, 2), frames=(12, 7))
def gru(g: Network) -> Outputs:
    """It reads frames of sound, and takes its state from the call before."""
    if g.tool is Tool.TF2ONNX:
        x = g.Transpose(g.fed("frames", "batch", "frames", 8), perm=[0, 2, 1])
    else:
        x = g.fed("frames", "batch", 8, "frames")
    x = g.block(relu(g, convolution(g, x, (_HIDDEN, 8, 3), 1.4, strides=[2], pads=[1, 1])))
    x, state = g.Transpose(x, perm=[2, 0, 1]), g.fed("state", 1, "batch", _HIDDEN)
    steps, state = _layer(g, "GRU", x, _HIDDEN, [state], linear_before_reset=1)
    x = g.block(g.Transpose(g.Squeeze(steps, axes=[1]) + x, perm=[1, 0, 2]))
    logits = linear(g, x, _HIDDEN, 12)
    return {"logits": logits, "log_shares": g.LogSoftmax(logits, axis=2), "next_state": state}


@network(batch=(2, 1))
def unrolled(g: Network) -> Outputs:
    """It spells out three steps of an LSTM cell, which share their weights."""
    frames = g.fed("frames", "batch", 3, _HIDDEN)
    hidden, cell = (g.fed(name, "batch", _HIDDEN) for name in ("hidden", "cell"))
    inputs = linear(g, frames, _HIDDEN, 4 * _HIDDEN)
    weights, steps = stored(g, _HIDDEN, 4 * _HIDDEN, terms=_HIDDEN), []
    for step in range(3):
        gates = g.Gather(inputs, g.setting(step), axis=1) + hidden @ weights
        admit, forget, new, emit = split(g, gates, [_HIDDEN] * 4, 1)
        cell = sigmoid(g, forget) * cell + sigmoid(g, admit) * g.Tanh(new)
        hidden = g.block(sigmoid(g, emit) * g.Tanh(cell))
        steps.append(g.Unsqueeze(hidden, axes=[1]))
    x = g.Concat(*steps, axis=1)
    flat = layer_norm(g, reshaped(g, x, extent(g, x, 0, "batch"), 3 * _HIDDEN), 3 * _HIDDEN)
    return {"forecast": dense(g, flat, 3 * _HIDDEN, 12), "steps": x, "next_cell": cell}


def _layer(
    g: Network, op: str, x: Term, width: int, states: list[Term], directions: int = 1, **attributes: Any
) -> list[Term]:
    rows = _GATES[op] * _HIDDEN
    weights = [stored(g, directions, rows, terms, terms=terms) for terms in (width, _HIDDEN)]
    inputs = x, *weights, bias(g, directions, 2 * rows), None, *states
    return g.several(1 + len(states), op, *inputs, hidden_size=_HIDDEN, **attributes)
