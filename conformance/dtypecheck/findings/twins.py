"""Operators that take the same arguments, and often share their code, as Softmax and LogSoftmax do."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from dtypecheck_reference.errors import Unsupported
from dtypecheck_reference.interpreter.traits import family_of, operators_in
from dtypecheck_reference.signatures import signature_of

from ..judging.verdicts import WRONG_RESULTS, Verdict
from ..support.nested import flattened
from .causes.evidence import evidence_in
from .needs import still_needs
from .node_identity import is_unary
from .operands import loaded_nodes
from .reducer import Attempt, Reducer, Removal


def first_twin(reducer: Reducer, removals: Iterable[Removal]) -> str:
    """Names the first operator of the family that fails alike in the node's place, and has the same cures."""
    failure, nodes = reducer.best, loaded_nodes(reducer.editor)
    if failure.verdict not in WRONG_RESULTS or not len(nodes) == len(failure.editor.nodes) == 1:
        return ""
    for op in _earlier_twins(nodes[0].op, failure.editor.opsets[nodes[0].signature.schema.domain]):
        edited = failure.editor.copy()
        edited.nodes[0].op_type = op
        other = reducer.ask(edited)
        if (
            other
            and _fails_alike(other, failure)
            and all(still_needs(reducer, one, other) for one in removals)
        ):
            return other.case.ops[0]
    return ""


@cache
def _earlier_twins(op: str, opset: int) -> list[str]:
    """Gives their names as nodes spell them."""
    own, found = signature_of(op, opset).schema, list[str]()
    for other in sorted(one for one in operators_in(family_of(op)) if one < op):
        with suppress(Unsupported):
            schema = signature_of(other, opset).schema
            if (
                len({(x.domain, x.max_input, x.max_output, *sorted(x.attributes)) for x in (own, schema)})
                == 1
            ):
                found.append(schema.name)
    return found


def _fails_alike(first: Attempt, second: Attempt) -> bool:
    """Both must give the same wrong shape or dtype, or wrong values in some of the same places."""
    if first.verdict is not second.verdict:
        return False
    if first.verdict is Verdict.WRONG_VALUE:
        a, b = evidence_in(first), evidence_in(second)
        if not (a and b and a.wrong.shape == b.wrong.shape):
            return False
        # Each function of one element has its own formula, and many are wrong somewhere among the extremes.
        return bool((a.wrong == b.wrong).all() if is_unary(second.case.ops[0]) else (a.wrong & b.wrong).any())
    aspect = "shape" if first.verdict is Verdict.WRONG_SHAPE else "dtype"
    ours, theirs = (
        [getattr(x, aspect) for x in flattened(one.trial.outputs or ())] for one in (first, second)
    )
    return ours == theirs
