"""Finds values that leave the range of float16, or would leave a narrower type's. No backend is to blame."""

from __future__ import annotations

import enum
import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from dtypecheck_reference.dtypes import FLOAT16, FLOAT32, FLOAT64, INT32, INT64, Array, DType, dtype_of
from dtypecheck_reference.errors import ModelError
from dtypecheck_reference.graphs.loading import Graph, Node
from dtypecheck_reference.graphs.protos import node_name
from dtypecheck_reference.interpreter.operators import conventional
from dtypecheck_reference.interpreter.traits import has_trait
from dtypecheck_reference.mapping.maps import note_read
from dtypecheck_reference.tensors import Value
from dtypecheck_reference.traits import Trait

from ...support.errors import UsageError
from ..evaluating.slabs import SLAB, SlabEvaluator
from ..structure.foreign import ForeignNode

AS_IF = {"float16": FLOAT16, "int32": INT32}
_SENTINEL = INT64.max - 1  # From here on a number means "to the end". `inspect` lists those constants.


class RangeLoss(enum.StrEnum):
    OVERFLOWS = "overflows"
    VANISHES = "vanishes"


@dataclass(frozen=True)
class RangeNote:
    node: str
    op: str
    tensor: str  # It is an output of the node, or an input or constant that the node is the first to read.
    dtype: str  # The values leave the range of this type.
    kind: RangeLoss
    size: float | None  # This is the largest magnitude that is lost, or None if only the infinity is known.
    as_if: bool  # The tensor has a wider type, so this is only what would happen.
    changes_output: bool | None = None  # This is None if that could not be found out.

    def __str__(self) -> str:
        subject = f"{self.op} node {self.node!r}: {self.tensor!r}"
        size = "infinity" if self.size is None else f"{self.size:.3g}"
        if self.dtype == INT32.name:
            return f"{subject} reaches {self.size:.0f}, which int32 would wrap; {self._advice('int64')}"
        if self.kind is RangeLoss.OVERFLOWS:
            fate = f"reaches {size}, past the {FLOAT16.max:.0f} of float16"
        else:
            fate = f"is at most {size} and {'would vanish' if self.as_if else 'vanishes'} in float16"
        return f"{subject} {fate}; {self._advice('float32')}"

    def _advice(self, wide: str) -> str:
        if self.changes_output is False:
            return "that changes no output here"
        return (
            f"it should stay {wide}, since that changes an output"
            if self.changes_output
            else f"it should stay {wide}"
        )


def narrow_types(names: Collection[str]) -> list[DType]:
    if unknown := [name for name in names if name not in AS_IF]:
        raise UsageError(f"--as-if takes {' or '.join(AS_IF)}, not {unknown[0]!r}.")
    return [AS_IF[name] for name in names]


class RangeTracker:
    """Reports each tensor that leaves its range once, when `at` is called for each node in turn."""

    def __init__(self, as_if: Collection[DType] = ()) -> None:
        self._as_if = as_if
        self._seen: set[str] = set()

    def at(self, node: Node, values: Mapping[str, Value]) -> Iterator[RangeNote]:
        label = node_name(node.proto)
        # A constant is reported at the node that needs it.
        for name in () if node.op == "Constant" else (*node.reads, *filter(None, node.outputs)):
            tensor = values[name]
            if name in self._seen or not isinstance(tensor, np.ndarray):
                continue
            self._seen.add(name)
            dtype = dtype_of(tensor)
            narrow = INT32 if dtype is INT64 else FLOAT16
            # Moving loses nothing, and the operand may be a table that is too large to widen.
            if dtype is FLOAT16 and name in node.outputs and not has_trait(node.op, Trait.MOVES):
                losses = _actual_losses(node, name, tensor, values)
            elif narrow in self._as_if and dtype in (INT64, FLOAT32, FLOAT64):
                losses = _int32_losses(tensor) if dtype is INT64 else _losses_in_parts(tensor)
            else:
                continue
            for kind, size in losses:
                yield RangeNote(label, node.op, name, narrow.name, kind, size, dtype is not narrow)


_Losses = Iterator[tuple[RangeLoss, float | None]]


def _losses_in_parts(wide: Array) -> _Losses:
    """Takes some whole rows at a time, since the tensor may be a large weight."""
    count = math.ceil(wide.size / SLAB) if wide.ndim > 1 else 1
    sizes: dict[RangeLoss, float] = {}
    for part in np.array_split(wide, count) if count > 1 else [wide]:
        for kind, size in _float16_losses(part):
            sizes[kind] = max(sizes.get(kind, 0.0), size or 0.0)
        note_read(part.nbytes)
    yield from ((kind, sizes[kind]) for kind in RangeLoss if kind in sizes)


def _int32_losses(tensor: Array) -> _Losses:
    is_lost = ((tensor > INT32.max) & (tensor < _SENTINEL)) | ((tensor < INT32.min) & (tensor > -_SENTINEL))
    if is_lost.any():
        yield RangeLoss.OVERFLOWS, max(-int(tensor[is_lost].min()), int(tensor[is_lost].max()))


def _float16_losses(wide: Array, narrow: Array | None = None) -> _Losses:
    """Yields what float16 loses.

    Single elements vanish in every softmax, so only a whole row along the last axis counts.
    """
    with np.errstate(all="ignore"):
        narrow = wide.astype(np.float16) if narrow is None else narrow
    sizes = np.atleast_1d(np.abs(wide))
    if (is_lost := np.isinf(narrow) & np.isfinite(sizes)).any():
        yield RangeLoss.OVERFLOWS, float(sizes[is_lost].max())
    if (size := float(sizes[_zero_rows(narrow)].max(initial=0.0))) and size < FLOAT16.smallest_subnormal:
        yield RangeLoss.VANISHES, size


def _actual_losses(node: Node, name: str, tensor: Array, values: Mapping[str, Value]) -> _Losses:
    if not (np.isinf(tensor).any() or _zero_rows(tensor).any()):
        return
    operands = {one: values[one] for one in node.reads}
    wide = operands[node.inputs[0]] if node.op in ("Cast", "CastLike") else _in_float64(node, name, operands)
    if (
        isinstance(wide, np.ndarray)
        and wide.shape == tensor.shape
        and wide.dtype.kind in "fiu"
        and wide.dtype != np.float16
    ):
        yield from _float16_losses(wide.astype(np.float64, copy=False), tensor)
    elif np.isinf(tensor).any() and operands and all(map(_is_finite, operands.values())):
        yield RangeLoss.OVERFLOWS, None


def _in_float64(node: Node, name: str, operands: Mapping[str, Value]) -> Value:
    """Returns the node's result in a wider float type, or None if it cannot compute in one."""
    if isinstance(node, ForeignNode) or any(isinstance(one, Graph) for one in node.attributes.values()):
        return None
    for wider in (np.float64, np.float32):
        wide = {
            one: x.astype(wider) if isinstance(x, np.ndarray) and x.dtype == np.float16 else x
            for one, x in operands.items()
        }
        try:
            return conventional(SlabEvaluator([node], wide).allowed([name], bounded=False)[0])
        except ModelError:
            continue
    return None


def _zero_rows(tensor: Array) -> Array:
    return np.asarray(~np.atleast_1d(tensor != 0).any(-1))


def _is_finite(value: Value) -> bool:
    return isinstance(value, np.ndarray) and (not dtype_of(value).is_float or bool(np.isfinite(value).all()))
