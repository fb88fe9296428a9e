from __future__ import annotations

from onnx import ValueInfoProto

from dtypecheck_reference.dtypes import FLOAT32
from dtypecheck_reference.graphs.protos import declare
from dtypecheck_reference.signatures import ValueType

from ..recipes.forms import Form, Forms, Op, Unreachable, recipe
from ..recipes.operands import Data, EmptyOptional, Operand
from ..values.classes import Work
from .sequences import ITEMS, NO_ITEMS
from .shaping import BLOCK


def content(kind: ValueType) -> Operand:
    return ITEMS if kind.sequence else BLOCK


def _content_type(op: Op) -> ValueType:
    if op.types["O"]._replace(optional=False) != op.types["V"]:
        raise Unreachable("an optional holds a value of its own element type")
    return op.types["V"]


@recipe("Optional", Work.MOVES)
def optional(op: Op) -> Forms:
    kind = _content_type(op)
    yield Form("main", content(kind))
    yield Form("nothing", type=declare(ValueInfoProto(), "", kind, None).type)
    if kind.sequence and kind.dtype is FLOAT32:
        yield Form("no-items", NO_ITEMS)


@recipe("OptionalGetElement", Work.MOVES)
def optional_get_element(op: Op) -> Forms:
    kind = _content_type(op)
    yield Form("main", content(kind))
    if kind.dtype is FLOAT32:
        yield Form("empty-content", NO_ITEMS if kind.sequence else Data((0, 3)))


@recipe("OptionalHasElement", Work.MOVES)
def optional_has_element(op: Op) -> Forms:
    kind = op.types["O"]
    yield Form("main", content(kind), values=["mixed"])
    if kind.optional:
        yield Form("nothing", EmptyOptional())
    if kind.dtype is FLOAT32:
        yield Form("empty-content", NO_ITEMS if kind.sequence else Data((0, 3)))
    if kind == ValueType(FLOAT32):
        yield Form("no-input")
        yield Form("unnamed-input", None)
