"""These recipes try each kernel of a support vector machine, with raw scores and with probabilities."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..recipes.choices import FLAG, SWITCH, choices, chosen
from ..recipes.forms import Form, Forms, Op, recipe
from ..recipes.operands import Data
from ..recipes.predictors import (
    EXAMPLES,
    LABELS,
    WEIGHT_RANGES,
    form,
    has_usual_labels,
    labelled,
    main_values,
    numbers,
    relabelled,
)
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


_COUNTS = {"three": (3, 1, 4), "two": (3, 4), "two-of-one-vector": (1, 1), "four": (2, 1, 2, 3)}
_SVM_CHOICES: dict[str, Any] = {
    "kernel": tuple(KERNEL_PARAMETERS),
    "post_transform": (None, "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO"),
    "weights": ("mixed", "positive", "negative"),
    "features": (_FEATURES, 1),
    "examples": ("many", "one", "vector"),
}


def _chosen_machine(
    op: Op,
    counts: Sequence[int],
    kernel: str,
    weights: str,
    features: int,
    examples: str,
    odds: bool = False,
    **attributes: Any,
) -> Form:
    own = svm_attributes(op, counts, features, kernel, odds)
    own["coefficients"] = numbers("chosen", len(own["coefficients"]), *WEIGHT_RANGES[weights])
    return chosen(Data((*EXAMPLES[examples], features)), **own | attributes)


@choices("ai.onnx.ml.SVMRegressor", **_SVM_CHOICES, vectors=(8, 1), one_class=SWITCH)
def any_support_vector_regressor(op: Op, vectors: int, **picks: Any) -> Form:
    return _chosen_machine(op, [vectors], **picks)


@choices(
    "ai.onnx.ml.SVMClassifier",
    partners=has_usual_labels,
    **_SVM_CHOICES,
    classes=tuple(_COUNTS),
    odds=FLAG,
    labels=LABELS,
)
def any_support_vector_classifier(op: Op, classes: str, labels: str, **picks: Any) -> Form:
    counts = _COUNTS[classes]
    return _chosen_machine(op, counts, **picks, **relabelled(op, len(counts), labels))
