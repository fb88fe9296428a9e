"""Groups the operators that share a rule of the near misses, and says which of their inputs are data."""

from __future__ import annotations

from dtypecheck_reference.interpreter.traits import family_of, operators_with
from dtypecheck_reference.signatures import NEWEST_OPSET, signature_of
from dtypecheck_reference.traits import Trait

# No near miss treats these by their traits. Taking one out would change the bytes of pinned cases.
_LEFT_OUT = {
    "BitCast", "BitShift", "CastLike", "CumProd", "Expm1", "GeGLU", "GlobalAveragePool", "GlobalLpPool",
    "GlobalMaxPool", "Log1p", "LogCumSumExp", "PRelu", "SwiGLU",
}  # fmt: skip


def _with(traits: Trait) -> frozenset[str]:
    return operators_with(traits) - _LEFT_OUT


def _takes_several_operands(op: str) -> bool:
    signature = signature_of(op, NEWEST_OPSET)
    return signature.schema.min_input > 1 or signature.inputs[0].variadic


def _has_a_kernel(op: str) -> bool:
    return "kernel_shape" in signature_of(op, NEWEST_OPSET).attribute_types


def _has_factors_of_one_type(op: str) -> bool:
    first, second = signature_of(op, NEWEST_OPSET).inputs[:2]
    return first.variable == second.variable


BROADCASTING = frozenset(filter(_takes_several_operands, _with(Trait.ELEMENTWISE)))
POINTWISE = (_with(Trait.ELEMENTWISE) - BROADCASTING) | {"Dropout", "Identity"}
# The pinned cases swap the operands of bitwise operators as if their order mattered.
COMMUTING = frozenset(op for op in _with(Trait.COMMUTES) if family_of(op) != "bitwise")
REDUCTIONS = _with(Trait.REDUCES)
POOLS = _with(Trait.POOLS)
ALONG_AN_AXIS = _with(Trait.ALONG_AN_AXIS)
# A shape or a value that follows one of these may depend on the seed.
UNFORESEEABLE = _with(Trait.RANDOM | Trait.FILTERS)

CONVOLUTIONS = frozenset(filter(_has_a_kernel, _with(Trait.WEIGHTED)))
PRODUCTS = _with(Trait.WEIGHTED) - CONVOLUTIONS - {"Gemm"}  # These broadcast, as MatMul does.
UNQUANTISED_PRODUCTS = frozenset(filter(_has_factors_of_one_type, _with(Trait.WEIGHTED)))
QUANTISERS = frozenset({"DequantizeLinear", "QuantizeLinear"})
LAYER_NORMS = _with(Trait.LAYER_NORM)
CHANNEL_NORMS = _with(Trait.CHANNEL_NORM)
# Their result has the shape of their first input.
SHAPE_KEEPING = POINTWISE | QUANTISERS
# Their first two operands can change places, if the shapes allow it.
SWAPPABLE = BROADCASTING | (UNQUANTISED_PRODUCTS - CONVOLUTIONS) | {"Concat"}

_DATA_INPUTS = {
    **dict.fromkeys(CONVOLUTIONS | PRODUCTS | {"PRelu"}, 2),
    **dict.fromkeys(LAYER_NORMS | {"Gemm"}, 3),
    **dict.fromkeys(("ConstantOfShape", "OneHot", "Range"), 0),
}


def is_data(op: str, position: int) -> bool:
    """Tells whether any change may touch this input. Only the operator's own rules change the others."""
    return op in BROADCASTING or op in ("Concat", "SequenceConstruct") or position < _DATA_INPUTS.get(op, 1)
