"""Lowers the operators on maps. A map is a pair of vectors, in the order of its keys."""

from __future__ import annotations

from ...attributes.ml import choice, class_labels, one_list
from ...dtypes import FLOAT32, INT64, STRING
from ...errors import InvalidModel, TypeConflict
from ...graphs.loading import Node
from ...nesting import Map
from .. import ir
from ..formulas.scoring import as_rows
from ..formulas.text import formatted, parsed
from ..ir import Tensor
from ..lowering import lowering
from .encoders import last_match


@lowering("ai.onnx.ml.CastMap")
def cast_map(x: Map[Tensor], *, max_map: int, node: Node, **_: object) -> Tensor:
    targets = {"TO_FLOAT": FLOAT32, "TO_STRING": STRING, "TO_INT64": INT64}
    to, values = targets[choice(node, "cast_to", list(targets))], x.values
    if to is not STRING:
        values = (parsed(values, to) if values.dtype is STRING else values).cast(to)
    if choice(node, "map_form", ("DENSE", "SPARSE")) == "SPARSE":
        ir.require(max_map >= 0, "`max_map` is negative.")
        values = ir.scatter(ir.full([max_map], 0, values.dtype), [x.keys], values)
    return values if values.dtype is to else formatted(values)


@lowering("ai.onnx.ml.DictVectorizer")
def dict_vectorizer(x: Map[Tensor], *, node: Node, **_: object) -> Tensor:
    vocabulary = Tensor.of(one_list(node, "string_", "int64_"))
    if vocabulary.dtype is not x.keys.dtype:
        raise TypeConflict(f"The vocabulary holds {vocabulary.dtype}, and the keys are {x.keys.dtype}.")
    ir.require(last_match(x.keys, vocabulary) < vocabulary.size, "A key is not in the vocabulary.")
    return x.values.get([last_match(vocabulary, x.keys)]).stored().reshape((1, vocabulary.size))


@lowering("ai.onnx.ml.ZipMap")
def zip_map(x: Tensor, *, node: Node, **_: object) -> list[Map[Tensor]]:
    labels, rows = Tensor.of(class_labels(node)), as_rows(x)
    places = {label: place for place, label in enumerate(labels.tolist())}
    if len(places) < labels.size:
        raise InvalidModel("The keys are not distinct.")
    ir.require(rows.shape[1] == labels.size, f"There must be {labels.size} columns, one for each key.")
    order = ir.vector([places[label] for label in sorted(places)])
    keys, values = labels[order].stored(), rows.along(1, order).stored()
    return [Map(keys, values[row, ...]) for row in range(rows.shape[0])]
