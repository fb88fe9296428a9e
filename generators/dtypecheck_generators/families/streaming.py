from __future__ import annotations

from typing import Any

from ..recipes.choices import FLAG, choices, chosen
from ..recipes.forms import Form, Forms, Op, recipe
from ..recipes.layers import moderate, strong
from ..recipes.operands import Data
from ..values.classes import Work

_BATCH, _KEY_SIZE, _VALUE_SIZE = 2, 3, 5


@recipe("LinearAttention", Work.COMPUTES)
def linear_attention(op: Op) -> Forms:
    def form(
        name: str,
        rule: str | None = None,
        *,
        tokens: int = 3,
        queries: int = 2,
        keys: int = 2,
        past: bool = True,
        decays: int = 1,
        rates: int | None = None,
        outputs: int = 2,
        **more: Any,
    ) -> Form:
        heads, steps = more.get("v_num_heads", keys), (_BATCH, tokens)
        return Form(
            name,
            moderate((*steps, queries * _KEY_SIZE)),
            moderate((*steps, keys * _KEY_SIZE), 0.57),  # no longer than 1, which keeps the delta rule stable
            Data((*steps, heads * _VALUE_SIZE)),
            Data((_BATCH, heads, _KEY_SIZE, _VALUE_SIZE)) if past else None,
            moderate((*steps, heads * decays), 0, low=-1) if "gated" in (rule or "gated") else None,
            moderate((*steps, rates or heads), 1, low=0) if "delta" in (rule or "delta") else None,
            outputs=outputs,
            update_rule=rule,
            q_num_heads=queries,
            kv_num_heads=keys,
            **more,
        )

    is_plain = op.output_type(1).dtype is op.dtype
    yield form("main", values=() if is_plain else ["ordinary", "full"])
    yield form("decode", tokens=1)
    yield form("states", outputs=3)
    yield form("no-tokens", tokens=0, since=29)
    if not is_plain:
        return
    for rule in ("linear", "gated", "delta", "gated_delta"):
        yield form(rule.replace("_", "-"), rule, past=False)
    yield form("decay-per-element", decays=_KEY_SIZE)
    yield form("shared-beta", rates=1)
    yield form("grouped", queries=4)
    yield form("one-key-head", queries=3, keys=1)
    yield form("value-heads", v_num_heads=4)
    yield form("scale", scale=0.3)
    yield form("chunks", tokens=7, chunk_size=2)
    yield form("long", "gated", tokens=67, queries=1, keys=1)


@recipe("CausalConvWithState", Work.COMPUTES)
def causal_conv_with_state(op: Op) -> Forms:
    x, weight, bias, past = Data((2, 3, 11)), Data((3, 1, 3)), Data((3,)), Data((2, 3, 2))
    yield Form("main", x, weight, bias, past, outputs=2)
    yield Form("no-bias", x, weight, None, past, outputs=2)
    yield Form("no-state", x, weight, bias, outputs=2)
    for activation in ("silu", "swish", "none"):
        yield Form(activation, x, moderate((3, 1, 3)), bias, past, outputs=2, activation=activation)
    yield Form("dilation", x, weight, bias, Data((2, 3, 6)), outputs=2, dilation=3)
    yield Form("decode", Data((2, 17, 1)), Data((17, 1, 4)), Data((17,)), Data((2, 17, 3)), outputs=2)
    yield Form("short-no-state", Data((2, 3, 2)), Data((3, 1, 5)), outputs=2)
    yield Form("one-tap", x, Data((3, 1, 1)), bias, outputs=2)
    yield Form("long", Data((1, 2, 131)), Data((2, 1, 4)), outputs=2)
    yield Form("no-samples", Data((2, 3, 0)), weight, bias, past, outputs=2, since=29)


_HEADS = {"equal": (2, 2, None), "grouped": (4, 2, None), "shared": (3, 1, None), "values": (2, 2, 4)}


@choices(
    "LinearAttention",
    lambda op, heads, states: op.version >= 29 or not (states or heads == "values"),
    lambda update_rule, fine_decay: not fine_decay or "gated" in (update_rule or "gated"),
    lambda update_rule, shared_beta: not shared_beta or "delta" in (update_rule or "delta"),
    update_rule=(None, "linear", "gated", "delta"),
    heads=tuple(_HEADS),
    tokens=(2, 1, 5),
    past=FLAG,
    fine_decay=FLAG,
    shared_beta=FLAG,
    states=FLAG,
    scale=(None, 2.0),
    chunk_size=(None, 1, 2),
)
def any_linear_attention(
    op: Op,
    heads: str,
    tokens: int,
    past: bool,
    fine_decay: bool,
    shared_beta: bool,
    states: bool,
    **attributes: Any,
) -> Form:
    (queries, keys, values), rule = _HEADS[heads], attributes["update_rule"] or "gated_delta"
    count, steps = values or keys, (_BATCH, tokens)
    return chosen(
        moderate((*steps, queries * _KEY_SIZE)),
        moderate((*steps, keys * _KEY_SIZE), 0.57),
        Data((*steps, count * _VALUE_SIZE)),
        past_state=Data((_BATCH, count, _KEY_SIZE, _VALUE_SIZE)) if past else None,
        decay=moderate((*steps, count * (_KEY_SIZE if fine_decay else 1)), 0, low=-1)
        if "gated" in rule
        else None,
        beta=moderate((*steps, 1 if shared_beta else count), 1, low=0) if "delta" in rule else None,
        outputs=2 + states,
        q_num_heads=queries,
        kv_num_heads=keys,
        v_num_heads=values,
        **attributes,
    )


@choices(
    "CausalConvWithState",
    lambda past, taps: not past or taps > 1,
    activation=(None, "silu", "swish", "none"),
    dilation=(None, 2),
    bias=FLAG,
    past=FLAG,
    taps=(3, 1, 4),
    length=(7, 1, 2),
    batch=(2, 1),
)
def any_causal_conv(
    op: Op, bias: bool, past: bool, taps: int, length: int, batch: int, **attributes: Any
) -> Form:
    state = Data((batch, 3, (taps - 1) * (attributes["dilation"] or 1))) if past else None
    return chosen(
        Data((batch, 3, length)),
        moderate((3, 1, taps)),
        bias=strong((3,), 2) if bias else None,
        past_state=state,
        outputs=2,
        **attributes,
    )
