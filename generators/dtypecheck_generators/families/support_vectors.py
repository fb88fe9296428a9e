"""These recipes try each kernel of a support vector machine, with raw scores and with probabilities."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..recipes.forms import Form, Forms, Op, recipe
from ..recipes.operands import Data
from ..recipes.predictors import form, labelled, main_values, numbers
from ..recipes.support_vectors import KERNEL_PARAMETERS, svm_attributes
from ..values.classes import Work

_FEATURES = 5


@recipe("ai.onnx.ml.SVMRegressor ai.onnx.ml.SVMClassifier", Work.COMPUTES)
def support_vectors(op: Op) -> Forms:
    def model(
        name: str,
        kernel: str = "RBF",
        counts: Sequence[int] = (3, 1, 4),
        shape: tuple[int, ...] = (19, _FEATURES),
        has_odds: bool = False,
        **changes: Any,
    ) -> Form:
        attributes = {"values": ["ordinary"]} | svm_attributes(op, counts, _FEATURES, kernel, has_odds)
        return form(op, name, Data(shape), **attributes | changes)

    yield model("main", "LINEAR", values=main_values(op))
    yield from (
        model(name.lower(), name, every_type=not main_values(op))
        for name in KERNEL_PARAMETERS
        if name != "LINEAR"
    )
    yield from (model(f"poly-{n}", "POLY", kernel_params=[0.25, -0.5, float(n)]) for n in (1, 2, 5))
    yield model("default-kernel", "LINEAR", kernel_type=None, kernel_params=None)
    yield model("vector", shape=(_FEATURES,))
    yield model("no-rows", shape=(0, _FEATURES))
    yield from (model(name.lower(), post_transform=name) for name in ("SOFTMAX", "LOGISTIC"))
    count = 1 if op.name == "SVMRegressor" else 3
    plain = {"coefficients": numbers("plain", count * _FEATURES), "rho": [0.375], "kernel_params": [0.0] * 3}
    own = labelled(op, count) if count > 1 else {}
    yield form(op, "no-support-vectors", Data((19, _FEATURES)), values=["ordinary"], **plain | own)
    if op.name == "SVMRegressor":
        yield model("one-class", one_class=1, rho=[0.0])
        return
    for name, counts in {"two": (3, 4), "three": (3, 1, 4), "five": (2, 3, 1, 2, 3)}.items():
        yield model(f"{name}-classes-probabilities", counts=counts, has_odds=True)
        if name != "three":
            yield model(f"{name}-classes", counts=counts)
    yield model("two-classes-logistic", counts=(3, 4), post_transform="LOGISTIC")
    yield model("probabilities-softmax", has_odds=True, post_transform="SOFTMAX")
    yield model("class-without-vectors", counts=(3, 0, 4))
