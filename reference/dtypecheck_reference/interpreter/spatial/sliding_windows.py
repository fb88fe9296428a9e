"""Lays out the sliding windows of convolution and pooling."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...dtypes import Array, at
from ...errors import InvalidInput, InvalidModel
from ...limits import checked_shape


@dataclass(frozen=True)
class WindowAxis:
    """Describes how windows cover one spatial axis."""

    extent: int
    kernel: int
    stride: int
    dilation: int
    before: int
    after: int
    count: int
    dropped: bool = False  # a further window would have started in the right padding

    @property
    def starts(self) -> Array:
        """Returns where each window starts, counted from the input's first element."""
        return np.arange(self.count, dtype=np.int64) * self.stride - self.before

    def covered(self, with_padding: bool = False) -> Array:
        """Counts how many of each window's taps lie in the input."""
        low, high = (-self.before, self.extent + self.after) if with_padding else (0, self.extent)
        skipped, reached = (
            np.clip(-((self.starts - end) // self.dilation), 0, self.kernel) for end in (low, high)
        )
        return np.asarray(reached - skipped)

    @property
    def overhang(self) -> int:
        """Returns how far the last window reaches past the input, and with `ceil_mode` past the padding."""
        reach = (self.count - 1) * self.stride + (self.kernel - 1) * self.dilation + 1
        return max(reach - self.before - self.extent, 0)


@dataclass(frozen=True)
class SlidingWindows:
    axes: tuple[WindowAxis, ...]

    @staticmethod
    def over(
        extents: Sequence[int],
        kernel_shape: Sequence[int],
        *,
        strides: Sequence[int] | None = None,
        dilations: Sequence[int] | None = None,
        pads: Sequence[int] | None = None,
        auto_pad: str = "NOTSET",
        ceil_mode: int = 0,
    ) -> SlidingWindows:
        rank = len(extents)
        pads = pads or (0,) * 2 * rank
        rows = zip(
            extents,
            kernel_shape,
            strides or (1,) * rank,
            dilations or (1,) * rank,
            pads[:rank],
            pads[rank:],
            strict=True,
        )
        return SlidingWindows(tuple(_axis(auto_pad, bool(ceil_mode), *row) for row in rows))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis.count for axis in self.axes)

    @property
    def size(self) -> int:
        return math.prod(axis.kernel for axis in self.axes)

    def with_dropped(self) -> SlidingWindows:
        return SlidingWindows(
            tuple(replace(axis, count=axis.count + axis.dropped, dropped=False) for axis in self.axes)
        )

    def covered(self, with_padding: bool = False) -> Array:
        counts = (axis.covered(with_padding) for axis in self.axes)
        return functools.reduce(np.multiply.outer, counts, np.ones((), np.int64))

    def taps(self, x: Array, fill: object = 0) -> Iterator[tuple[tuple[int, ...], Array]]:
        """Yields each position in the kernel, in row-major order, with what every window sees there."""
        padded, image = self.padded_buffer(x.shape[: x.ndim - len(self.axes)], x.dtype, fill)
        image[...] = x
        return self.views(padded)

    def padded_buffer(
        self, leading: Sequence[int], dtype: np.dtype[Any], fill: object = 0
    ) -> tuple[Array, Array]:
        """Returns an array that holds every window, and the view of it that is not padding."""
        shape = checked_shape([*leading, *(axis.before + axis.extent + axis.overhang for axis in self.axes)])
        checked_shape([*leading, *self.shape])
        checked_shape([axis.kernel for axis in self.axes])
        padded = np.full(shape, fill, dtype)
        return padded, padded[at(..., *(slice(axis.before, axis.before + axis.extent) for axis in self.axes))]

    def views(self, padded: Array) -> Iterator[tuple[tuple[int, ...], Array]]:
        """Yields the `taps` of a padded buffer as views, so that writing to them fills the buffer."""
        for offsets in itertools.product(*(range(axis.kernel) for axis in self.axes)):
            starts = (offset * axis.dilation for offset, axis in zip(offsets, self.axes, strict=True))
            picks = (
                slice(start, start + axis.count * axis.stride, axis.stride)
                for start, axis in zip(starts, self.axes, strict=True)
            )
            yield offsets, padded[at(..., *picks)]

    def summed(self, x: Array) -> Array:
        return functools.reduce(np.add, (tap for _, tap in self.taps(x)))

    def stacked(self, x: Array, fill: object = 0) -> Array:
        """Stacks the taps along a new first axis."""
        return np.stack([tap for _, tap in self.taps(x, fill)])


def _axis(
    auto_pad: str, ceil: bool, extent: int, kernel: int, stride: int, dilation: int, before: int, after: int
) -> WindowAxis:
    if min(kernel, stride, dilation) < 1 or min(before, after) < 0:
        raise InvalidModel("Kernel sizes, strides and dilations must be positive, and pads not negative.")
    span = (kernel - 1) * dilation + 1
    if auto_pad in ("SAME_UPPER", "SAME_LOWER"):
        count = -(-extent // stride)
        total = max((count - 1) * stride + span - extent, 0)
        before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
        return WindowAxis(extent, kernel, stride, dilation, before, total - before, count)
    if auto_pad == "VALID":
        before, after, ceil = 0, 0, False  # the spec's two formulas for VALID give the same count
    elif auto_pad not in ("NOTSET", ""):
        raise InvalidModel(f"There is no auto_pad {auto_pad!r}.")
    room = extent + before + after - span
    count = (-(-room // stride) if ceil else room // stride) + 1
    dropped = ceil and (count - 1) * stride >= extent + before
    count -= dropped
    if count < 0:
        raise InvalidInput(f"A window of {span} does not fit an extent of {extent}.")
    return WindowAxis(extent, kernel, stride, dilation, before, after, count, dropped)
