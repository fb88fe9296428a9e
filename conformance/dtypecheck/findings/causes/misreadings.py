"""Hypotheses that the backend took the model for another, for which its outputs are right."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial

import numpy as np
from onnx import helper

from dtypecheck_generators.editing import CaseEditor
from dtypecheck_generators.editing.simplifying import with_values
from dtypecheck_reference.dtypes import Array, DType, dtype_named, dtype_of
from dtypecheck_reference.errors import ModelError, Unsupported
from dtypecheck_reference.graphs.loading import Node
from dtypecheck_reference.graphs.protos import make_node, remove_attribute
from dtypecheck_reference.tensors import Value

from ...judging.diagnosis import SETTINGS, Cause, Mechanism, Need, Trigger
from ...judging.outputs.grading import judge
from ...judging.verdicts import Verdict
from ...support.nested import flattened, mapped
from ..operands import loaded_nodes, pattern_constants
from ..passes.settings import retyped, with_default
from ..reducer import Attempt, Removal
from . import fresh_inputs
from .hypotheses import Hypothesis

_ORDINARY = (fresh_inputs.small, fresh_inputs.nearby)
_NEAR = 0.1  # This is a share of the largest element.
_USUAL_CONSTANTS = (2, 0)


def zero_defaults(needs: Iterable[Need]) -> Iterator[Hypothesis]:
    """Protobuf gives 0 for a field that is not set, which a parser may take for the attribute."""
    for need in (need for need in needs if need.trigger is Trigger.DEFAULT):
        edit = partial(with_default, name=need.name, is_zeroed=True)
        yield Hypothesis(Cause(Mechanism.DEFAULTS_TO_ZERO, need.name), partial(_answers, edit), _ORDINARY)


def misreadings(failure: Attempt, needs: Mapping[Need, Removal]) -> Iterator[Hypothesis]:
    for need, removal in needs.items():
        if need.trigger in SETTINGS or (need.trigger is Trigger.EXTREMES and need.name):
            yield Hypothesis(Cause(Mechanism.IGNORES, need.name), partial(_answers, removal), _ORDINARY)
    if failure.editor.model.functions:
        return
    nodes = list(enumerate(loaded_nodes(failure.editor)))
    droppable = {position: node.op for position, node in nodes if node.inputs and len(node.outputs) == 1}
    for op in dict.fromkeys(droppable.values()):
        alike = tuple(position for position in droppable if droppable[position] == op)
        for positions in dict.fromkeys([*((position,) for position in alike), alike]):
            drop = partial(_without_nodes, positions=positions)
            yield Hypothesis(Cause(Mechanism.DROPS, op), partial(_answers, drop), _ORDINARY)
    values = cache(failure.editor.values)
    for position, node in nodes:
        if len(node.signature.inputs) == 2 == len(set(node.inputs) - {""}):
            swap = partial(_with_operands_swapped, position=position)
            yield Hypothesis(Cause(Mechanism.SWAPS, node.op, node.op), partial(_answers, swap), _ORDINARY)
        for axis in _other_axes(node, values):
            move = partial(_with_axis, position=position, axis=axis)
            cause = Cause(Mechanism.MISTAKES_AXIS, f"{axis} in {node.op}")
            yield Hypothesis(cause, partial(_answers, move), _ORDINARY)
    yield from _assumed_constants(failure.editor)
    for dtype in map(dtype_named, failure.case.dtypes):
        if dtype.is_integer and not dtype.is_signed and dtype.bits >= 8:
            view = partial(_as_signed, dtype)
            edit = partial(retyped, old=dtype, new=dtype_named(f"int{dtype.bits}"), convert=view)
            yield Hypothesis(
                Cause(Mechanism.READS_AS_SIGNED, dtype.name), partial(_answers, edit, convert=view)
            )


def _other_axes(node: Node, values: Callable[[], Mapping[str, Value]]) -> list[int]:
    """Along an axis of one element many operators do nothing, which other mistakes also come to."""
    data = values()[node.inputs[0]] if "axis" in node.attributes and node.inputs else None
    shape = data.shape if isinstance(data, np.ndarray) else ()
    axes = (axis for axis in (-1, 0, 1) if -len(shape) <= axis < len(shape) and shape[axis] > 1)
    return [axis for axis in axes if axis != node.attributes["axis"]]


def _assumed_constants(editor: CaseEditor) -> Iterator[Hypothesis]:
    """A fusion may match a pattern whatever its exponent or factor is, and then use the usual one."""
    for op, role, name, old in pattern_constants(editor):
        for number in (number for number in _USUAL_CONSTANTS if (old != number).any()):
            edit = partial(with_values, values={name: np.full_like(old, number)})
            cause = Cause(Mechanism.ASSUMES, f"{role} as {number}", op)
            yield Hypothesis(cause, partial(_answers, edit), _ORDINARY)


def _answers(edit: Removal, attempt: Attempt, convert: Callable[[Array], Array] = lambda x: x) -> bool:
    """Tells whether the attempt's outputs are right for the edited case."""
    edited, outputs = edit(attempt.editor), mapped(convert, attempt.trial.outputs or ())
    if edited is None or not _comes_near(edited, outputs) or (other := edited.case(attempt.case.id)) is None:
        return False
    return judge(other.expected or (), outputs, other.output_names).verdict in (
        Verdict.PASS,
        Verdict.IMPRECISE,
    )


def _comes_near(editor: CaseEditor, outputs: Sequence[Value]) -> bool:
    """Rules most edits out by their plain values, which take a fraction of the time of their bounds."""
    try:
        values = editor.values()
    except (ModelError, Unsupported):
        return False
    for wanted, got in zip(
        flattened(values[name] for name in editor.outputs), flattened(outputs), strict=False
    ):
        if wanted.shape != got.shape:
            return False
        if dtype_of(wanted).is_float and dtype_of(got).is_float:
            ours, theirs = wanted.astype(np.float64), got.astype(np.float64)
            if (np.abs(ours - theirs) > _NEAR * np.abs(ours[np.isfinite(ours)]).max(initial=0)).any():
                return False
    return True


def _without_nodes(editor: CaseEditor, positions: Iterable[int]) -> CaseEditor:
    edited = editor.copy()
    for node in [edited.nodes[position] for position in positions]:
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
