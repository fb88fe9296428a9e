"""Moves a case into a subgraph of If, Loop or Scan, which adds scopes and runs nodes more than once."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto, ValueInfoProto

from dtypecheck_reference.dtypes import BOOL, INT64, Array, dtype_of
from dtypecheck_reference.graphs.names import rename
from dtypecheck_reference.graphs.protos import declare, find_attribute, forget_extents, make_node
from dtypecheck_reference.signatures import ValueType

from ..cases import Question
from ..notes import Outline, outlines_of
from .declaring import Neighbour, variation, with_equal_weights
from .graph_edits import (
    NEGATED,
    as_subgraph,
    fragment,
    is_plain,
    plain_inputs,
    raise_opset,
    results_of,
    take_graph,
    with_redrawn_constants,
)
from .input_search import InputSearch
from .neighbour_editor import NeighbourEditor

OPSET = 13
_STEPS = 3


def branching(editor: NeighbourEditor, condition: str, then: GraphProto, otherwise: GraphProto) -> GraphProto:
    outputs = [ValueInfoProto(name=editor.name("chosen"), type=port.type) for port in then.output]
    branches = {"then_branch": as_subgraph(then, "then"), "else_branch": as_subgraph(otherwise, "else")}
    return _one_node(editor, "If", [condition], outputs, **branches)


def negated(editor: NeighbourEditor, part: GraphProto) -> GraphProto:
    """Returns a copy with the same names and, as far as its types allow, other results."""
    part = fragment(part)
    for port in part.output:
        if port.type.tensor_type.elem_type in (dtype.code for dtype in NEGATED):
            part.node.append(node := editor.make("Neg", port.name))
            port.name = node.output[0]
    return part


def negations(question: Question) -> tuple[str, ...]:
    return ("Neg",) if any(dtype_of(y) in NEGATED for y in results_of(question).values()) else ()


def _if_constant(editor: NeighbourEditor) -> None:
    inner = take_graph(editor, constants=False)
    editor.extend(branching(editor, editor.add_constant(np.array(True)), inner, negated(editor, inner)))


def _if_fed(editor: NeighbourEditor) -> None:
    """Feeds the condition. Each branch has constants of its own, under the same names."""
    feeds = InputSearch(editor).other_values(1, same_shapes=True)
    inner = take_graph(editor)
    condition = editor.add_operand(np.array(True), "condition")
    editor.extend(branching(editor, condition, inner, _other(editor, inner)))
    editor.later += [{**editor.feeds, condition: np.array(False)}, {**editor.feeds, **feeds}]


def into_fed_branch(editor: NeighbourEditor) -> None:
    """Moves the graph as it is written, with its constants and its `value_info`, into a branch."""
    declarations = list(editor.graph.value_info)
    inner = take_graph(editor)
    whole = branching(editor, editor.add_operand(np.array(True), "condition"), inner, negated(editor, inner))
    find_attribute(whole.node[0], "then_branch").g.value_info.extend(declarations)
    editor.extend(whole)


def _if_siblings(editor: NeighbourEditor) -> None:
    """Adds two constant Ifs. Both are inlined into the main graph, where their names must not clash."""
    inner = take_graph(editor)
    other = _other(editor, inner)
    for condition in (True, False):
        editor.extend(branching(editor, editor.add_constant(np.array(condition)), inner, other))


def _if_nested(editor: NeighbourEditor) -> None:
    """Nests two Ifs. The inputs come from two scopes up, the constants and the inner condition from one."""
    inner = take_graph(editor)
    bare, condition = fragment(inner, constants=False), editor.name("condition")
    middle = branching(editor, condition, negated(editor, bare), bare)
    middle.node.insert(0, editor.make("Constant", output=condition, value=np.array(False)))
    middle.initializer.extend(inner.initializer)
    fed = editor.add_operand(np.array(True), "condition")
    editor.extend(branching(editor, fed, middle, _other(editor, inner)))


def _loop_once(editor: NeighbourEditor) -> None:
    """Makes a loop of one step, which an optimiser may unroll."""
    inner, limits = take_graph(editor), (np.array(1, np.int64), np.array(True))
    _loop(editor, list(map(editor.add_constant, limits)), inner, [], [])


def _loop_carried(editor: NeighbourEditor) -> None:
    """Makes a loop that carries two sets of inputs, which change places at each step."""
    others = InputSearch(editor).other_values(1, same_shapes=True)
    inner, initial, states, swaps = take_graph(editor, constants=False), [], [], []
    for name, array in plain_inputs(editor.original).items():
        initial += [name, editor.add_operand(np.asarray(others[name]), name)]
        pair = [_port(editor.name("state"), array), _port(editor.name("state"), array)]
        rename(inner, {name: pair[0].name})
        states += pair
        swaps += [editor.make("Identity", port.name) for port in reversed(pair)]
    trips = editor.add_operand(np.array(_STEPS, np.int64), "trips")
    _loop(editor, [trips, "", *initial], inner, states, swaps)
    editor.later.append({**editor.feeds, trips: np.array(_STEPS - 1, np.int64)})


def _scan(editor: NeighbourEditor) -> None:
    search = InputSearch(editor)
    steps = [search.feeds, *(search.other_values(n, same_shapes=True) for n in range(1, _STEPS))]
    inner, tensors = take_graph(editor), plain_inputs(editor.original)
    editor.remove(tensors)
    stacks = [
        editor.add_operand(np.stack([np.asarray(step[name]) for step in steps]), "steps") for name in tensors
    ]
    body = as_subgraph(inner, "body", [_port(name, np.asarray(steps[0][name])) for name in tensors])
    outputs = [ValueInfoProto(name=editor.name("scanned")) for _ in inner.output]
    editor.extend(_one_node(editor, "Scan", stacks, outputs, body=body, num_scan_inputs=len(stacks)))


_BRANCHES = {
    "if-constant": _if_constant,
    "if-fed": _if_fed,
    "if-siblings": _if_siblings,
    "if-nested": _if_nested,
}
_LOOPS = {"loop-once": _loop_once, "loop-carried": _loop_carried, "scan": _scan}


@variation(makes_graphs=True)
def in_branches(question: Question) -> Iterator[Neighbour]:
    for name, weight in with_equal_weights(list(_BRANCHES) if is_plain(question) else [], 1):
        yield Neighbour(
            name, at_opset(_BRANCHES[name]), ("If", *negations(question)), weight=weight, opset=OPSET
        )


@variation(makes_graphs=True)
def in_loops(question: Question) -> Iterator[Neighbour]:
    can_stack = all(isinstance(one, Outline) and one.shape_known for one in outlines_of(question.expected))
    if is_plain(question) and can_stack:
        for name, weight in with_equal_weights(list(_LOOPS)[: None if plain_inputs(question) else 1], 1):
            ops = ("Scan",) if name == "scan" else ("Loop", "Identity")
            yield Neighbour(name, at_opset(_LOOPS[name]), ops, weight=weight, opset=OPSET)


def at_opset(edit: Callable[[NeighbourEditor], object]) -> Callable[[NeighbourEditor], None]:
    def raised(editor: NeighbourEditor) -> None:
        raise_opset(editor, OPSET)
        edit(editor)

    return raised


def _other(editor: NeighbourEditor, part: GraphProto) -> GraphProto:
    other = negated(editor, with_redrawn_constants(editor, part))
    for port in other.output:
        forget_extents(port)  # A shape may follow from the values.
    return other


def _loop(
    editor: NeighbourEditor,
    inputs: list[str],
    inner: GraphProto,
    states: list[ValueInfoProto],
    updates: list[NodeProto],
) -> None:
    """Adds a Loop that scans the results of `inner`. `updates` give the next states."""
    step = declare(ValueInfoProto(), editor.name("step"), ValueType(INT64), ())
    going = declare(ValueInfoProto(), editor.name("going"), ValueType(BOOL), ())
    updates = [editor.make("Identity", going.name), *updates]
    carried = [
        ValueInfoProto(name=node.output[0], type=port.type)
        for node, port in zip(updates, [going, *states], strict=True)
    ]
    body = GraphProto(name="body", input=[step, going, *states], output=carried)
    body.MergeFrom(inner)
    body.node.extend(updates)
    outputs = [ValueInfoProto(name=editor.name("looped")) for _ in body.output[1:]]
    editor.extend(_one_node(editor, "Loop", inputs, outputs, body=body))


def _port(name: str, array: Array) -> ValueInfoProto:
    return declare(ValueInfoProto(), name, ValueType(dtype_of(array)), array.shape)


def _one_node(
    editor: NeighbourEditor, op: str, inputs: list[str], outputs: list[ValueInfoProto], **attributes: Any
) -> GraphProto:
    node = make_node(op, inputs, [port.name for port in outputs], editor.opset, **attributes)
    return GraphProto(node=[node], output=outputs)
