"""In this attention, scores and probabilities pass through subgraphs."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from onnx import GraphProto

from dtypecheck_reference.dtypes import FLOAT32, FLOAT64, DType
from dtypecheck_reference.signatures import ValueType

from ..recipes.bodies import BodyEditor
from ..recipes.forms import Form, Forms, Op, recipe
from ..recipes.operands import Data
from ..recipes.predictors import form
from ..values.classes import Work
from ..values.limits import as_dtype

_QUERIES, _KEYS = 3, 5


@recipe("ai.onnx.preview.FlexAttention", Work.COMPUTES)
def flex_attention(op: Op) -> Forms:
    usual = FLOAT64 if op.dtype is FLOAT64 else FLOAT32

    def attention(
        name: str, heads: int = 2, kv_heads: int = 2, queries: int = _QUERIES, width: int = 4, **options: Any
    ) -> Form:
        shapes = (2, heads, queries, 4), (2, kv_heads, _KEYS, 4), (2, kv_heads, _KEYS, width)
        return form(op, name, *map(Data, shapes), **options)

    def modifier(name: str, step: str, operand: Any = None, dtype: DType = usual) -> GraphProto:
        body, kind = BodyEditor(name, op.signature.first_opset), ValueType(dtype)
        inputs = [body.takes(kind, [None] * 4)]
        if operand is not None:
            inputs.append(body.add("Constant", value=as_dtype(operand, dtype)))
        body.gives(body.add(step, *inputs), kind, [None] * 4)
        return body.graph

    causal = np.where(np.tri(_QUERIES, _KEYS, dtype=np.bool_), 0.0, -math.inf)
    yield attention("main")
    yield attention("scale", scale=0.3, every_type=True)
    yield attention("grouped-heads", heads=6, every_type=True)
    yield attention("one-shared-head", heads=3, kv_heads=1)
    yield attention("wider-values", width=7)
    yield attention("one-query", queries=1)
    yield attention("causal", score_mod=modifier("scores", "Add", causal), every_type=True)
    yield attention("capped", score_mod=modifier("scores", "Tanh"))
    weighed = modifier("chances", "Mul", [1, 0, 0.5, 2, -1])
    yield attention("weighed", prob_mod=weighed, every_type=True)
    yield attention(
        "both-modifiers",
        heads=4,
        score_mod=modifier("scores", "Mul", [[[0.5]], [[-1]], [[2]], [[0]]]),
        prob_mod=weighed,
    )
    other = FLOAT32 if op.dtype is FLOAT64 else FLOAT64
    negated = modifier("scores", "Neg", dtype=other)
    yield attention("precision", softmax_precision=other.code, score_mod=negated, every_type=True)
