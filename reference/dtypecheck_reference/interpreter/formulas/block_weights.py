"""Multiplies by weights that are quantised in blocks, as the definition of MatMulNBits does, but sooner.

The definition works out bounds for every weight in each of its steps. Here a weight's only error, that of its
rounding, is stated at once.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...allowed import Allowance, Band, Real, Reason, Tier
from ...allowed.radii import own_error
from ...allowed.rounding import stored, widened
from ...dtypes import Array, dtype_of

MANY_WEIGHTS = 2**16  # Fewer go through the definition step by step.
_AT_ONCE = 2**17  # This many weights stay in the processor's cache.


@dataclass(frozen=True)
class BlockWeights:
    """Each array has a row for each column of the product."""

    packed: Array
    scales: Array
    zero_points: Array | None  # They are packed like the weights.
    bits: int

    @property
    def may_overflow(self) -> bool:
        largest = float(np.abs(self.scales.astype(np.float32, copy=False)).max())
        return not largest * 2**self.bits < dtype_of(self.scales).max

    def multiplied(self, a: Real) -> Real:
        """Returns `a` times the transposed weights. The last block may reach past the end of its rows."""
        depth = a.shape[-1]
        step = max(1, _AT_ONCE // depth)
        rows = (slice(start, start + step) for start in range(0, len(self.packed), step))
        first, *rest = (a @ self._weights(some, depth, a.bounded) for some in rows)
        return first.move(lambda *parts: np.concatenate(parts, -1), *rest)

    def dequantized(self) -> Allowance:
        """Returns the rows of weights. Each may be anything from its exact product to its rounded one."""
        centred, scales = self._centred(slice(None)), self.scales[:, :, None]
        rounded = stored(centred * scales.astype(np.float32, copy=False), dtype_of(scales))
        ends = [x.reshape(len(x), -1) for x in (widened(rounded), centred * widened(scales))]
        return Allowance(
            rounded.reshape(ends[0].shape), (Band(np.minimum(*ends), np.maximum(*ends)),) * len(Tier)
        )

    def _centred(self, rows: slice) -> Array:
        scales = self.scales[rows]
        centred = _unpacked(self.packed[rows], self.bits).reshape(*scales.shape, -1)
        if self.zero_points is None:
            centred -= np.float32(2 ** (self.bits - 1))
        else:
            centred -= _unpacked(self.zero_points[rows], self.bits)[:, : scales.shape[1], None]
        return centred

    def _weights(self, rows: slice, depth: int, bounded: bool) -> Real:
        centred, scales, dtype = self._centred(rows), self.scales[rows, :, None], dtype_of(self.scales)

        def as_columns(blocks: Array) -> Array:
            return blocks.reshape(len(blocks), -1)[:, :depth].T

        # For a 16-bit type the product is exact in float32, so it is rounded only once.
        rounded = stored(centred * scales.astype(np.float32, copy=False), dtype)
        weights = Real.of(Allowance(as_columns(rounded)), bounded=bounded)
        if not bounded:
            return weights
        error = np.abs(as_columns(centred * widened(scales)) - weights.value)
        radii = own_error(error, np.abs(weights.value), dtype).joined(weights.radii)
        return replace(weights, radii=radii, hazard=Reason.SKIPPED_ROUNDING)


def _unpacked(packed: Array, bits: int) -> Array:
    """Returns each row's values in float32, the low bits of a byte first."""
    # Each value moves to a byte of its own, in an integer that has as many bytes.
    words = packed.astype(f"<u{8 // bits}")
    spread = words & (2**bits - 1)
    for place in range(1, 8 // bits):
        spread |= ((words >> place * bits) & (2**bits - 1)) << 8 * place
    return spread.view(np.uint8).astype(np.float32)
