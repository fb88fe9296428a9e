"""Lists the choices of a sliding window, and works out the geometry that follows from them."""

from __future__ import annotations

from typing import Any, NamedTuple

from .layouts import Shape

PADDINGS = (None, "even", "before", "after", "uneven")
AUTO_PADS = ("SAME_UPPER", "SAME_LOWER", "VALID")
FITS = ("roomy", "ragged", "once")
WINDOW: dict[str, Any] = {
    "rank": (2, 1, 3),
    "kernel": ("mixed", 1, 2, 3),
    "strides": (None, 2, 3, "mixed"),
    "dilations": (None, 2, "mixed"),
    "pads": (*PADDINGS, *AUTO_PADS),
    "fit": FITS,
}
WINDOW_FIRST_RULES = (lambda kernel: kernel == "mixed", lambda fit: fit == "ragged")
# Each has the channels of the input, those of the output, and the number of groups.
GROUPINGS = {
    "one": (2, 3, None),
    "single": (1, 1, None),
    "two": (4, 6, 2),
    "depthwise": (3, 3, 3),
    "multiplier": (2, 4, 2),
    "reducing": (4, 2, 2),
}


class Window(NamedTuple):
    image: Shape
    kernel: Shape
    counts: Shape  # of the windows along each axis, without ceil_mode
    attributes: dict[str, Any]


def window(
    rank: int,
    kernel: int | str,
    strides: int | str | None,
    dilations: int | str | None,
    pads: str | None,
    fit: str,
) -> Window:
    """The image is as large as `fit` needs.

    - `roomy`: the last window ends with the padding. `ragged`: an element is left over.
    - `once`: there is one window, so with padding it is wider than the input.
    - `never`: the last axis is one element short of a window, padding included.
    """
    kernels = _per_axis(kernel, (2, 2, 3), rank)
    steps, gaps = _per_axis(strides, (3, 1, 2), rank), _per_axis(dilations, (1, 3, 2), rank)
    image, counts, margins = [], [], []
    for axis, (taps, step, gap) in enumerate(zip(kernels, steps, gaps, strict=True)):
        span, margin = (taps - 1) * gap + 1, _margin(pads, taps, axis)
        room = {"once": 0, "never": -1 if axis == rank - 1 else step}.get(
            fit, step * (1 + (axis == rank - 1))
        )
        extent = max(span - sum(margin) + room + (fit == "ragged"), 1)
        if pads in ("SAME_UPPER", "SAME_LOWER"):
            extent = max(extent - (fit == "once"), 1)
            # The spec does not say what a negative padding does at the start of an axis.
            while (extent - 1) % step + 1 - span > (pads == "SAME_UPPER"):
                extent -= 1
            counts.append(-(-extent // step))
        else:
            counts.append((extent + sum(margin) - span) // step + 1)
        image.append(extent)
        margins.append(margin)
    attributes = {
        "strides": strides and steps,
        "dilations": dilations and gaps,
        "auto_pad": pads if pads in AUTO_PADS else None,
        "pads": [m[side] for side in (0, 1) for m in margins] if pads and pads not in AUTO_PADS else None,
    }
    return Window(tuple(image), kernels, tuple(counts), attributes)


def _per_axis(value: int | str | None, mixed: Shape, rank: int) -> Shape:
    return mixed[-rank:] if isinstance(value, str) else (value or 1,) * rank


def _margin(pads: str | None, taps: int, axis: int) -> tuple[int, int]:
    """Returns the padding before and after an axis. Only a `wide` one holds a whole window."""
    most = taps - 1
    return {
        "even": (taps // 2, taps // 2),
        "before": (most, 0),
        "after": (0, most),
        "uneven": (most, most // 2) if axis % 2 else (most // 2, most),
        "wide": (taps, taps + 1),
    }.get(pads or "", (0, 0))
