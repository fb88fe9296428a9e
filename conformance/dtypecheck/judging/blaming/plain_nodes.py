"""Edits of a draft's nodes: without a setting, in float32, or as a plainer operator."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from onnx import AttributeProto, helper

from dtypecheck_generators.editing import CaseEditor
from dtypecheck_generators.editing.simplifying import (
    with_values,
)
from dtypecheck_generators.values.limits import as_dtype
from dtypecheck_reference.dtypes import FLOAT32, Array, DType, Kind, dtype_of
from dtypecheck_reference.feeds import type_of
from dtypecheck_reference.graphs.protos import make_node, remove_attribute
from dtypecheck_reference.graphs.walking import outputs_of

from ...support.nested import mapped
from ..altering import counting
from ..edits import changed, loaded_nodes
from ..faults import Need, Trigger

_NAMING_A_TYPE = ("to", "dtype", "output_dtype", "output_datatype")
_NOT_COMMUTATIVE = ("Sub", "Div", "Pow")


def omissions(draft: CaseEditor) -> list[tuple[Need, Callable[[CaseEditor], CaseEditor]]]:
    """Of the attributes that are not at their default and, of a single node, the optional inputs."""
    is_single = len(draft.nodes) == 1 and not draft.model.functions
    edits: dict[str, tuple[Need, Callable[[CaseEditor], CaseEditor]]] = {}
    for node in loaded_nodes(draft):
        for attribute in node.proto.attribute:
            name, rule = attribute.name, node.signature.schema.attributes.get(attribute.name)
            if rule is None or rule.required or name in _NAMING_A_TYPE or attribute == rule.default_value:
                continue
            is_choice = attribute.type in (AttributeProto.STRING, AttributeProto.INT)
            if is_choice or is_single:
                trigger = (
                    Trigger.EXTENTS
                    if attribute.type == AttributeProto.INTS or name == "axis"
                    else Trigger.ATTRIBUTE
                )
                need = Need(trigger, name, str(node.attributes[name]) if is_choice else "")
                edits[name] = need, partial(_without_attribute, name=name)
        for position, given in reversed(list(enumerate(node.inputs if is_single else ()))):
            if given and (parameter := node.signature.input(position)).optional:
                need = Need(Trigger.INPUT, parameter.name)
                edits[parameter.name] = need, partial(_without_input, position=position)
    return list(edits.values())


def _without_attribute(draft: CaseEditor, name: str) -> CaseEditor:
    edited = draft.copy()
    for node in edited.nodes:
        remove_attribute(node, name)
    return edited


def _without_input(draft: CaseEditor, position: int) -> CaseEditor:
    edited = draft.copy()
    node, fewest = edited.nodes[0], loaded_nodes(draft)[0].signature.schema.min_input
    node.input[position] = ""
    while len(node.input) > fewest and not node.input[-1]:
        node.input.pop()
    edited.prune()
    return edited


def misreadings(draft: CaseEditor) -> Iterator[tuple[str, CaseEditor]]:
    """Models that a backend may have taken this one for, each with what it would then have overlooked."""
    for index, node in enumerate(loaded_nodes(draft) if not draft.model.functions else ()):
        if node.op in _NOT_COMMUTATIVE:
            (edited := draft.copy()).nodes[index].input.reverse()
            yield "operand order", edited
        for axis in {0, 1, -1} - {node.attributes["axis"]} if "axis" in node.attributes else ():
            remove_attribute(proto := (edited := draft.copy()).nodes[index], "axis")
            proto.attribute.append(helper.make_attribute("axis", axis))
            yield "axis", edited


def as_float32(draft: CaseEditor, old: DType) -> CaseEditor | None:
    """Also where an attribute names the type, and not where only an index or a shape can stand."""
    fixed = {
        name
        for node in loaded_nodes(draft)
        for position, name in enumerate(node.inputs)
        if all(
            kind.dtype is not FLOAT32
            for kind in node.signature.constraints[node.signature.input(position).variable]
        )
    }
    operands = {
        name: mapped(_as_float32, [value])[0]
        for name, value in draft.operands.items()
        if name not in fixed and (kind := type_of(value)) and kind.dtype is old and not kind.key
    }
    edited = with_values(draft, operands)
    naming = [
        one
        for node in edited.nodes
        for one in node.attribute
        if one.name in _NAMING_A_TYPE and one.i == old.code
    ]
    for attribute in naming:
        attribute.i = FLOAT32.code
    if not operands and not naming:
        return None
    edited.kinds = {
        name: kind._replace(dtype=FLOAT32) if kind and kind.dtype is old and name not in fixed else kind
        for name, kind in draft.kinds.items()
    }
    return edited


def _as_float32(tensor: Array) -> Array:
    if dtype_of(tensor).kind in (Kind.STRING, Kind.COMPLEX):
        return counting(tensor.shape, FLOAT32, period=7)
    return as_dtype(tensor.astype(np.float64), FLOAT32)


def as_cast(draft: CaseEditor) -> CaseEditor | None:
    """Of a CastLike, which runtimes expand to a Cast."""
    if [node.op_type for node in draft.nodes] != ["CastLike"]:
        return None
    like = draft.nodes[0]
    target = dtype_of(draft.tensors[like.input[1]])
    cast = make_node("Cast", like.input[:1], like.output, draft.opsets, to=target.code)
    cast.attribute.extend(like.attribute)
    edited = draft.copy()
    edited.nodes[0].CopyFrom(cast)
    edited.prune()
    return edited


def as_identities(draft: CaseEditor) -> CaseEditor | None:
    """A backend that cannot even hand back the inputs has one fault, and not one for each operator."""
    nodes = [make_node("Identity", [name], [f"{name}_again"], draft.opsets) for name in draft.tensors]
    edited = changed(draft.cut(nodes, draft.tensors, outputs_of(nodes)), later=[], kinds={})
    del edited.model.functions[:]
    return edited if nodes else None
