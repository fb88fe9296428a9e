"""Evaluates a vendor's operator by its definition, as one node."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..allowed import Allowance, Allowed, Band, Real, Tier
from ..allowed.masks import broadcast
from ..allowed.reduced_precision import computed_in
from ..allowed.rounding import widened
from ..dtypes import BFLOAT16, UINT8
from ..errors import InvalidInput, ModelError
from ..graphs.loading import Graph, Node
from ..graphs.vendor_bodies import vendor_body
from ..nesting import each
from ..traits import Trait
from ..vendor.bodies import ANY_SHARE, OtherReading
from .casting.quantized_levels import is_power_of_two, or_other_tie, quantized, with_combined_scales
from .combinators.readings import or_if_different, or_other_formula
from .declared import covering, declared_inside
from .evaluation import Scope, evaluate_node
from .formulas.block_weights import MANY_WEIGHTS, BlockWeights
from .noise import NOISE, disturbed_by
from .operators import EXACT, OPERATORS, tensors_of
from .traits import has_trait

_ANY_SHARE = Allowance(np.zeros((), np.float32), (Band(np.asarray(-1.0), np.asarray(1.0)),) * len(Tier))


def defined(*inputs: Allowance | None, node: Node, scope: Scope, **_: Any) -> tuple[Allowance | None, ...]:
    return tuple(by_definition(node, inputs, scope.bounded))


def by_definition(node: Node, inputs: Sequence[Allowance | None], bounded: bool) -> list[Allowance | None]:
    body = vendor_body(node, tuple((x.dtype, x.shape) if x else None for x in inputs))
    operands = {name: x for name, x in zip(body.inputs, inputs, strict=True) if x}
    for name, holds in _results(body.conditions, operands, bounded=False).items():
        if not holds.value.all():
            raise InvalidInput(body.requirements[name])
    operands[ANY_SHARE] = _ANY_SHARE
    with declared_inside(node) as is_rough:
        graph = body.graph_with_readings if bounded else body.graph
        results = _results(graph, operands, bounded, is_rough, body.rescalings)
    for reading in body.readings if bounded else ():
        results[reading.output] = _with_reading(reading, results)
    return [results.get(name) for name in body.outputs]


def _results(
    graph: Graph,
    operands: Mapping[str, Allowance],
    bounded: bool,
    is_rough: bool = False,
    rescalings: Collection[str] = (),
) -> dict[str, Allowance]:
    # Noise on the node as a whole stands for its roundings, but not for a tie or a declared error inside.
    noise = NOISE.get()
    has_ties = noise and any(has_trait(node.op, Trait.QUANTIZES) for node in graph.nodes)

    def step(node: Node, inputs: Sequence[Allowed], scope: Scope) -> list[Allowed]:
        results = _inner_step(node, inputs, scope)
        return [_rescaled(*tensors_of([*results, *inputs]))] if node.outputs[0] in rescalings else results

    try:
        with disturbed_by(noise if has_ties or is_rough else None):
            outputs = Scope({}, bounded, evaluate=step if bounded else None).run(graph, operands)
    except ModelError as error:  # The user's model has none of the nodes that the message would name.
        raise type(error)(error.problem or str(error)) from None
    return {port.name: x for port, x in zip(graph.outputs, outputs, strict=True) if isinstance(x, Allowance)}


def _inner_step(node: Node, inputs: Sequence[Allowed], scope: Scope) -> list[Allowed]:
    """Within one node arithmetic may be wider, so a result also passes as it was before its rounding."""
    if node.op == "DequantizeLinear" and (weights := _large_weights(node, inputs)):
        return [weights]
    results = evaluate_node(node, inputs, replace(scope, evaluate=_inner_step))
    if node.op == "Cast" and isinstance(x := inputs[0], Allowance) and isinstance(y := results[0], Allowance):
        if x.dtype.is_float and BFLOAT16.precision <= y.dtype.precision < x.dtype.precision:
            low, high = x.spans[Tier.PASS]
            return [replace(y.also(low, Tier.PASS).also(high, Tier.PASS), precision=None, onward=None)]
        return results
    is_rounded = OPERATORS.find(node.signature).accuracy != EXACT
    return [each(Allowance.maybe_unrounded, result) for result in results] if is_rounded else results


def _large_weights(node: Node, inputs: Sequence[Allowed]) -> Allowance | None:
    """Dequantises a large matrix with a scale for each row, whose only error is that of one rounding."""
    operands = list(tensors_of(list(inputs)))
    if len(operands) != 3 or not all(x.is_exact for x in operands) or covering(node):
        return None
    levels, scales, zeros = (x.value for x in operands)
    is_by_rows = (
        levels.ndim == 2 and node.attributes["axis"] == 0 and scales.shape == zeros.shape == levels.shape[:1]
    )
    dtype = operands[1].dtype
    if (
        not is_by_rows
        or levels.size < MANY_WEIGHTS
        or operands[0].dtype is not UINT8
        or computed_in(dtype) is not dtype
    ):
        return None
    weights = BlockWeights(levels, scales[:, None], zeros[:, None], 8)
    return None if weights.may_overflow else weights.dequantized()


def _rescaled(usual: Allowance, x: Allowance, scale: Allowance, zero: Allowance) -> Allowance:
    """Gives the result of a QuantizeLinear the bounds that the standard's QLinearConv has."""
    numbers, divisor = Real.of(x), Real.of(scale)
    low, high = x.spans[Tier.PASS]
    with np.errstate(all="ignore"):
        if x.open_codes is None and (low == high).all() and is_power_of_two(divisor).all():
            scaled = or_other_tie(Real(numbers.value / divisor.value, x.dtype))
        else:
            scaled = with_combined_scales(numbers / divisor, scale.dtype)
        return quantized(scaled, widened(x.value / scale.value), zero, usual.dtype)


def _with_reading(reading: OtherReading, results: Mapping[str, Allowance]) -> Allowance:
    usual, where = results[reading.output], np.asarray(True)
    if reading.where:
        where = results[reading.where].value | results[reading.where].uncertain()
    if reading.other is None:
        return usual.unspecified(broadcast(where, usual.shape), reading.reason)
    if reading.is_range:
        return or_other_formula(usual, results[reading.other], reading.reason)
    return or_if_different(usual, results[reading.other], reading.reason, where) if where.any() else usual
