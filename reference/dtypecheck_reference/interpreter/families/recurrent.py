"""Implements RNN, GRU and LSTM with one loop over time, and a cell for each."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ...allowed import Allowance, Real, Reason, carry
from ...dtypes import FLOAT64, Array
from ...errors import InvalidInput, InvalidModel
from ...limits import checked_shape
from ...traits import Trait
from ..combinators.branches import if_above, if_below, where
from ..float_defaults import as_written
from ..operators import FORMULA, Family
from . import activations as functions

family = Family("recurrent")

Activation = Callable[[Real], Real]
States = tuple[Real, ...]
Outputs = tuple[Allowance, ...]
Which = int | list[int]  # one gate, or several along a new first axis

_ACCURACY = f"{FORMULA} through time, each gate a sum in any order"
_UNSPECIFIED = (
    "Y past a sequence's end, which may also hold the state or run on; zeros as the state after an empty "
    "sequence; Affine and ScaledTanh without parameters; surplus parameters, which may go by position"
)
_SMALL = 4096  # past this many weights and states, gates are summed one at a time to save memory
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
    """Holds one direction's weights, with the gates on the first axis."""

    index: int
    w: Real
    r: Real
    w_bias: Real
    r_bias: Real
    activations: Sequence[Activation]

    def gate(self, which: Which | slice, x: Real, h: Real) -> Real:
        return _affine([x, h], [self.w, self.r, self.w_bias, self.r_bias], which)


class _Gates:
    """Works out the first `count` gates of one step, and several at once where that gives the same.

    It does unless an element has a reason, since reasons and alternatives are merged over a whole tensor.
    """

    def __init__(self, layer: _Direction, count: int, x: Real, h: Real) -> None:
        self._sum_of = partial(layer.gate, x=x, h=h)
        self._sums = None
        is_small = layer.w.value.size + layer.r.value.size + h.value.size <= _SMALL
        if is_small and x.reason is None and h.reason is None:
            sums = self._sum_of(slice(count))
            self._sums = sums if sums.reason is None else None

    def sum(self, which: Which) -> Real:
        return self._sums[which] if self._sums else self._sum_of(which)

    def each(self, formula: Callable[[Which], Real], numbers: list[int]) -> list[Real]:
        """Returns the result of an element-wise formula for each of these gates."""
        if self._sums and len(numbers) > 1 and (together := formula(numbers).rounded).reason is None:
            return [together[position] for position in range(len(numbers))]
        return [formula(number) for number in numbers]


@family.operator("RNN", _ACCURACY, since=7, unspecified=_UNSPECIFIED, traits=Trait.RECURRENT)
def rnn(
    x: Real,
    w: Real,
    r: Real,
    b: Real | None = None,
    lengths: Array | None = None,
    initial: Real | None = None,
    **options: Any,
) -> Outputs:
    def cell(layer: _Direction, x: Real, h: Real) -> States:
        return (layer.activations[0](layer.gate(0, x, h)),)

    return _layer(cell, 1, ["Tanh"], x, w, r, b, lengths, [initial], **options)


@family.operator("GRU", _ACCURACY, since=7, unspecified="as RNN", traits=Trait.RECURRENT)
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
) -> Outputs:
    def cell(layer: _Direction, x: Real, h: Real) -> States:
        f, g = layer.activations
        gates = _Gates(layer, 2, x, h)
        update, reset = gates.each(lambda which: f(gates.sum(which)), [0, 1])
        if linear_before_reset:
            recalled = reset * _affine([h], [layer.r, layer.r_bias], 2)
            fresh = _affine([x], [layer.w, layer.w_bias], 2)
            total = fresh.accumulated(recalled, x.shape[1] + 1 - fresh.zero_terms)
        else:
            total = layer.gate(2, x, reset * h)
        return ((1 - update) * g(total) + update * h,)

    return _layer(cell, 3, ["Sigmoid", "Tanh"], x, w, r, b, lengths, [initial], **options)


@family.operator(
    "LSTM",
    _ACCURACY,
    since=7,
    unspecified="as RNN; which gate input_forget derives from the other",
    traits=Trait.RECURRENT,
)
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
) -> Outputs:
    peepholes = p and p.reshape((w.shape[0], 3, 1, r.shape[-1]))

    def cell(layer: _Direction, x: Real, h: Real, c: Real, keeps_input_gate: bool = True) -> States:
        f, g, squash = layer.activations
        gates = _Gates(layer, 4, x, h)

        def gate(which: Which, seen: Real = c) -> Real:
            total = gates.sum(which)
            terms = x.shape[1] + h.shape[1] + 2 - total.zero_terms
            return f(total.accumulated(peepholes[layer.index, which] * seen, terms) if peepholes else total)

        # The gates are input, output and forget. Through a peephole, the output gate sees the new cell state.
        early = ([0 if keeps_input_gate else 2] if input_forget else [0, 2]) + ([] if peepholes else [1])
        known = dict(zip(early, gates.each(gate, early), strict=True))
        admit = known.get(0) or 1 - known[2]
        forget = known.get(2) or 1 - admit
        kept = forget * c + admit * g(gates.sum(3))
        return (known.get(1) or gate(1, kept)) * squash(kept), kept

    arguments = 4, ["Sigmoid", "Tanh", "Tanh"], x, w, r, b, lengths, [initial_h, initial_c]
    outputs = _layer(cell, *arguments, **options)
    if input_forget and x.bounded:
        return _or_else(outputs, _layer(partial(cell, keeps_input_gate=False), *arguments, **options))
    return outputs


def _or_else(outputs: Outputs, others: Outputs) -> Outputs:
    return tuple(one.or_else(other, Reason.NOT_STATED) for one, other in zip(outputs, others, strict=True))


def _layer(
    cell: Callable[..., States],
    gates: int,
    defaults: list[str],
    x: Real,
    *operands: Any,
    direction: str,
    activations: Sequence[str] = (),
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    clip: float | None = None,
    **options: Any,
) -> Outputs:
    """Returns the outputs, with a reading for each way to hand out the activations' parameters."""
    if direction not in _BACKWARDS:
        raise InvalidModel(f"There is no direction {direction!r}.")
    usual = defaults * len(_BACKWARDS[direction])
    names = [name.lower() for name in activations or usual]
    if len(names) < len(usual) or not _ACTIVATIONS.keys() >= set(names):
        raise InvalidModel(f"The activations {names} are not {len(usual)} of those that the spec lists.")
    names, lists = names[: len(usual)], {"alpha": activation_alpha, "beta": activation_beta}

    def outputs_with(parameters: list[dict[str, float]]) -> Outputs:
        chosen, is_stated = [], True
        for name, given in zip(names, parameters, strict=True):
            function, standard = _ACTIVATIONS[name]
            is_stated &= name not in _NO_OPERATOR or len(given) == len(standard)
            chosen.append(partial(_clipped, partial(_activated, function, standard, given), clip))
        outputs = _unrolled(cell, gates, chosen, _BACKWARDS[direction], x, *operands, **options)
        return tuple(output.unspecified(not is_stated, Reason.NOT_STATED) for output in outputs)

    unused = {key: list(values) for key, values in lists.items()}
    in_turn = [{key: unused[key].pop(0) for key in _ACTIVATIONS[name][1] if unused[key]} for name in names]
    by_position = [
        {key: lists[key][n] for key in _ACTIVATIONS[name][1] if n < len(lists[key])}
        for n, name in enumerate(names)
    ]
    if any(unused.values()) and by_position != in_turn and x.bounded:
        return _or_else(outputs_with(in_turn), outputs_with(by_position))
    return outputs_with(in_turn)


def _activated(
    function: Callable[..., Real], defaults: dict[str, float], given: dict[str, float], x: Real
) -> Real:
    """In float64, a default may also be the number that the text writes."""
    y = function(x, **defaults | given)
    if x.dtype is not FLOAT64 or not x.bounded:
        return y
    written = {name: as_written(number) for name, number in defaults.items()} | given
    return y if written == defaults | given else functions.reaching(y, function(x, **written))


def _affine(inputs: Sequence[Real], weights: Sequence[Real], which: Which | slice) -> Real:
    """Sums products and biases together, since a runtime may add them in any order. A bias is one column."""
    first = inputs[0]
    ones = Real(np.ones((first.shape[0], len(weights) - len(inputs)), np.float64), first.dtype)
    return _side_by_side([*inputs, ones]) @ _side_by_side([part[which] for part in weights]).swapaxes(-1, -2)


def _side_by_side(parts: Sequence[Real]) -> Real:
    first, *others = (part.rounded for part in parts)
    return first.move(lambda *each: np.concatenate(each, axis=-1), *others)


def _unrolled(
    cell: Callable[..., States],
    gates: int,
    activations: Sequence[Activation],
    directions: Sequence[bool],
    x: Real,
    w: Real,
    r: Real,
    b: Real | None,
    lengths: Array | None,
    initial: Sequence[Real | None],
    *,
    layout: int = 0,
    hidden_size: int | None = None,
) -> Outputs:
    count, size = len(directions), r.shape[-1] if hidden_size is None else hidden_size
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
    each = len(activations) // count
    layers = [
        _Direction(n, w[n], r[n], b[n, 0], b[n, 1], activations[n * each : (n + 1) * each])
        for n in range(count)
    ]

    def run(ends: Array) -> list[Real]:
        runs = [
            _through_time(partial(cell, layer), x, [start[layer.index] for start in starts], ends, backwards)
            for layer, backwards in zip(layers, directions, strict=True)
        ]
        return [
            first.move(lambda *parts: np.stack(parts, axis=-3), *others)
            for first, *others in zip(*runs, strict=True)
        ]

    held, *states = run(ends)
    is_padding = np.arange(steps, dtype=np.int64).reshape(steps, 1, 1, 1) >= ends
    y = where(is_padding, Real(np.zeros((), np.float64), x.dtype), held).allowance()
    if is_padding.any() and x.bounded:
        for other in (held, run(np.full_like(ends, steps))[0]):
            y = y.or_else(other.allowance(), Reason.NOT_STATED, is_padding)
    finals = [state.allowance().or_else(0.0, Reason.NOT_STATED, ends == 0) for state in states]
    if layout:
        y = carry(lambda part: part.transpose(2, 0, 1, 3), y)
        finals = [carry(lambda part: part.swapaxes(0, 1), state) for state in finals]
    return y, *finals


def _through_time(
    cell: Callable[..., States], x: Real, states: Sequence[Real], ends: Array, backwards: bool
) -> States:
    """Returns every hidden state, and then the last states. Past a sequence's end they stay as they are."""
    rows = [states[0]] * x.shape[0]
    for t in range(x.shape[0])[:: -1 if backwards else 1]:
        if_running = partial(where, t < ends)
        states = [if_running(new, old) for new, old in zip(cell(x[t], *states), states, strict=True)]
        rows[t] = states[0]
    return states[0].move(lambda *parts: np.stack(parts)[1:], *rows), *states


def _clipped(function: Activation, clip: float | None, x: Real) -> Real:
    return function(x if clip is None else if_below(x, -clip, -clip, if_above(x, clip, clip, x)))
