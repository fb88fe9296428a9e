"""Lowers the layers that pass a state from one call to the next."""

from __future__ import annotations

from ...errors import InvalidModel
from ...graphs.loading import Node
from .. import ir
from ..formulas.heads import pack_heads, repeat_heads, unpack_heads
from ..ir import Tensor
from ..lowering import lowering
from .activations import swish


@lowering("LinearAttention")
def linear_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    past: Tensor | None = None,
    decay: Tensor | None = None,
    beta: Tensor | None = None,
    *,
    node: Node,
    q_num_heads: int,
    kv_num_heads: int,
    update_rule: str,
    scale: float,
    chunk_size: int,
    v_num_heads: int = 0,
) -> tuple[Tensor, Tensor, Tensor]:
    parts = ["gated"] * (decay is not None) + ["delta"] * (beta is not None)
    if update_rule != ("_".join(parts) or "linear"):
        raise InvalidModel(f"The inputs given are not those of the update_rule {update_rule!r}.")
    ir.require(
        all(
            x is None or (x.rank == 3 and x.shape[:2] == query.shape[:2])
            for x in (query, key, value, decay, beta)
        ),
        "The inputs do not have the query's batches and tokens.",
    )
    heads = v_num_heads or kv_num_heads

    def by_head(x: Tensor, given: int, wanted: int = heads) -> Tensor:
        return repeat_heads(unpack_heads(x, given), wanted).double().stored()

    q, k, v = (
        by_head(query, q_num_heads, v_num_heads or q_num_heads),
        by_head(key, kv_num_heads),
        by_head(value, heads),
    )
    gates = None if decay is None else ir.exp(by_head(decay, heads).expand(k.shape)).stored()
    rates = None if beta is None else by_head(beta, beta.shape[2])
    batches, _, tokens, size = k.shape
    shape, kept = (batches, heads, size, v.shape[3]), (query if past is None else past).dtype
    state = ir.full(shape, 0.0) if past is None else past.double()
    ir.require(
        state.shape == shape and size > 0, f"The state's shape is not {list(shape)}, or keys are empty."
    )
    output = Tensor.empty((*q.shape[:3], shape[3]), query.dtype)
    states = Tensor.empty((batches, tokens if any(node.outputs[2:]) else 0, *shape[1:]), kept)
    for t in range(tokens):
        if gates is not None:
            state = (state * gates[:, :, t, :, None]).stored()
        update = v[:, :, t, None]
        if rates is not None:
            update = rates[:, :, t, None] * (update - ir.matmul(k[:, :, t, None], state))
        state = (state + k[:, :, t, :, None] * update).stored()
        row = ir.matmul(q[:, :, t, None], repeat_heads(state, q.shape[1]))
        output[:, :, t, None].assign((row * (scale or size**-0.5)).cast(query.dtype))
        if states.size:
            states[:, t].assign(state.cast(kept))
    return pack_heads(output), state.cast(kept), states


@lowering("CausalConvWithState")
def causal_conv_with_state(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    past: Tensor | None = None,
    *,
    activation: str,
    dilation: int = 1,
) -> tuple[Tensor, Tensor]:
    if activation not in ("none", "silu", "swish"):
        raise InvalidModel(f"The activation {activation!r} is not none, silu or swish.")
    ir.require(
        x.rank == weight.rank == 3
        and weight.shape[:2] == (x.shape[1], 1)
        and min(weight.shape[2], dilation) > 0,
        f"Weights of shape {list(weight.shape)} do not fit an input of shape {list(x.shape)}.",
    )
    shape = (*x.shape[:2], (weight.shape[2] - 1) * dilation)
    history = ir.full(shape, 0, x.dtype) if past is None else past
    ir.require(history.shape == shape, f"The past state's shape is not {list(shape)}.")
    samples = ir.concat([history, x], 2)
    b, c, t = ir.indices(x.shape)
    z = ir.sum_over(
        weight.shape[2:], lambda j: samples.get((b, c, t + j * dilation)).double() * weight[c, 0, j]
    )
    if bias is not None:
        z = z + bias.reshape((x.shape[1], 1))
    return z if activation == "none" else swish(z.stored(), alpha=1.0), samples[:, :, x.shape[2] :]
