"""A linear operator treats the two parts of a complex number alike."""

from __future__ import annotations

from collections.abc import Callable

from ...dtypes import Kind, part_of
from ..ir import Tensor


def by_parts(formula: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """Applies the formula to each part of a complex tensor, or once to a real one."""
    if x.dtype.kind is not Kind.COMPLEX:
        return formula(x)
    part, source = part_of(x.dtype), x.memory()
    real, imaginary = (formula(Tensor.of(view)).cast(part) for view in (source.real, source.imag))
    result = Tensor.empty(real.shape, x.dtype)
    for view, values in ((result.memory().real, real), (result.memory().imag, imaginary)):
        Tensor(real.shape, part, view).assign(values)
    return result
