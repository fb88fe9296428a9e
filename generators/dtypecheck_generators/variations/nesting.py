"""The case as a subgraph of If, Loop and Scan: other scopes, and nodes that run more than once."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from onnx import NodeProto, ValueInfoProto

from dtypecheck_reference.dtypes import BOOL, INT64, Array, dtype_of
from dtypecheck_reference.signatures import ValueType

from ..builder import declare, make_node
from ..cases import Question
from ..notes import Outline, outlines_of
from .declaring import Neighbour, some, variation
from .runs import InputSearch
from .wiring import NEGATED, Part, is_plain, plain_inputs, raise_opset, remove_inputs, results_of, taken
from .workpieces import Workpiece

OPSET = 13
_STEPS = 3


def branching(piece: Workpiece, condition: str, then: Part, otherwise: Part) -> Part:
    outputs = _ports_like(piece, then.outputs)
    branches = {"then_branch": then.graph("then"), "else_branch": otherwise.graph("else")}
    return Part([make_node("If", [condition], _names(outputs), piece.opset, **branches)], [], outputs)


def negated(piece: Workpiece, part: Part) -> Part:
    """With the same names and, as far as its types allow, other results."""
    nodes, outputs = list(part.nodes), Part.of(part.graph("")).outputs
    for port in outputs:
        if port.type.tensor_type.elem_type in (dtype.code for dtype in NEGATED):
            nodes.append(piece.node("Neg", port.name))
            port.name = nodes[-1].output[0]
    return Part(nodes, part.constants, outputs)


def negations(question: Question) -> tuple[str, ...]:
    return ("Neg",) * any(dtype_of(y) in NEGATED for y in results_of(question).values())


def _if_constant(piece: Workpiece) -> None:
    inner = _with_outer_constants(piece)
    branching(piece, piece.constant(np.array(True)), inner, negated(piece, inner)).add_to(piece)


def _if_fed(piece: Workpiece) -> None:
    """Each branch has constants of its own, under the same names."""
    feeds = InputSearch(piece).other_values(1, same_shapes=True)
    inner = taken(piece)
    condition = piece.input(np.array(True), "condition")
    branching(piece, condition, inner, _other(piece, inner)).add_to(piece)
    piece.later += [{**piece.feeds, condition: np.array(False)}, {**piece.feeds, **feeds}]


def _if_siblings(piece: Workpiece) -> None:
    """Both are inlined into the main graph, where their names must not meet."""
    inner = taken(piece)
    other = _other(piece, inner)
    for condition in (True, False):
        branching(piece, piece.constant(np.array(condition)), inner, other).add_to(piece)


def _if_nested(piece: Workpiece) -> None:
    """The inputs come from two scopes up, the constants and the inner condition from one."""
    inner = taken(piece)
    bare, condition = inner._replace(constants=[]), piece.name("condition")
    middle = branching(piece, condition, negated(piece, bare), bare)
    middle.nodes.insert(0, make_node("Constant", [], [condition], piece.opset, value=np.array(False)))
    middle = middle._replace(constants=inner.constants)
    branching(piece, piece.input(np.array(True), "condition"), middle, _other(piece, inner)).add_to(piece)


def _loop_once(piece: Workpiece) -> None:
    """Short enough to unroll."""
    inner = taken(piece)
    _loop(piece, [piece.constant(np.array(1, np.int64)), piece.constant(np.array(True))], inner, [], [])


def _loop_carried(piece: Workpiece) -> None:
    """Two sets of inputs are carried, and change places at each step."""
    others = InputSearch(piece).other_values(1, same_shapes=True)
    inner, initial, states, swaps = _with_outer_constants(piece), [], [], []
    for name, array in plain_inputs(piece.original).items():
        initial += [name, piece.input(np.asarray(others[name]), name)]
        pair = [_port(piece.name("state"), array), _port(piece.name("state"), array)]
        inner = inner.renamed({name: pair[0].name})
        states += pair
        swaps += [piece.node("Identity", port.name) for port in reversed(pair)]
    trips = piece.input(np.array(_STEPS, np.int64), "trips")
    _loop(piece, [trips, "", *initial], inner, states, swaps)
    piece.later.append({**piece.feeds, trips: np.array(_STEPS - 1, np.int64)})


def _scan(piece: Workpiece) -> None:
    search = InputSearch(piece)
    steps = [search.feeds, *(search.other_values(n, same_shapes=True) for n in range(1, _STEPS))]
    inner, tensors = taken(piece), plain_inputs(piece.original)
    remove_inputs(piece, tensors)
    stacks = [piece.input(np.stack([np.asarray(step[name]) for step in steps]), "steps") for name in tensors]
    body = inner.graph("body", [_port(name, np.asarray(steps[0][name])) for name in tensors])
    outputs = [ValueInfoProto(name=piece.name("scanned")) for _ in inner.outputs]
    node = make_node("Scan", stacks, _names(outputs), piece.opset, body=body, num_scan_inputs=len(stacks))
    Part([node], [], outputs).add_to(piece)


_BRANCHES = {
    "if-constant": _if_constant,
    "if-fed": _if_fed,
    "if-siblings": _if_siblings,
    "if-nested": _if_nested,
}
_LOOPS = {"loop-once": _loop_once, "loop-carried": _loop_carried, "scan": _scan}


@variation(makes_graphs=True)
def in_branches(question: Question) -> Iterator[Neighbour]:
    for name, weight in some(list(_BRANCHES) if is_plain(question) else [], 1):
        yield Neighbour(
            name, at_opset(_BRANCHES[name]), ("If", *negations(question)), weight=weight, opset=OPSET
        )


@variation(makes_graphs=True)
def in_loops(question: Question) -> Iterator[Neighbour]:
    can_stack = all(isinstance(one, Outline) and one.shape_known for one in outlines_of(question.expected))
    if is_plain(question) and can_stack:
        for name, weight in some(list(_LOOPS)[: None if plain_inputs(question) else 1], 1):
            ops = ("Scan",) if name == "scan" else ("Loop", "Identity")
            yield Neighbour(name, at_opset(_LOOPS[name]), ops, weight=weight, opset=OPSET)


def at_opset(edit: Callable[[Workpiece], object]) -> Callable[[Workpiece], None]:
    def raised(piece: Workpiece) -> None:
        raise_opset(piece, OPSET)
        edit(piece)

    return raised


def _with_outer_constants(piece: Workpiece) -> Part:
    inner = taken(piece)
    piece.graph.initializer.extend(inner.constants)
    return inner._replace(constants=[])


def _other(piece: Workpiece, part: Part) -> Part:
    other = negated(piece, part.with_values(piece.redrawn(1)))
    for dim in (dim for port in other.outputs for dim in port.type.tensor_type.shape.dim):
        dim.Clear()  # a shape may follow from the values
    return other


def _loop(
    piece: Workpiece, inputs: list[str], inner: Part, states: list[ValueInfoProto], updates: list[NodeProto]
) -> None:
    """The part's results are scanned, and `updates` give the next states."""
    step = declare(ValueInfoProto(), piece.name("step"), ValueType(INT64), ())
    going = declare(ValueInfoProto(), piece.name("going"), ValueType(BOOL), ())
    updates = [piece.node("Identity", going.name), *updates]
    carried = [
        ValueInfoProto(name=node.output[0], type=port.type)
        for node, port in zip(updates, [going, *states], strict=True)
    ]
    body = Part([*inner.nodes, *updates], inner.constants, [*carried, *inner.outputs])
    outputs = [ValueInfoProto(name=piece.name("looped")) for _ in body.outputs[1:]]
    node = make_node(
        "Loop", inputs, _names(outputs), piece.opset, body=body.graph("body", [step, going, *states])
    )
    Part([node], [], outputs).add_to(piece)


def _port(name: str, array: Array) -> ValueInfoProto:
    return declare(ValueInfoProto(), name, ValueType(dtype_of(array)), array.shape)


def _ports_like(piece: Workpiece, ports: Sequence[ValueInfoProto]) -> list[ValueInfoProto]:
    return [ValueInfoProto(name=piece.name("chosen"), type=port.type) for port in ports]


def _names(ports: Sequence[ValueInfoProto]) -> list[str]:
    return [port.name for port in ports]
