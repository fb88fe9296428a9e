"""Implements the operators that take one step of a training algorithm."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ...allowed import Real
from ...allowed.budgets import ELEMENTARY, ROOT
from ...dtypes import Array
from ...errors import InvalidInput, InvalidModel
from ...graphs.loading import Node
from ...traits import Trait
from ..operators import FORMULA, Family

family = Family("optimizers")

_ACCURACY = f"{FORMULA}, with the rate in the narrower of its type and the tensor's"


def _stepped(
    step: Callable[..., Sequence[Real]], rate: Real, tensors: Sequence[Real], each: int, node: Node
) -> tuple[Real, ...]:
    """The inputs are all the tensors, all their gradients, and so on; the outputs lack the gradients."""
    count = len(tensors) // each
    if len(tensors) != count * each or len(node.outputs) != count * (each - 1):
        raise InvalidModel(f"Each tensor needs {each} inputs and {each - 1} outputs.")
    if rate.value.size != 1:
        raise InvalidInput("The rate must be a scalar.")
    results = []
    for x, gradient, *states in (tensors[first::count] for first in range(count)):
        narrowest = min((one.dtype for one in (x, gradient, *states)), key=lambda dtype: dtype.bits)
        own_rate = rate.reshape(()).to(min(rate.dtype, narrowest, key=lambda dtype: dtype.bits))
        news = step(own_rate, *(one.to(narrowest) for one in (x, gradient, *states)))
        results.append([new.to(old.dtype) for new, old in zip(news, (x, *states), strict=True)])
    return tuple(new for kind in zip(*results, strict=True) for new in kind)


def _root(squares: Real) -> Real:
    return squares.apply(np.sqrt, ROOT)


@family.operator("ai.onnx.preview.training.Momentum", _ACCURACY, traits=Trait.SETTING_FIRST)
def momentum(
    rate: Real,
    count: Array,
    *tensors: Real,
    alpha: float,
    beta: float,
    mode: str,
    norm_coefficient: float,
    node: Node,
) -> tuple[Real, ...]:
    if mode not in ("standard", "nesterov"):
        raise InvalidModel(f"There is no mode {mode!r}.")

    def step(rate: Real, x: Real, gradient: Real, velocity: Real) -> list[Real]:
        gradient = norm_coefficient * x + gradient
        velocity = alpha * velocity + (beta if count.item() > 0 else 1.0) * gradient
        direction = gradient + alpha * velocity if mode == "nesterov" else velocity
        return [x - rate.to(x.dtype) * direction, velocity]

    return _stepped(step, rate, tensors, 3, node)


@family.operator("ai.onnx.preview.training.Adagrad", _ACCURACY, traits=Trait.SETTING_FIRST)
def adagrad(
    rate: Real,
    count: Array,
    *tensors: Real,
    decay_factor: float,
    epsilon: float,
    norm_coefficient: float,
    node: Node,
) -> tuple[Real, ...]:
    def step(rate: Real, x: Real, gradient: Real, squares: Real) -> list[Real]:
        decayed = rate / (1 + Real.constant(count.item(), rate.dtype) * decay_factor)
        gradient = norm_coefficient * x + gradient
        squares = squares + gradient * gradient
        return [x - decayed.to(x.dtype) * gradient / (_root(squares) + epsilon), squares]

    return _stepped(step, rate, tensors, 3, node)


@family.operator("ai.onnx.preview.training.Adam", _ACCURACY, traits=Trait.SETTING_FIRST)
def adam(
    rate: Real,
    count: Array,
    *tensors: Real,
    alpha: float,
    beta: float,
    epsilon: float,
    norm_coefficient: float,
    norm_coefficient_post: float,
    node: Node,
) -> tuple[Real, ...]:
    def step(rate: Real, x: Real, gradient: Real, mean: Real, squares: Real) -> list[Real]:
        if count.item() > 0:
            power = Real.constant(count.item(), rate.dtype)
            first, second = (
                1 - Real.constant(one, rate.dtype).apply(np.power, ELEMENTARY, power) for one in (alpha, beta)
            )
            rate = rate * _root(second) / first
        gradient = norm_coefficient * x + gradient
        mean = alpha * mean + (1 - alpha) * gradient
        squares = beta * squares + (1 - beta) * gradient * gradient
        moved = x - rate.to(x.dtype) * mean / (_root(squares) + epsilon)
        return [(1 - norm_coefficient_post) * moved, mean, squares]

    return _stepped(step, rate, tensors, 4, node)
