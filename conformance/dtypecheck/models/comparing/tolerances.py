"""Says how much error the types of a model, or of a few of its nodes, explain."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from dtypecheck_reference.domains import domain_of
from dtypecheck_reference.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, INT4, DType
from dtypecheck_reference.graphs.protos import find_attribute
from dtypecheck_reference.interpreter.traits import Trait, has_trait

from .sides import Side, needed_for

_OF_FLOATS = {FLOAT64: 1e-9, FLOAT32: 1e-4, FLOAT16: 0.005, BFLOAT16: 0.04}
_BY_BITS = {16: 0.005, 8: 0.1}
_BELOW_8_BITS = 0.3


def tolerance_of(dtype: DType) -> float:
    return _OF_FLOATS.get(dtype) or _BY_BITS.get(dtype.bits, _BELOW_8_BITS)


def coarsest(dtypes: Iterable[DType]) -> DType:
    return max(dtypes, key=tolerance_of, default=FLOAT32)


def coarsest_in(side: Side, positions: Iterable[int]) -> DType:
    """Returns the coarsest type in which these nodes, or the constants that they read, hold real numbers."""
    indexed, nodes = side.indexed, list(positions)
    constants = (name for index in nodes for name in indexed.reads[index] if name in side.stored)
    nodes += needed_for(indexed, constants, ())
    return coarsest(dtype for index in nodes for dtype in _real_types(side, index))


def _real_types(side: Side, index: int) -> Iterator[DType]:
    node = side.graph.nodes[index]
    is_quantised = (
        has_trait(node.op, Trait.QUANTIZES)
        or node.op in ("DequantizeLinear", "MatMulInteger", "ConvInteger")
        or domain_of(node.proto.domain) == "com.microsoft"
    )
    for name in (*node.reads, *node.outputs):
        dtype = side.dtype(name)
        if dtype and dtype.is_float:
            yield dtype
        elif dtype and dtype.is_integer and dtype.bits in (2, 4, 8, 16) and is_quantised:
            yield INT4 if 0 < find_attribute(node.proto, "bits").i < 8 else dtype
