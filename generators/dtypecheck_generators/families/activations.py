from __future__ import annotations

from typing import Any

from dtypecheck_reference.allowed import Reason

from ..recipes.choices import choices, chosen
from ..recipes.forms import Form, Forms, Op, recipe
from ..recipes.layouts import BROADCASTS, EXTENTS, RANKS, narrowed, shape_of
from ..recipes.operands import Data, Given, Paired
from ..recipes.pointwise import MAIN_SHAPES, SHAPES, around, binary, exponential_range, unary
from ..values.classes import Work

# The main form leaves every attribute out. No narrower float holds these numbers.
_SETTINGS: dict[str, dict[str, dict[str, Any]]] = {
    "LeakyRelu": {"alpha": {"alpha": 0.3}, "steep": {"alpha": 2.7}, "negative-alpha": {"alpha": -0.6}},
    "Elu": {"alpha": {"alpha": 2.3}, "negative-alpha": {"alpha": -0.6}},
    "Celu": {"alpha": {"alpha": 2.3}, "small-alpha": {"alpha": 0.3}},
    "Selu": {"alpha-gamma": {"alpha": 2.3, "gamma": 0.7}},
    "HardSigmoid": {"alpha-beta": {"alpha": 0.3, "beta": 0.6}, "falling": {"alpha": -0.7, "beta": -0.1}},
    "Swish": {"alpha": {"alpha": 1.702}, "negative-alpha": {"alpha": -0.6}},
    "SwiGLU": {"alpha": {"alpha": 1.702}},
    "Gelu": {"none": {"approximate": "none"}},
    "GeGLU": {"none": {"approximate": "none"}},
}
_SLOPES = {
    "scalar-slope": ((37,), ()),
    "one-slope": ((5, 7), (1,)),
    "row": ((3, 19), (19,)),
    "channels": ((2, 3, 4, 5), (3, 1, 1)),
    "last-axis": ((2, 3, 5, 3), (3,)),  # as many slopes as channels, and yet not for the channels
}


@recipe("Relu", Work.ORDERS, legacy=True)
def relu(op: Op) -> Forms:
    return unary(op)


@recipe("LeakyRelu HardSigmoid HardSwish Softsign", Work.COMPUTES, legacy=True)
def rational(op: Op) -> Forms:
    yield from unary(op)
    for name, attributes in _SETTINGS.get(op.name, {}).items():
        yield Form(name, Paired(), **attributes)


@recipe("Sigmoid Tanh Softplus Mish Swish Elu Selu Celu Gelu", Work.COMPUTES, legacy=True)
def exponential(op: Op) -> Forms:
    yield from rational(op)
    yield Form("range", exponential_range(op.dtype))
    yield Form("tanh", Paired(), values=["ordinary", "edges", "special", "full"], approximate="tanh")


@recipe("SwiGLU GeGLU", Work.COMPUTES)
def gated(op: Op) -> Forms:
    yield Form("main", Paired(), Paired())
    for name in MAIN_SHAPES:
        yield Form(name, Data(SHAPES[name]), Data(SHAPES[name]))
    for name, attributes in _SETTINGS[op.name].items():
        yield Form(name, Data((3, 37)), Data((3, 37)), **attributes)
    yield Form("tanh", Paired(), Paired(), values=["ordinary", "edges", "special"], approximate="tanh")


@recipe("PRelu", Work.COMPUTES, legacy=True)
def prelu(op: Op) -> Forms:
    overflows = op.dtype.is_integer and op.dtype.is_signed
    yield from binary(op, undefined=[Reason.INTEGER_OVERFLOW] if overflows else [], broadcasts=False)
    for name, (x, slope) in _SLOPES.items():
        yield Form(name, Data(x), Data(slope), since=1 if name == "one-slope" else 7)


@recipe("ThresholdedRelu", Work.ORDERS)
def thresholded_relu(op: Op) -> Forms:
    yield from unary(op)
    for name, alpha in {"alpha": 2.5, "negative-alpha": -1.5, "zero-alpha": 0.0}.items():
        yield Form(name, Paired(), values=["edges"], alpha=alpha)
    yield Form("threshold", around([0.699999988079071, -0.7], op.dtype, steps=3), alpha=0.7)


@recipe("Shrink", Work.ORDERS)
def shrink(op: Op) -> Forms:
    yield from unary(op)
    bias = 1.3 if op.dtype.is_float else 1.0
    yield Form("soft", Paired(), values=["ordinary", "edges"], lambd=1.5, bias=bias)
    yield Form("whole-lambd", Paired(), values=["edges"], lambd=3.0, bias=2.0)
    if op.dtype.is_integer:
        yield Form("fractional-bias", Given([0, 1, 2, 3, 100], fed=True), lambd=1.5, bias=1.5)


_SLOPE = (None, 3.0, -0.5, 0.0, 1.0)
_CURVES: dict[str, Any] = {"values": ("ordinary", "edges"), "extents": ("long", "short")}


@choices("LeakyRelu Elu Swish ThresholdedRelu", alpha=_SLOPE, **_CURVES)
@choices("Celu", alpha=(None, 3.0, 0.25), **_CURVES)
@choices("Selu", alpha=_SLOPE, gamma=(None, 3.0, 0.25), **_CURVES)
@choices("HardSigmoid", alpha=(None, 0.5, -0.25, 1.0), beta=(None, 0.0, 0.875), **_CURVES)
@choices(
    "Shrink", lambd=(None, 2.0, 0.0), bias=(None, 1.0, 2.0), partners=lambda op: op.dtype.is_signed, **_CURVES
)
def any_curve(op: Op, values: str, extents: str, **attributes: Any) -> Form:
    return chosen(Data((3, 67) if extents == "long" else (7,)), values=[values], **attributes)


@choices("SwiGLU", alpha=_SLOPE, extents=("wide", "distinct"))
def any_swiglu(op: Op, alpha: float | None, extents: str) -> Form:
    return chosen(Data(shape_of(2, extents)), Data(shape_of(2, extents)), alpha=alpha)


@choices("PRelu", rank=RANKS, extents=EXTENTS, slope=BROADCASTS)
def any_prelu(op: Op, rank: int, extents: str, slope: str) -> Form:
    shape = shape_of(rank, extents)
    return chosen(Data(shape), Data(narrowed(shape, slope)))
