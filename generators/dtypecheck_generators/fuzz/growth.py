"""Grows a graph a node at a time, and knows what the spec allows on each of its terms."""

from __future__ import annotations

from typing import Any

import numpy as np

from dtypecheck_reference.allowed import Allowance
from dtypecheck_reference.dtypes import Array, DType, dtype_of
from dtypecheck_reference.graphs.loading import load_node
from dtypecheck_reference.graphs.protos import make_node
from dtypecheck_reference.interpreter.evaluation import evaluate_node
from dtypecheck_reference.signatures import signature_of

from ..patterns.formulas import Formula, Role, Term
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
        self._allowances: dict[Term, Allowance] = {}

    @property
    def nodes(self) -> list[Term]:
        return [term for term in self.terms if term.op]

    def shape_of(self, term: Term) -> Shape:
        return self._allowance(term).shape

    def admitted(self, op: str, position: int = 0, *, output: bool = False) -> list[DType]:
        signature = signature_of(op, self.opset)
        parameter = signature.output(position) if output else signature.input(position)
        kinds = signature.constraints[parameter.variable]
        return [kind.dtype for kind in kinds if not (kind.sequence or kind.optional)]

    def given(self, array: Array) -> Term:
        role = Role.WEIGHT if self.chooser.one_in(2) else Role.INPUT
        return self.operand(Given(array), dtype_of(array), role)

    def fresh(self, dtype: DType, shape: Shape) -> Term:
        """Adds an operand.

        Half are ordinary, since extremes in all would leave the spec few results to decide.
        """
        chooser, work = self.chooser, self.chooser.pick((Work.COMPUTES, Work.ORDERS))
        values = tensors.value_class(chooser, work, (dtype,)) if chooser.one_in(2) else "ordinary"
        array = tensors.tensor(chooser, dtype, shape, values, work)
        return self.given(tensors.with_odd_elements(chooser, array, dtype) if chooser.one_in(4) else array)

    def partner(self, dtype: DType, shape: Shape) -> Term:
        """Returns a tensor that broadcasts to `shape`: one that the graph has, or a new one."""
        known = [
            term
            for term in self.terms
            if term.dtype is dtype and term.role is not Role.SETTING and _fits(self.shape_of(term), shape)
        ]
        if known and self.chooser.one_in(3):
            return self.chooser.pick(known)
        return self.fresh(dtype, tensors.within(self.chooser, shape))

    def is_informative(self, term: Term) -> bool:
        """Tells whether the result is small, and the spec decides its shape and most of its elements."""
        allowance = self._allowance(term)
        size = allowance.value.size
        undecided = allowance.open_count
        # A runtime may die of dividing integers, and later nodes may drop the element that excuses it.
        may_trap = term.op in ("Div", "Mod") and term.dtype.is_integer
        return (
            allowance.shape_known and size <= _MOST_ELEMENTS and undecided <= (0 if may_trap else size // 4)
        )

    def _allowance(self, term: Term) -> Allowance:
        if term not in self._allowances:
            self._allowances[term] = self._evaluated(term)
        return self._allowances[term]

    def _evaluated(self, term: Term) -> Any:
        if term.operand is not None:
            return Allowance(np.asarray(term.operand.make(Slot(term.dtype))))
        names = [f"x{position}" if item else "" for position, item in enumerate(term.inputs)]
        node = load_node(make_node(term.op, names, ["y"], self.opset, **term.attributes), self.opset)
        return evaluate_node(node, [self._allowance(item) if item else None for item in term.inputs])[0]


def _fits(shape: Shape, whole: Shape) -> bool:
    pairs = zip(reversed(shape), reversed(whole), strict=False)
    return len(shape) <= len(whole) and all(own in (1, other) for own, other in pairs)
