"""Moves a case into a model-local function. Inlining has to rename values and hand attributes on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from onnx import AttributeProto, GraphProto, NodeProto, TensorProto, ValueInfoProto, defs

from dtypecheck_reference.domains import domain_of
from dtypecheck_reference.dtypes import FLOAT32, INT64, dtype_of
from dtypecheck_reference.graphs.loading import default_opset
from dtypecheck_reference.graphs.walking import stored_names
from dtypecheck_reference.signatures import signature_of
from dtypecheck_reference.tensors import from_proto

from ..cases import Question
from .declaring import Neighbour, variation, with_equal_weights
from .duplicates import AttributeChange, attribute_changes, second_inputs
from .graph_edits import (
    NEGATED,
    is_plain,
    plain_inputs,
    store_other_inputs,
    take_graph,
    with_redrawn_constants,
)
from .neighbour_editor import NeighbourEditor
from .nesting import OPSET, at_opset, branching, negated, negations

Attributes: TypeAlias = dict[str, AttributeProto]

_DOMAIN = "local"
_IR_WITH_FUNCTIONS, _IR_WITH_DEFAULTS = 8, 9


def _twice(change: AttributeChange | None, editor: NeighbourEditor) -> None:
    """Calls the function twice. Only the first call's arguments have the names of the parameters."""
    others = second_inputs(editor)
    first, formals = _with_constants_as_arguments(editor)
    second = change.applied(first) if change else first
    passed = [_arguments(first), _arguments(second)]
    _define(editor, "f", formals, _referring(first, second), {**passed[0], **passed[1]})
    editor.extend(_call(editor, "f", formals, first, passed[0]))
    editor.extend(_call(editor, "f", [others.get(name, name) for name in formals], first, passed[1]))


def _with_defaults(editor: NeighbourEditor) -> None:
    body, formals = _with_constants_as_arguments(editor)
    _define(editor, "f", formals, _referring(body), {})
    editor.model.functions[0].attribute_proto.extend(_arguments(body).values())
    editor.require_ir(_IR_WITH_DEFAULTS)
    editor.extend(_call(editor, "f", formals, body, {}))


def _with_constants(editor: NeighbourEditor) -> None:
    """Computes the constants from Constant nodes in the body, which an optimiser will fold there."""
    if len(editor.graph.node) == 1:
        store_other_inputs(editor)
    body = take_graph(editor)
    nodes = [node for tensor in body.initializer for node in _folding_to(editor, tensor)]
    _define(editor, "f", list(editor.feeds), GraphProto(node=[*nodes, *body.node], output=body.output), {})
    editor.extend(_call(editor, "f", list(editor.feeds), body, {}))


def _with_constants_as_attributes(editor: NeighbourEditor) -> None:
    """Calls the function twice. Its Constant nodes take their values from each call's attributes."""
    if len(editor.graph.node) == 1:
        store_other_inputs(editor)
    first = take_graph(editor)
    calls = [_with_constant_nodes(editor, part) for part in (first, with_redrawn_constants(editor, first))]
    _define(editor, "f", list(editor.feeds), _referring(calls[0]), _arguments(calls[0]))
    for call in calls:
        editor.extend(_call(editor, "f", list(editor.feeds), first, _arguments(call)))


def _with_constant_nodes(editor: NeighbourEditor, part: GraphProto) -> GraphProto:
    nodes = [editor.make("Constant", output=one.name, value=from_proto(one)) for one in part.initializer]
    return GraphProto(node=[*nodes, *part.node], output=part.output)


def _with_omitted_attributes(editor: NeighbourEditor) -> None:
    """Each attribute that a node lacks refers to one that the call lacks, so its default still holds."""
    body, formals = _with_constants_as_arguments(editor)
    omitted: Attributes = {}
    for place, name, kind in list(_unset_attributes(body, editor.opset)):
        key = f"{name}_{place}"
        omitted[key] = AttributeProto(name=name, ref_attr_name=key, type=kind)
        body.node[place].attribute.append(omitted[key])
    _define(editor, "f", formals, body, omitted)
    editor.extend(_call(editor, "f", formals, body, {}))


def _unset_attributes(part: GraphProto, opset: int) -> Iterator[tuple[int, str, Any]]:
    for place, node in enumerate(part.node):
        if not domain_of(node.domain) and node.op_type != "Constant" and defs.has(node.op_type, opset):
            kinds = signature_of(node.op_type, opset).attribute_types
            unset = kinds.keys() - {attribute.name for attribute in node.attribute}
            yield from ((place, name, kinds[name]) for name in sorted(unset))


def _nested(editor: NeighbourEditor) -> None:
    """Makes one function call another from a branch, with references to its own attributes."""
    body, formals = _with_constants_as_arguments(editor)
    passed = _arguments(body)
    _define(editor, "g", formals, _referring(body), passed)
    call = _call(editor, "g", formals, body, {key: _reference(key, key, passed[key]) for key in passed})
    condition = editor.add_operand(np.array(True), "condition")
    outer = branching(editor, condition, call, negated(editor, _referring(body)))
    _define(editor, "f", [*formals, condition], outer, passed)
    editor.model.functions[1].opset_import.add(domain=_DOMAIN, version=1)
    editor.extend(_call(editor, "f", [*formals, condition], body, passed))


@variation(makes_graphs=True)
def in_functions(question: Question) -> Iterator[Neighbour]:
    graph = question.model.graph
    ways = [Neighbour("function-nested", _nested, ("If", *negations(question)), weight=1)]
    ways += [
        Neighbour(f"function-{c}", partial(_twice, c), weight=odds)
        for c, odds in with_equal_weights(attribute_changes(question), 1)
    ]
    if len(ways) == 1:
        ways.append(Neighbour("function-twice", partial(_twice, None), weight=0.5))
    if _arguments(graph):
        ways.append(Neighbour("function-defaults", _with_defaults, weight=1))
    weights = [from_proto(tensor) for tensor in graph.initializer]
    if len(graph.node) == 1:
        weights += list(plain_inputs(question).values())[1:]
    if weights:
        ops = ("Neg" if dtype_of(array) in NEGATED else "Identity" for array in weights)
        ways.append(Neighbour("function-constants", _with_constants, ("Constant", *ops), weight=1))
        ways.append(Neighbour("function-values", _with_constants_as_attributes, ("Constant",), weight=0.5))
    if any(_unset_attributes(graph, default_opset(question.model))):
        ways.append(Neighbour("function-omitted", _with_omitted_attributes, weight=0.5))
    for way in ways if is_plain(question) else ():
        yield way._replace(edit=at_opset(way.edit), weight=way.weight / 2, opset=OPSET)


def _with_constants_as_arguments(editor: NeighbourEditor) -> tuple[GraphProto, list[str]]:
    body = take_graph(editor, constants=False)
    formals = [name for name in editor.feeds if name in editor.original.feeds]
    return body, formals + stored_names(editor.graph)


def _attributes(part: GraphProto) -> Iterator[tuple[int, str, AttributeProto]]:
    """Yields each attribute with its node's place, and its name as an attribute of the function."""
    for place, node in enumerate(part.node):
        plain = (attribute for attribute in node.attribute if not attribute.HasField("g"))
        yield from ((place, f"{attribute.name}_{place}", attribute) for attribute in plain)


def _arguments(part: GraphProto) -> Attributes:
    passed: Attributes = {}
    for _, key, attribute in _attributes(part):
        passed[key] = deepcopy(attribute)
        passed[key].name = key
    return passed


def _reference(name: str, key: str, like: AttributeProto) -> AttributeProto:
    return AttributeProto(name=name, ref_attr_name=key, type=like.type)


def _referring(*calls: GraphProto) -> GraphProto:
    """Returns the function's body, in which each attribute of these calls is a reference."""
    body = calls[0]
    for place, key, attribute in (item for call in calls for item in _attributes(call)):
        body = AttributeChange(place, attribute.name, _reference(attribute.name, key, attribute)).applied(
            body
        )
    return body


def _define(
    editor: NeighbourEditor, name: str, formals: Sequence[str], body: GraphProto, attributes: Attributes
) -> None:
    results = [port.name for port in body.output]
    function = editor.model.functions.add(
        domain=_DOMAIN, name=name, input=formals, output=results, node=body.node, attribute=attributes
    )
    function.opset_import.add(domain="", version=editor.opset)
    editor.set_opset(1, _DOMAIN)
    editor.require_ir(_IR_WITH_FUNCTIONS)


def _call(
    editor: NeighbourEditor, name: str, inputs: Sequence[str], body: GraphProto, attributes: Attributes
) -> GraphProto:
    outputs = [ValueInfoProto(name=editor.name("called"), type=port.type) for port in body.output]
    node = NodeProto(domain=_DOMAIN, op_type=name, input=inputs, attribute=attributes.values())
    node.output.extend(port.name for port in outputs)
    return GraphProto(node=[node], output=outputs)


def _folding_to(editor: NeighbourEditor, tensor: TensorProto) -> list[NodeProto]:
    array = from_proto(tensor)
    op = "Neg" if dtype_of(array) in NEGATED else "Identity"
    array = np.asarray(-array) if op == "Neg" else array
    spelling = {FLOAT32: "value_float", INT64: "value_int"}.get(dtype_of(array))
    if spelling and array.ndim < 2 and array.size and np.isfinite(array).all():
        constant = editor.make("Constant", **{f"{spelling}s" if array.ndim else spelling: array.tolist()})
    else:
        constant = editor.make("Constant", value=array)
    return [constant, NodeProto(op_type=op, input=constant.output, output=[tensor.name])]
