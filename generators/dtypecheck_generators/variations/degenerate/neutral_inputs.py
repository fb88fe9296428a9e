"""Makes the optional inputs that change nothing, for nodes that lack them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TypeAlias

import numpy as np

from dtypecheck_reference.dtypes import Array, dtype_of
from dtypecheck_reference.interpreter.traits import operators_with
from dtypecheck_reference.traits import Trait

from ...values.limits import as_dtype
from ..near.views import require
from ..neighbour_editor import NeighbourEditor
from .nodes import Site, attribute_of

# It gets the node, and its inputs and outputs by position. Only their shapes and dtypes may be used.
_Maker: TypeAlias = Callable[[Site, Mapping[int, Array], Array], Array]


def _zero_like(position: int) -> _Maker:
    return lambda site, inputs, result: np.zeros((), inputs[position].dtype)


def _bound(side: int) -> _Maker:
    def make(site: Site, inputs: Mapping[int, Array], result: Array) -> Array:
        dtype = dtype_of(result)
        return np.asarray(as_dtype(dtype.max if side > 0 else dtype.min, dtype))

    return make


def _per_channel(site: Site, inputs: Mapping[int, Array], result: Array) -> Array:
    return np.zeros(result.shape[1:2], np.int32 if site.op == "QLinearConv" else result.dtype)


def _normalised_shape(site: Site, inputs: Mapping[int, Array], result: Array) -> Array:
    return np.zeros(result.shape[attribute_of(site.node, "axis", -1) :], result.dtype)


_MAKERS: dict[tuple[str, str], _Maker] = {
    **{(op, "B"): _per_channel for op in ("Conv", "ConvTranspose", "DeformConv", "QLinearConv")},
    **{(op, "axes"): lambda *_: np.zeros(0, np.int64) for op in operators_with(Trait.REDUCES)},
    ("Clip", "min"): _bound(-1),
    ("Clip", "max"): _bound(1),
    ("ConvInteger", "x_zero_point"): _zero_like(0),
    ("ConvInteger", "w_zero_point"): _zero_like(1),
    ("DequantizeLinear", "x_zero_point"): lambda site, inputs, result: np.zeros(
        inputs[1].shape, inputs[0].dtype
    ),
    ("Dropout", "ratio"): lambda *_: np.zeros((), np.float32),
    ("Dropout", "training_mode"): lambda *_: np.array(False),
    ("Gemm", "C"): _zero_like(0),
    ("LayerNormalization", "B"): _normalised_shape,
    ("MatMulInteger", "a_zero_point"): _zero_like(0),
    ("MatMulInteger", "b_zero_point"): _zero_like(1),
    ("Pad", "constant_value"): lambda site, inputs, result: np.full((), _empty(result), result.dtype),
    ("Pad", "axes"): lambda site, inputs, result: np.arange(result.ndim, dtype=np.int64),
    ("QuantizeLinear", "y_zero_point"): lambda site, inputs, result: np.zeros(inputs[1].shape, result.dtype),
    ("Resize", "roi"): lambda *_: np.zeros(0, np.float32),
    ("Slice", "axes"): lambda site, inputs, result: np.arange(inputs[1].size, dtype=inputs[1].dtype),
    ("Slice", "steps"): lambda site, inputs, result: np.ones_like(inputs[1]),
    ("Trilu", "k"): lambda *_: np.zeros((), np.int64),
}


def _empty(like: Array) -> object:
    return "" if like.dtype == object else 0


def has_neutral_value(site: Site, formal: str) -> bool:
    return (site.op, formal) in _MAKERS


def neutral_value(site: Site, formal: str, editor: NeighbourEditor) -> Array:
    values = editor.values()
    result = values[site.node.output[0]]
    require(isinstance(result, np.ndarray))
    inputs = {position: np.asarray(values[name]) for position, name in enumerate(site.node.input) if name}
    return _MAKERS[site.op, formal](site, inputs, np.asarray(result))
