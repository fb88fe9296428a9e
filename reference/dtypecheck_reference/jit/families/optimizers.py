"""Lowers one step of each training algorithm, in float64."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ...errors import InvalidModel
from ...graphs.loading import Node
from .. import ir
from ..ir import Tensor
from ..lowering import lowering


def _update_each(
    update: Callable[..., Sequence[Tensor]], tensors: Sequence[Tensor], kinds: int, node: Node
) -> tuple[Tensor, ...]:
    """Inputs and outputs come kind by kind. The second kind, the gradients, is not put out."""
    count, rest = divmod(len(tensors), kinds)
    if rest or len(node.outputs) != len(tensors) - count:
        raise InvalidModel(f"{len(tensors)} tensors and {len(node.outputs)} outputs do not fit together.")
    updated = [update(*(one.double() for one in tensors[n::count])) for n in range(count)]
    olds = [*tensors[:count], *tensors[2 * count :]]
    return tuple(updated[n % count][n // count].cast(old.dtype) for n, old in enumerate(olds))


@lowering("ai.onnx.preview.training.Momentum")
def momentum(
    r: Tensor,
    t: Tensor,
    *tensors: Tensor,
    alpha: float,
    beta: float,
    mode: str,
    norm_coefficient: float,
    node: Node,
) -> tuple[Tensor, ...]:
    if mode not in ("standard", "nesterov"):
        raise InvalidModel(f"The mode {mode!r} is neither standard nor nesterov.")

    def update(x: Tensor, g: Tensor, v: Tensor) -> list[Tensor]:
        g = g + x * norm_coefficient
        v = v * alpha + g * ir.where(t.reshape(()) > 0, beta, 1.0)
        return [x - (v if mode == "standard" else g + v * alpha) * r.reshape(()), v]

    return _update_each(update, tensors, 3, node)


@lowering("ai.onnx.preview.training.Adagrad")
def adagrad(
    r: Tensor,
    t: Tensor,
    *tensors: Tensor,
    decay_factor: float,
    epsilon: float,
    norm_coefficient: float,
    node: Node,
) -> tuple[Tensor, ...]:
    rate = (r.reshape(()).double() / (t.reshape(()).double() * decay_factor + 1)).stored()

    def update(x: Tensor, g: Tensor, h: Tensor) -> list[Tensor]:
        g = g + x * norm_coefficient
        h = h + g * g
        return [x - rate * g / (ir.sqrt(h) + epsilon), h]

    return _update_each(update, tensors, 3, node)


@lowering("ai.onnx.preview.training.Adam")
def adam(
    r: Tensor,
    t: Tensor,
    *tensors: Tensor,
    alpha: float,
    beta: float,
    epsilon: float,
    norm_coefficient: float,
    norm_coefficient_post: float,
    node: Node,
) -> tuple[Tensor, ...]:
    r, t = r.reshape(()).double(), t.reshape(()).double()
    rate = ir.where(t > 0, r * ir.sqrt(1 - ir.power(beta, t)) / (1 - ir.power(alpha, t)), r).stored()

    def update(x: Tensor, g: Tensor, v: Tensor, h: Tensor) -> list[Tensor]:
        g = g + x * norm_coefficient
        v, h = v * alpha + g * (1 - alpha), h * beta + (1 - beta) * g * g
        return [(x - rate * v / (ir.sqrt(h) + epsilon)) * (1 - norm_coefficient_post), v, h]

    return _update_each(update, tensors, 4, node)
