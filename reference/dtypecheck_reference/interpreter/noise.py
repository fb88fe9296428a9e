"""Disturbs each rounded result of an evaluation, as another sound runtime's rounding would."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial

import numpy as np

from ..allowed import Allowance, Allowed, ErrorBudget
from ..allowed.radii import finite_part
from ..allowed.reduced_precision import REDUCED_PRECISIONS
from ..allowed.rounding import fits_precision, narrowed, widened
from ..dtypes import BFLOAT16, FLOAT32, FLOAT64, Array
from ..nesting import each
from ..traits import Trait
from .operators import EXACT, Operator
from .traits import has_trait

_ROUNDINGS = 4  # a result moves by up to so many times 2^-p of its size, which is 2 to 4 ULP
_ROUGH_MARGIN = 2**-6  # rough noise stays this far below 2^(-p/2), where a node's result becomes wrong
_NEAR_A_TIE = 2**-9  # of a value's size, which is a sixteenth of a level at level 32
_FEW = 8  # elements of a tensor that may hold settings, such as scales


class Noise:
    """Disturbs one evaluation. Seeds 2n and 2n + 1 are opposite, so one of them crosses any near tie.

    Rough noise is larger in float32 and float64, to reach the ties that a runtime may just reach.
    `float32` names the type in which the runtime computes float32.

    One value that is quantised to the next level takes many later ones with it, and rounding alone brings
    that about in only some evaluations. With `crosses_ties` it happens in each, so that a few are enough.
    """

    def __init__(
        self, seed: int, is_rough: bool = False, float32: str = FLOAT32.name, crosses_ties: bool = False
    ) -> None:
        self._crosses_ties = crosses_ties
        self._random, self._sign = np.random.default_rng(seed // 2), (-1) ** seed
        self._is_rough, self._float32 = is_rough, REDUCED_PRECISIONS.get(float32, FLOAT32)

    def on_operands(self, operator: Operator, operands: Sequence[Allowed]) -> list[Allowed]:
        """A sum's error follows its terms, not its result, so the terms are disturbed too."""
        if self._float32 is not FLOAT32:  # then any operand may have been rounded
            count = len(operands) if operator.is_pointwise else 1
        else:
            count = 0 if operator.is_pointwise or operator.accuracy == EXACT else 1
        return [each(self._disturbed, one) if n < count else one for n, one in enumerate(operands)]

    def before_quantising(self, op: str, operands: list[Allowed]) -> list[Allowed]:
        """Moves what an operator is about to round to levels by a small share of a level."""
        rounds = self._crosses_ties and has_trait(op, Trait.QUANTIZES | Trait.FINDS_SCALE)
        if not (rounds and isinstance(first := operands[0], Allowance) and first.dtype.is_float):
            return operands
        return [self.within(first, np.abs(finite_part(widened(first.value))) * _NEAR_A_TIE), *operands[1:]]

    def on_results(self, operator: Operator | None, results: Sequence[Allowed]) -> list[Allowed]:
        """`operator` is None for one that the interpreter lacks."""
        if operator and operator.accuracy == EXACT:
            return list(results)
        budget = operator.accuracy if operator and isinstance(operator.accuracy, ErrorBudget) else None
        return [each(partial(self._disturbed, budget=budget), one) for one in results]

    def within(self, tensor: Allowance, error: Array) -> Allowance:
        """Moves each element by up to its error."""
        shares = np.frombuffer(self._random.bytes(tensor.value.size), np.int8).reshape(tensor.shape) / 128
        return Allowance(narrowed(widened(tensor.value) + self._sign * shares * error, tensor.dtype))

    def _disturbed(self, tensor: Allowance, budget: ErrorBudget | None = None) -> Allowance:
        dtype = tensor.dtype
        # A coarser type is a format for quantising, whose rounding the spec fixes.
        if not dtype.is_float or dtype.precision < BFLOAT16.precision or not tensor.value.size:
            return tensor
        precision = (self._float32 if dtype is FLOAT32 else dtype).precision
        x = tensor.value.astype(np.float64 if dtype is FLOAT64 else np.float32, copy=False)
        sizes = np.abs(x)
        steps = self._steps(x, precision)
        steps *= np.maximum(sizes, budget.floor) if budget and budget.floor else sizes
        steps += x
        is_kept = self._is_exact(x, sizes, precision, budget) | ~(np.abs(steps) <= dtype.max)
        return Allowance(narrowed(np.where(is_kept, x, steps), dtype))

    def _steps(self, x: Array, precision: int) -> Array:
        """Returns a relative error for each element. They share a part, which no mean averages away."""
        roundings = max(_ROUNDINGS, 2 ** (precision / 2) * _ROUGH_MARGIN) if self._is_rough else _ROUNDINGS
        draws = np.frombuffer(self._random.bytes(x.size + 1), np.int8)
        steps = draws[1:].astype(x.dtype).reshape(x.shape)
        steps += int(draws[0]) / 4
        steps *= self._sign * roundings * 2.0**-precision / 128
        return steps

    def _is_exact(self, x: Array, sizes: Array, precision: int, budget: ErrorBudget | None) -> Array:
        """Masks, counts and extents are computed in floats too, and no runtime rounds those."""
        if x.size <= _FEW:
            is_plain = fits_precision(widened(x), precision // 2)
            return np.asarray(is_plain | _is_whole(x, sizes, precision))
        if budget and self._is_rough:  # a product with the reciprocal may miss a whole quotient
            return np.asarray((sizes == 0) | (sizes == 1))
        return _is_whole(x, sizes, precision)


def _is_whole(x: Array, sizes: Array, precision: int) -> Array:
    """From 2^(p-1) on every float is whole, so that tells nothing."""
    return np.asarray((np.rint(x) == x) & (sizes < 2.0 ** (precision - 1)))


NOISE: ContextVar[Noise | None] = ContextVar("noise", default=None)


@contextmanager
def disturbed_by(noise: Noise | None) -> Iterator[None]:
    before = NOISE.set(noise)
    try:
        yield
    finally:
        NOISE.reset(before)
