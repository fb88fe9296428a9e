"""Evaluates a vendor's operator by its definition, as one node."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..allowed import Allowance, Allowed, Tier
from ..allowed.masks import broadcast
from ..dtypes import BFLOAT16
from ..errors import InvalidInput, ModelError
from ..graphs.loading import Graph, Node
from ..graphs.vendor_bodies import vendor_body
from ..nesting import each
from ..vendor.bodies import OtherReading
from .combinators.readings import or_if_different
from .declared import declared_inside
from .evaluation import Scope, evaluate_node
from .noise import NOISE, disturbed_by
from .operators import EXACT, OPERATORS
from .traits import Trait, has_trait


def by_definition(node: Node, inputs: Sequence[Allowance | None], bounded: bool) -> list[Allowance | None]:
    body = vendor_body(node, tuple((x.dtype, x.shape) if x else None for x in inputs))
    operands = {name: x for name, x in zip(body.inputs, inputs, strict=True) if x}
    for name, holds in _results(body.conditions, operands, bounded=False).items():
        if not holds.value.all():
            raise InvalidInput(body.requirements[name])
    with declared_inside(node) as is_rough:
        results = _results(body.graph_with_readings if bounded else body.graph, operands, bounded, is_rough)
    for reading in body.readings if bounded else ():
        results[reading.output] = _with_reading(reading, results)
    return [results.get(name) for name in body.outputs]


def _results(
    graph: Graph, operands: Mapping[str, Allowance], bounded: bool, is_rough: bool = False
) -> dict[str, Allowance]:
    # Noise on the node as a whole stands for its roundings, but not for a tie or a declared error inside.
    noise = NOISE.get()
    has_ties = noise and any(has_trait(node.op, Trait.QUANTIZES) for node in graph.nodes)
    try:
        with disturbed_by(noise if has_ties or is_rough else None):
            outputs = Scope({}, bounded, evaluate=_inner_step if bounded else None).run(graph, operands)
    except ModelError as error:  # The user's model has none of the nodes that the message would name.
        raise type(error)(error.problem or str(error)) from None
    return {port.name: x for port, x in zip(graph.outputs, outputs, strict=True) if isinstance(x, Allowance)}


def _inner_step(node: Node, inputs: Sequence[Allowed], scope: Scope) -> list[Allowed]:
    """Within one node arithmetic may be wider, so a result also passes as it was before its rounding."""
    results = evaluate_node(node, inputs, replace(scope, evaluate=_inner_step))
    if node.op == "Cast" and isinstance(x := inputs[0], Allowance) and isinstance(y := results[0], Allowance):
        if x.dtype.is_float and BFLOAT16.precision <= y.dtype.precision < x.dtype.precision:
            low, high = x.spans[Tier.PASS]
            return [replace(y.also(low, Tier.PASS).also(high, Tier.PASS), precision=None, onward=None)]
        return results
    is_rounded = OPERATORS.find(node.signature).accuracy != EXACT
    return [each(Allowance.maybe_unrounded, result) for result in results] if is_rounded else results


def _with_reading(reading: OtherReading, results: Mapping[str, Allowance]) -> Allowance:
    usual, where = results[reading.output], np.asarray(True)
    if reading.where:
        where = results[reading.where].value | results[reading.where].uncertain()
    if reading.other is None:
        return usual.unspecified(broadcast(where, usual.shape), reading.reason)
    return or_if_different(usual, results[reading.other], reading.reason, where) if where.any() else usual
