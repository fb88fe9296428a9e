"""The sliding windows of convolution and pooling."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..errors import InvalidInput
from .ir import Tensor


class Window(NamedTuple):
    """Along one spatial axis."""

    taps: int
    stride: int
    dilation: int
    before: int  # padding
    after: int
    outputs: int

    def source(self, output: Tensor, tap: Tensor) -> Tensor:
        """The input position that a tap reads. It is out of range in the padding."""
        return output * self.stride - self.before + tap * self.dilation


def windows(
    extents: Sequence[int],
    kernel_shape: Sequence[int],
    *,
    auto_pad: str = "NOTSET",
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
    dilations: Sequence[int] = (),
    ceil_mode: int = 0,
) -> list[Window]:
    rank = len(extents)
    pads, strides, dilations = pads or [0] * 2 * rank, strides or [1] * rank, dilations or [1] * rank
    if {len(kernel_shape), len(strides), len(dilations), len(pads) / 2} != {rank}:
        raise InvalidInput(f"The window's attributes do not fit {rank} spatial axes.")
    if min((*kernel_shape, *strides, *dilations), default=1) < 1:
        raise InvalidInput("A window's extents, strides and dilations must be positive.")
    result = []
    for axis, (extent, taps, stride) in enumerate(zip(extents, kernel_shape, strides, strict=True)):
        span = (taps - 1) * dilations[axis] + 1
        before, after = _padding(auto_pad, extent, span, stride) or (pads[axis], pads[rank + axis])
        room = extent + before + after - span
        count = room // stride + 1
        if ceil_mode and auto_pad == "NOTSET":
            count = -(-room // stride) + 1
            count -= (count - 1) * stride >= extent + before  # it would start in the padding
        if count < 0:
            raise InvalidInput(f"A window of {span} does not fit an axis of {extent + before + after}.")
        result.append(Window(taps, stride, dilations[axis], before, after, count))
    return result


def sources(axes: Sequence[Window], outputs: Sequence[Tensor], taps: Sequence[Tensor]) -> list[Tensor]:
    return [axis.source(output, tap) for axis, output, tap in zip(axes, outputs, taps, strict=True)]


def _padding(auto_pad: str, extent: int, span: int, stride: int) -> tuple[int, int] | None:
    needed = max((-(-extent // stride) - 1) * stride + span - extent, 0)
    less, more = needed // 2, needed - needed // 2
    choices = {"NOTSET": None, "VALID": (0, 0), "SAME_UPPER": (less, more), "SAME_LOWER": (more, less)}
    if auto_pad not in choices:
        raise InvalidInput(f"The auto_pad {auto_pad!r} is not one of {', '.join(choices)}.")
    return choices[auto_pad]
