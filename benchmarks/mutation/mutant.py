"""A sound backend with one planted fault: `-b mutant.py,op=Add,dtype=int64,fault=via-int32`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto

from dtypecheck.support.nested import flattened
from dtypecheck_reference import dtypes as d
from dtypecheck_reference.allowed.rounding import downward, is_subnormal, narrowed, nearest, upward, widened
from dtypecheck_reference.dtypes import Array, DType, dtype_named, dtype_of
from dtypecheck_reference.feeds import bind_feeds
from dtypecheck_reference.graphs.loading import Node, load_model, load_node
from dtypecheck_reference.interpreter.casting.conversion import truncated
from dtypecheck_reference.interpreter.evaluation import Scope, evaluate_node
from dtypecheck_reference.interpreter.operators import certain, conventional
from dtypecheck_reference.nesting import each
from dtypecheck_reference.tensors import Value

Change = Callable[[Array], Array]
Compute = Callable[[Sequence[Value]], list[Value]]
Fault = Callable[[Compute, Sequence[Value], DType], list[Value]]


def changed(values: Sequence[Value], dtype: DType | None, change: Change) -> list[Value]:
    """With `change` applied to the tensors of that dtype, or to all."""

    def one(tensor: Array) -> Array:
        return np.asarray(change(tensor)) if dtype in (None, dtype_of(tensor)) else tensor

    return [each(one, value) for value in values]


def on_inputs(change: Change) -> Fault:
    return lambda compute, inputs, dtype: compute(changed(inputs, dtype, change))


def on_outputs(change: Change) -> Fault:
    return lambda compute, inputs, dtype: changed(compute(inputs), dtype, change)


def on_both(change: Change) -> Fault:
    return lambda compute, inputs, dtype: changed(compute(changed(inputs, dtype, change)), dtype, change)


def computed_as(kind: Callable[[DType], DType], there: Callable[[Array, DType], Array], back: Any) -> Fault:
    def fault(compute: Compute, inputs: Sequence[Value], dtype: DType) -> list[Value]:
        other = kind(dtype)
        outputs = compute(changed(inputs, dtype, lambda x: there(x, other)))
        return changed(outputs, other, lambda y: back(y, dtype))

    return fault


def via(narrower: DType) -> Change:
    def change(x: Array) -> Array:
        y = x.astype(narrower.numpy)
        if dtype_of(x).is_integer and narrower.is_float:
            return narrowed(truncated(widened(y), dtype_of(x)), dtype_of(x))
        return y.astype(x.dtype)

    return change


def numeric(change: Callable[[Array, DType], Array]) -> Change:
    return lambda x: narrowed(change(widened(x), dtype_of(x)), dtype_of(x))


def towards_zero(y: Array, dtype: DType) -> Array:
    return narrowed(np.where(y < 0, upward(widened(y), dtype), downward(widened(y), dtype)), dtype)


def wrong_tail(y: Array) -> Array:
    """The elements after the last whole vector of 16 repeat the first ones."""
    flat, tail = y.flatten(), y.size % 16
    if y.size > 16 and tail:
        flat[-tail:] = flat[:tail]
    return flat.reshape(y.shape)


def lost_last(y: Array) -> Array:
    flat = y.flatten()
    flat[y.size - y.size % 2 :] = np.zeros((), y.dtype)
    return flat.reshape(y.shape)


def raises_on(condition: Callable[[Array], bool]) -> Fault:
    def check(x: Array) -> Array:
        if condition(x):
            raise RuntimeError("planted")
        return x

    return on_inputs(check)


def saturating(compute: Compute, inputs: Sequence[Value], dtype: DType) -> list[Value]:
    limits = (max(dtype.min, -(2**31)), min(dtype.max, 2**31 - 1))
    return on_both(lambda x: np.clip(x, *(x.dtype.type(n) for n in limits)))(compute, inputs, dtype)


def floor_division(compute: Compute, inputs: Sequence[Any], dtype: DType) -> list[Value]:
    return [np.asarray(inputs[0] // inputs[1])]


def zeroed(where: Callable[[Array], Any]) -> Change:
    def change(x: Array) -> Array:
        copy = x.copy()
        copy[np.broadcast_to(where(x), x.shape)] = np.zeros((), x.dtype)
        return copy

    return change


def flat_places(x: Array) -> Array:
    return np.arange(x.size, dtype=np.int64).reshape(x.shape)


def past_an_extent(x: Array) -> Any:
    return sum(places >= PANEL for places in np.indices(x.shape, sparse=True)) > 0


def on_first_input(change: Change) -> Fault:
    """The first of the dtype, that is."""

    def fault(compute: Compute, inputs: Sequence[Value], dtype: DType) -> list[Value]:
        owners = [
            n for n, value in enumerate(inputs) if any(dtype_of(x) is dtype for x in flattened([value]))
        ]
        return compute(
            [changed([x], dtype, change)[0] if [n] == owners[:1] else x for n, x in enumerate(inputs)]
        )

    return fault


def past_a_size(where: Callable[[Array], Any]) -> Fault:
    """Those places are neither read nor written."""
    return on_both(zeroed(where))


def ignoring(node: Node, what: str) -> Node:
    """Without an attribute or an optional input."""
    proto = NodeProto()
    proto.CopyFrom(node.proto)
    proto.ClearField("attribute")
    proto.attribute.extend(one for one in node.proto.attribute if one.name != what)
    proto.input[:] = [
        "" if node.signature.input(n).name == what else name for n, name in enumerate(proto.input)
    ]
    return node if proto == node.proto else load_node(proto, node.opset)


PANEL, CHUNK = 256, 4096
IGNORES = "ignores-"  # and the name of an attribute or input
# What a later run gives, from the right outputs and those of the run before.
LATER_FAULTS: dict[str, Callable[[list[Value], list[Value], DType], list[Value]]] = {
    "second-run-stale": lambda sound, before, dtype: before,
    "second-run-zeros": lambda sound, before, dtype: changed(sound, None, np.zeros_like),
}
_NARROWER = [d.INT8, d.INT16, d.INT32, d.UINT32, d.BFLOAT16, d.FLOAT16, d.FLOAT32, d.FLOAT64, d.COMPLEX64]
FAULTS: dict[str, Fault] = {
    **{f"via-{dtype}": on_both(via(dtype)) for dtype in _NARROWER},
    **{f"inputs-via-{dtype}": on_inputs(via(dtype)) for dtype in _NARROWER},
    **{f"outputs-via-{dtype}": on_outputs(via(dtype)) for dtype in _NARROWER},
    "saturates-at-32-bits": saturating,
    "signed": computed_as(
        lambda t: dtype_named(t.name[1:]), lambda x, t: x.view(t.numpy), lambda y, t: y.view(t.numpy)
    ),
    "truncates": computed_as(lambda t: d.FLOAT64, lambda x, t: widened(x), towards_zero),
    "floors": floor_division,
    "half-away": on_inputs(
        numeric(lambda x, t: np.where(x % 1 == 0.5, nearest(x + np.copysign(0.25, x), t), x))
    ),
    "unsigned-zero": on_outputs(numeric(lambda y, t: y + 0.0)),
    "flushes": on_outputs(numeric(lambda y, t: np.where(is_subnormal(y, t), 0.0, y))),
    "nan-is-zero": on_inputs(numeric(lambda x, t: np.where(np.isnan(x), 0.0, x))),
    "finite": on_outputs(numeric(lambda y, t: np.clip(y, t.min, t.max))),
    "symmetric": on_outputs(numeric(lambda y, t: np.maximum(y, -t.max))),
    "wrong-tail": on_outputs(wrong_tail),
    "lost-last": on_outputs(lost_last),
    "drops-a-term": on_first_input(zeroed(lambda x: flat_places(x) == x.size - 1)),
    "past-an-extent": past_a_size(past_an_extent),
    "past-a-chunk": past_a_size(lambda x: flat_places(x) >= CHUNK),
    "real-part": on_outputs(lambda y: y.real.astype(y.dtype)),
    "ascii": on_outputs(np.frompyfunc(lambda text: text.encode("ascii", "replace").decode(), 1, 1)),
    "rank-one": on_outputs(np.atleast_1d),
    "flat-when-empty": on_outputs(lambda y: y.reshape(-1) if not y.size else y),
    "gives-int32": on_outputs(lambda y: y.astype(np.int32)),
    "gives-float32": on_outputs(lambda y: y.astype(np.float32)),
    "raises-on-empty": raises_on(lambda x: not x.size),
    "raises-on-scalar": raises_on(lambda x: not x.ndim),
}


class Mutant:
    def __init__(self, model: ModelProto, op: str, dtype: DType, fault: str) -> None:
        self._graph, self._op, self._dtype, self._fault = load_model(model), op, dtype, fault
        self._earlier: dict[tuple[str, ...], list[Value]] = {}

    def run(self, inputs: Any) -> list[Value]:
        values: dict[str, Value] = {**self._graph.initializers, **bind_feeds(self._graph, inputs)}
        for node in self._graph.nodes:
            values |= zip(node.outputs, self._outputs(node, values), strict=False)
        return [values[port.name] for port in self._graph.outputs]

    def _outputs(self, node: Node, values: dict[str, Value]) -> list[Value]:
        scope = Scope({name: certain(values[name]) for name in node.reads}, bounded=False)

        def compute(inputs: Sequence[Value], node: Node = node) -> list[Value]:
            return list(map(conventional, evaluate_node(node, list(map(certain, inputs)), scope)))

        inputs = [values[name] if name else None for name in node.inputs]
        sound = compute(inputs)  # also refuses what is invalid
        has_the_dtype = any(dtype_of(x) is self._dtype for x in flattened([*inputs, *sound]))
        if node.op != self._op or not (has_the_dtype or tuple(node.outputs) in self._earlier):
            return sound
        if self._fault in LATER_FAULTS:
            before, self._earlier[tuple(node.outputs)] = self._earlier.get(tuple(node.outputs)), sound
            return sound if before is None else LATER_FAULTS[self._fault](sound, before, self._dtype)
        if self._fault.startswith(IGNORES):
            lesser = ignoring(node, self._fault.removeprefix(IGNORES))
            return compute([values[name] if name else None for name in lesser.inputs], lesser)
        with np.errstate(all="ignore"):
            return FAULTS[self._fault](compute, inputs, self._dtype)


def prepare(
    model: ModelProto, device: str = "CPU", op: str = "", dtype: str = "bool", fault: str = "via-int8"
) -> Mutant:
    return Mutant(model, op, dtype_named(dtype), fault)
