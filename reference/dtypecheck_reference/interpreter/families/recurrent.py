"""RNN, GRU and LSTM: one loop over time, and a cell for each."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ...allowed import Real, Reason
from ...dtypes import Array
from ...errors import InvalidInput, InvalidModel
from ...limits import checked_shape
from ..branches import if_above, if_below
from ..operators import FORMULA, operator
from ..picking import where
from . import activations as functions

Activation = Callable[[Real], Real]
States = tuple[Real, ...]

_ACCURACY = f"{FORMULA} through time, each gate a sum in any order"
_UNSPECIFIED = (
    "Y past a sequence's end; the state after an empty sequence; Affine and ScaledTanh without parameters; "
    "a list of parameters with entries for activations that take none"
)
_BACKWARDS = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}

# Each with the defaults of the parameters that it takes.
_ACTIVATIONS: dict[str, tuple[Callable[..., Real], dict[str, float]]] = {
    "relu": (functions.rectified, {}),
    "tanh": (functions.tanh, {}),
    "sigmoid": (functions.sigmoid, {}),
    "softsign": (functions.softsign, {}),
    "softplus": (functions.softplus, {}),
    "leakyrelu": (functions.leaky_relu, {"alpha": float(np.float32(0.01))}),
    "thresholdedrelu": (lambda x, alpha: if_below(x, alpha, 0.0, x), {"alpha": 1.0}),
    "elu": (functions.elu, {"alpha": 1.0}),
    "hardsigmoid": (functions.hard_sigmoid, {"alpha": float(np.float32(0.2)), "beta": 0.5}),
    "affine": (lambda x, alpha, beta: x * alpha + beta, {"alpha": 1.0, "beta": 0.0}),
    "scaledtanh": (lambda x, alpha, beta: functions.tanh(x * beta) * alpha, {"alpha": 1.0, "beta": 1.0}),
}
_NO_OPERATOR = ("affine", "scaledtanh")  # so the spec gives them no defaults


@dataclass(frozen=True)
class _Direction:
    """One direction's weights, with the gates on the first axis."""

    index: int
    w: Real
    r: Real
    w_bias: Real
    r_bias: Real
    activations: Sequence[Activation]

    def gate(self, number: int, x: Real, h: Real) -> Real:
        return _affine([x, h], [self.w, self.r, self.w_bias, self.r_bias], number)


@operator("RNN", _ACCURACY, since=7, unspecified=_UNSPECIFIED)
def rnn(
    x: Real,
    w: Real,
    r: Real,
    b: Real | None = None,
    lengths: Array | None = None,
    initial: Real | None = None,
    **options: Any,
) -> States:
    def cell(layer: _Direction, x: Real, h: Real) -> States:
        return (layer.activations[0](layer.gate(0, x, h)),)

    return _unrolled(cell, 1, ["Tanh"], x, w, r, b, lengths, [initial], **options)


@operator("GRU", _ACCURACY, since=7, unspecified="as RNN")
def gru(
    x: Real,
    w: Real,
    r: Real,
    b: Real | None = None,
    lengths: Array | None = None,
    initial: Real | None = None,
    *,
    linear_before_reset: int,
    **options: Any,
) -> States:
    def cell(layer: _Direction, x: Real, h: Real) -> States:
        f, g = layer.activations
        update, reset = f(layer.gate(0, x, h)), f(layer.gate(1, x, h))
        if linear_before_reset:
            recalled = reset * _affine([h], [layer.r, layer.r_bias], 2)
            total = _affine([x], [layer.w, layer.w_bias], 2).accumulated(recalled, x.shape[1] + 1)
        else:
            total = layer.gate(2, x, reset * h)
        return ((1 - update) * g(total) + update * h,)

    return _unrolled(cell, 3, ["Sigmoid", "Tanh"], x, w, r, b, lengths, [initial], **options)


@operator("LSTM", _ACCURACY, since=7, unspecified="as RNN; input_forget, for which no equation is given")
def lstm(
    x: Real,
    w: Real,
    r: Real,
    b: Real | None = None,
    lengths: Array | None = None,
    initial_h: Real | None = None,
    initial_c: Real | None = None,
    p: Real | None = None,
    *,
    input_forget: int,
    **options: Any,
) -> States:
    peepholes = p and p.reshape((w.shape[0], 3, r.shape[-1]))

    def cell(layer: _Direction, x: Real, h: Real, c: Real) -> States:
        f, g, squash = layer.activations

        def gate(number: int, seen: Real) -> Real:
            total = layer.gate(number, x, h)
            terms = x.shape[1] + h.shape[1] + 2
            return f(total.accumulated(peepholes[layer.index, number] * seen, terms) if peepholes else total)

        admit = gate(0, c)
        forget = (1 - admit).unspecified(True, Reason.NOT_STATED) if input_forget else gate(2, c)
        kept = forget * c + admit * g(layer.gate(3, x, h))
        return gate(1, kept) * squash(kept), kept

    defaults = ["Sigmoid", "Tanh", "Tanh"]
    return _unrolled(cell, 4, defaults, x, w, r, b, lengths, [initial_h, initial_c], **options)


def _affine(inputs: Sequence[Real], weights: Sequence[Real], gate: int) -> Real:
    """Products and biases as one sum, since a runtime may add them in any order. A bias is one column."""
    first = inputs[0]
    ones = Real(np.ones((first.shape[0], len(weights) - len(inputs)), np.float64), first.dtype)
    return _side_by_side([*inputs, ones]) @ _side_by_side([part[gate] for part in weights]).transpose()


def _side_by_side(parts: Sequence[Real]) -> Real:
    first, *others = (part.rounded for part in parts)
    return first.move(lambda *each: np.concatenate(each, axis=1), *others)


def _unrolled(
    cell: Callable[..., States],
    gates: int,
    defaults: list[str],
    x: Real,
    w: Real,
    r: Real,
    b: Real | None,
    lengths: Array | None,
    initial: Sequence[Real | None],
    *,
    direction: str,
    layout: int = 0,
    hidden_size: int | None = None,
    activations: Sequence[str] = (),
    **shaping: Any,
) -> States:
    if direction not in _BACKWARDS:
        raise InvalidModel(f"There is no direction {direction!r}.")
    count, size = len(_BACKWARDS[direction]), r.shape[-1] if hidden_size is None else hidden_size
    if layout:
        x, initial = x.swapaxes(0, 1), [state and state.swapaxes(0, 1) for state in initial]
    steps, batch, width = x.shape
    checked_shape((steps, count, batch, gates * size))

    def fitting(given: Real | None, *shape: int) -> Real:
        if given and given.shape != shape:
            raise InvalidInput(f"An input has the shape {list(given.shape)}, not {list(shape)}.")
        return given or Real(np.zeros(shape, np.float64), x.dtype)

    w, r = (
        fitting(m, count, gates * size, n).reshape((count, gates, size, n))
        for m, n in ((w, width), (r, size))
    )
    b = fitting(b, count, 2 * gates * size).reshape((count, 2, gates, size, 1))
    starts = [fitting(state, count, batch, size) for state in initial]
    ends = np.full((batch, 1), steps, np.int64) if lengths is None else lengths.reshape(batch, 1)
    if ((ends < 0) | (ends > steps)).any():
        raise InvalidInput(f"A sequence's length is not between 0 and {steps}.")
    each = len(defaults)
    chosen, is_stated = _activations(activations or defaults * count, each * count, **shaping)
    runs = []
    for n, backwards in enumerate(_BACKWARDS[direction]):
        layer = _Direction(n, w[n], r[n], b[n, 0], b[n, 1], chosen[n * each : (n + 1) * each])
        runs.append(_through_time(partial(cell, layer), x, [start[n] for start in starts], ends, backwards))
    y, *finals = (
        first.move(lambda *parts: np.stack(parts, axis=-3), *others).unspecified(
            not is_stated, Reason.NOT_STATED
        )
        for first, *others in zip(*runs, strict=True)
    )
    return (
        (y.transpose((2, 0, 1, 3)), *(state.swapaxes(0, 1) for state in finals)) if layout else (y, *finals)
    )


def _through_time(
    cell: Callable[..., States], x: Real, states: Sequence[Real], ends: Array, backwards: bool
) -> States:
    """Every hidden state, and then the last states. By convention Y is 0 past a sequence's end."""
    padding = Real(np.zeros(states[0].shape, np.float64), x.dtype).unspecified(True, Reason.NOT_STATED)
    rows = [padding] * x.shape[0]
    for t in range(x.shape[0])[:: -1 if backwards else 1]:
        if_running = partial(where, t < ends)
        states = [if_running(new, old) for new, old in zip(cell(x[t], *states), states, strict=True)]
        rows[t] = if_running(states[0], padding)
    y = padding.move(lambda *parts: np.stack(parts)[1:], *rows)
    return y, *(state.unspecified(ends == 0, Reason.NOT_STATED) for state in states)


def _activations(
    names: Sequence[str],
    count: int,
    *,
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    clip: float | None = None,
) -> tuple[list[Activation], bool]:
    """The functions, and whether the spec settles their parameters."""
    names = [name.lower() for name in names]
    if len(names) < count or not _ACTIVATIONS.keys() >= set(names):
        raise InvalidModel(f"The activations {names} are not {count} of those that the spec lists.")
    unused = {"alpha": list(activation_alpha), "beta": list(activation_beta)}
    chosen: list[Activation] = []
    is_stated = True
    for name in names[:count]:
        function, defaults = _ACTIVATIONS[name]
        given = {key: unused[key].pop(0) for key in defaults if unused[key]}
        is_stated &= name not in _NO_OPERATOR or len(given) == len(defaults)
        chosen.append(partial(_clipped, partial(function, **defaults | given), clip))
    return chosen, is_stated and not any(unused.values())


def _clipped(function: Activation, clip: float | None, x: Real) -> Real:
    return function(x if clip is None else if_below(x, -clip, -clip, if_above(x, clip, clip, x)))
