from __future__ import annotations

from typing import Any

from dtypecheck_reference.dtypes import FLOAT32

from ..recipes.choices import FLAG, SWITCH, Isolated, choices, chosen
from ..recipes.forms import Form, Forms, Op, recipe
from ..recipes.layers import moderate, strong
from ..recipes.operands import Data, Given, Operand
from ..values.classes import Work

_GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
_DEFAULTS = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}
_BATCH = 3

# Each has an alpha and a beta, as far as it takes them.
_ACTIVATIONS: dict[str, tuple[float, ...]] = {
    "Relu": (),
    "Tanh": (),
    "Sigmoid": (),
    "Softsign": (),
    "Softplus": (),
    "LeakyRelu": (0.25,),
    "ThresholdedRelu": (0.375,),
    "Elu": (0.75,),
    "HardSigmoid": (0.375, 0.25),
    "Affine": (0.75, -0.125),
    "ScaledTanh": (1.5, 0.625),
}


def _form(
    op: Op,
    name: str,
    *,
    steps: int = 3,
    batch: int = _BATCH,
    size: int = 5,
    width: int = 2,
    bare: bool = False,
    lengths: list[int] | None = None,
    memory: float = 1.0,
    peepholes: bool = False,
    **keywords: Any,
) -> Form:
    """Steps are few and weights small, since error bounds grow with each step by the weights' magnitudes."""
    sides, rows = 2 if keywords.get("direction") == "bidirectional" else 1, _GATES[op.name] * size
    batch_first, is_lstm = keywords.get("layout"), op.name == "LSTM"
    state = (batch, sides, size) if batch_first else (sides, batch, size)
    inputs: list[Operand | None] = [
        Data((batch, steps, width) if batch_first else (steps, batch, width)),
        moderate((sides, rows, width), 0.8 / width),
        moderate((sides, rows, size), 2 / max(size, 4)),
    ]
    if not bare:
        inputs += [
            moderate((sides, 2 * rows), 0.5),
            Given(lengths, fed=True) if lengths else None,
            moderate(state),
        ]
        if is_lstm:
            inputs.append(moderate(state, memory))
        if peepholes:
            inputs.append(moderate((sides, 3 * size), 0.5))
    return Form(name, *inputs, **{"outputs": 2 + is_lstm, "hidden_size": size, **keywords})


def _activated(names: list[str]) -> dict[str, Any]:
    alphas, betas = ([_ACTIVATIONS[name][n] for name in names if len(_ACTIVATIONS[name]) > n] for n in (0, 1))
    return {"activations": names, "activation_alpha": alphas or None, "activation_beta": betas or None}


@recipe("RNN GRU LSTM", Work.COMPUTES, since=7)
def recurrent(op: Op) -> Forms:
    usual = _DEFAULTS[op.name]
    yield _form(op, "main")
    yield _form(op, "bare", bare=True)
    yield _form(op, "one-step", steps=1, batch=7)
    yield _form(op, "wide", steps=2, batch=2, size=19, width=17)
    yield _form(op, "only-y", outputs=1)
    yield _form(op, "only-last", outputs=(False, True))
    yield _form(op, "reverse", direction="reverse")
    yield _form(op, "bidirectional", direction="bidirectional")
    yield _form(op, "batch-first", steps=2, layout=1)
    yield _form(op, "batch-first-bidirectional", steps=4, layout=1, direction="bidirectional")
    yield _form(op, "lengths", lengths=[3, 1, 2])
    yield _form(op, "lengths-bidirectional", lengths=[2, 3, 1], direction="bidirectional")
    yield _form(op, "lengths-only-last", lengths=[1, 3, 2], outputs=(False, True))  # nothing left open
    yield _form(op, "length-zero", lengths=[3, 0, 2])
    yield _form(op, "empty-batch", batch=0)
    yield _form(op, "clip", clip=0.75, steps=2, memory=0.1)
    for name in _ACTIVATIONS if op.dtype is FLOAT32 or op.version >= 22 else ():
        yield _form(op, name.lower(), steps=2, **_activated([name] * len(usual)))
    for name in ("LeakyRelu", "ThresholdedRelu", "Elu", "HardSigmoid") if op.dtype is FLOAT32 else ():
        yield _form(op, f"{name.lower()}-defaults", steps=2, activations=[*usual[:-1], name])
    mixed = ["HardSigmoid", "LeakyRelu", "ScaledTanh", "Sigmoid", "Elu", "Softsign"][: 2 * len(usual)]
    yield _form(op, "mixed-activations", steps=2, direction="bidirectional", **_activated(mixed))
    if op.name == "GRU":
        yield _form(op, "linear-before-reset", linear_before_reset=1)
        yield _form(
            op, "linear-before-reset-bare", linear_before_reset=1, bare=True, direction="bidirectional"
        )
    if op.name == "LSTM":
        yield _form(op, "only-cell", outputs=(False, False, True))
        yield _form(op, "peepholes", peepholes=True, direction="bidirectional")
        yield _form(op, "input-forget", input_forget=1)
        yield _form(op, "clip-large-cell", clip=0.75, steps=2, memory=4)


_RECURRENCE: dict[str, Any] = {
    "direction": (None, "reverse", "bidirectional"),
    "layout": (None, Isolated(1)),
    "steps": (2, 1, 3),
    "batch": (3, 1),
    "size": (3, 1),
    "bias": FLAG,
    "lengths": (None, "whole", "ragged"),
    "initial_h": FLAG,
    "clip": (None, 0.25),
    "gates": (None, "Softsign", "HardSigmoid", "LeakyRelu", "ScaledTanh"),
    "outputs": ("all", "first", "last"),
}
_FIRST_RULES = (
    lambda steps, batch, size, outputs: (steps, batch, size, outputs) == (2, 3, 3, "all"),
    lambda clip, gates: not (clip and gates),
)
_IS_RAGGED = (lambda lengths, steps: lengths != "ragged" or steps > 1,)


@choices("RNN", *_IS_RAGGED, first_rules=[*_FIRST_RULES], **_RECURRENCE)
@choices("GRU", *_IS_RAGGED, first_rules=[*_FIRST_RULES], **_RECURRENCE, linear_before_reset=SWITCH)
@choices(
    "LSTM",
    *_IS_RAGGED,
    lambda peepholes, initial_c: initial_c or not peepholes,
    first_rules=[
        *_FIRST_RULES,
        lambda clip, peepholes, input_forget: not clip or not (peepholes or input_forget),
    ],
    **_RECURRENCE,
    initial_c=FLAG,
    peepholes=FLAG,
    input_forget=(None, Isolated(1)),
)
def any_recurrent(
    op: Op,
    steps: int,
    batch: int,
    size: int,
    bias: bool,
    lengths: str | None,
    initial_h: bool,
    gates: str | None,
    outputs: str,
    initial_c: bool = False,
    peepholes: bool = False,
    **attributes: Any,
) -> Form:
    """Terms are few, so that bounds stay narrow. Optional operands are large, so that each shows."""
    sides, rows = 2 if attributes["direction"] == "bidirectional" else 1, _GATES[op.name] * size
    state = (batch, sides, size) if attributes["layout"] else (sides, batch, size)
    counts = [steps - 1, steps, 1] if lengths == "ragged" else [steps] * 3
    count = 2 + (op.name == "LSTM")
    if gates:
        attributes |= _activated([gates] * len(_DEFAULTS[op.name]) * sides)
    return chosen(
        moderate((batch, steps, 2) if attributes["layout"] else (steps, batch, 2), 1.5),
        moderate((sides, rows, 2), 0.75),
        strong((sides, rows, size), 1.5 / size),
        B=moderate((sides, 2 * rows)) if bias else None,
        sequence_lens=Given(counts[:batch], fed=True) if lengths else None,
        initial_h=strong(state, 1) if initial_h else None,
        initial_c=strong(state, 1) if initial_c else None,
        P=strong((sides, 3 * size), 2) if peepholes else None,
        outputs={"all": count, "first": 1}.get(outputs) or (False,) * (count - 1) + (True,),
        hidden_size=size,
        **attributes,
    )
