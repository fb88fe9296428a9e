"""Lowers FlexAttention, whose scores and probabilities pass through subgraphs."""

from __future__ import annotations

from ...dtypes import FLOAT32, FLOAT64, DType, dtype_coded
from ...errors import InvalidModel, TypeConflict
from ...graphs.control_flow import check_arity
from .. import ir
from ..formulas.heads import repeat_heads
from ..ir import Tensor
from ..lowering import Subgraph, lowering


@lowering("ai.onnx.preview.FlexAttention")
def flex_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    scale: float | None = None,
    score_mod: Subgraph | None = None,
    prob_mod: Subgraph | None = None,
    softmax_precision: int = 0,
) -> Tensor:
    """Computes in float64, except for what the subgraphs are given."""
    ir.require(
        q.rank == k.rank == v.rank == 4 and k.shape[:3] == v.shape[:3] and k.shape[0] == q.shape[0],
        "The shapes of Q, K and V do not fit together.",
    )
    dtype = (
        dtype_coded(softmax_precision) if softmax_precision else FLOAT64 if q.dtype is FLOAT64 else FLOAT32
    )
    if not dtype.is_float:
        raise InvalidModel(f"The softmax needs a float type, not {dtype}.")
    keys, values = (repeat_heads(x, q.shape[1]).double() for x in (k, v))
    products = ir.matmul(q.double(), keys.moveaxis(3, 2))
    scores = _modified(score_mod, products * (max(q.shape[3], 1) ** -0.5 if scale is None else scale), dtype)
    powers = ir.exp(scores - ir.largest(scores, [3])).stored()
    return ir.matmul(_modified(prob_mod, powers / ir.total(powers, [3]), dtype), values)


def _modified(modifier: Subgraph | None, x: Tensor, dtype: DType) -> Tensor:
    if modifier is None:
        return x.stored()
    check_arity(modifier.graph, 1, 1)
    (result,) = modifier(x.cast(dtype))
    if not isinstance(result, Tensor) or result.dtype is not dtype:
        raise TypeConflict(f"The modifier does not give a tensor of {dtype}.")
    ir.require(result.shape == x.shape, f"The modifier does not keep the shape {list(x.shape)}.")
    return result.double().stored()
