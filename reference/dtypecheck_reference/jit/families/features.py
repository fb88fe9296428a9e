"""Lowers the operators that prepare the features of a classical model."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ...attributes.ml import choice, one_list, per_feature
from ...dtypes import FLOAT32, INT64
from ...errors import InvalidModel
from ...graphs.loading import Node
from .. import ir
from ..formulas.scoring import as_rows, comparable
from ..ir import Tensor
from ..lowering import lowering


@lowering("ai.onnx.ml.ArrayFeatureExtractor")
def array_feature_extractor(x: Tensor, indices: Tensor) -> Tensor:
    ir.require(x.rank > 0, "A scalar has no features.")
    *outer, place = ir.indices((*x.shape[:-1], indices.size))
    return x[*outer, indices.reshape([indices.size])[place]]


@lowering("ai.onnx.ml.Binarizer")
def binarizer(x: Tensor, *, threshold: float) -> Tensor:
    value, limit = comparable(x, threshold)
    return value > limit


@lowering("ai.onnx.ml.FeatureVectorizer")
def feature_vectorizer(*inputs: Tensor, inputdimensions: Sequence[int] | None = None) -> Tensor:
    parts = [as_rows(x).cast(FLOAT32) for x in inputs]
    widths = tuple(part.shape[1] for part in parts)
    ir.require(inputdimensions in (None, widths), f"The inputs have the sizes {list(widths)}.")
    return ir.concat(parts, 1)


@lowering("ai.onnx.ml.Imputer")
def imputer(
    x: Tensor, *, replaced_value_float: float, replaced_value_int64: int, node: Node, **_: object
) -> Tensor:
    imputed = Tensor.of(per_feature(one_list(node, "imputed_value_"), x.shape))
    if imputed.dtype.is_float != x.dtype.is_float:
        raise InvalidModel(f"Values of {imputed.dtype} cannot be imputed into {x.dtype}.")
    if x.dtype.is_integer:
        ir.require(imputed.cast(x.dtype) == imputed, f"An imputed value does not fit {x.dtype}.")
        is_missing = x.cast(INT64) == replaced_value_int64
    else:
        is_missing = x.is_nan() if math.isnan(replaced_value_float) else x.double() == replaced_value_float
    return ir.where(is_missing, imputed.cast(x.dtype), x)


@lowering("ai.onnx.ml.Normalizer")
def normalizer(x: Tensor, *, node: Node, **_: object) -> Tensor:
    rows, norm = as_rows(x).double(), choice(node, "norm", ("MAX", "L1", "L2"))
    if norm == "MAX":
        divisor = ir.largest(rows, [1])
    else:
        divisor = ir.total(abs(rows), [1]) if norm == "L1" else ir.sqrt(ir.total(rows * rows, [1]))
    return ir.where(divisor == 0, rows, rows / divisor).reshape(x.shape)


@lowering("ai.onnx.ml.Scaler")
def scaler(x: Tensor, *, offset: Sequence[float] = (0.0,), scale: Sequence[float] = (1.0,)) -> Tensor:
    shift, factor = (Tensor.of(per_feature(np.array(one, np.float64), x.shape)) for one in (offset, scale))
    return (x.double() - shift) * factor
