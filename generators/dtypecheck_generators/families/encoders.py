"""These recipes encode keys that a narrower type or a careless comparison would confuse."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dtypecheck_reference.dtypes import FLOAT32, INT64, STRING, Array, DType, dtype_of
from dtypecheck_reference.tensors import to_proto

from ..recipes.choices import FLAG, choices, chosen
from ..recipes.forms import Form, Forms, Op, Unreachable, recipe
from ..recipes.operands import Given
from ..recipes.predictors import form, from_pool, labels
from ..values.classes import Work
from ..values.limits import as_dtype

_ROWS = (5, 7)
_LIST_NAMES = {STRING: "string", INT64: "int64", FLOAT32: "float"}
_SHAPES = {"scalar": (), "vector": (9,), "no-rows": (0, 3), "rank-3": (2, 3, 4)}


def _confusable(dtype: DType) -> Array:
    """Returns eight keys. A model lists the first five, and the rest are easily taken for those."""
    if dtype is STRING or dtype is INT64:
        return as_dtype(labels(dtype, 8), dtype)
    if dtype.is_float:
        step = 2.0 ** (1 - dtype.precision)
        return as_dtype([1 + step, -0.1, dtype.max, math.inf, 2.5, 1.0, 2.0, -math.inf], dtype)
    return as_dtype([dtype.max, -7, 2**8 + 5, dtype.min, 0, dtype.max - 1, 5, 7], dtype)


@recipe("ai.onnx.ml.CategoryMapper ai.onnx.ml.LabelEncoder", Work.MOVES)
def between_strings_and_integers(op: Op) -> Forms:
    target = op.output_type().dtype
    if {op.dtype, target} != {STRING, INT64}:
        raise Unreachable("it maps strings to integers, or integers to strings")
    lists: dict[str, Any] = {"cats_strings": labels(STRING, 5), "cats_int64s": labels(INT64, 5)}
    pool = _confusable(op.dtype)
    if op.name == "LabelEncoder":
        lists = {"classes_strings": labels(STRING, 5)}
        pool = pool if op.dtype is STRING else as_dtype([*range(-1, 6), 2**32 + 1], INT64)
    lists |= {"default_string": "none"} if target is STRING else {"default_int64": -(2**53) - 1}
    for name, shape in {"main": _ROWS, "vector": (9,), "no-rows": (0, 3)}.items():
        yield form(op, name, from_pool(shape, pool), every_type=True, **lists)


@recipe("ai.onnx.ml.LabelEncoder", Work.MOVES, since=2)
def label_encoder(op: Op) -> Forms:
    if op.output_type() not in op.signature.constraints["T2"]:
        raise Unreachable("the schema does not list this type of values")
    pool, target = _confusable(op.dtype), op.output_type().dtype
    answers = _confusable(target)[::-1]

    def encoder(
        name: str, keys: Array, x: Any, as_tensors: bool = False, default: bool = True, **options: Any
    ) -> Form:
        attributes: dict[str, Any] = {}
        for role, array, dtype in (("keys", keys, op.dtype), ("values", answers[: len(keys)], target)):
            is_list = dtype in _LIST_NAMES and not as_tensors
            attributes |= (
                {f"{role}_{_LIST_NAMES[dtype]}s": array.tolist()} if is_list else {f"{role}_tensor": array}
            )
        if default:
            is_list = "values_tensor" not in attributes
            attributes |= (
                {f"default_{_LIST_NAMES[target]}": answers.tolist()[-1]}
                if is_list
                else {"default_tensor": answers[-1:]}
            )
        return form(op, name, x, **attributes | options)

    yield encoder("main", pool[:5], from_pool(_ROWS, pool))
    yield encoder(
        "no-default", pool[:5], from_pool(_ROWS, pool), default=False, every_type=op.dtype is FLOAT32
    )
    yield from (encoder(name, pool[:5], from_pool(shape, pool)) for name, shape in _SHAPES.items())
    yield encoder("repeated-key", pool[[0, 1, 0, 2, 1]], from_pool(_ROWS, pool), every_type=target is FLOAT32)
    if op.dtype in _LIST_NAMES or target in _LIST_NAMES:
        yield encoder(
            "tensors", pool[:5], from_pool(_ROWS, pool), as_tensors=True, every_type=op.dtype is target
        )
    if op.dtype.is_float:
        keys, is_common = as_dtype([math.nan, 0.0, 1.0], op.dtype), target is FLOAT32
        yield encoder("nan-key", keys, from_pool(_ROWS, keys), every_type=is_common)
        yield encoder(
            "other-nan", keys, Given(np.concatenate([keys, -keys[:1]]), fed=True), every_type=is_common
        )
        yield encoder(
            "other-zero", keys, Given(as_dtype([0.0, -0.0], op.dtype), fed=True), every_type=is_common
        )
    # Optimisers compare and hash a tensor of one element by its type.
    yield encoder("one-key-tensors", pool[:1], from_pool(_ROWS, pool), as_tensors=True, every_type=True)


@recipe("ai.onnx.ml.OneHotEncoder", Work.MOVES)
def one_hot_encoder(op: Op) -> Forms:
    pool = _confusable(op.dtype)
    if op.dtype.is_float:
        top = 2**op.dtype.precision
        pool = as_dtype([top - 1, -7, 2**32, 5, top, 0, top - 2, 2**33], op.dtype)
    known = (
        {"cats_strings": pool[:5].tolist()}
        if op.dtype is STRING
        else {"cats_int64s": list(map(int, pool[:5]))}
    )
    yield form(op, "main", from_pool(_ROWS, pool), **known)
    yield form(op, "all-known", from_pool(_ROWS, pool[:5]), zeros=0, every_type=True, **known)
    yield from (form(op, name, from_pool(shape, pool), **known) for name, shape in _SHAPES.items())
    if op.dtype.is_float:
        fractions = Given([0.25, 1.25, -1.25, 2.75, -0.25], fed=True)
        yield form(op, "fractions", fractions, cats_int64s=[2, -1, 0, 1, 3], every_type=True)
    if op.dtype is not STRING:
        wide = [2**32 + 5, 2**24 + 1, 2**53 + 1, 7]
        yield form(op, "wide-categories", Given([5, 2**24, 7], fed=True), cats_int64s=wide, every_type=True)


_ANY_SHAPES = {"matrix": _ROWS, "vector": (9,), "one": (1,), "rank-3": (2, 3, 4)}
_KEYS: dict[str, Any] = {"keys": (5, 1, 2), "shape": tuple(_ANY_SHAPES)}


def _stored(role: str, array: Array, storage: str) -> dict[str, Any]:
    if storage == "lists":
        return {f"{role}_{_LIST_NAMES[dtype_of(array)]}s": array.tolist()}
    return {f"{role}_tensor": to_proto(array, raw=storage == "raw")}


@choices(
    "ai.onnx.ml.LabelEncoder",
    lambda op, key_storage, value_storage: op.version >= 4 or key_storage == value_storage == "lists",
    partners=lambda op: op.version >= 2 and {op.dtype, op.output_type().dtype} <= _LIST_NAMES.keys(),
    **_KEYS,
    key_storage=("lists", "raw", "typed"),
    value_storage=("lists", "raw", "typed"),
    no_default=FLAG,
)
def any_label_encoder(
    op: Op, keys: int, shape: str, key_storage: str, value_storage: str, no_default: bool
) -> Form:
    pool, target = _confusable(op.dtype), op.output_type().dtype
    answers = _confusable(target)[::-1]
    attributes = _stored("keys", pool[:keys], key_storage) | _stored("values", answers[:keys], value_storage)
    if not no_default and value_storage == "lists":
        attributes[f"default_{_LIST_NAMES[target]}"] = answers.tolist()[-1]
    elif not no_default:
        attributes |= _stored("default", answers[-1:], value_storage)
    return chosen(from_pool(_ANY_SHAPES[shape], pool[: keys + 2]), **attributes)


@choices("ai.onnx.ml.CategoryMapper", partners=lambda op: True, **_KEYS, no_default=FLAG)
def any_category_mapper(op: Op, keys: int, shape: str, no_default: bool) -> Form:
    default: dict[str, Any] = {"default_int64": 77} if op.dtype is STRING else {"default_string": ""}
    return chosen(
        from_pool(_ANY_SHAPES[shape], _confusable(op.dtype)[: keys + 2]),
        cats_strings=labels(STRING, keys),
        cats_int64s=labels(INT64, keys),
        **{} if no_default else default,
    )


@choices("ai.onnx.ml.OneHotEncoder", **_KEYS, zeros=(None, 0))
def any_one_hot_encoder(op: Op, keys: int, shape: str, zeros: int | None) -> Form:
    known: list[Any] = labels(STRING, 7) if op.dtype is STRING else [3, -7, 0, 300, 1, 2, -1]
    pool = as_dtype(known[: keys if zeros == 0 else keys + 2], op.dtype)
    categories: dict[str, Any] = {"cats_strings" if op.dtype is STRING else "cats_int64s": known[:keys]}
    return chosen(from_pool(_ANY_SHAPES[shape], pool), zeros=zeros, **categories)
