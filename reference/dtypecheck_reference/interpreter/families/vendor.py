"""Registers onnxruntime's own operators, each of which is evaluated by its definition."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...domains import MICROSOFT, full_name
from ...vendor.declaring import definitions
from ..large_weights import gather_block_quantized, matmul_nbits
from ..operators import Family
from ..vendor_calls import defined

_DEFINED = "the errors of the standard operators that define it"
_WEIGHTS_AT_ONCE = 2**20


_FOR_LARGE_WEIGHTS: dict[str, Callable[..., Any]] = {
    "MatMulNBits": matmul_nbits,
    "GatherBlockQuantized": gather_block_quantized,
}
for _name, _definition in definitions().items():
    Family(_definition.family).operator(
        full_name(MICROSOFT, _name), _DEFINED, unspecified=_definition.unspecified, traits=_definition.traits
    )(_FOR_LARGE_WEIGHTS.get(_name, defined))
