"""Makes the attributes of a support vector machine."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .forms import Op
from .predictors import labelled, numbers

KERNEL_PARAMETERS = {
    "LINEAR": [0.0, 0.0, 0.0],
    "POLY": [0.25, 0.75, 3.0],
    "RBF": [0.03125, 0.0, 0.0],
    "SIGMOID": [0.125, -0.25, 0.0],
}


def svm_attributes(
    op: Op, counts: Sequence[int], features: int, kernel: str, has_odds: bool = False
) -> dict[str, Any]:
    """`counts` are the support vectors of each class. A regressor takes them all."""
    total, pairs = sum(counts), len(counts) * (len(counts) - 1) // 2
    attributes = {
        "kernel_type": kernel,
        "kernel_params": KERNEL_PARAMETERS[kernel],
        "support_vectors": numbers("vectors", total * features, -2, 2),
    }
    if op.name == "SVMRegressor":
        return attributes | {"n_supports": total, "coefficients": numbers("dual", total), "rho": [0.375]}
    if has_odds:
        attributes |= {"prob_a": numbers("a", pairs, -2, -0.5), "prob_b": numbers("b", pairs, -0.25, 0.25)}
    return (
        attributes
        | labelled(op, len(counts))
        | {
            "vectors_per_class": list(counts),
            "coefficients": numbers("dual", total * (len(counts) - 1)),
            "rho": numbers("rho", pairs, -0.25, 0.25),
        }
    )
