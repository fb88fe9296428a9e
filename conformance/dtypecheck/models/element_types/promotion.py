"""Chooses one type for operands that conflict, so that the result loses nothing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from onnx import NodeProto

from dtypecheck_reference.dtypes import BOOL, FLOAT32, FLOAT64, Array, DType, dtype_of
from dtypecheck_reference.graphs.protos import find_attribute
from dtypecheck_reference.interpreter.traits import has_trait
from dtypecheck_reference.signatures import Signature
from dtypecheck_reference.traits import Trait


class TypedOperand(NamedTuple):
    dtype: DType
    value: Array | None  # Only a constant has one.

    def fits(self, dtype: DType) -> bool:
        """Tells whether it is a constant that a Cast to `dtype` leaves as it is."""
        if self.value is None or not (_is_number(dtype) and _is_number(dtype_of(self.value))):
            return False
        with np.errstate(all="ignore"):
            return bool(self.value.astype(dtype.numpy).tolist() == self.value.tolist())


def holds(wide: DType, narrow: DType) -> bool:
    """Tells whether every value of `narrow` is one of `wide`."""
    if wide is narrow or not (wide.is_float or wide.is_integer):
        return wide is narrow
    if narrow.is_float:
        is_fine = wide.precision >= narrow.precision and wide.smallest_subnormal <= narrow.smallest_subnormal
        return wide.has_infinity and is_fine and wide.max >= narrow.max
    if narrow is BOOL or narrow.is_integer:
        is_exact = wide.is_integer or (wide.has_infinity and 2**wide.precision > narrow.max)
        return is_exact and wide.min <= narrow.min and wide.max >= narrow.max
    return False


def common_type(
    node: NodeProto, signature: Signature, variable: str, operands: Sequence[TypedOperand]
) -> DType | None:
    """Gives the type for the operands of one type variable, or None if each would lose something."""
    allowed = [kind.dtype for kind in signature.constraints[variable] if kind.is_tensor]
    given = [operand.dtype for operand in operands]
    if len(set(given)) == 1 and given[0] in allowed:
        return given[0]
    is_result = any(output.variable == variable for output in signature.outputs)
    if is_result and has_trait(node.op_type, Trait.QUANTIZES):
        return None  # The type of a zero point says where the result saturates.
    if node.op_type == "Mod" and not find_attribute(node, "fmod").i:
        allowed = [dtype for dtype in allowed if dtype.is_integer]
        if any(dtype.is_float for dtype in given):
            return None

    def narrowest(narrowed: Sequence[TypedOperand], among: Sequence[DType] = allowed) -> DType | None:
        """The operands in `narrowed` count by their values, and the others by their types."""
        by_value = {id(operand) for operand in narrowed}
        holding = [
            dtype
            for dtype in among
            if all(holds(dtype, x.dtype) or (id(x) in by_value and x.fits(dtype)) for x in operands)
        ]
        return _preferred(holding, operands)

    floats = [dtype for dtype in allowed if dtype.is_float]
    if has_trait(node.op_type, Trait.COMPARES) or not (is_result or floats):
        return narrowest(operands)  # The result is exact in any type that the values fit.
    # A float among the operands asks for float arithmetic, wherever the operator has it.
    needs_float = any(dtype.is_float for dtype in given) or (
        is_result and has_trait(node.op_type, Trait.FRACTIONAL) and set(given).isdisjoint(allowed)
    )
    fitting = floats if floats and needs_float else allowed
    if target := narrowest([operand for operand in operands if operand.dtype not in allowed], fitting):
        return target
    if _only_moves(node):
        return narrowest(operands)
    # No float holds every int64, but nothing is wider than float64 for a constant that fits it.
    return narrowest(operands, [FLOAT64] if fitting is floats and FLOAT64 in floats else [])


def _preferred(holding: Sequence[DType], operands: Sequence[TypedOperand]) -> DType | None:
    """Chooses among types that hold the operands.

    Few runtimes compute in a type under 32 bits that the model does not have already.
    """
    given = {operand.dtype for operand in operands}
    computed = {operand.dtype for operand in operands if operand.value is None}
    has_float = any(dtype.is_float for dtype in given)
    return min(
        holding,
        key=lambda x: (
            x not in computed,
            x not in given,
            x.is_float != has_float,
            x.bits < FLOAT32.bits,
            x.bits,
        ),
        default=None,
    )


def _only_moves(node: NodeProto) -> bool:
    reduces = find_attribute(node, "reduction").s not in (b"", b"none")
    return has_trait(node.op_type, Trait.MOVES | Trait.CHOOSES) or (
        has_trait(node.op_type, Trait.SCATTERS) and not reduces
    )


def _is_number(dtype: DType) -> bool:
    return dtype.is_integer or dtype.has_infinity or dtype is BOOL
