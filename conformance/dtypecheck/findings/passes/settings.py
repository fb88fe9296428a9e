"""Edits of a case's attributes, optional inputs, single constants and types."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from onnx import AttributeProto

from dtypecheck_generators.editing import CaseEditor
from dtypecheck_generators.editing.simplifying import with_values
from dtypecheck_generators.values.limits import as_dtype
from dtypecheck_reference.dtypes import FLOAT32, Array, DType, Kind, dtype_of
from dtypecheck_reference.feeds import type_of
from dtypecheck_reference.graphs.protos import remove_attribute
from dtypecheck_reference.interpreter.traits import has_trait
from dtypecheck_reference.traits import Trait

from ...judging.asking.altering import counting
from ...judging.diagnosis import Need, Trigger
from ...support.nested import mapped
from ..operands import loaded_nodes, pattern_constants
from ..reducer import Removal
from .values import HUGE

_NAMING_A_TYPE = ("to", "dtype", "output_dtype", "output_datatype")


def omissions(editor: CaseEditor) -> dict[Need, Removal]:
    """Gives an edit for each attribute that is not at its default, and for each optional input."""
    if editor.model.functions:
        return {}
    nodes = loaded_nodes(editor)
    edits: dict[Need, Removal] = {}
    for node in nodes:
        for attribute in node.proto.attribute:
            name, rule = attribute.name, node.signature.schema.attributes.get(attribute.name)
            if rule is None or rule.required or attribute == rule.default_value:
                continue
            if name in _NAMING_A_TYPE:  # Alone, a node needs the type. A rule may overlook the attribute.
                if len(nodes) > 1:
                    edit = partial(_without_attribute, op=node.proto.op_type, name=name)
                    edits[Need(Trigger.ATTRIBUTE, name)] = edit
                continue
            is_choice = attribute.type in (AttributeProto.STRING, AttributeProto.INT)
            has_extents = attribute.type == AttributeProto.INTS or name == "axis"
            if is_choice or len(nodes) == 1:
                trigger = Trigger.EXTENTS if has_extents else Trigger.ATTRIBUTE
                trigger = trigger if abs(attribute.f) < HUGE else Trigger.EXTREMES
                need = Need(trigger, name, str(node.attributes[name]) if is_choice else "")
                edits[need] = partial(_without_attribute, op=node.proto.op_type, name=name)
        for position, given in reversed(list(enumerate(node.inputs))):
            parameter = node.signature.input(position)
            if given and parameter.optional and (len(nodes) == 1 or parameter.name == "axes"):
                fewest = node.signature.schema.min_input
                edit = partial(_without_input, op=node.proto.op_type, position=position, fewest=fewest)
                edits[Need(Trigger.INPUT, parameter.name)] = edit
    return edits


def usual_constants(editor: CaseEditor) -> dict[Need, Removal]:
    """An optimiser's rule may take for granted that a float is positive, or that it adds no axis."""
    edits: dict[Need, Removal] = {}
    rank = max((x.ndim for name, x in editor.tensors.items() if name in editor.feeds), default=0)
    for op, role, name, x in pattern_constants(editor):
        if x.size == 1 and x.item() < 0:
            edits[Need(Trigger.NEGATIVE, role, op)] = partial(_with_changed, name=name, change=np.abs)
        widens = x.size > 1 and x.ndim > rank and has_trait(op, Trait.ELEMENTWISE)
        if widens or (x.ndim and x.size == 1):
            edits[Need(Trigger.RANK, role, op)] = partial(
                _with_changed, name=name, change=lambda x: x.flat[0]
            )
    return edits | _positive_scales(editor)


def _positive_scales(editor: CaseEditor) -> dict[Need, Removal]:
    """A kernel may take the same for granted of a scale, however that arrives."""
    nodes, tensors = loaded_nodes(editor), editor.tensors
    edits: dict[Need, Removal] = {}
    for node in nodes if len(nodes) == 1 else ():
        for position, name in enumerate(node.inputs):
            role = node.signature.input(position).name
            if role.endswith("_scale") and name in tensors and (tensors[name] < 0).any():
                edits[Need(Trigger.NEGATIVE, role)] = partial(_with_changed, name=name, change=np.abs)
    return edits


def _with_changed(editor: CaseEditor, name: str, change: Callable[[Array], Array]) -> CaseEditor | None:
    old = editor.tensors.get(name)
    return None if old is None else with_values(editor, {name: np.asarray(change(old))})


def defaults_left_out(editor: CaseEditor) -> dict[Need, Removal]:
    """Gives an edit for each attribute of a single node that is not given and has a default."""
    nodes = loaded_nodes(editor)
    if len(nodes) != 1 or editor.model.functions:
        return {}
    given = {attribute.name for attribute in nodes[0].proto.attribute}
    return {
        Need(Trigger.DEFAULT, name): partial(with_default, name=name)
        for name, rule in sorted(nodes[0].signature.schema.attributes.items())
        if name not in given and rule.default_value.type
    }


def with_default(editor: CaseEditor, name: str, is_zeroed: bool = False) -> CaseEditor | None:
    """Writes out the default of a single node's attribute. Returns None if it has none."""
    nodes = loaded_nodes(editor)
    rule = nodes[0].signature.schema.attributes.get(name) if len(nodes) == 1 else None
    if rule is None or not (default := rule.default_value).type or editor.model.functions:
        return None
    edited = _without_attribute(editor, nodes[0].proto.op_type, name)
    edited.nodes[0].attribute.append(AttributeProto(name=name, type=default.type) if is_zeroed else default)
    return edited


def _without_attribute(editor: CaseEditor, op: str, name: str) -> CaseEditor:
    edited = editor.copy()
    for node in edited.nodes:
        if node.op_type == op:
            remove_attribute(node, name)
    return edited


def _without_input(editor: CaseEditor, op: str, position: int, fewest: int) -> CaseEditor:
    edited = editor.copy()
    for node in edited.nodes:
        if node.op_type == op and position < len(node.input):
            node.input[position] = ""
            while len(node.input) > fewest and not node.input[-1]:
                node.input.pop()
    edited.prune()
    return edited


def retyped(
    editor: CaseEditor, old: DType, new: DType, convert: Callable[[Array], Array]
) -> CaseEditor | None:
    """Changes the type in operands and attributes, wherever the schemas allow. Returns None if nowhere."""
    fixed = {
        name
        for node in loaded_nodes(editor)
        for position, name in enumerate(node.inputs)
        if all(
            kind.dtype is not new
            for kind in node.signature.constraints[node.signature.input(position).variable]
        )
    }
    operands = {
        name: mapped(convert, [value])[0]
        for name, value in editor.operands.items()
        if name not in fixed and (kind := type_of(value)) and kind.dtype is old and not kind.key
    }
    edited = with_values(editor, operands)
    attributes = (one for node in edited.nodes for one in node.attribute)
    naming = [one for one in attributes if one.name in _NAMING_A_TYPE and one.i == old.code]
    for attribute in naming:
        attribute.i = new.code
    edited.kinds = {
        name: kind._replace(dtype=new) if kind and kind.dtype is old and name not in fixed else kind
        for name, kind in editor.kinds.items()
    }
    edited.later = [
        run | {x: mapped(convert, [run[x]])[0] for x in operands if x in run} for run in edited.later
    ]
    return edited if operands or naming else None


def in_float32(editor: CaseEditor, old: DType) -> CaseEditor | None:
    return retyped(editor, old, FLOAT32, _as_float32)


def _as_float32(tensor: Array) -> Array:
    if dtype_of(tensor).kind in (Kind.STRING, Kind.COMPLEX):
        return counting(tensor.shape, FLOAT32, period=7)
    return as_dtype(tensor.astype(np.float64), FLOAT32)
