"""Works out the sliding windows of convolution and pooling."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from ...errors import InvalidInput
from ...limits import MAX_ELEMENTS
from ..ir import Tensor


class AxisWindow(NamedTuple):
    """Describes the window along one spatial axis."""

    taps: int
    stride: int
    dilation: int
    before: int  # padding
    after: int
    outputs: int

    def source(self, output: Tensor, tap: Tensor) -> Tensor:
        """Returns the input position that a tap reads. It is out of range in the padding."""
        return output * self.stride - self.before + tap * self.dilation

    def reader(self, source: Tensor, tap: Tensor) -> Tensor:
        """Returns the output whose tap reads that input position. It is out of range if there is none."""
        distance = source + self.before - tap * self.dilation
        output = distance / self.stride
        return (output * self.stride == distance).select(output, -1)


def windows(
    extents: Sequence[int],
    kernel_shape: Sequence[int],
    *,
    auto_pad: str = "NOTSET",
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
    dilations: Sequence[int] = (),
    ceil_mode: int = 0,
) -> list[AxisWindow]:
    rank = len(extents)
    pads, strides, dilations = pads or [0] * 2 * rank, strides or [1] * rank, dilations or [1] * rank
    if {len(kernel_shape), len(strides), len(dilations), len(pads) / 2} != {rank}:
        raise InvalidInput(f"The window's attributes do not fit {rank} spatial axes.")
    if min((*kernel_shape, *strides, *dilations), default=1) < 1 or min(pads, default=0) < 0:
        raise InvalidInput(
            "A window's extents, strides and dilations must be positive, and its pads not negative."
        )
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
        result.append(AxisWindow(taps, stride, dilations[axis], before, after, count))
    return result


def transposed_windows(
    counts: Sequence[int],
    kernel_shape: Sequence[int],
    *,
    auto_pad: str,
    output_padding: Sequence[int] = (),
    output_shape: Sequence[int] = (),
    **geometry: Any,
) -> tuple[list[AxisWindow], list[int]]:
    """Returns ConvTranspose's windows, one for each input element, and the extents of their image."""
    rank = len(counts)
    if {len(output_padding), len(output_shape)} - {0, rank}:
        raise InvalidInput(f"The output_padding or output_shape does not fit {rank} spatial axes.")
    result, extents = [], []
    for axis, window in enumerate(
        windows([MAX_ELEMENTS] * rank, kernel_shape, auto_pad=auto_pad, **geometry)
    ):
        count, before = counts[axis], window.before
        reach = (count - 1) * window.stride + (window.taps - 1) * window.dilation + 1
        reach += output_padding[axis] if output_padding else 0
        extent = reach - before - window.after
        if output_shape or auto_pad.startswith("SAME"):
            extent = output_shape[axis] if output_shape else count * window.stride
            before = max(reach - extent + (auto_pad != "SAME_UPPER"), 0) // 2
        result.append(window._replace(before=before, outputs=count))
        extents.append(extent)
    return result, extents


def sources(axes: Sequence[AxisWindow], outputs: Sequence[Tensor], taps: Sequence[Tensor]) -> list[Tensor]:
    return [axis.source(output, tap) for axis, output, tap in zip(axes, outputs, taps, strict=True)]


def _padding(auto_pad: str, extent: int, span: int, stride: int) -> tuple[int, int] | None:
    needed = max((-(-extent // stride) - 1) * stride + span - extent, 0)
    less, more = needed // 2, needed - needed // 2
    choices = {"NOTSET": None, "VALID": (0, 0), "SAME_UPPER": (less, more), "SAME_LOWER": (more, less)}
    if auto_pad not in choices:
        raise InvalidInput(f"The auto_pad {auto_pad!r} is not one of {', '.join(choices)}.")
    return choices[auto_pad]
