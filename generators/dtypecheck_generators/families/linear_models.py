"""These recipes are for linear classifiers and regressors."""

from __future__ import annotations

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
from ..values.classes import Work

_FEATURES = 7


@recipe("ai.onnx.ml.LinearRegressor ai.onnx.ml.LinearClassifier", Work.COMPUTES)
def linear_models(op: Op) -> Forms:
    is_classifier = op.name == "LinearClassifier"

    def model(name: str, count: int = 3, shape: tuple[int, ...] = (19, _FEATURES), **changes: Any) -> Form:
        attributes = (
            labelled(op, max(count, 2)) if is_classifier else {"targets": count if count > 1 else None}
        )
        attributes |= {
            "coefficients": numbers(name, count * _FEATURES),
            "intercepts": numbers("intercepts", count),
        }
        return form(op, name, Data(shape), **{"values": ["ordinary"]} | attributes | changes)

    yield model("main", values=main_values(op))
    yield model("vector", shape=(_FEATURES,))
    yield model("no-rows", shape=(0, _FEATURES))
    yield model("no-intercepts", intercepts=None, undeclared=[1])  # onnx counts the classes by them
    yield model("two-rows-of-coefficients", 2)
    for count, suffix in ((3, ""), (1, "-of-one-score")):
        for transform in ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"):
            yield model(transform.lower().replace("_", "-") + suffix, count, post_transform=transform)
        small, middle = numbers("small", count * _FEATURES, -1 / 64, 1 / 64), [0.5, 0.45, 0.55][:count]
        if count > 1 or not is_classifier:
            yield model(
                f"probit{suffix}", count, coefficients=small, intercepts=middle, post_transform="PROBIT"
            )
    silent = numbers("silent", 2 * _FEATURES) + [0.0] * _FEATURES
    yield model(
        "softmax-zero-with-zeros",
        coefficients=silent,
        intercepts=[0.5, -0.5, 0.0],
        post_transform="SOFTMAX_ZERO",
    )
    for transform in ("SOFTMAX", "LOGISTIC"):
        steep = numbers("steep", 3 * _FEATURES, -30, 30)
        yield model(f"{transform.lower()}-of-large-scores", coefficients=steep, post_transform=transform)
    if is_classifier:
        yield model("multinomial", multi_class=1, post_transform="SOFTMAX")
        yield model("tied-classes", coefficients=numbers("tied", _FEATURES) * 3, intercepts=[-1.0, 1.0, 1.0])


_LINEAR_CHOICES: dict[str, Any] = {
    "scores": (3, 1, 2),
    "post_transform": (None, "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO"),
    "weights": ("mixed", "positive", "negative"),
    "features": (_FEATURES, 1, 19),
    "examples": tuple(EXAMPLES),
}


def _chosen_linear(scores: int, weights: str, features: int, examples: str, **attributes: Any) -> Form:
    coefficients = numbers("chosen", scores * features, *WEIGHT_RANGES[weights])
    return chosen(Data((*EXAMPLES[examples], features)), coefficients=coefficients, **attributes)


@choices("ai.onnx.ml.LinearRegressor", **_LINEAR_CHOICES, centred=FLAG)
def any_linear_regressor(op: Op, scores: int, centred: bool, **picks: Any) -> Form:
    intercepts = None if centred else numbers("intercepts", scores)
    return _chosen_linear(scores, targets=scores, intercepts=intercepts, **picks)


@choices(
    "ai.onnx.ml.LinearClassifier",
    partners=has_usual_labels,
    **_LINEAR_CHOICES,
    labels=LABELS,
    multi_class=SWITCH,
)
def any_linear_classifier(op: Op, scores: int, labels: str, **picks: Any) -> Form:
    own = relabelled(op, max(scores, 2), labels)
    return _chosen_linear(scores, intercepts=numbers("intercepts", scores), **own, **picks)
