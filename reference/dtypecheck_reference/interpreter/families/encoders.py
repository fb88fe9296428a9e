"""Implements the operators that look labels and categories up in a list."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...allowed import Allowance, Reason
from ...attributes.ml import categories_of, encoding_of
from ...dtypes import INT64, STRING, Array
from ...errors import InvalidInput
from ...graphs.loading import Node
from ...limits import checked_shape
from ...tensors import bits_of
from ..casting.conversion import convert
from ..combinators.readings import or_if_different
from ..operators import Family

family = Family("encoders")


def positions(x: Array, keys: Array, *, first: bool = False) -> Array:
    """Returns each element's last place among the keys, or its `first`, or -1. All NaNs are one key."""

    def plain(array: Array) -> list[Any]:
        return [item if item == item else None for item in array.reshape(-1).tolist()]

    pairs = list(zip(plain(keys), range(keys.size), strict=True))
    known = dict(pairs[::-1] if first else pairs)
    return np.array([known.get(item, -1) for item in plain(x)], np.int64).reshape(x.shape)


@family.operator(
    "ai.onnx.ml.CategoryMapper", unspecified="a key that is listed twice: its first or last value"
)
@family.operator(
    "ai.onnx.ml.LabelEncoder",
    unspecified="before version 4, a key that is listed twice, and NaNs with other bits; then, -0 against +0",
)
def encoded(x: Allowance, *, node: Node, **_: object) -> Allowance:
    keys, values = encoding_of(node, x.dtype)

    def looked_up(by_bits: bool, first: bool = False) -> Allowance:
        sides = map(bits_of, (x.value, keys)) if by_bits and x.dtype.is_float else (x.value, keys)
        return Allowance(values[positions(*sides, first=first).reshape(-1)].reshape(x.shape))

    is_bitwise = node.version < 4
    result = looked_up(is_bitwise)
    if is_bitwise:
        result = or_if_different(result, looked_up(True, first=True), Reason.NOT_STATED)
    if x.dtype.is_float:
        reason, here = (
            (Reason.NOT_A_NUMBER, np.isnan(x.value)) if is_bitwise else (Reason.ZERO_SIGN, x.value == 0)
        )
        result = or_if_different(result, looked_up(not is_bitwise), reason, here)
    return result.unspecified(x.uncertain(), Reason.UNCERTAIN_INPUT)


@family.operator(
    "ai.onnx.ml.OneHotEncoder",
    unspecified="a float that is not whole, or that no int64 holds; a category that is listed twice",
)
def one_hot_encoder(x: Allowance, *, zeros: int, node: Node, **_: object) -> Allowance:
    categories = categories_of(node, x.dtype)
    checked_shape((*x.shape, categories.size))
    codes = x if x.dtype is STRING else convert(x, INT64)

    def marked(sought: Array, first: bool = False) -> Allowance:
        found = positions(np.asarray(sought), categories, first=first)
        return Allowance((found[..., None] == np.arange(categories.size, dtype=np.int64)).astype(np.float32))

    result = marked(codes.value)
    if not zeros and not result.value.any(-1).all():
        raise InvalidInput("An element is none of the categories, and `zeros` is off.")
    result = or_if_different(result, marked(codes.value, first=True), Reason.NOT_STATED)
    for end in codes.bands[-1] if codes.bands is not None else ():
        result = or_if_different(result, marked(end), Reason.FRACTIONAL_INTEGER)
    is_open = x.uncertain() | (codes.reason is not None and codes.reason != 0)
    reason = Reason.OUT_OF_RANGE if x.is_exact else Reason.UNCERTAIN_INPUT
    return result.or_else(1 - result.value, reason, np.asarray(is_open)[..., None])
