"""Lowers the operators on optionals, which need no kernels."""

from __future__ import annotations

from .. import ir
from ..ir import Tensor
from ..lowering import LazyValue, lowering


@lowering("Optional")
def optional(value: LazyValue = None, *, type: object = None) -> LazyValue:
    return value


@lowering("OptionalHasElement")
def optional_has_element(value: LazyValue = None) -> Tensor:
    return ir.as_tensor(value is not None)


@lowering("OptionalGetElement")
def optional_get_element(value: LazyValue) -> LazyValue:
    ir.require(value is not None, "An empty optional has no element.")
    return value
