"""Spells out activations as the fusions match them, and in ways that only look like those."""

from __future__ import annotations

from functools import partial

from dtypecheck_reference.dtypes import BOOL

from .declaring import EXPORTED, FLOATS, REAL, Pattern, family, pattern, rewrites
from .formulas import Formula, Step, Term
from .steps import applying, chains, in_turn

_ROOT_TWO = 1.4142135381698608
_CUBIC = 0.044714998453855515
_SLOPE = 0.7978845834732056  # the root of 2/pi


def _erf_gelu(g: Formula, x: Term) -> Term:
    return x * (g.Erf(x / _ROOT_TWO) + 1) * 0.5


@pattern(FLOATS, values=("mixed", "full"), stagings=EXPORTED)
def decomposed_gelu(g: Formula) -> Term:
    return _erf_gelu(g, g.input(3, 19))


@pattern(FLOATS)
def biased_gelu(g: Formula) -> Term:
    return _erf_gelu(g, g.input(2, 3, 19) + g.weight(19))


@pattern(FLOATS, values=("mixed", "full"))
def tanh_gelu(g: Formula) -> Term:
    x = g.input(3, 19)
    return x * 0.5 * (g.Tanh((x + g.Pow(x, 3) * 0.044714998453855515) * 0.7978845834732056) + 1)


@family
def gelu() -> dict[str, Pattern]:
    def gate(g: Formula, x: Term) -> Term:
        return g.Erf(x / _ROOT_TWO) + 1

    def cubic(g: Formula, x: Term, power: int = 3) -> Term:
        return g.Tanh((x + g.Pow(x, power) * _CUBIC) * _SLOPE) + 1

    def factored(g: Formula, x: Term) -> Term:
        return x * 0.5 * (g.Tanh(x * _SLOPE * (x * _CUBIC * x + 1)) + 1)

    canonical: dict[str, Step] = {
        "halved-first": lambda g, x: x * 0.5 * gate(g, x),
        "gate-halved": lambda g, x: x * (0.5 * gate(g, x)),
        # These are fused only if a node reads their result.
        "tanh": lambda g, x: g.Neg(x * 0.5 * cubic(g, x)),
        "tanh-factored": in_turn(factored, applying("Neg")),
        "tanh-halved-last": lambda g, x: x * (0.5 * cubic(g, x)),
        "tanh-biased": lambda g, x: g.Neg(factored(g, x + g.weight(7))),
        "operator-biased": lambda g, x: g.Gelu(x + g.weight(7)),
    }
    near_misses: dict[str, Step] = {
        "root-over-input": lambda g, x: x * 0.5 * (g.Erf(_ROOT_TWO / x) + 1),
        "times-root": lambda g, x: x * 0.5 * (g.Erf(x * (1 / _ROOT_TWO)) + 1),
        "gate-of-another": lambda g, x: g.input(3, 7) * 0.5 * gate(g, x),
        "gate-of-another-halved-last": lambda g, x: g.input(3, 7) * gate(g, x) * 0.5,
        "tanh-of-square": lambda g, x: x * 0.5 * cubic(g, x, 2),
        "tanh-of-another": lambda g, x: g.input(3, 7) * 0.5 * cubic(g, x),
        "tanh-cube-of-another": lambda g, x: (
            x * 0.5 * (g.Tanh((x + g.Pow(g.input(3, 7), 3) * _CUBIC) * _SLOPE) + 1)
        ),
        "operator-tanh-biased": lambda g, x: g.Gelu(x + g.weight(7), approximate="tanh"),
        "bias-widens": lambda g, x: g.Gelu(g.ReduceMax(x, axes=[1]) + g.weight(7)),
        "sigmoid-of-another": lambda g, x: g.input(3, 7) * g.Sigmoid(x * 1.702),
        "sigmoid-of-each": lambda g, x: x * g.Sigmoid(x * g.weight(7)),
        "sigmoid-of-scaled-itself": lambda g, x: (y := x * 1.702) * g.Sigmoid(y),
    }
    return rewrites(REAL, chains((3, 7), canonical), chains((3, 7), near_misses))


@family
def piecewise() -> dict[str, Pattern]:
    canonical: dict[str, Step] = {
        "hard-sigmoid": lambda g, x: g.Clip(x + 3, 0, 6) / 6,
        "hard-swish": lambda g, x: g.Clip(x + 3, 0, 6) * x / 6,
        "hard-swish-by-gate": lambda g, x: g.HardSigmoid(x, alpha=1 / 6, beta=0.5) * x,
        "hard-swish-by-min": lambda g, x: x * g.Min(g.Relu(x + 3), 6) * (1 / 6),
        "swish-by-exp": lambda g, x: x / (g.Exp(g.Neg(x)) + 1),
        "softsign": lambda g, x: x / (g.Abs(x) + 1),
        "prelu": lambda g, x: g.Relu(x) - g.Relu(g.Neg(x)) * g.weight(7),
        "leaky-by-where": lambda g, x: g.Where(g.Greater(x, 0), x, x * 0.125),
        "stable-softmax": lambda g, x: (e := g.Exp(x - g.ReduceMax(x, axes=[1]))) / g.ReduceSum(e, axes=[1]),
        "log-softmax": lambda g, x: x - g.Log(g.ReduceSum(g.Exp(x), axes=[1])),
        "masked-softmax": lambda g, x: g.Softmax(g.Where(g.weight(1, 7, dtype=BOOL), x, g.number(-9))),
    }
    near_misses: dict[str, Step] = {
        "hard-swish-of-another": lambda g, x: g.Clip(x + 3, 0, 6) * g.input(3, 7) / 6,
        "hard-swish-default-gate": lambda g, x: g.HardSigmoid(x) * x,
        "hard-sigmoid-unbounded": lambda g, x: g.Clip(x + 3, 0) / 6,
        "prelu-of-one": lambda g, x: g.PRelu(x, g.number([-2])),
        "leaky-twice": lambda g, x: g.LeakyRelu(g.LeakyRelu(x, alpha=-0.5), alpha=0.25),
        "relu-of-negative-leak": lambda g, x: g.Relu(g.LeakyRelu(x, alpha=-0.5)),
        "softmax-across-axes": lambda g, x: (e := g.Exp(x)) / g.ReduceSum(e, axes=[0, 1]),
        "softmax-less-other-max": lambda g, x: g.Softmax(x - g.ReduceMax(x, axes=[0]), axis=1),
        "log-of-softmax-by-column": lambda g, x: g.Log(g.Softmax(x, axis=0)),
        "argmax-of-other-softmax": lambda g, x: g.ArgMax(g.Softmax(x, axis=0), axis=1),
        "argmax-of-negated": lambda g, x: g.ArgMax(g.Neg(x), axis=1),
    }
    return rewrites(REAL, chains((3, 7), canonical), chains((3, 7), near_misses))


@family
def activation() -> dict[str, Pattern]:
    steps: dict[str, Step] = {
        "swish": lambda g, x: x * g.Sigmoid(x),
        "quick-gelu": lambda g, x: x * g.Sigmoid(x * 1.702),
        "hard-swish": lambda g, x: x * g.Clip(x + 3, 0, 6) / 6,
        "gated-hard-sigmoid": lambda g, x: x * g.HardSigmoid(x, alpha=0.25),
        "mish": lambda g, x: x * g.Tanh(g.Softplus(x)),
        "softplus": lambda g, x: g.Log(g.Exp(x) + 1),
        "leaky-relu": lambda g, x: g.Max(x, x * 0.125),
        "steep-leaky-relu": lambda g, x: g.Max(x, x * 2),
        "softmax": lambda g, x: (powers := g.Exp(x)) / g.ReduceSum(powers, axes=[-1]),
        "biased-softmax": lambda g, x: g.Softmax(x + g.weight(19)),
        "normalise": lambda g, x: x / g.Sqrt(g.ReduceSum(x * x, axes=[-1])),
        "root-of-square": lambda g, x: g.Sqrt(g.Pow(x, 2)),
        "inverse-root": lambda g, x: 1 / g.Sqrt(g.Abs(x)),
        "multiply-add": lambda g, x: x * g.weight(19) + g.weight(3, 1),
    }

    def draw(step: Step, g: Formula) -> Term:
        return step(g, g.input(3, 19))

    return {name: Pattern(partial(draw, step), values=("mixed", "full")) for name, step in steps.items()}
