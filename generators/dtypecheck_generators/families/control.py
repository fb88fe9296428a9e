"""Subgraphs move each type through the outer scope, through carried state and through scan outputs."""

from __future__ import annotations

from typing import Any

from onnx import GraphProto

from dtypecheck_reference.dtypes import FLOAT32, FLOAT64, INT64
from dtypecheck_reference.signatures import ValueType, signature_of

from ..recipes.bodies import COUNT, TRUTH, BodyEditor
from ..recipes.choices import choices
from ..recipes.constrained import WideValues
from ..recipes.forms import Form, Forms, Op, Unreachable, recipe
from ..recipes.operands import Data, EmptyOptional, Given, Items, Operand
from ..values.classes import Work
from .optionals import content
from .sequences import ITEMS, NO_ITEMS
from .shaping import BLOCK

_SHAPE = BLOCK.shape
_ROW = (5,)


def _opset(op: Op) -> int:
    """Constant and Less take integers from opset 9 on, and Identity takes sequences from 14 on."""
    return max(op.version, 14 if op.types["V"].sequence else 9)


@recipe("If", Work.MOVES)
def if_(op: Op) -> Forms:
    kind = op.output_type()
    if kind not in op.signature.constraints["V"]:
        raise Unreachable("the branches of this version cannot give that type")

    def branch(name: str, read: str, shape: tuple[int, ...]) -> GraphProto:
        body = BodyEditor(name, _opset(op))
        body.passes_on(read, kind, shape)
        return body.graph

    def form(name: str, cond: Any, a: Operand, b: Operand, else_branch: GraphProto | None = None) -> Form:
        return Form(
            name,
            Given(cond, fed=True),
            outer={"a": (a, kind), "b": (b, kind)},
            then_branch=branch("then", "a", _SHAPE),
            else_branch=else_branch or branch("else", "b", b.shape if isinstance(b, Data) else _SHAPE),
            opset=_opset(op),
        )

    usual = content(kind)
    yield form("main", True, usual, usual)
    yield form("else", [False], usual, EmptyOptional() if kind.optional else usual)
    if kind == ValueType(FLOAT32):
        nested = BodyEditor("outer_else", _opset(op))
        branches = {
            "then_branch": branch("inner_then", "a", _SHAPE),
            "else_branch": branch("inner_else", "b", _SHAPE),
        }
        nested.gives(
            nested.add("If", nested.add("Equal", nested.count(0), nested.count(1)), **branches),
            kind,
            _SHAPE,
        )
        yield form("nested", False, usual, usual, nested.graph)
        if op.version >= 11:
            yield form("other-shape", False, usual, Data((3, 1, 0)))


@recipe("Loop", Work.MOVES)
def loop(op: Op) -> Forms:
    kind, opset = op.types["V"], _opset(op)
    is_tensor, value = not (kind.sequence or kind.optional), content(kind)

    def form(
        name: str, trips: int | None, cond: bool | None, stop: int | None = None, first: Operand = value
    ) -> Form:
        """Two states change places; a third is replaced from the outer scope; tensors are also scanned."""
        body, number, going = BodyEditor.of_loop("body", opset)
        a, b, _ = (body.takes(kind, _SHAPE) for _ in range(3))
        body.passes_on(going if stop is None else body.add("Less", number, body.count(stop)), TRUTH, ())
        for source in (b, a, "outer", a) if is_tensor else (b, a, "outer"):
            body.passes_on(source, kind, _SHAPE)
        if is_tensor:
            body.passes_on(number, COUNT, ())
        limits = (None if limit is None else Given(limit) for limit in (trips, cond))
        outputs, outer = len(body.graph.output) - 1, {"outer": (value, kind)}
        return Form(
            name, *limits, first, value, value, body=body.graph, outputs=outputs, outer=outer, opset=opset
        )

    yield form("main", 3, True)
    if is_tensor or kind.dtype is FLOAT32:
        yield form("no-trips", 0, None)
    if kind.optional:
        yield form("nothing", 3, None, first=EmptyOptional())
    if is_tensor:
        yield form("while", None, True, stop=1)
    if kind == ValueType(FLOAT32):
        yield form("stopped-early", 2**32 + 1, True, stop=2)
        yield form("never-started", 3, False)
        yield form("condition-ignored", 3, None, stop=0)
    if kind.sequence and not kind.optional and kind in signature_of("SequenceInsert", opset).constraints["S"]:
        yield _appending(kind, opset)
    if kind.dtype is FLOAT32 and not kind.optional:
        yield _untouched(kind, opset)


def _untouched(kind: ValueType, opset: int) -> Form:
    """An inner loop gives its input as its output, and the outer one reads that value again."""
    body, _, going = BodyEditor.of_loop("body", opset)
    body.takes(kind, _SHAPE)
    body.passes_on(going, TRUTH, ())
    body.gives(body.looped("outer", kind, _SHAPE), kind, _SHAPE)
    outer = {"outer": (content(kind), kind)}
    return Form("untouched", Given(2), None, content(kind), body=body.graph, outer=outer, opset=opset)


def _appending(kind: ValueType, opset: int) -> Form:
    """The loop appends to a list, as exporters write it."""
    body, _, going = BodyEditor.of_loop("body", opset)
    body.passes_on(going, TRUTH, ())
    body.gives(body.add("SequenceInsert", body.takes(kind, None), "item"), kind, None)
    outer = {"item": (Data(_ROW), ValueType(kind.dtype))}
    return Form("appending", Given(3), Given(True), NO_ITEMS, body=body.graph, outer=outer, opset=opset)


def _scan_body(op: Op, state: tuple[int, ...], *elements: tuple[int, ...]) -> GraphProto:
    """The first scanned element becomes the state. The old state, the others and `outer` are scanned out."""
    body, kind = BodyEditor("body", op.version), op.types["V"]
    values = [(body.takes(kind, shape), shape) for shape in (state, *elements)]
    for name, shape in (values[1], values[0], *values[2:], ("outer", _ROW)):
        body.passes_on(name, kind, shape)
    return body.graph


def _scan(op: Op, name: str, *inputs: Operand | None, body: GraphProto, **attributes: Any) -> Form:
    outer, scanned = {"outer": (Data(_ROW), op.types["V"])}, len(body.input) - 1
    return Form(
        name, *inputs, body=body, num_scan_inputs=scanned, outputs=len(body.output), outer=outer, **attributes
    )


@recipe("Scan", Work.MOVES)
def batched_scan(op: Op) -> Forms:
    body, inputs = _scan_body(op, (7,), (7,)), (Data((3, 7)), Data((3, 5, 7)))
    yield _scan(op, "main", None, *inputs, body=body)
    yield _scan(op, "backwards", None, *inputs, body=body, directions=[1])
    yield _scan(op, "lengths", Given([5, 1, 3]), *inputs, body=body)


@recipe("Scan", Work.MOVES, since=9)
def scan(op: Op) -> Forms:
    yield _scan(op, "main", Data((5, 7)), BLOCK, body=_scan_body(op, (5, 7), (5, 7)))
    yield _scan(op, "scalars", WideValues(()), Data(_ROW), body=_scan_body(op, (), ()))
    inputs, body = (Data((3,)), Data((3, 5)), Data((5, 1, 3))), _scan_body(op, (3,), (3,), (1, 3))
    directions = {"scan_input_directions": [1, 0], "scan_output_directions": [0, 1, 0]}
    yield _scan(
        op, "axes", *inputs, body=body, scan_input_axes=[1, 0], scan_output_axes=[1, 2, 0], **directions
    )
    if op.dtype is FLOAT32:
        negative = {"scan_input_axes": [-1, -3], "scan_output_axes": [-1, -2, -2]}
        yield _scan(op, "negative-axes", *inputs, body=body, since=11, **negative)
        yield _scan(op, "no-steps", Data((3,)), Data((0, 3)), body=_scan_body(op, (3,), (3,)))
        yield _mixed_scan(op)


def _mixed_scan(op: Op) -> Form:
    """Each variadic input has a type of its own."""
    body = BodyEditor("body", op.version)
    for kind in (COUNT, op.types["V"], ValueType(FLOAT64)):
        body.passes_on(body.takes(kind, _ROW), kind, _ROW)
    inputs = Data(_ROW, dtype=INT64), Data((3, *_ROW)), Data((3, *_ROW), dtype=FLOAT64)
    return Form("mixed-types", *inputs, body=body.graph, num_scan_inputs=2, outputs=3)


@recipe("SequenceMap", Work.MOVES)
def sequence_map(op: Op) -> Forms:
    item, other = ValueType(op.dtype), op.types["V"]
    both = BodyEditor("body", op.version)
    for kind in (item, ValueType(other.dtype)):
        both.passes_on(both.takes(kind, None), kind, None)
    yield Form(
        "main",
        Items(((7, 15), (3,))),
        Items(((), _SHAPE)) if other.sequence else BLOCK,
        body=both.graph,
        outputs=2,
    )
    reading = BodyEditor("body", op.version)
    reading.takes(item, None)
    reading.passes_on("outer", item, _ROW)
    if other == ValueType(FLOAT32):
        yield Form("outer", ITEMS, body=reading.graph, outer={"outer": (Data(_ROW), item)})
    if op.dtype is FLOAT32:
        yield Form("no-items", NO_ITEMS, body=reading.graph, outer={"outer": (Data(_ROW), item)})


@choices(
    "Scan",
    input_axis=(None, 0, 1, 2, -1, -2),
    output_axis=(None, 0, 1, 2, -1, -3),
    backwards=(None, "first", "second"),
    prepended=(None, "first", "second"),
    steps=(4, 1),
)
def any_scan(
    op: Op,
    input_axis: int | None,
    output_axis: int | None,
    backwards: str | None,
    prepended: str | None,
    steps: int,
) -> Form:
    shape = [2, 3]
    shape.insert((input_axis or 0) % 3, steps)
    flags = {None: None, "first": [1, 0], "second": [0, 1]}
    reversals = flags[prepended]
    return _scan(
        op,
        "chosen",
        Data((2, 3)),
        Data(tuple(shape)),
        Data((steps, 3)),
        body=_scan_body(op, (2, 3), (2, 3), (3,)),
        scan_input_axes=None if input_axis is None else [input_axis, 0],
        scan_output_axes=None if output_axis is None else [output_axis, 1, 0],
        scan_input_directions=flags[backwards],
        scan_output_directions=reversals and [*reversals, 0],
    )
