"""Lowers the operators that look labels and categories up in a list."""

from __future__ import annotations

from ...attributes.ml import categories_of, encoding_of
from ...dtypes import INT64, STRING, UINT32
from ...graphs.loading import Node
from .. import ir
from ..ir import Tensor
from ..lowering import lowering


def last_match(x: Tensor, keys: Tensor) -> Tensor:
    """Gives each element's last position among the keys, or else their number. NaN matches NaN."""

    def step(found: Tensor, place: Tensor) -> list[Tensor]:
        key = keys[place]
        same = (x == key) | (x.is_nan() & key.is_nan()) if x.dtype.is_float else x == key
        return [ir.where(same, place, found)]

    return ir.fold([keys.size], [keys.size], step)[0].expand(x.shape).stored()


@lowering("ai.onnx.ml.LabelEncoder", "ai.onnx.ml.CategoryMapper")
def encoded(x: Tensor, *, node: Node, **_: object) -> Tensor:
    keys, values = map(Tensor.of, encoding_of(node, x.dtype))
    if x.dtype.is_float and node.version < 4:
        x, keys = x.bitcast(UINT32), keys.bitcast(UINT32)
    return values[last_match(x, keys)]


@lowering("ai.onnx.ml.OneHotEncoder")
def one_hot_encoder(x: Tensor, *, zeros: int, node: Node, **_: object) -> Tensor:
    categories = Tensor.of(categories_of(node, x.dtype))
    found = last_match(x if x.dtype is STRING else x.cast(INT64).stored(), categories)
    if not zeros:
        ir.require(found < categories.size, "An element is none of the categories.")
    return found.reshape((*x.shape, 1)) == ir.indices([categories.size])[0]
