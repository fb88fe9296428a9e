"""Optionals, which need no kernels."""

from __future__ import annotations

from .. import ir
from ..ir import Tensor
from ..lowering import Value, lowering


@lowering("Optional")
def optional(value: Value = None, *, type: object = None) -> Value:
    return value


@lowering("OptionalHasElement")
def optional_has_element(value: Value = None) -> Tensor:
    return ir.as_tensor(value is not None)


@lowering("OptionalGetElement")
def optional_get_element(value: Value) -> Value:
    ir.require(value is not None, "An empty optional has no element.")
    return value
