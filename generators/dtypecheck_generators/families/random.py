from __future__ import annotations

import math
from typing import Any

from dtypecheck_reference.dtypes import FLOAT32, INT32

from ..recipes.choices import FLAG, choices, chosen
from ..recipes.forms import Form, Forms, Op, recipe
from ..recipes.operands import Data, Given
from ..values.classes import Work

_SAMPLE = (67, 61)  # enough to show a distribution that is off by a twentieth
_PLAIN = ("ordinary",)


@recipe("RandomNormal RandomUniform RandomNormalLike RandomUniformLike", Work.MOVES)
def continuous(op: Op) -> Forms:
    is_like, dtype = op.name.endswith("Like"), op.output_type().dtype
    names = ("mean", "scale") if "Normal" in op.name else ("low", "high")

    def form(name: str, shape: tuple[int, ...], *parameters: float, **keywords: Any) -> Form:
        keywords = {"dtype": dtype.code, **dict(zip(names, parameters, strict=False)), **keywords}
        if is_like:
            return Form(name, Data(shape), values=_PLAIN, **keywords)
        return Form(name, shape=list(shape), values=_PLAIN, **keywords)

    yield form("main", _SAMPLE, -3, 5, seed=7)
    if is_like and op.dtype is not dtype:
        return
    yield form("defaults", _SAMPLE, dtype=None if is_like or dtype is FLOAT32 else dtype.code)
    # Past the range of every narrower type, as far as a float attribute reaches.
    far = 2.0 ** min(dtype.bias - 5, 100)
    yield form("far", _SAMPLE, -far, far, seed=1)
    yield form("near", _SAMPLE, 0, 1 / far, seed=2)
    yield form("scalar", ())
    yield form("empty", (3, 0))


@recipe("Bernoulli", Work.COMPUTES)
def bernoulli(op: Op) -> Forms:
    dtype = op.output_type().dtype
    yield Form("main", Data(_SAMPLE, low=0, high=1), dtype=dtype.code, seed=7, values=_PLAIN)
    yield Form("certain", Given([0, 1, 1, 0, 1] * 13, fed=True), dtype=dtype.code, values=_PLAIN)
    if dtype is op.dtype:
        yield Form("defaults", Data(_SAMPLE, low=0.125, high=0.25), values=_PLAIN)
        yield Form("scalar", Data((), low=0, high=1), values=_PLAIN)
        yield Form("empty", Data((3, 0)), values=_PLAIN)


@recipe("Multinomial", Work.COMPUTES)
def multinomial(op: Op) -> Forms:
    dtype = op.output_type().dtype
    many: dict[str, Any] = {"dtype": dtype.code, "sample_size": 2001}
    yield Form("main", Data((3, 5)), seed=7, values=["ordinary", "offset", "large", "zeros"], **many)
    impossible = [[-math.inf, 0, -math.inf, 1, -math.inf], [2, -math.inf, -math.inf, -math.inf, 2]]
    yield Form("impossible", Given(impossible, fed=True), values=_PLAIN, **many)
    yield Form("one-class", Data((3, 1)), **many)
    yield Form("defaults", Data((1031, 3)), dtype=None if dtype is INT32 else dtype.code)


@recipe("Dropout", Work.MOVES, legacy=True)
def old_dropout(op: Op) -> Forms:
    is_test = 1 if op.version < 7 else None
    yield Form("main", Data((7, 19)), is_test=is_test)
    yield Form("ratio", Data((3, 5)), ratio=0.25, is_test=is_test)
    yield Form("mask", Data((3, 5)), outputs=2, since=7)
    yield Form("training", Data(_SAMPLE), ratio=0.25, is_test=0, values=_PLAIN)


@recipe("Dropout", Work.MOVES, since=12)
def dropout(op: Op) -> Forms:
    x, sample, on = Data((7, 19)), Data(_SAMPLE), Given(True)
    yield Form("main", x, Given(0.25), outputs=2)
    yield Form("training", sample, Given(0.3), on, outputs=2, seed=7, values=_PLAIN)
    yield Form("ratio-zero", x, Given(0), on, outputs=2)
    if op.input_type(1).dtype is FLOAT32:
        yield Form("defaults", x)
        yield Form("not-training", x, Given(0.75), Given(False), outputs=2)
        yield Form("default-ratio", sample, None, on, values=_PLAIN)
        yield Form("training-fed", sample, Given(0.75, fed=True), Given(True, fed=True), values=_PLAIN)
        yield Form("scalar", Data(()), outputs=2)
        yield Form("empty", Data((3, 0)), Given(0.25), on, outputs=2)


@choices(
    "Dropout",
    lambda training_mode, ratio: training_mode or ratio != 0,
    first_rules=[lambda ratio: ratio != 0, lambda ratio, training_mode: not ratio or training_mode],
    ratio=(None, 0.75, 0.0),
    training_mode=(None, False, True),
    mask=FLAG,
    seed=(None, 3),
)
def any_dropout(op: Op, mask: bool, **keywords: Any) -> Form:
    return chosen(
        Data(_SAMPLE if keywords["training_mode"] else (3, 5)), outputs=1 + mask, values=_PLAIN, **keywords
    )
