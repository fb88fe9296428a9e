"""Grows a graph a node at a time, and knows what the spec allows on each of its wires."""

from __future__ import annotations

from typing import Any

import numpy as np

from dtypecheck_reference.allowed import Allowance
from dtypecheck_reference.dtypes import Array, DType, dtype_of
from dtypecheck_reference.graphs.loading import load_node
from dtypecheck_reference.graphs.protos import make_node
from dtypecheck_reference.interpreter.evaluation import evaluate_node
from dtypecheck_reference.signatures import signature_of

from ..patterns.formulas import Formula, Role, Wire
from ..recipes.operands import Given, Slot
from ..values.classes import Work
from . import tensors
from .chooser import Chooser
from .tensors import Shape

_MOST_ELEMENTS = 4096


class GrowingGraph(Formula):
    def __init__(self, chooser: Chooser, opset: int, dtype: DType) -> None:
        super().__init__(opset, dtype)
        self.chooser = chooser
        self._allowances: dict[Wire, Allowance] = {}

    @property
    def nodes(self) -> list[Wire]:
        return [wire for wire in self.wires if wire.op]

    def shape_of(self, wire: Wire) -> Shape:
        return self._allowance(wire).shape

    def admitted(self, op: str, position: int = 0, *, output: bool = False) -> list[DType]:
        signature = signature_of(op, self.opset)
        parameter = signature.output(position) if output else signature.input(position)
        kinds = signature.constraints[parameter.variable]
        return [kind.dtype for kind in kinds if not (kind.sequence or kind.optional)]

    def given(self, array: Array) -> Wire:
        role = Role.WEIGHT if self.chooser.one_in(2) else Role.INPUT
        return self.operand(Given(array), dtype_of(array), role)

    def fresh(self, dtype: DType, shape: Shape) -> Wire:
        """Adds an operand.

        Half are ordinary, since extremes in all would leave the spec few results to decide.
        """
        chooser, work = self.chooser, self.chooser.pick((Work.COMPUTES, Work.ORDERS))
        values = tensors.value_class(chooser, work, (dtype,)) if chooser.one_in(2) else "ordinary"
        array = tensors.tensor(chooser, dtype, shape, values, work)
        return self.given(tensors.with_odd_elements(chooser, array, dtype) if chooser.one_in(4) else array)

    def partner(self, dtype: DType, shape: Shape) -> Wire:
        """Returns a tensor that broadcasts to `shape`: one that the graph has, or a new one."""
        known = [
            wire
            for wire in self.wires
            if wire.dtype is dtype and wire.role is not Role.SETTING and _fits(self.shape_of(wire), shape)
        ]
        if known and self.chooser.one_in(3):
            return self.chooser.pick(known)
        return self.fresh(dtype, tensors.within(self.chooser, shape))

    def is_informative(self, wire: Wire) -> bool:
        """Tells whether the result is small, and the spec decides its shape and most of its elements."""
        allowance = self._allowance(wire)
        size = allowance.value.size
        undecided = allowance.open_count
        # A runtime may die of dividing integers, and later nodes may drop the element that excuses it.
        may_trap = wire.op in ("Div", "Mod") and wire.dtype.is_integer
        return (
            allowance.shape_known and size <= _MOST_ELEMENTS and undecided <= (0 if may_trap else size // 4)
        )

    def _allowance(self, wire: Wire) -> Allowance:
        if wire not in self._allowances:
            self._allowances[wire] = self._evaluated(wire)
        return self._allowances[wire]

    def _evaluated(self, wire: Wire) -> Any:
        if wire.operand is not None:
            return Allowance(np.asarray(wire.operand.make(Slot(wire.dtype))))
        names = [f"x{position}" if item else "" for position, item in enumerate(wire.inputs)]
        node = load_node(make_node(wire.op, names, ["y"], self.opset, **wire.attributes), self.opset)
        return evaluate_node(node, [self._allowance(item) if item else None for item in wire.inputs])[0]


def _fits(shape: Shape, whole: Shape) -> bool:
    pairs = zip(reversed(shape), reversed(whole), strict=False)
    return len(shape) <= len(whole) and all(own in (1, other) for own, other in pairs)
