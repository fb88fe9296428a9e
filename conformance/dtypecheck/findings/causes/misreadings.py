"""Hypotheses that the backend took the model for another, for which its outputs are right."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial

from onnx import helper

from dtypecheck_generators.editing import CaseEditor
from dtypecheck_reference.dtypes import Array, DType, dtype_named
from dtypecheck_reference.graphs.protos import make_node, remove_attribute

from ...judging.diagnosis import Cause, Mechanism, Need, Trigger
from ...judging.outputs.grading import judge
from ...judging.verdicts import Verdict
from ...support.nested import mapped
from ..needs import Removal
from ..operands import loaded_nodes
from ..passes.settings import retyped
from ..reducer import Attempt
from . import fresh_inputs
from .hypotheses import Hypothesis

_ORDINARY = (fresh_inputs.small, fresh_inputs.nearby)


def misreadings(failure: Attempt, needs: Mapping[Need, Removal]) -> Iterator[Hypothesis]:
    for need, removal in needs.items():
        if need.trigger in (Trigger.ATTRIBUTE, Trigger.EXTENTS, Trigger.INPUT):
            yield Hypothesis(Cause(Mechanism.IGNORES, need.name), partial(_answers, removal), _ORDINARY)
    if failure.editor.model.functions:
        return
    nodes = list(enumerate(loaded_nodes(failure.editor)))
    for position, node in nodes:
        if node.inputs and len(node.outputs) == 1:
            drop = partial(_without_node, position=position)
            yield Hypothesis(Cause(Mechanism.DROPS, node.op), partial(_answers, drop), _ORDINARY)
    for position, node in nodes:
        variables = [parameter.variable for parameter in node.signature.inputs]
        if len(variables) == 2 == len(set(node.inputs)) and variables[0] == variables[1]:
            swap = partial(_with_operands_swapped, position=position)
            yield Hypothesis(Cause(Mechanism.SWAPS, node.op), partial(_answers, swap), _ORDINARY)
        for axis in sorted({0, 1, -1} - {node.attributes["axis"]}) if "axis" in node.attributes else ():
            move = partial(_with_axis, position=position, axis=axis)
            cause = Cause(Mechanism.MISTAKES_AXIS, f"{axis} in {node.op}")
            yield Hypothesis(cause, partial(_answers, move), _ORDINARY)
    for dtype in map(dtype_named, failure.case.dtypes):
        if dtype.is_integer and not dtype.is_signed and dtype.bits >= 8:
            view = partial(_as_signed, dtype)
            edit = partial(retyped, old=dtype, new=dtype_named(f"int{dtype.bits}"), convert=view)
            yield Hypothesis(
                Cause(Mechanism.READS_AS_SIGNED, dtype.name), partial(_answers, edit, convert=view)
            )


def _answers(edit: Removal, attempt: Attempt, convert: Callable[[Array], Array] = lambda x: x) -> bool:
    """Tells whether the attempt's outputs are right for the edited case."""
    edited, outputs = edit(attempt.editor), attempt.trial.outputs
    other = edited.case(attempt.case.id) if edited else None
    if other is None or outputs is None:
        return False
    verdict = judge(other.expected or (), mapped(convert, outputs), other.output_names).verdict
    return verdict in (Verdict.PASS, Verdict.IMPRECISE)


def _without_node(editor: CaseEditor, position: int) -> CaseEditor:
    edited = editor.copy()
    node = edited.nodes[position]
    node.CopyFrom(make_node("Identity", node.input[:1], node.output, edited.opsets))
    return edited


def _with_operands_swapped(editor: CaseEditor, position: int) -> CaseEditor:
    edited = editor.copy()
    edited.nodes[position].input.reverse()
    return edited


def _with_axis(editor: CaseEditor, position: int, axis: int) -> CaseEditor:
    edited = editor.copy()
    remove_attribute(node := edited.nodes[position], "axis")
    node.attribute.append(helper.make_attribute("axis", axis))
    return edited


def _as_signed(unsigned: DType, tensor: Array) -> Array:
    return tensor.view(f"int{unsigned.bits}") if tensor.dtype == unsigned.numpy else tensor
