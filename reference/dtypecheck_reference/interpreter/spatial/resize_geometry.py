"""Works out the extents of Resize's output, and where each of its elements lies in the input."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from ...dtypes import FLOAT32, Array, DType
from ...errors import InvalidInput, InvalidModel
from .interpolation_weights import Positions
from .sampling import MAX_POSITION

CROPPING = "tf_crop_and_resize"
_ROUNDINGS = 6  # on the way to a position
_LONGEST_EXACT_AXIS = 2**20


@dataclass(frozen=True)
class ResizedAxis:
    """Describes how one axis is resized."""

    extent: int
    size: int
    scale: float
    width: float  # the size before it is made whole
    start: float = 0.0
    end: float = 1.0
    is_centred: bool = False  # align_corners takes a lone output from the middle, not from the start
    aligns_width: bool = False  # align_corners puts the last corner at the end of `width`, not of `size`
    dtype: DType = FLOAT32  # in which positions may be computed: that of `scales`, or of a narrower `roi`
    other_size: int | None = None  # where rounding decides it
    window: range | None = None  # the outputs that are asked for, if not all

    @property
    def outputs(self) -> range:
        return range(self.size) if self.window is None else self.window

    @property
    def is_rounded(self) -> bool:
        """Tells whether the output's length was not whole, by more than float32 can account for."""
        return self.size > 0 and abs(self.size - self.width) > self.width * 2.0**-FLOAT32.precision

    def is_identity(self, mode: str) -> bool:
        unmoved = (self.size, self.scale, self.start, self.end) == (self.extent, 1, 0, 1)
        return unmoved and mode != "tf_half_pixel_for_nn"

    def positions(self, mode: str) -> Positions:
        value, magnitude = self._transformed(mode, self.scale)
        exact = (
            math.frexp(self.scale)[0] == 0.5
            and max(self.size, self.extent) <= _LONGEST_EXACT_AXIS
            and mode not in ("align_corners", CROPPING)
            and (mode != "half_pixel_symmetric" or self.size == self.width)
        )
        position_error = magnitude * (0.0 if exact else _ROUNDINGS * 2.0**-self.dtype.precision)
        return Positions(np.clip(value, -MAX_POSITION, MAX_POSITION), position_error)

    def by_lengths(self) -> ResizedAxis:
        """The text defines the scale as the ratio of the two lengths; ONNX's tests keep the one given."""
        return replace(self, scale=self.size / self.extent, width=self.size) if self.is_rounded else self

    def roundings(self) -> list[ResizedAxis]:
        return [self] if self.other_size is None else [self, replace(self, size=self.other_size)]

    def _transformed(self, mode: str, scale: float) -> tuple[Array, Array]:
        """Returns the positions, and the magnitude of what is rounded on the way to each."""
        x, last = np.arange(self.outputs.start, self.outputs.stop, dtype=np.float64), self.extent - 1
        centres = (x + 0.5) / scale
        match mode:
            case "align_corners" if self.size <= 1 and self.is_centred:
                return x + last / 2, x
            case "pytorch_half_pixel" | "align_corners" if self.size <= 1:
                return x, x
            case "half_pixel" | "pytorch_half_pixel":
                return centres - 0.5, centres
            case "half_pixel_symmetric":
                offset = self.extent / 2 * (1 - self.size / (self.width or 1))
                return offset + centres - 0.5, centres + self.extent / 2
            case "tf_half_pixel_for_nn":
                return centres, centres
            case "asymmetric":
                return x / scale, x / scale
            case "align_corners":
                position = x * last / ((self.width if self.aligns_width else self.size) - 1)
                return position, position
            case "tf_crop_and_resize" if self.size <= 1:
                middle = x + 0.5 * (self.start + self.end) * last
                return middle, np.abs(middle)
            case "tf_crop_and_resize":
                step = x * (self.end - self.start) * last / (self.size - 1)
                return self.start * last + step, abs(self.start * last) + np.abs(step)
        raise InvalidModel(f"There is no coordinate_transformation_mode {mode!r}.")


def by_scale(extent: int, scale: float, share: float = 1.0) -> ResizedAxis:
    """`share` is the part that `roi` takes, which the text counts and shape inference does not."""
    width = extent * share * scale
    if not (0 < scale < math.inf and 0 <= width < MAX_POSITION):
        raise InvalidInput(f"An axis of {extent} cannot be scaled by {scale}.")
    size, exact = math.floor(np.float32(width)), math.floor(width)
    return ResizedAxis(extent, size, scale, width, other_size=None if size == exact else exact)


def by_sizes(extents: Sequence[int], sizes: Sequence[int], policy: str) -> list[ResizedAxis]:
    if any(size < 0 or (size and not extent) for extent, size in zip(extents, sizes, strict=True)):
        raise InvalidInput(f"The extents {list(extents)} cannot be resized to {list(sizes)}.")
    ratios = [
        Fraction(size, extent) if extent else Fraction(1) for extent, size in zip(extents, sizes, strict=True)
    ]
    if policy in ("not_larger", "not_smaller"):
        ratios = [(min if policy == "not_larger" else max)(ratios)] * len(ratios)
    elif policy != "stretch":
        raise InvalidModel(f"There is no keep_aspect_ratio_policy {policy!r}.")

    def stretch(extent: int, ratio: Fraction) -> ResizedAxis:
        width = extent * ratio
        rounded_tie = width.denominator == 2 and ratio.denominator.bit_count() > 1
        size, other = math.floor(width + Fraction(1, 2)), math.floor(width) if rounded_tie else None
        return ResizedAxis(extent, size, float(ratio) or 1.0, float(width), other_size=other)

    return list(map(stretch, extents, ratios))
