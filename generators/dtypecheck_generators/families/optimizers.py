"""These recipes take one step of a training algorithm."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..recipes.forms import Form, Forms, Op, recipe
from ..recipes.operands import Data, Given
from ..recipes.predictors import form
from ..values.classes import Work

_SETTINGS: dict[str, dict[str, Any]] = {
    "Momentum": {"alpha": 0.9, "beta": 0.3, "mode": "standard", "norm_coefficient": 0.125},
    "Adagrad": {"decay_factor": 0.3, "epsilon": 0.01, "norm_coefficient": 0.125},
    "Adam": {
        "alpha": 0.75,
        "beta": 0.875,
        "epsilon": 0.01,
        "norm_coefficient": 0.125,
        "norm_coefficient_post": 0.25,
    },
}


@recipe(" ".join(f"ai.onnx.preview.training.{name}" for name in _SETTINGS), Work.COMPUTES)
def optimizers(op: Op) -> Forms:
    # For each state, whether it is a sum of squares.
    states = {"Momentum": [False], "Adagrad": [True], "Adam": [False, True]}[op.name]
    is_mixed = op.dtype is not op.output_type().dtype

    def step(
        name: str, shapes: Sequence[tuple[int, ...]] = ((5, 7),), count: int = 3, **changes: Any
    ) -> Form:
        tensors = [
            Data(shape, low=0) if squares else Data(shape)
            for squares in (False, False, *states)
            for shape in shapes
        ]
        outputs = len(tensors) - len(shapes)
        return form(
            op,
            name,
            Given(0.1, fed=True),
            Given(count),
            *tensors,
            outputs=outputs,
            **_SETTINGS[op.name] | changes,
        )

    yield step("main", values=["ordinary"] if is_mixed else ())
    yield step("first-step", count=0)
    yield step("step-past-32-bits", count=2**32, every_type=not is_mixed)
    yield step("several-tensors", [(3,), (), (2, 5)])
    yield step("empty", [(0, 3)])
    if op.name == "Momentum":
        yield step("nesterov", mode="nesterov", every_type=not is_mixed)
        yield step("nesterov-first-step", count=0, mode="nesterov")
    else:
        unset: dict[str, Any] = dict.fromkeys(_SETTINGS[op.name])
        yield step("defaults", **unset)
