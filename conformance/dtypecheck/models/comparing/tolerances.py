"""Says how much error the types of a model, or of a few of its nodes, explain."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from dtypecheck_reference.domains import MICROSOFT, domain_of
from dtypecheck_reference.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, INT4, INT8, DType, dtype_coded
from dtypecheck_reference.graphs.loading import Node
from dtypecheck_reference.graphs.protos import find_attribute
from dtypecheck_reference.interpreter.traits import has_trait
from dtypecheck_reference.traits import Trait

from ..structure.foreign import with_inner_nodes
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
    dtypes = [dtype for name in (*node.reads, *node.outputs) if (dtype := side.dtype(name))]
    yield from (dtype for dtype in dtypes if dtype.is_float)
    if _is_quantised(node) or domain_of(node.proto.domain) == MICROSOFT:
        yield from (_packed(node) or one for one in dtypes if one.is_integer and one.bits <= 16)
    # The values inside a subgraph are not kept, so its nodes have to tell.
    for inner in list(with_inner_nodes(node))[1:]:
        if inner.op == "Cast" and inner.version >= 6 and (to := dtype_coded(inner.attributes["to"])).is_float:
            yield to
        elif _is_quantised(inner):
            yield _packed(inner) or INT8


def _is_quantised(node: Node) -> bool:
    is_named = node.op in ("DequantizeLinear", "MatMulInteger", "ConvInteger")
    return is_named or has_trait(node.op, Trait.QUANTIZES) or _packed(node) is not None


def _packed(node: Node) -> DType | None:
    """Some of onnxruntime's operators pack several weights into each byte."""
    return INT4 if 0 < find_attribute(node.proto, "bits").i < 8 else None
