from __future__ import annotations

from typing import Any

import numpy as np

from dtypecheck_reference.dtypes import FLOAT32, INT64

from ..recipes.choices import FLAG, choices, chosen
from ..recipes.forms import Form, Forms, Op, recipe
from ..recipes.operands import Data, Given, Indices, Operand
from ..recipes.pointwise import LONG
from ..values.classes import Work


@recipe("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", Work.COMPUTES)
def loss(op: Op) -> Forms:
    weights = Data((3,), low=0.25)

    def form(name: str, shape: tuple[int, ...], *weights: Data, **keywords: Any) -> Form:
        labels: Operand = keywords.pop("labels", Indices(shape[:1] + shape[2:], shape[1]))
        return Form(name, Data(shape), labels, *weights, **keywords)

    yield form("main", (37, 3), weights, reduction="none")
    outside = Given([2, -100, 0, 1, -100], fed=True)
    yield form("ignore-outside", (5, 3), weights, labels=outside, ignore_index=-100)
    if op.input_type(1).dtype is not INT64 and op.dtype is not FLOAT32:
        return
    yield form("unweighted", (19, 5), reduction="none")
    yield form("log-prob", (19, 3, 2), outputs=2, values=["ordinary", "large"])
    yield form("mean", (5, 3))
    yield form("weighted-mean", (5, 3), weights, reduction="mean")
    yield form("sum", (5, 3), reduction="sum")
    yield form("weighted-sum", (2, 3, 3), weights, reduction="sum")
    yield form("image", (2, 3, 3, 5), weights, reduction="none")
    yield form("ignore", (19, 3), reduction="none", ignore_index=2, values=["ordinary", "special"])
    yield form("ignore-mean", (7, 3), ignore_index=0)
    yield form("empty-batch", (0, 3), reduction="sum")
    yield form("long", (3, LONG), reduction="none")


@choices(
    "NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss",
    lambda op, log_prob: not log_prob or op.name == "SoftmaxCrossEntropyLoss",
    first_rules=[lambda ignore_index, reduction: ignore_index != 0 or reduction == "none"],
    reduction=(None, "none", "sum", "mean"),
    weighted=FLAG,
    ignore_index=(None, 0, 2, -1, 7),
    rank=(2, 3, 4),
    classes=(3, 4),
    log_prob=FLAG,
)
def any_loss(op: Op, weighted: bool, rank: int, classes: int, log_prob: bool, **attributes: Any) -> Form:
    """There are few terms, all of one sign, to keep the bound on their sum narrow."""
    places, ignored = {2: (4,), 3: (2, 3), 4: (1, 3, 2)}[rank], attributes["ignore_index"]
    labels = np.resize(
        np.array([1, 0, 2, 1] if ignored is None else [1, ignored, 2 * (ignored != 2), ignored], np.int64),
        places,
    )
    weights = [Given([8, 0.5, 3, 1][:classes], fed=True)] if weighted else []
    return chosen(
        Data((places[0], classes, *places[1:]), high=0),
        Given(labels, fed=True),
        *weights,
        outputs=1 + log_prob,
        **attributes,
    )
