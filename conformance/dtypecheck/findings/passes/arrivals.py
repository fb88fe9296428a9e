"""Faults in how a tensor arrives, such as those of a parser. They show whatever operator reads it."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from dtypecheck_generators.editing import Arrival, CaseEditor
from dtypecheck_generators.editing.simplifying import with_outputs
from dtypecheck_reference.dtypes import Array
from dtypecheck_reference.graphs.constants import stored_tensors
from dtypecheck_reference.graphs.protos import make_node
from dtypecheck_reference.graphs.walking import is_standard, outputs_of
from dtypecheck_reference.tensors import from_proto

from ...judging.diagnosis import CONSTANT_NODES, INITIALIZERS, INPUTS
from ...judging.verdicts import Verdict
from ..reducer import Reducer

_IN_RAW_DATA = {Arrival.TYPED_INITIALIZER: Arrival.INITIALIZER, Arrival.TYPED_CONSTANT: Arrival.CONSTANT}


def operand_alone(reducer: Reducer) -> bool:
    """Leaves one operand that is only handed on, if that has the fault."""
    editor = reducer.editor
    tensors, arrivals = editor.tensors, editor.arrivals
    for name, tensor in stored_tensors(editor.graph):  # A Constant node that is under test counts too.
        if name not in tensors:
            tensors[name] = from_proto(tensor)
            arrivals[name] = Arrival.CONSTANT if tensor.HasField("raw_data") else Arrival.TYPED_CONSTANT
    is_kept = tensors and reducer.keep(_handed_on(editor, tensors, arrivals))
    if not is_kept and not _result_alone(reducer):
        return False
    whole = reducer.editor
    if len(whole.outputs) > 1:
        reducer.keep_first(with_outputs(whole, [name]) for name in whole.outputs)
    return True


def _result_alone(reducer: Reducer) -> bool:
    """A backend that holds a type in another gives it wrongly, whichever operator makes it."""
    if reducer.best.verdict is not Verdict.WRONG_DTYPE:
        return False
    editor = reducer.editor
    values = editor.values()
    results = {name: x for name in editor.outputs if isinstance(x := values[name], np.ndarray)}
    return bool(results) and reducer.keep(_handed_on(editor, results, dict.fromkeys(results, Arrival.FED)))


def failing_arrivals(reducer: Reducer) -> tuple[str, ...]:
    """Names the ways in which the operands that `operand_alone` left can arrive and have the fault."""
    editor = reducer.editor
    if all(name in editor.feeds for name in editor.operands):
        return (INPUTS,)
    is_typed = any(arrival in _IN_RAW_DATA for arrival in editor.arrivals.values())
    ways = {
        CONSTANT_NODES: Arrival.TYPED_CONSTANT if is_typed else Arrival.CONSTANT,
        INITIALIZERS: Arrival.TYPED_INITIALIZER if is_typed else Arrival.INITIALIZER,
    }
    forms = {way: arriving(editor, dict.fromkeys(editor.operands, one)) for way, one in ways.items()}
    # Before opset 9 a Constant node takes floats only, and other types stay initializers.
    forms = {way: form for way, form in forms.items() if ways[way] in form.arrivals.values()}
    found = tuple(way for way, form in forms.items() if reducer.has_the_fault(reducer.ask(form)))
    return found or (INITIALIZERS,)


def with_all_fed(editor: CaseEditor) -> CaseEditor | None:
    stored = [name for name in editor.operands if name not in editor.feeds]
    return arriving(editor, dict.fromkeys(stored, Arrival.FED)) if stored else None


def with_raw_data(editor: CaseEditor) -> CaseEditor | None:
    """Strings have no `raw_data`."""
    tensors = editor.tensors
    typed = {name: one for name, one in editor.arrivals.items() if one in _IN_RAW_DATA}
    changes = {name: _IN_RAW_DATA[one] for name, one in typed.items() if tensors[name].dtype != object}
    return arriving(editor, changes) if changes else None


def arriving(editor: CaseEditor, arrivals: Mapping[str, Arrival]) -> CaseEditor:
    edited, operands = editor.copy(), editor.operands
    for name, arrival in arrivals.items():
        edited.put_operand(name, operands[name], arrival)
    return edited


def _handed_on(
    editor: CaseEditor, tensors: Mapping[str, Array], arrivals: Mapping[str, Arrival]
) -> CaseEditor:
    """Identity cannot vouch for itself, so Concat stands in for it."""
    is_identity = all(is_standard(node, "Identity") for node in editor.nodes)
    op, attributes = ("Concat", {"axis": 0}) if is_identity else ("Identity", {})
    nodes = [make_node(op, [name], [f"{name}_again"], editor.opsets, **attributes) for name in tensors]
    edited = CaseEditor.from_nodes(nodes, editor.opsets, tensors, arrivals, {})
    edited.set_outputs(outputs_of(nodes))
    return edited
