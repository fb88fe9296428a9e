"""These operators turn maps into tensors and back. Keys arrive in no order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from dtypecheck_reference.dtypes import FLOAT32, INT64, STRING

from ..recipes.choices import choices, chosen
from ..recipes.forms import Form, Forms, Op, Unreachable, recipe
from ..recipes.operands import Data, Given, MapEntries, Operand
from ..recipes.predictors import form, labels
from ..values.classes import Work


@recipe("ai.onnx.ml.CastMap", Work.MOVES)
def cast_map(op: Op) -> Forms:
    target = op.output_type().dtype
    cast_to = {FLOAT32: "TO_FLOAT", STRING: "TO_STRING", INT64: "TO_INT64"}.get(target)
    if cast_to is None:
        raise Unreachable("no value of `cast_to` names it")

    def cast(name: str, keys: Sequence[int], **attributes: Any) -> Form:
        content: Operand = Data((len(keys),))
        if op.dtype is STRING and target is not STRING:
            texts = (
                ["9007199254740993", "-7", "0", "16777217"]
                if target is INT64
                else ["0.1", "-7", "1e-3", "3e38"]
            )
            content = Given((texts * 2)[: len(keys)])
        elif target is INT64:
            content = Given([2.0**40, -7, 0, 3, -(2.0**62), 1, 2.0**24, 100][: len(keys)])
        return form(op, name, MapEntries(keys, content), every_type=True, **{"cast_to": cast_to} | attributes)

    yield cast("main", labels(INT64, 8))
    yield cast("sparse", [5, 0, 3, 8], map_form="SPARSE", max_map=11)
    yield cast("sparse-to-the-end", [2, 1], map_form="SPARSE", max_map=3)
    yield cast("sparse-and-empty", [], map_form="SPARSE", max_map=3)
    yield cast("dense-ignores-the-length", [7, 1], map_form="DENSE", max_map=5)


@recipe("ai.onnx.ml.DictVectorizer", Work.MOVES)
def dict_vectorizer(op: Op) -> Forms:
    key = op.input_type(0).key
    if key is None or op.dtype is not op.output_type().dtype:
        raise Unreachable("the output has the type of the map's values")
    words = labels(key, 8)
    vocabulary = {"string_vocabulary" if key is STRING else "int64_vocabulary": words}
    for name, keys in {
        "main": [words[n] for n in (5, 0, 3, 2, 7)],
        "all-keys": words[::-1],
        "no-keys": [],
    }.items():
        yield form(op, name, MapEntries(keys, Data((len(keys),))), every_type=True, **vocabulary)


@recipe("ai.onnx.ml.ZipMap", Work.MOVES)
def zip_map(op: Op) -> Forms:
    key = op.output_type().key
    if key is None or op.output_type().dtype is not FLOAT32:
        raise Unreachable("it gives maps to float32")
    for name, shape in {"main": (5, 8), "vector": (3,), "one-key": (4, 1), "no-rows": (0, 3)}.items():
        keys = {"classlabels_strings" if key is STRING else "classlabels_int64s": labels(key, shape[-1])}
        yield form(op, name, Data(shape), **keys)


@choices("ai.onnx.ml.ZipMap", partners=lambda op: True, classes=(3, 1, 2, 11), examples=(5, 1, None))
def any_zip_map(op: Op, classes: int, examples: int | None) -> Form:
    key = op.output_type().key or INT64
    keys: dict[str, Any] = {
        "classlabels_strings" if key is STRING else "classlabels_int64s": labels(key, classes)
    }
    return chosen(Data((classes,) if examples is None else (examples, classes)), **keys)
