"""Implements attention whose scores and probabilities pass through subgraphs."""

from __future__ import annotations

import math

import numpy as np

from ...allowed import Allowance, Real, Reason
from ...dtypes import FLOAT32, FLOAT64, dtype_coded
from ...errors import InvalidInput, InvalidModel, TypeConflict
from ...graphs.control_flow import check_arity
from ...graphs.loading import Graph
from ...limits import checked_shape
from ...traits import Trait
from ..evaluation import Scope
from ..formulas.attention_heads import shared_heads
from ..formulas.softmax import softmax_over
from ..operators import FORMULA, Family
from .attention import averaged, scale_root

family = Family("flex_attention")


@family.operator(
    "ai.onnx.preview.FlexAttention",
    f"{FORMULA} and subgraphs, with the scale's root in float32 or the type of Q",
    unspecified="NaN for a negative scale; a query for which every key is masked",
    traits=Trait.ATTENDS,
)
def flex_attention(
    q: Real,
    k: Real,
    v: Real,
    *,
    scale: float | None = None,
    score_mod: Graph | None = None,
    prob_mod: Graph | None = None,
    softmax_precision: int | None = None,
    scope: Scope,
) -> Allowance:
    if {q.ndim, k.ndim, v.ndim} != {4} or k.shape[:3] != v.shape[:3] or k.shape[0] != q.shape[0]:
        raise InvalidInput(f"Q, K and V of shapes {[list(x.shape) for x in (q, k, v)]} do not fit together.")
    checked_shape((*q.shape[:3], k.shape[2]))
    usual = FLOAT64 if q.dtype is FLOAT64 else FLOAT32
    precision = dtype_coded(softmax_precision) if softmax_precision else usual
    if not precision.is_float:
        raise InvalidModel(f"A softmax cannot be computed in {precision}.")
    k, v = (x.move(lambda part: shared_heads(part, q.shape[1])) for x in (k, v))
    factor = 1 / math.sqrt(max(q.shape[3], 1)) if scale is None else scale
    root = scale_root(abs(factor), q.dtype)
    scores = (q * (-root if factor < 0 else root)) @ (k * root).swapaxes(2, 3)
    chances = softmax_over(_modified(scores.to(precision), score_mod, scope), (3,))
    y = averaged(_modified(chances, prob_mod, scope), v).to(q.dtype)
    return y.allowance().or_else(np.nan, Reason.CONTRADICTION, factor < 0)  # the function body takes its root


def _modified(x: Real, graph: Graph | None, scope: Scope) -> Real:
    if graph is None:
        return x
    check_arity(graph, 1, 1)
    (result,) = scope.run(graph, [given := x.allowance()])
    if not isinstance(result, Allowance) or result.dtype is not given.dtype:
        raise TypeConflict(f"A modifier must give a tensor of {x.dtype}.")
    if result.shape != x.shape:
        raise InvalidInput(f"A modifier must keep the shape {list(x.shape)}.")
    return Real.of(result.onward or result, bounded=scope.bounded)
