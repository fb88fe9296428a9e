"""Lowers RNN, GRU and LSTM, in float64. Python steps through time, and every step reuses the same kernels."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from ...dtypes import FLOAT64
from ...errors import InvalidModel
from .. import ir
from ..ir import Tensor
from ..lowering import lowering
from . import activations as functions

Activation = Callable[[Tensor], Tensor]
Outputs = tuple[Tensor, ...]

# A function, and its default alpha and beta, as far as it takes them. Attributes are float32.
_FUNCTIONS: dict[str, tuple[Callable[..., Tensor], tuple[float, ...]]] = {
    "affine": (lambda x, alpha, beta: alpha * x + beta, (1, 0)),
    "elu": (functions.elu, (1,)),
    "hardsigmoid": (functions.hard_sigmoid, (0.20000000298023224, 0.5)),
    "leakyrelu": (functions.leaky_relu, (0.009999999776482582,)),
    "relu": (functions.relu, ()),
    "scaledtanh": (lambda x, alpha, beta: alpha * ir.tanh(beta * x), (1, 1)),
    "sigmoid": (functions.sigmoid, ()),
    "softplus": (functions.softplus, ()),
    "softsign": (functions.softsign, ()),
    "tanh": (ir.tanh, ()),
    "thresholdedrelu": (lambda x, alpha: ir.where(x < alpha, 0, x), (1,)),
}


class _TimeStep(NamedTuple):
    """Holds what a cell needs at one time in one direction. Gates are on the first axis."""

    side: int
    input_shares: Tensor  # the input's share of each gate, with its bias
    r: Tensor  # transposed
    r_bias: Tensor
    activations: Sequence[Activation]

    def hidden_shares(self, h: Tensor, start: int, stop: int) -> list[Tensor]:
        """Returns the hidden state's share of each of these gates, all from one matrix product."""
        products = ir.matmul(h, self.r[start:stop])
        return [products[gate - start, ...] + self.r_bias[gate, ...] for gate in range(start, stop)]

    def totals(self, h: Tensor, start: int, stop: int) -> list[Tensor]:
        return [
            self.input_shares[gate, ...] + share
            for gate, share in enumerate(self.hidden_shares(h, start, stop), start)
        ]


@lowering("RNN", since=7)
def rnn(*inputs: Tensor | None, **options: Any) -> Outputs:
    def cell(step: _TimeStep, h: Tensor) -> Outputs:
        return (step.activations[0](*step.totals(h, 0, 1)),)

    return _layer(cell, 1, ["Tanh"], *inputs, **options)


@lowering("GRU", since=7)
def gru(*inputs: Tensor | None, linear_before_reset: int, **options: Any) -> Outputs:
    def cell(step: _TimeStep, h: Tensor) -> Outputs:
        f, g = step.activations
        z, r = map(f, step.totals(h, 0, 2))
        if linear_before_reset:
            proposal = step.input_shares[2, ...] + r * step.hidden_shares(h, 2, 3)[0]
        else:
            (proposal,) = step.totals(r * h, 2, 3)
        return ((1 - z) * g(proposal) + z * h,)

    return _layer(cell, 3, ["Sigmoid", "Tanh"], *inputs, **options)


@lowering("LSTM", since=7)
def lstm(*inputs: Tensor | None, input_forget: int, **options: Any) -> Outputs:
    p = inputs[7] if len(inputs) > 7 else None

    def cell(step: _TimeStep, h: Tensor, c: Tensor) -> Outputs:
        f, g, output_activation = step.activations
        totals = step.totals(h, 0, 4)

        def gate(number: int, memory: Tensor) -> Tensor:
            if p is None:
                return f(totals[number])
            peepholes = p[step.side, ...].reshape((3, h.shape[1]))
            return f(totals[number] + peepholes[number, ...] * memory)

        i = gate(0, c)
        memory = ((1 - i if input_forget else gate(2, c)) * c + i * g(totals[3])).stored()
        return gate(1, memory) * output_activation(memory), memory

    return _layer(cell, 4, ["Sigmoid", "Tanh", "Tanh"], *inputs[:7], **options)


def _layer(
    cell: Callable[..., Outputs],
    gates: int,
    usual: list[str],
    x: Any,
    w: Any,
    r: Any,
    b: Tensor | None = None,
    lengths: Tensor | None = None,
    initial_h: Tensor | None = None,
    initial_c: Tensor | None = None,
    *,
    direction: str,
    layout: int = 0,
    hidden_size: int | None = None,
    activations: Sequence[str] = (),
    **parameters: Any,
) -> Outputs:
    if direction not in ("forward", "reverse", "bidirectional"):
        raise InvalidModel(f"The direction {direction!r} is not forward, reverse or bidirectional.")
    ir.require(x.rank == r.rank == 3, "X and R must have rank 3.")
    x = x.moveaxis(1, 0) if layout else x
    (steps, batch, width), sides = x.shape, 2 if direction == "bidirectional" else 1
    size = r.shape[2] if hidden_size is None else hidden_size
    w = _checked(w, (sides, gates * size, width)).reshape((sides, gates, size, width))
    r = _checked(r, (sides, gates * size, size)).reshape((sides, gates, size, size))
    b = _checked(b, (sides, 2 * gates * size)).reshape((sides, 2, gates, 1, size))
    starts = [
        _checked(state.moveaxis(1, 0) if layout and state is not None else state, (sides, batch, size))
        for state in (initial_h, initial_c)[: 2 if gates == 4 else 1]
    ]
    ends = ir.full((batch, 1), steps) if lengths is None else lengths.reshape((batch, 1))
    ir.require((ends >= 0) & (ends <= steps), f"A sequence's length is not between 0 and {steps}.")
    running = (ir.indices((steps, batch, 1))[0] < ends).stored()
    chosen = _activations(activations or usual * sides, len(usual) * sides, **parameters)
    y = Tensor.empty((steps, sides, batch, size), FLOAT64)
    finals = []
    for side in range(sides):
        input_shares = (
            ir.matmul(x.double().stored()[:, None], w[side, ...].moveaxis(1, 2)) + b[side, 0, ...]
        ).stored()
        own = chosen[side * len(usual) :][: len(usual)]
        states = [start[side, ...] for start in starts]
        weights, biases = r[side, ...].moveaxis(1, 2).dense(), b[side, 1, ...]
        for t in reversed(range(steps)) if side or direction == "reverse" else range(steps):
            following = cell(_TimeStep(side, input_shares[t, ...], weights, biases, own), *states)
            is_running = running[t, ...]
            states = [ir.where(is_running, *pair).stored() for pair in zip(following, states, strict=True)]
            y[t, side, ...].assign(ir.where(is_running, states[0], 0))
        finals.append(states)
    last = (ir.stack(states, 1 if layout else 0) for states in zip(*finals, strict=True))
    return y.moveaxis(2, 0) if layout else y, *last


def _checked(given: Tensor | None, shape: tuple[int, ...]) -> Tensor:
    """Zeros stand in for an input that is left out."""
    ir.require(
        given is None or given.shape == shape, f"A weight or state does not have the shape {list(shape)}."
    )
    return (ir.full(shape, 0.0) if given is None else given.double()).stored()


def _activations(
    names: Sequence[str],
    count: int,
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    clip: float | None = None,
) -> list[Activation]:
    def applied(function: Activation, x: Tensor) -> Tensor:
        return function(x if clip is None else ir.clamp(x, -clip, clip))

    if len(names) < count or any(name.lower() not in _FUNCTIONS for name in names):
        raise InvalidModel(f"This layer needs {count} of the spec's activations, not {list(names)}.")
    supplies = {"alpha": iter(activation_alpha), "beta": iter(activation_beta)}
    chosen: list[Activation] = []
    for name in names[:count]:
        function, defaults = _FUNCTIONS[name.lower()]
        taken = {key: next(supplies[key], default) for key, default in zip(supplies, defaults, strict=False)}
        chosen.append(partial(applied, partial(function, **taken)))
    return chosen
