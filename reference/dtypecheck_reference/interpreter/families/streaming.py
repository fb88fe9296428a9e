"""Implements the layers that hand a state from one call to the next."""

from __future__ import annotations

from functools import partial

import numpy as np

from ...allowed import Allowance, Real, carry
from ...allowed.budgets import ELEMENTARY
from ...dtypes import FLOAT32
from ...errors import InvalidInput, InvalidModel
from ...graphs.loading import Node
from ...limits import checked_shape
from ...traits import Trait
from ..evaluation import Scope
from ..formulas.attention_heads import joined_heads, shared_heads, split_heads
from ..operators import FORMULA, SUM, Family
from .activations import swish
from .convolution import conv

family = Family("streaming")

_RULES = {
    (False, False): "linear",
    (True, False): "gated",
    (False, True): "delta",
    (True, True): "gated_delta",
}


@family.operator("LinearAttention", f"{FORMULA} in float32, token by token", traits=Trait.ATTENDS)
def linear_attention(
    query: Allowance,
    key: Allowance,
    value: Allowance,
    past: Allowance | None = None,
    decay: Allowance | None = None,
    beta: Allowance | None = None,
    *,
    node: Node,
    scope: Scope,
    q_num_heads: int,
    kv_num_heads: int,
    update_rule: str,
    scale: float,
    chunk_size: int,
    v_num_heads: int = 0,
) -> tuple[Real, Real, Real]:
    if update_rule != _RULES[decay is not None, beta is not None]:
        raise InvalidModel(f"The update_rule {update_rule!r} does not go with the decay and beta given.")
    heads, outputs = v_num_heads or kv_num_heads, v_num_heads or q_num_heads

    def unpacked(x: Allowance, given: int, wanted: int) -> Real:
        if len(x.shape) != 3 or x.shape[:2] != query.shape[:2]:
            raise InvalidInput(f"The shape {list(x.shape)} does not fit a query of {list(query.shape)}.")
        return Real.of(split_heads(x, given), FLOAT32, scope.bounded).move(
            partial(shared_heads, count=wanted)
        )

    q, k = unpacked(query, q_num_heads, outputs), unpacked(key, kv_num_heads, heads)
    v = unpacked(value, heads, heads)
    gates = decay and unpacked(decay, heads, heads).exp()
    rates = beta and unpacked(beta, beta.shape[-1], heads)
    batch, _, tokens, size = k.shape
    shape = checked_shape((batch, heads, size, v.shape[3]))
    state = Real.of(past or Allowance(np.zeros(shape, np.float32)), FLOAT32, scope.bounded)
    if state.shape != shape or not size or (gates and gates.shape[3] not in (1, size)):
        raise InvalidInput(f"The keys, the decay or the past state do not fit a state of {list(shape)}.")
    keeps_states = any(node.outputs[2:])
    checked_shape((tokens * keeps_states, *shape))
    rows, states = [], []
    for t in range(tokens):
        token = np.s_[:, :, t : t + 1]
        if gates:
            state = state * gates[token].swapaxes(2, 3)
        update = rates[token] * (v[token] - k[token] @ state) if rates else v[token]
        state = state + k[token].swapaxes(2, 3) * update
        rows.append(q[token] @ state.move(partial(shared_heads, count=outputs)))
        states += [state[:, None]] * keeps_states
    factor = scale or Real.constant(size, FLOAT32).apply(lambda n: 1 / np.sqrt(n), ELEMENTARY)
    output = _joined(rows, (batch, outputs, 0, shape[3]), 2) * factor
    kept = (past or query).dtype
    trajectory = _joined(states, (batch, 0, *shape[1:]), 1)
    return output.move(joined_heads).to(query.dtype), state.to(kept), trajectory.to(kept)


def _joined(parts: list[Real], empty: tuple[int, ...], axis: int) -> Real:
    return Real(np.zeros(empty, np.float64), FLOAT32).move(lambda *each: np.concatenate(each, axis), *parts)


@family.operator("CausalConvWithState", f"{SUM}, then as Swish; the state is exact", unspecified="as Swish")
def causal_conv_with_state(
    x: Allowance,
    weight: Real,
    bias: Real | None = None,
    past: Allowance | None = None,
    *,
    scope: Scope,
    activation: str,
    dilation: int = 1,
) -> tuple[Real, Allowance]:
    if activation not in ("none", "silu", "swish"):
        raise InvalidModel(f"There is no activation {activation!r}.")
    (batch, channels, length), (filters, _, taps) = x.shape, weight.shape
    shape = checked_shape((batch, channels, (taps - 1) * dilation))
    past = past or Allowance(np.zeros(shape, x.value.dtype))
    if past.shape != shape or filters != channels:
        raise InvalidInput(f"The weights or the past state do not fit an input of shape {list(x.shape)}.")
    samples = carry(lambda *parts: np.concatenate(parts, axis=2), past, x)
    y = conv(
        Real.of(samples, bounded=scope.bounded), weight, bias, group=max(channels, 1), dilations=[dilation]
    )
    assert isinstance(y, Real)
    return y if activation == "none" else swish(y, alpha=1.0), carry(lambda part: part[..., length:], samples)
