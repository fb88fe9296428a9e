"""Edits of a draft's nodes: without a setting, in float32, or as a plainer operator."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import replace
from functools import partial

import numpy as np
from onnx import AttributeProto, NodeProto, helper

from dtypecheck_generators.builder import make_node
from dtypecheck_generators.values.landmarks import as_dtype
from dtypecheck_reference.dtypes import FLOAT32, Array, DType, Kind, dtype_of
from dtypecheck_reference.feeds import type_of

from ...support.nested import mapped
from ..altering import counting
from ..drafts import Draft
from ..faults import Need, Trigger

_NAMING_A_TYPE = ("to", "dtype", "output_dtype", "output_datatype")
_NOT_COMMUTATIVE = ("Sub", "Div", "Pow")


def omissions(draft: Draft) -> list[tuple[Need, Callable[[Draft], Draft]]]:
    """Of the attributes that are not at their default and, of a single node, the optional inputs."""
    is_single = len(draft.nodes) == 1 and not draft.functions
    edits: dict[str, tuple[Need, Callable[[Draft], Draft]]] = {}
    for node in draft.loaded_nodes:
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


def _without_attribute(draft: Draft, name: str) -> Draft:
    return replace(draft, nodes=tuple(_without(node, name) for node in draft.nodes))


def _without(node: NodeProto, name: str) -> NodeProto:
    edited = deepcopy(node)
    del edited.attribute[:]
    edited.attribute.extend(attribute for attribute in node.attribute if attribute.name != name)
    return edited


def _without_input(draft: Draft, position: int) -> Draft:
    node, fewest = deepcopy(draft.nodes[0]), draft.loaded_nodes[0].signature.schema.min_input
    node.input[position] = ""
    while len(node.input) > fewest and not node.input[-1]:
        node.input.pop()
    return replace(draft, nodes=(node,)).pruned()


def misreadings(draft: Draft) -> Iterator[tuple[str, Draft]]:
    """Models that a backend may have taken this one for, each with what it would then have overlooked."""
    for index, node in enumerate(draft.loaded_nodes if not draft.functions else ()):
        edits = []
        if node.op in _NOT_COMMUTATIVE:
            edits.append(("operand order", edited := deepcopy(node.proto)))
            edited.input.reverse()
        for axis in {0, 1, -1} - {node.attributes["axis"]} if "axis" in node.attributes else ():
            edits.append(("axis", edited := _without(node.proto, "axis")))
            edited.attribute.append(helper.make_attribute("axis", axis))
        for name, edited in edits:
            yield name, replace(draft, nodes=(*draft.nodes[:index], edited, *draft.nodes[index + 1 :]))


def as_float32(draft: Draft, old: DType) -> Draft | None:
    """Also where an attribute names the type, and not where only an index or a shape can stand."""
    fixed = {
        name
        for node in draft.loaded_nodes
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
    nodes = deepcopy(draft.nodes)
    naming = [
        one for node in nodes for one in node.attribute if one.name in _NAMING_A_TYPE and one.i == old.code
    ]
    for attribute in naming:
        attribute.i = FLOAT32.code
    if not operands and not naming:
        return None
    kinds = {
        name: kind._replace(dtype=FLOAT32) if kind and kind.dtype is old and name not in fixed else kind
        for name, kind in draft.kinds.items()
    }
    return replace(draft, nodes=nodes, kinds=kinds).with_operands(operands)


def _as_float32(tensor: Array) -> Array:
    if dtype_of(tensor).kind in (Kind.STRING, Kind.COMPLEX):
        return counting(tensor.shape, FLOAT32, period=7)
    return as_dtype(tensor.astype(np.float64), FLOAT32)


def as_cast(draft: Draft) -> Draft | None:
    """Of a CastLike, which runtimes expand to a Cast."""
    if [node.op_type for node in draft.nodes] != ["CastLike"]:
        return None
    like = draft.nodes[0]
    target = dtype_of(draft.tensors[like.input[1]])
    cast = make_node("Cast", like.input[:1], like.output, draft.opsets, to=target.code)
    cast.attribute.extend(like.attribute)
    return replace(draft, nodes=(cast,)).pruned()


def as_identities(draft: Draft) -> Draft | None:
    """A backend that cannot even hand back the inputs has one fault, and not one for each operator."""
    nodes = tuple(make_node("Identity", [name], [f"{name}_again"], draft.opsets) for name in draft.tensors)
    outputs = tuple(node.output[0] for node in nodes)
    return (
        replace(draft, nodes=nodes, outputs=outputs, functions=(), later=(), kinds={}).pruned()
        if nodes
        else None
    )
