"""These recipes prepare the features of a classical model."""

from __future__ import annotations

import math
from typing import Any

from dtypecheck_reference.dtypes import INT32

from ..recipes.choices import FLAG, choices, chosen
from ..recipes.forms import Form, Forms, Op, recipe
from ..recipes.operands import Data, Given, Indices, Operand
from ..recipes.predictors import EXAMPLES, LIMITS, around, form, from_pool, numbers
from ..values.classes import Work
from ..values.limits import as_dtype

_ROWS = (9, 7)
_SHAPES = {"vector": (7,), "no-rows": (0, 7), "rank-3": (2, 3, 7)}


@recipe("ai.onnx.ml.ArrayFeatureExtractor", Work.MOVES)
def array_feature_extractor(op: Op) -> Forms:
    yield form(op, "main", Data(_ROWS), Indices((11,), 7))
    yield from (form(op, name, Data(shape), Indices((3,), 7)) for name, shape in _SHAPES.items())
    yield form(op, "scalar-index", Data(_ROWS), Given(6))
    yield form(op, "column-of-indices", Data(_ROWS), Indices((4, 1), 7))
    yield form(op, "labels-by-class", Data((3,)), Indices((9, 1), 3), every_type=True)


@recipe("ai.onnx.ml.Binarizer", Work.ORDERS)
def binarizer(op: Op) -> Forms:
    yield form(op, "main", Data(_ROWS), threshold=0.5)
    yield from (
        form(op, name, Data(shape), values=["ordinary"]) for name, shape in (_SHAPES | {"scalar": ()}).items()
    )
    for number, limit in enumerate(LIMITS):
        yield form(
            op,
            f"limit-{number}",
            from_pool((7,), around([limit], op.dtype)),
            threshold=limit,
            every_type=True,
        )


@recipe("ai.onnx.ml.FeatureVectorizer", Work.MOVES)
def feature_vectorizer(op: Op) -> Forms:
    def joined(name: str, *shapes: tuple[int, ...], **changes: Any) -> Form:
        return form(
            op, name, *map(Data, shapes), **{"inputdimensions": [shape[-1] for shape in shapes]} | changes
        )

    yield joined("main", (9, 3), (9, 1), (9, 7))
    yield joined("one-input", _ROWS)
    yield joined("vectors", (3,), (5,))
    yield joined("vector-and-row", (3,), (1, 5))
    yield joined("no-rows", (0, 3), (0, 2))
    yield joined("no-columns", (4, 3), (4, 0), (4, 2))
    yield joined("sizes-left-out", (4, 3), (4, 2), inputdimensions=None)


@recipe("ai.onnx.ml.Imputer", Work.MOVES)
def imputer(op: Op) -> Forms:
    is_float, wide = op.dtype.is_float, 2**24 if op.dtype is INT32 else 2**53
    fills: list[Any] = numbers("imputed", 7) if is_float else [wide + 1 + n for n in range(7)]

    def imputing(name: str, x: Operand, replaced: float | None, count: int = 7, **options: Any) -> Form:
        kind = "float" if is_float else "int64"
        return form(
            op,
            name,
            x,
            **{f"imputed_value_{kind}s": fills[:count], f"replaced_value_{kind}": replaced} | options,
        )

    yield imputing("main", Data(_ROWS), math.nan if is_float else 1)
    small = as_dtype([0, 1, -1, 2, -0.0 if is_float else 0], op.dtype)
    yield imputing("zero-by-default", from_pool(_ROWS, small), None, every_type=True)
    yield imputing("one-value", from_pool(_ROWS, small), -1, 1, every_type=True)
    yield from (imputing(name, from_pool(_SHAPES[name], small), -1) for name in ("vector", "no-rows"))
    limit = LIMITS[0] if is_float else wide
    yield imputing("near-misses", from_pool(_ROWS, around([limit], op.dtype)), limit, every_type=True)
    if is_float:
        yield imputing("missing", from_pool(_ROWS, small, nan_in=3), math.nan, every_type=True)
        yield imputing("missing-is-kept", from_pool(_ROWS, small, nan_in=3), 1, every_type=True)
    else:
        yield imputing("replaced-past-32-bits", from_pool(_ROWS, small), 2**32 + 1, every_type=True)


@recipe("ai.onnx.ml.Normalizer", Work.COMPUTES)
def normalizer(op: Op) -> Forms:
    yield form(op, "main", Data(_ROWS), norm="L2")
    classes = ["ordinary", "negative", "zeros", "large"]
    yield from (
        form(op, norm.lower(), Data(_ROWS), norm=norm, values=classes, every_type=True)
        for norm in ("MAX", "L1")
    )
    yield form(op, "largest-is-zero", Given([[0, -1, -3], [-2, 0, 0], [1, -4, 2]], fed=True), every_type=True)
    yield from (form(op, name, Data(_SHAPES[name])) for name in ("vector", "no-rows"))


@recipe("ai.onnx.ml.Scaler", Work.COMPUTES)
def scaler(op: Op) -> Forms:
    offset, scale = numbers("offset", 7, -3, 3), numbers("scale", 7, -2, 2)
    yield form(op, "main", Data(_ROWS), offset=offset, scale=scale)
    yield from (
        form(op, name, Data(_SHAPES[name]), offset=offset, scale=scale) for name in ("vector", "no-rows")
    )
    yield form(op, "one-value", Data(_ROWS), offset=offset[:1], scale=scale[:1], every_type=True)
    yield form(op, "one-value-rank-3", Data(_SHAPES["rank-3"]), offset=offset[:1], scale=scale[:1])
    near = from_pool((7,), around([2.0**30], op.dtype))
    yield form(op, "large-mean", near, offset=[2.0**30], scale=[0.5], every_type=True)


_TABLE: dict[str, Any] = {"examples": tuple(EXAMPLES), "features": (7, 1, 19)}


@choices("ai.onnx.ml.ArrayFeatureExtractor", **_TABLE, count=(3, 1, 23), row=FLAG)
def any_extractor(op: Op, examples: str, features: int, count: int, row: bool) -> Form:
    return chosen(Data((*EXAMPLES[examples], features)), Indices((1, count) if row else (count,), features))


@choices("ai.onnx.ml.Binarizer", **_TABLE, threshold=(None, 1.0, -0.5))
def any_binarizer(op: Op, examples: str, features: int, threshold: float | None) -> Form:
    pool = around([threshold or 0.0, 2.0, -2.0], op.dtype)
    return chosen(from_pool((*EXAMPLES[examples], features), pool), threshold=threshold)


@choices("ai.onnx.ml.FeatureVectorizer", **_TABLE, inputs=(2, 1, 5))
def any_vectorizer(op: Op, examples: str, features: int, inputs: int) -> Form:
    widths = [features, 2, 1, features, 3][:inputs]
    return chosen(*(Data((*EXAMPLES[examples], width)) for width in widths), inputdimensions=widths)


@choices(
    "ai.onnx.ml.Imputer",
    lambda op, replaced: op.dtype.is_float or replaced in ("default", "-1"),
    **_TABLE,
    replaced=("default", "-1", "nan", "inf"),
    shared=FLAG,
)
def any_imputer(op: Op, examples: str, features: int, replaced: str, shared: bool) -> Form:
    kind, number = ("float", float) if op.dtype.is_float else ("int64", int)
    pool = as_dtype([0, 1, -1, *((math.nan, math.inf, -math.inf) if op.dtype.is_float else ())], op.dtype)
    attributes: dict[str, Any] = {
        f"imputed_value_{kind}s": [number(10 + n) for n in range(1 if shared else features)],
        f"replaced_value_{kind}": None if replaced == "default" else number(replaced),
    }
    return chosen(from_pool((*EXAMPLES[examples], features), pool), **attributes)


@choices("ai.onnx.ml.Normalizer", **_TABLE, norm=(None, "L1", "L2"), signs=("ordinary", "negative", "zeros"))
def any_normalizer(op: Op, examples: str, features: int, norm: str | None, signs: str) -> Form:
    return chosen(Data((*EXAMPLES[examples], features)), norm=norm, values=[signs])


@choices("ai.onnx.ml.Scaler", **_TABLE, shared=FLAG, idle=(None, "offset", "scale"))
def any_scaler(op: Op, examples: str, features: int, shared: bool, idle: str | None) -> Form:
    count = 1 if shared else features
    offset = [0.0] * count if idle == "offset" else numbers("offset", count, -3, 3)
    scale = [1.0] * count if idle == "scale" else numbers("scale", count, -2, 2)
    return chosen(Data((*EXAMPLES[examples], features)), offset=offset, scale=scale)
