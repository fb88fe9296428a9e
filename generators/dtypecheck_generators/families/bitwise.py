from __future__ import annotations

from dtypecheck_reference.allowed import Reason
from dtypecheck_reference.dtypes import BOOL, Array, DType, Kind
from dtypecheck_reference.tensors import from_bytes

from ..recipes.choices import choices, chosen
from ..recipes.forms import Form, Forms, Op, Treatment, Unreachable, recipe
from ..recipes.layouts import BROADCASTS, narrowed, shape_of
from ..recipes.operands import Computed, Data, Given, Paired, Slot
from ..recipes.pointwise import ANY, MAIN_SHAPES, SHAPES, binary, unary
from ..values.classes import Domain, Work


@recipe("BitwiseAnd BitwiseOr BitwiseXor", Work.ORDERS)
def bit_by_bit(op: Op) -> Forms:
    return binary(op)


@recipe("BitwiseNot", Work.ORDERS)
def bitwise_not(op: Op) -> Forms:
    return unary(op)


@recipe("BitShift", Work.ORDERS)
def bit_shift(op: Op) -> Forms:
    dtype, width = op.dtype, op.dtype.bits
    counts = Domain(0, width - 1)
    yield from binary(op, ANY, counts, direction="RIGHT")
    paired = Paired(), Paired(low=0, high=width - 1)
    yield Form("left", *paired, values=["edges", "full"], keep=Reason.NONE, direction="LEFT")
    too_far = [width, width + 1, 2 * width, 64, 65, dtype.max // 2 + 2, dtype.max]
    if dtype.is_signed:
        too_far += [-1, -width, dtype.min]
    for direction in ("LEFT", "RIGHT"):
        for name, some in {"every-count": list(range(width)), "past-the-width": too_far}.items():
            operands = Given(_patterns(dtype), fed=True), Given(some, fed=True)
            yield Form(f"{direction.lower()}-{name}", *operands, direction=direction)


def _patterns(dtype: DType) -> list[list[int]]:
    """Returns a column of bit patterns, which a row of counts broadcasts against."""
    return [[n] for n in (1, dtype.max, dtype.max // 3, dtype.min + 1, dtype.min or dtype.max // 2 + 1)]


@recipe("BitCast", Work.MOVES)
def bit_cast(op: Op) -> Forms:
    source, target = op.dtype, op.output_type().dtype
    if source.bits != target.bits:
        raise Unreachable("BitCast needs two types of one width")
    to = target.code
    if target is BOOL and source is not BOOL:
        yield Form("main", Computed(lambda slot: from_bytes(bytes([0, 1, 1] * 11), slot.dtype, (33,))), to=to)
        yield Form("other-bytes", Computed(_any_bits), to=to)
        return
    yield Form("main", Data((37,)) if source.kind is Kind.COMPLEX else Paired(), to=to)
    if source is not BOOL:
        yield Form("any-bits", Computed(_any_bits), to=to, treatment=Treatment.VALUES)
    for name in MAIN_SHAPES:
        yield Form(name, Data(SHAPES[name]), to=to)


def _any_bits(slot: Slot) -> Array:
    count = 257
    size = (count * slot.dtype.bits + 7) // 8
    return from_bytes(slot.draw().bits(size).astype("<u8").tobytes()[:size], slot.dtype, (count,))


@choices("BitShift", direction=("LEFT", "RIGHT"), left=BROADCASTS[:5], right=BROADCASTS[:5])
def any_bit_shift(op: Op, direction: str, left: str, right: str) -> Form:
    shape = shape_of(3, "wide")
    return chosen(
        Data(narrowed(shape, left), low=0), Data(narrowed(shape, right), low=0, high=4), direction=direction
    )
