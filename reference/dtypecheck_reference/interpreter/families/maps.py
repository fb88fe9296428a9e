"""Implements the operators that convert between maps and tensors."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...allowed import Allowance, Reason, carry
from ...attributes.ml import choice, class_labels, one_list, rows_and_features
from ...dtypes import FLOAT32, INT64, STRING, Array, dtype_of
from ...errors import InvalidInput, InvalidModel, TypeConflict
from ...graphs.loading import Node
from ...limits import checked_shape
from ...nesting import Map
from ..casting.conversion import convert
from ..combinators.readings import or_spelled_zero
from ..evaluation import Scope
from ..operators import Family
from .encoders import positions

family = Family("maps")

_TARGETS = {"TO_FLOAT": FLOAT32, "TO_STRING": STRING, "TO_INT64": INT64}


def _gathered(values: Array, found: Array, blank: object) -> Array:
    """Takes the values at the positions found, and the blank where a position is -1."""
    return np.concatenate([values, np.array([blank], values.dtype)])[found]


@family.operator("ai.onnx.ml.CastMap", "as Cast", unspecified="the text in the gaps of a sparse map")
def cast_map(x: Map[Array], *, max_map: int, node: Node, **_: object) -> Allowance:
    target, values = _TARGETS[choice(node, "cast_to", list(_TARGETS))], x.values
    if choice(node, "map_form", ("DENSE", "SPARSE")) == "DENSE":
        return convert(Allowance(values), target)
    if ((x.keys < 0) | (x.keys >= max_map)).any():
        raise InvalidInput(f"A key is not between 0 and {max_map - 1}.")
    found = positions(np.arange(*checked_shape([max_map]), dtype=np.int64), x.keys)
    blank = 0 if dtype_of(values) is not STRING else "" if target is STRING else "0"
    result = convert(Allowance(_gathered(values, found, blank)), target)
    for text in ("", "0", "0.0", "0.f") if target is STRING else ():
        result = result.or_else(Allowance(np.full(result.shape, text, object)), Reason.CONVENTION, found < 0)
    return result


@family.operator("ai.onnx.ml.DictVectorizer", unspecified="the text of a zero")
def dict_vectorizer(x: Map[Array], *, node: Node, scope: Scope, **_: object) -> Allowance:
    vocabulary = one_list(node, "string_", "int64_")
    if vocabulary.dtype != x.keys.dtype:
        raise TypeConflict(f"A vocabulary of {dtype_of(vocabulary)} does not fit keys of {dtype_of(x.keys)}.")
    if (positions(x.keys, vocabulary) < 0).any():
        raise InvalidInput("A key of the map is not in the vocabulary.")
    found = positions(vocabulary, x.keys)
    blank = "" if dtype_of(x.values) is STRING else 0
    vector = or_spelled_zero(Allowance(_gathered(x.values, found, blank)), found < 0)
    row = carry(lambda part: part[None], vector)
    # The text gives the vector. Converters build on the row, and many of their models run only with that.
    if scope.layouts.takes_other():
        return vector
    return replace(row.or_else(vector, Reason.CONVENTION), onward=row, other_layout=vector)


@family.operator("ai.onnx.ml.ZipMap")
def zip_map(x: Allowance, *, node: Node, **_: object) -> list[Map[Allowance]]:
    labels, (rows, columns) = class_labels(node), rows_and_features(x.shape)
    if len(set(labels.tolist())) < labels.size:
        raise InvalidModel("A key is listed twice.")
    if labels.size != columns:
        raise InvalidInput(f"{columns} columns do not fit {labels.size} keys.")
    order = np.argsort(labels, kind="stable")
    keys = Allowance(labels[order])

    def row(number: int) -> Allowance:
        return carry(lambda part: part.reshape(rows, columns)[number, order], x)

    return [Map(keys, row(number)) for number in range(rows)]
