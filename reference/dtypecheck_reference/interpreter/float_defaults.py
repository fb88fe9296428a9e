"""Lets a float attribute's default be the number that the text writes, and not only its float32.

A schema stores LeakyRelu's 0.01 as 0.009999999776. A runtime that computes in float64 may use either.
An attribute that the model gives has only its stored value.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from onnx import AttributeProto

from ..allowed import Allowance, Allowed, Tier
from ..allowed.masks import anywhere
from ..allowed.rounding import widened
from ..dtypes import FLOAT32, FLOAT64
from ..graphs.loading import Node
from ..signatures import Signature
from .combinators.readings import or_other_formula
from .operators import EXACT, Operator, tensors_of

# Selu's text spells out the constants that its defaults approximate.
_SELU = {"alpha": 1.6732632423543772, "gamma": 1.0507009873554805}


def as_written(default: float) -> float:
    """Returns the shortest decimal that float32 stores as this value."""
    return float(str(np.float32(default)))


def or_written_defaults(
    outputs: list[Allowed], operator: Operator, node: Node, operands: Sequence[Allowed], scope: Any
) -> list[Allowed]:
    """Also lets the results pass that the operator gives with its defaults as they are written."""
    if operator.accuracy == EXACT or not (written := _telling_defaults(node, operands)):
        return outputs
    others = operator(replace(node, attributes={**node.attributes, **written}), operands, scope, True)
    return list(map(_either, outputs, others))


def _either(usual: Allowed, other: Allowed) -> Allowed:
    if not (isinstance(usual, Allowance) and isinstance(other, Allowance)):
        return usual
    (low, high), point = usual.spans[Tier.PASS], widened(other.value)
    return or_other_formula(usual, other) if anywhere((point < low) | (point > high)) else usual


def _telling_defaults(node: Node, operands: Sequence[Allowed]) -> dict[str, float]:
    """Returns the defaults that the node leaves out, and whose last digits may show in its results."""
    if not (written := _inexact_defaults(node.signature)):
        return {}
    dtypes = {tensor.dtype for tensor in tensors_of(list(operands))}
    if dtypes.isdisjoint((FLOAT32, FLOAT64)):  # A narrower type's bounds let the constant be rounded.
        return {}
    silent = {attribute.name for attribute in node.proto.attribute}
    if FLOAT64 not in dtypes:  # The sum that it goes into is rounded by more.
        silent.add("epsilon")
    if len(node.outputs) == 1:  # It only moves BatchNormalization's statistics.
        silent.add("momentum")
    return {name: number for name, number in written.items() if name not in silent}


@cache
def _inexact_defaults(signature: Signature) -> dict[str, float]:
    if signature.op == "Selu" and signature.version > 1:
        return _SELU
    defaults = {name: attribute.default_value for name, attribute in signature.schema.attributes.items()}
    stored = {name: one.f for name, one in defaults.items() if one.type == AttributeProto.FLOAT}
    return {name: as_written(number) for name, number in stored.items() if as_written(number) != number}
