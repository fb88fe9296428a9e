"""Every way of making a constant must keep its dtype."""

from __future__ import annotations

from typing import Any

import numpy as np
from onnx import SparseTensorProto

from dtypecheck_reference.dtypes import FLOAT32, INT32, INT64, STRING, Array, DType, Kind
from dtypecheck_reference.tensors import to_proto

from ..recipes.choices import FLAG, Isolated, choices, chosen
from ..recipes.forms import Form, Forms, Op, recipe
from ..recipes.layouts import shape_of
from ..recipes.operands import Data, Given, Slot
from ..values.classes import Work
from ..values.limits import edges, specials

_LITERALS = {FLOAT32: "float", INT64: "int", STRING: "string"}


@recipe("Constant", Work.MOVES, legacy=True)
def constant(op: Op) -> Forms:
    dtype = op.dtype
    # Small values fit any type, so only the dtype itself can go wrong.
    small = Data((2, 3), low=0, high=3).make(Slot(dtype))
    tensors = {
        "edges": edges(dtype),
        "small": small,
        "scalar": small[:1, 0].reshape(()),
        "odd": _wide_values(dtype, 5),
    }
    tensors |= {"empty": small[:0], "one": _wide_values(dtype, 1)}
    if dtype.is_float or dtype.kind is Kind.COMPLEX:
        tensors["special"] = specials(dtype)
    yield Form("main", value=edges(dtype), values=["edges"])
    for name, tensor in tensors.items():
        if name != "edges":
            yield Form(name, value=tensor)
        if dtype is not STRING:
            yield Form(f"{name}-typed", value=to_proto(tensor, raw=False))
    if dtype in _LITERALS:
        attribute, numbers = f"value_{_LITERALS[dtype]}", edges(dtype).tolist()
        literals = {"literal": numbers[-1], "literal-small": small.item(0)}
        lists = {"list": numbers, "list-small": small[0].tolist(), "list-of-one": numbers[:1]}
        yield from (Form(name, **{attribute: value}) for name, value in literals.items())
        yield from (Form(name, **{attribute + "s": value}) for name, value in lists.items())
    if dtype.name != "float8_e8m0fnu":  # it has no zero to fill in
        for name, indices in {"sparse": [1, 4, 11], "sparse-coordinates": [[0, 1], [1, 0], [2, 3]]}.items():
            values, places = to_proto(_wide_values(dtype, 3), "values"), to_proto(np.array(indices, np.int64))
            yield Form(name, sparse_value=SparseTensorProto(values=values, indices=places, dims=[3, 4]))


@recipe("ConstantOfShape", Work.MOVES)
def constant_of_shape(op: Op) -> Forms:
    dtype = op.output_type().dtype
    pool = edges(dtype)
    yield Form("main", Given([3, 7], fed=True), value=pool[-1:], values=["highest"])
    yield Form("lowest", Given([5]), value=pool[:1])
    yield Form("small", Given([2, 3]), value=Data((1,), low=1, high=3).make(Slot(dtype)))
    yield Form("typed", Given([5]), value=to_proto(_wide_values(dtype, 1), raw=False))
    for name, shape in {"scalar": [], "empty": [2, 0], "long": [1031]}.items():
        yield Form(name, Given(shape), value=_wide_values(dtype, 1))
    for index in range(len(specials(dtype))) if dtype.is_float else ():
        yield Form(f"special-{index}", Given([3]), value=specials(dtype)[index : index + 1])
    if dtype is FLOAT32:
        yield Form("default", Given([2, 3]))


@recipe("Shape Size", Work.MOVES)
def measure(op: Op) -> Forms:
    yield Form("main", Data((2, 3, 5)), values=["mixed"])
    yield Form("scalar", Data(()))
    yield Form("empty", Data((2, 0, 3)))
    yield Form("start-end", Data((2, 3, 4, 5)), start=1, end=-1)
    yield Form("clamped", Data((2, 3)), start=-9, end=9)
    yield Form("reversed", Data((2, 3, 4)), start=2, end=1)


def _wide_values(dtype: DType, count: int) -> Array:
    """Returns the largest edges short of the limit.

    No narrower type holds them, and saturation changes them.
    """
    return np.resize(edges(dtype)[-2::-1], count)


@recipe("EyeLike", Work.MOVES)
def eye_like(op: Op) -> Forms:
    code = op.output_type().dtype.code
    own = op.output_type().dtype is op.dtype  # then the attribute is left out, as it may be
    yield Form("main", Data((5, 7)), dtype=None if own else code, values=["mixed"])
    yield Form("above", Data((7, 5)), dtype=code, k=2)
    yield Form("below", Data((5, 3)), dtype=code, k=-3)
    if op.output_type().dtype is FLOAT32:
        yield Form("past-the-corner", Data((2, 3)), dtype=code, k=2**32 + 1)
        yield Form("empty", Data((0, 3)), dtype=code)


@choices(
    "Shape",
    first_rules=[
        lambda start, end: start is None or end is None,
        lambda start, end: start in (None, 1, -1) and end in (None, 2, -1),
    ],
    rank=(3, 0, 1, 4),
    start=(None, 0, 1, -1, -2, -9, Isolated(9)),
    end=(None, 2, -1, 9, Isolated(0), Isolated(-9)),
)
def any_shape(op: Op, rank: int, **attributes: Any) -> Form:
    return chosen(Data(shape_of(rank)), **attributes)


@choices(
    "EyeLike",
    lambda op, typed: typed or op.dtype is op.output_type().dtype,
    lead="T2",
    partners=lambda op: op.dtype in (op.output_type().dtype, INT32),
    k=(None, 1, -1, 3, -3),
    rows=(4, 1, 6),
    columns=(4, 2, 6),
    typed=FLAG,
)
def any_eye_like(op: Op, k: int | None, rows: int, columns: int, typed: bool) -> Form:
    return chosen(Data((rows, columns)), k=k, dtype=op.output_type().dtype.code if typed else None)
