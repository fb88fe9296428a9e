from __future__ import annotations

from dtypecheck_reference.dtypes import FLOAT32, DType

from ..recipes.forms import Form, Forms, Op, recipe
from ..recipes.operands import Given
from ..recipes.pointwise import LONG
from ..values.classes import Work

Steps = dict[str, tuple[float, float, float]]  # start, limit and delta, by the form's name

_ANY_TYPE: Steps = {
    "main": (-7, 60, 3),
    "falling": (10, -9, -2),
    "limit-met": (2, 14, 4),
    "one": (5, 6, 9),
    "empty": (3, 3, 1),
    "wrong-way": (3, 9, -2),
    "long": (0, 3 * LONG, 1),  # past where 16-bit floats can count
}


@recipe("Range", Work.MOVES)
def range_(op: Op) -> Forms:
    dtype = op.dtype
    for name, steps in (_ANY_TYPE | (_of_floats(dtype) if dtype.is_float else _of_integers(dtype))).items():
        yield Form(name, *(Given(number, fed=True) for number in steps))
    yield Form("stash-type", Given(1), Given(600), Given(1), stash_type=FLOAT32.code)
    if op.dtype.is_float and op.dtype.bits == 16:  # wider types get their sizes elsewhere
        yield Form("many-steps", *(Given(n, fed=True) for n in (-4096, 4096, 1)))


def _of_integers(dtype: DType) -> Steps:
    stride = dtype.max // 7 | 1
    return {
        "highest": (dtype.max - 20, dtype.max, 3),
        "lowest": (dtype.min + 20, dtype.min, -3),
        "large": (dtype.max // 3, dtype.max // 3 + 9, 1),
        "large-steps": (1, 5 * stride + stride // 2, stride),
        "span-overflows": (dtype.min + 1, dtype.max - stride // 2, stride),
    }


def _of_floats(dtype: DType) -> Steps:
    """Each limit lies well between two steps, so that rounding does not decide the length."""
    large, tiny = 2.0 ** (dtype.bias - 4), 2.0 ** (dtype.min_exponent + 4)
    offset = 2.0 ** (dtype.precision - 1)
    return {
        "fractions": (0.1, 3.25, 0.3),
        "quarters": (1.5, -2.125, -0.25),
        "offset": (offset + 1, offset + 24, 2),
        "large": (-1.1 * large, 4 * large, 0.7 * large),
        "tiny": (1.1 * tiny, 9 * tiny, 0.7 * tiny),
    }
