"""Draws graphs of a few nodes, of which only the final results are exposed."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from dtypecheck_reference.dtypes import DType
from dtypecheck_reference.errors import TypeConflict
from dtypecheck_reference.signatures import NEWEST_OPSET, ValueType, operator_versions, signature_of

from ..cases import Entry, Question
from ..editing import Arrival
from ..notes import Notes
from ..patterns.formulas import Staging, Term
from ..values.classes import Work
from . import tensors
from .chooser import Chooser
from .growth import GrowingGraph
from .nodes import CONSTANT_ARRIVALS
from .steps import STEPS, Grow

OPSETS = range(13, NEWEST_OPSET + 1)
FEWEST_NODES, MOST_NODES = 2, 6

_TRIES_PER_NODE = 4
# Steps that share a function share one chance. These are commoner in models, and in optimisers' rules.
_FAVOURED = {"Cast": 4, "Add": 5, "Abs": 3, "Exp": 2, "Equal": 2, "ReduceSum": 2, "ArgMax": 2}


@cache
def operators_taking(dtype: DType, opset: int) -> tuple[str, ...]:
    def takes(op: str) -> bool:
        signature = signature_of(op, opset)
        return ValueType(dtype) in signature.constraints[signature.input(STEPS[op].position).variable]

    versions = operator_versions()
    return tuple(op for op in STEPS if op in versions and versions[op][0] <= opset and takes(op))


def graph(chooser: Chooser, opset: int, dtype: DType, wanted: Sequence[str]) -> tuple[Entry, Question] | None:
    """Draws a graph that starts from a tensor of `dtype` and has a `wanted` operator, or gives up."""
    g = GrowingGraph(chooser, opset, dtype)
    first = g.fresh(dtype, tensors.shape(chooser))
    count = chooser.between(FEWEST_NODES, MOST_NODES)
    for _ in range(count * _TRIES_PER_NODE):
        nodes = g.nodes
        if len(nodes) == count:
            break
        x = chooser.pick([first, *nodes]) if chooser.one_in(6) else [first, *nodes][-1]
        _add_node(g, x, wanted if set(wanted).isdisjoint(g.ops) and not chooser.one_in(3) else ())
    if len(g.nodes) < FEWEST_NODES or (wanted and set(wanted).isdisjoint(g.ops)):
        return None
    read = {item for term in g.terms for item in term.inputs}
    g.opset = max(OPSETS[0], *(signature_of(op, opset).version for op in g.ops))
    outputs = [term for term in g.nodes if term not in read]
    question = g.question(outputs, "ordinary", Work.COMPUTES, staging(chooser), 0, Notes())
    return Entry("+".join(g.ops), g.ops, g.dtypes, "fuzz"), question


def _add_node(g: GrowingGraph, x: Term, wanted: Sequence[str]) -> None:
    """Adds a node that reads `x`, unless the one that is drawn would show little."""
    shape = g.shape_of(x)
    ops = [op for op in operators_taking(x.dtype, g.opset) if STEPS[op].accepts(shape)]
    kinds: dict[Grow, list[str]] = {}
    for op in [op for op in ops if op in wanted] or ops:
        kinds.setdefault(STEPS[op].grow, []).append(op)
    if not kinds:
        return
    chances = [kind for kind in kinds.values() for _ in range(max(_FAVOURED.get(op, 1) for op in kind))]
    op, before = g.chooser.pick(g.chooser.pick(chances)), len(g.terms)
    try:
        term = STEPS[op].grow(g, op, x, shape)
    except TypeConflict:  # this version does not take the type of another operand
        term = None
    if term is None or not g.is_informative(term):
        del g.terms[before:]


def staging(chooser: Chooser) -> Staging:
    return Staging(
        inputs=Arrival.INITIALIZER if chooser.one_in(10) else Arrival.FED,
        weights=chooser.pick(CONSTANT_ARRIVALS),
        settings=chooser.pick((Arrival.INITIALIZER, Arrival.CONSTANT)),
        symbolic=chooser.one_in(5),
        numeric=chooser.one_in(10),
    )
