"""The recipes of the other domains share these depths, labels and numbers for attributes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from dtypecheck_reference.allowed.rounding import ulp, widened
from dtypecheck_reference.dtypes import FLOAT32, INT32, INT64, STRING, Array, DType

from ..cases import Depth
from ..values.draws import Draw
from ..values.limits import as_dtype
from .forms import Form, Op
from .operands import Computed, Operand, Slot

# At these limits a comparison in the wrong type goes wrong. Each is a float32.
LIMITS = (float(np.float32(0.1)), -2.5, 2.0**24, -(2.0**24), 2.0**31, 2.0**53, -(2.0**53), 2.0**63, 0.0)

# These are in no order, and a narrower type or a careless comparison takes one for another.
_NUMBERS = (2**53 + 1, -7, 2**32 + 5, 5, 2**53, 0, -(2**63), 2**63 - 1)
_TEXTS = ("cat", "é", "Cat", "", "e\u0301", "日本語", "10", "9")


def form(op: Op, name: str, /, *inputs: Operand | None, **keywords: Any) -> Form:
    """Makes a form that `standard` asks of the commonest types, or with `every_type` of all but int32."""
    kinds, every_type = list(op.types.values()), keywords.pop("every_type", False)
    is_common = op.dtype is FLOAT32 and all(kind.dtype in (FLOAT32, INT64) for kind in kinds)
    is_old = op.name.startswith("Tree") and op.version < 3  # version 3 only adds attributes
    is_asked = not is_old and (is_common or (every_type and op.dtype is not INT32))
    # Others have its features and its labels, or the same types in the older version.
    is_spare = op.name.endswith("Classifier") and op.dtype is not FLOAT32 and op.output_type().dtype is STRING
    is_spare |= op.name.startswith("Tree") and not is_old and op.dtype is INT32
    depth = Depth.STANDARD if (name == "main" or is_asked) and not is_spare else Depth.FULL
    return Form(name, *inputs, depth=depth, **keywords)


def labels(dtype: DType, count: int) -> list[Any]:
    pool: Sequence[Any] = _TEXTS if dtype is STRING else _NUMBERS
    more = range(100, 100 + count - len(pool))
    return [*pool[:count], *(map(str, more) if dtype is STRING else more)]


def labelled(op: Op, count: int) -> dict[str, Any]:
    """Returns a classifier's attribute for its labels, and the keyword for its two outputs."""
    dtype = op.output_type().dtype
    integers = next(name for name in op.signature.attribute_types if name.startswith("classlabels_int"))
    return {"classlabels_strings" if dtype is STRING else integers: labels(dtype, count), "outputs": 2}


# The tables of the classifiers and regressors share these choices.
EXAMPLES = {"many": (19,), "one": (1,), "vector": (), "past-a-batch": (131,)}
LABELS = ("confusable", "from-0", "down-to-0", "from-1")
WEIGHT_RANGES = {
    "mixed": (-1.0, 1.0),
    "positive": (0.25, 2.0),
    "negative": (-2.0, -0.25),
    "shares": (0.02, 0.22),
}


def relabelled(op: Op, count: int, style: str) -> dict[str, Any]:
    """Returns what `labelled` does, with labels of one of the `LABELS`."""
    attributes = labelled(op, count)
    if style != "confusable":
        numbers = [n + (style == "from-1") for n in range(count)][:: -1 if style == "down-to-0" else 1]
        name = next(iter(attributes))
        attributes[name] = list(map(str, numbers)) if op.output_type().dtype is STRING else numbers
    return attributes


def has_usual_labels(op: Op) -> bool:
    """Only float32 features meet both types of labels."""
    return op.dtype is FLOAT32 or op.output_type().dtype is not STRING


def main_values(op: Op) -> tuple[str, ...]:
    """The type of the labels has nothing to do with the features."""
    return ("ordinary",) if op.output_type().dtype is STRING else ()


def numbers(key: object, count: int, low: float = -1.0, high: float = 1.0) -> list[float]:
    """Draws float32 values that fill the significand. They are part of the model, so no seed changes them."""
    return as_dtype(Draw("attribute", key, count).uniform(low, high, count), FLOAT32).tolist()


def around(limits: Sequence[float], dtype: DType) -> Array:
    """Returns the values of a type at each limit, and next to it on either side."""
    if dtype.is_integer:
        near = {math.floor(limit) + step for limit in limits for step in (-1, 0, 1)}
        return as_dtype(sorted({min(max(n, dtype.min), dtype.max) for n in near}), dtype)
    points = widened(as_dtype(limits, dtype))
    steps = np.where(points == 0, dtype.smallest_normal, ulp(points, dtype))
    return as_dtype(np.concatenate([points - steps, points, points + steps]), dtype)


def from_pool(shape: tuple[int, ...], pool: Array, nan_in: int = 0) -> Computed:
    """Fills a tensor from the pool, with NaN for one element in `nan_in`."""

    def make(slot: Slot) -> Array:
        draw, count = slot.draw(shape), math.prod(shape)
        values = draw.deal(pool, count)
        if nan_in and slot.dtype.is_float:
            values[draw.one_in(nan_in, count)] = as_dtype(math.nan, slot.dtype)
        return values.reshape(shape)

    return Computed(make)
