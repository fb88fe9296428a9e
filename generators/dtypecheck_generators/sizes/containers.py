"""Gives the sizes of sequences, optionals, control flow and text."""

from __future__ import annotations

from typing import Any

from dtypecheck_reference.dtypes import (
    BFLOAT16,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT64,
)
from dtypecheck_reference.signatures import ValueType

from ..recipes.bodies import TRUTH, BodyEditor
from ..recipes.forms import Form, Forms, Op
from ..recipes.operands import Given, Items, Operand
from .declaring import padded, scalable
from .operands import PeriodicData, SpreadIndices

_LENGTH = {"length": (4099,), "count": (67, 9), "rank": (9,)}


@scalable(
    "SequenceConstruct SequenceLength SequenceAt SequenceErase SequenceInsert ConcatFromSequence",
    tried=_LENGTH,
)
def sequences(op: Op, length: int = 3, count: int = 3, rank: int = 1) -> Forms:
    shape, late = padded((length,), rank), Given(count - 2, fed=True)
    if op.name == "SequenceConstruct":
        yield Form("main", *[PeriodicData(shape)] * count)
        return
    others: dict[str, list[Operand]] = {
        "SequenceAt": [late],
        "SequenceErase": [late],
        "SequenceInsert": [PeriodicData(shape), late],
    }
    axis = rank - 1 if op.name == "ConcatFromSequence" else None
    yield Form("main", Items((shape,) * count), *others.get(op.name, []), axis=axis)


@scalable("Optional OptionalGetElement OptionalHasElement", tried=_LENGTH)
def optionals(op: Op, length: int = 3, rank: int = 1) -> Forms:
    shape = padded((length,), rank)
    yield Form("main", Items((shape,)) if op.input_type(0).sequence else PeriodicData(shape))


def _is_common_tensor(op: Op) -> bool:
    return op.types["V"] in map(ValueType, (FLOAT32, FLOAT16, BFLOAT16, FLOAT64, INT64))


@scalable("If Loop Scan", since=11, tried=_LENGTH | {"steps": (259,)}, types=_is_common_tensor)
def control(op: Op, length: int = 3, count: int = 2, steps: int = 3) -> Forms:
    """Each step moves every state on by one place."""
    kind, shape = op.types["V"], (length,)
    states = [PeriodicData(shape)] * count
    if op.name == "If":
        outer = {f"outer{place}": (state, kind) for place, state in enumerate(states)}
        branches = {
            "then_branch": BodyEditor("then", op.version),
            "else_branch": BodyEditor("else", op.version),
        }
        for body, names in zip(branches.values(), (list(outer), list(outer)[::-1]), strict=True):
            for name in names:
                body.passes_on(name, kind, shape)
        graphs: dict[str, Any] = {name: body.graph for name, body in branches.items()}
        yield Form("main", Given(False, fed=True), outer=outer, outputs=count, **graphs)
        return
    if op.name == "Loop":
        body, _, going = BodyEditor.of_loop("body", op.version)
        body.passes_on(going, TRUTH, ())
    else:
        body = BodyEditor("body", op.version)
    names = [body.takes(kind, shape) for _ in range(count + (op.name == "Scan"))]
    for name in [*names[1:], names[0], names[0]][: count + 1]:
        body.passes_on(name, kind, shape)
    if op.name == "Loop":
        yield Form("main", Given(steps), Given(True), *states, body=body.graph, outputs=count + 1)
    else:
        yield Form(
            "main",
            *states,
            PeriodicData((steps, length)),
            body=body.graph,
            num_scan_inputs=1,
            outputs=count + 1,
        )


@scalable(
    "SequenceMap", tried=_LENGTH, types=lambda op: op.dtype is op.types["V"].dtype and _is_common_tensor(op)
)
def sequence_map(op: Op, length: int = 3, count: int = 3) -> Forms:
    body, kind = BodyEditor("body", op.version), ValueType(op.dtype)
    body.passes_on(body.takes(kind, None), kind, None)
    yield Form("main", Items(((length,),) * count), body=body.graph)


@scalable("StringConcat StringNormalizer StringSplit RegexFullMatch", shapes={"all": {}})
def text(op: Op, texts: int = 3, words: int = 2) -> Forms:
    lines = [" ".join(f"w{(line + word) % 11}" for word in range(words - line % 2)) for line in range(texts)]
    x = Given(lines, fed=True)
    forms = {
        "StringConcat": Form("main", x, Given(lines[::-1], fed=True)),
        "StringNormalizer": Form("main", x, case_change_action="UPPER", stopwords=lines[1:2], locale="C"),
        "StringSplit": Form("main", x, delimiter=" ", outputs=2),
        "RegexFullMatch": Form("main", x, pattern=".*w[02468]"),
    }
    yield forms[op.name]


@scalable("TfIdfVectorizer", tried={"rows": (259,)}, shapes={"all": {}}, types=lambda op: op.dtype.is_integer)
def tf_idf_vectorizer(op: Op, rows: int = 2, length: int = 9, pool: int = 5) -> Forms:
    grams: dict[str, Any] = {
        "ngram_counts": [0],
        "ngram_indexes": list(range(pool)),
        "pool_int64s": list(range(pool)),
    }
    lengths: dict[str, Any] = {"min_gram_length": 1, "max_gram_length": 1, "max_skip_count": 0}
    yield Form("main", SpreadIndices((rows, length), pool, 1), mode="TF", **grams, **lengths)
