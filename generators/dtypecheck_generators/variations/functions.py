"""The case as a function of the model's own. Inlining has to rename values and hand attributes on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from onnx import AttributeProto, NodeProto, TensorProto, ValueInfoProto

from dtypecheck_reference.dtypes import FLOAT32, INT64, dtype_of
from dtypecheck_reference.tensors import from_proto

from ..cases import Question
from .declaring import Neighbour, some, variation
from .nesting import OPSET, at_opset, branching, negated, negations
from .twins import Change, changes, second_inputs
from .wiring import NEGATED, Part, freeze, is_plain, plain_inputs, taken
from .workpieces import Workpiece

_DOMAIN = "local"
_IR_WITH_FUNCTIONS, _IR_WITH_DEFAULTS = 8, 9


def _twice(change: Change | None, piece: Workpiece) -> None:
    """The first call's arguments have the names of the parameters, and the second's do not."""
    others = second_inputs(piece)
    first, formals = _with_constants_as_arguments(piece)
    second = change.applied(first) if change else first
    passed = [_arguments(first), _arguments(second)]
    _define(piece, "f", formals, _referring(first, second), {**passed[0], **passed[1]})
    _call(piece, "f", formals, first, passed[0]).add_to(piece)
    _call(piece, "f", [others.get(name, name) for name in formals], first, passed[1]).add_to(piece)


def _with_defaults(piece: Workpiece) -> None:
    body, formals = _with_constants_as_arguments(piece)
    _define(piece, "f", formals, _referring(body), {})
    piece.model.functions[0].attribute_proto.extend(_arguments(body).values())
    piece.model.ir_version = max(piece.model.ir_version, _IR_WITH_DEFAULTS)
    _call(piece, "f", formals, body, {}).add_to(piece)


def _with_constants(piece: Workpiece) -> None:
    """They are computed from Constant nodes in the body, which an optimiser will fold there."""
    if len(piece.graph.node) == 1:
        freeze(piece)
    body = taken(piece)
    nodes = [node for tensor in body.constants for node in _folding_to(piece, tensor)]
    _define(piece, "f", list(piece.feeds), body._replace(nodes=[*nodes, *body.nodes]), {})
    _call(piece, "f", list(piece.feeds), body, {}).add_to(piece)


def _nested(piece: Workpiece) -> None:
    """One function calls the other from a branch, with references to its own attributes."""
    body, formals = _with_constants_as_arguments(piece)
    passed = _arguments(body)
    _define(piece, "g", formals, _referring(body), passed)
    call = _call(piece, "g", formals, body, {key: _reference(key, key, passed[key]) for key in passed})
    condition = piece.input(np.array(True), "condition")
    outer = branching(piece, condition, call, negated(piece, _referring(body)))
    _define(piece, "f", [*formals, condition], outer, passed)
    piece.model.functions[1].opset_import.add(domain=_DOMAIN, version=1)
    _call(piece, "f", [*formals, condition], body, passed).add_to(piece)


@variation(makes_graphs=True)
def in_functions(question: Question) -> Iterator[Neighbour]:
    graph = question.model.graph
    ways = [Neighbour("function-nested", _nested, ("If", *negations(question)), weight=1)]
    ways += [
        Neighbour(f"function-{c}", partial(_twice, c), weight=odds) for c, odds in some(changes(question), 1)
    ]
    if len(ways) == 1:
        ways.append(Neighbour("function-twice", partial(_twice, None), weight=0.5))
    if _arguments(Part.of(graph)):
        ways.append(Neighbour("function-defaults", _with_defaults, weight=1))
    weights = [from_proto(tensor) for tensor in graph.initializer]
    if weights := weights + list(plain_inputs(question).values())[1:] * (len(graph.node) == 1):
        ops = ("Neg" if dtype_of(array) in NEGATED else "Identity" for array in weights)
        ways.append(Neighbour("function-constants", _with_constants, ("Constant", *ops), weight=1))
    for way in ways if is_plain(question) else ():
        yield way._replace(edit=at_opset(way.edit), weight=way.weight / 2, opset=OPSET)


def _with_constants_as_arguments(piece: Workpiece) -> tuple[Part, list[str]]:
    body = taken(piece)
    piece.graph.initializer.extend(body.constants)
    formals = [name for name in piece.feeds if name in piece.original.feeds]
    return body._replace(constants=[]), formals + [tensor.name for tensor in body.constants]


def _attributes(part: Part) -> Iterator[tuple[int, str, AttributeProto]]:
    """Each with its node's place, and its name as an attribute of the function."""
    for place, node in enumerate(part.nodes):
        plain = (attribute for attribute in node.attribute if not attribute.HasField("g"))
        yield from ((place, f"{attribute.name}_{place}", attribute) for attribute in plain)


def _arguments(part: Part) -> dict[str, AttributeProto]:
    passed: dict[str, AttributeProto] = {}
    for _, key, attribute in _attributes(part):
        passed[key] = AttributeProto()
        passed[key].CopyFrom(attribute)
        passed[key].name = key
    return passed


def _reference(name: str, key: str, like: AttributeProto) -> AttributeProto:
    return AttributeProto(name=name, ref_attr_name=key, type=like.type)


def _referring(*calls: Part) -> Part:
    """The body that they are instances of."""
    body = calls[0]
    for place, key, attribute in (item for call in calls for item in _attributes(call)):
        body = Change(place, attribute.name, _reference(attribute.name, key, attribute)).applied(body)
    return body


def _define(
    piece: Workpiece, name: str, formals: Sequence[str], body: Part, attributes: dict[str, AttributeProto]
) -> None:
    function = piece.model.functions.add(
        domain=_DOMAIN, name=name, input=formals, output=body.results, node=body.nodes, attribute=attributes
    )
    function.opset_import.add(domain="", version=piece.opset)
    if len(piece.model.functions) == 1:
        piece.model.opset_import.add(domain=_DOMAIN, version=1)
    piece.model.ir_version = max(piece.model.ir_version, _IR_WITH_FUNCTIONS)


def _call(
    piece: Workpiece, name: str, inputs: Sequence[str], body: Part, attributes: dict[str, AttributeProto]
) -> Part:
    outputs = [ValueInfoProto(name=piece.name("called"), type=port.type) for port in body.outputs]
    node = NodeProto(domain=_DOMAIN, op_type=name, input=inputs, attribute=attributes.values())
    node.output.extend(port.name for port in outputs)
    return Part([node], [], outputs)


def _folding_to(piece: Workpiece, tensor: TensorProto) -> list[NodeProto]:
    array = from_proto(tensor)
    op = "Neg" if dtype_of(array) in NEGATED else "Identity"
    array = np.asarray(-array) if op == "Neg" else array
    spelling = {FLOAT32: "value_float", INT64: "value_int"}.get(dtype_of(array))
    if spelling and array.ndim < 2 and array.size and np.isfinite(array).all():
        constant = piece.node("Constant", **{spelling + "s" * array.ndim: array.tolist()})
    else:
        constant = piece.node("Constant", value=array)
    return [constant, NodeProto(op_type=op, input=constant.output, output=[tensor.name])]
