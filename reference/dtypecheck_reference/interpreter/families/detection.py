"""Regions of interest, and the choice among overlapping boxes."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...allowed import Allowance, Real, Reason, Tier
from ...allowed.rounding import widened
from ...dtypes import FLOAT32, Array, DType
from ...errors import InvalidInput, InvalidModel
from ...limits import checked_shape
from ..openings import open_shape
from ..operators import operator
from ..ordering import selected
from ..sampling import ACCURACY, LINEAR, Positions, edge_outside, is_short, narrowest, sampled, uncertainty
from .pooling import largest_over

_ROUNDINGS = 6  # on the way to a sample's position
_IOU_ROUNDINGS = 16


def _check_regions(shape: tuple[int, ...], rois: Array, images: Array) -> None:
    if len(shape) != 4 or 0 in shape[2:] or rois.shape != (*images.shape, 4) or images.ndim != 1:
        raise InvalidInput(f"These regions do not fit an input of shape {list(shape)}.")
    if not (np.isfinite(rois).all() and ((images >= 0) & (images < shape[0])).all()):
        raise InvalidInput("A region is not finite, or names an image that is not in the batch.")


@operator(
    "RoiAlign",
    f"the mean or maximum of samples that are each {ACCURACY}",
    unspecified="a sample outside the image; an empty region, or without the pixel shift one narrower than a "
    "pixel; a number of samples that rounding decides; "
    "whether max interpolates, which ONNX's own test does not",
)
def roi_align(
    x: Real,
    rois: Real,
    batch_indices: Array,
    *,
    mode: str,
    output_height: int,
    output_width: int,
    sampling_ratio: int,
    spatial_scale: float,
    coordinate_transformation_mode: str = "output_half_pixel",
) -> Allowance:
    if mode not in ("avg", "max") or coordinate_transformation_mode not in (
        "half_pixel",
        "output_half_pixel",
    ):
        raise InvalidModel(f"There is no mode {mode!r} with {coordinate_transformation_mode!r}.")
    corners, bins = rois.value * spatial_scale, (output_height, output_width)
    _check_regions(x.shape, corners, batch_indices)
    shape = checked_shape((len(corners), x.shape[1], *bins))
    if 0 in shape:
        return Allowance(np.empty(shape, x.dtype.numpy))
    shifted, slips = coordinate_transformation_mode == "half_pixel", uncertainty(rois) * abs(spatial_scale)
    # The scale is a float32, so its product with a coordinate may be rounded to one.
    dtype = x.dtype if math.frexp(spatial_scale)[0] == 0.5 else narrowest(x.dtype, FLOAT32)
    regions = []
    for image, corner, slip in zip(batch_indices, corners, slips, strict=True):
        (rows, row_doubts), (columns, column_doubts) = (
            _bin_samples(
                corner[1 - axis :: 2], slip.max(), x.shape[2 + axis], count, sampling_ratio, shifted, dtype
            )
            for axis, count in enumerate(bins)
        )
        checked_shape([*rows.value.shape, *columns.value.shape])
        pairs = (np.broadcast_arrays(a[:, :, None, None], b) for a, b in zip(rows, columns, strict=True))
        positions = [Positions(*axis) for axis in zip(*pairs, strict=True)]
        samples = sampled(x, image, positions, LINEAR, edge_outside)
        inside = [
            np.abs(p.value - (n - 1) / 2) <= (n + 1) / 2 for p, n in zip(positions, x.shape[2:], strict=True)
        ]
        if not np.all(inside):  # further than a pixel out, the convention is zero
            kept = np.all(inside, 0)[..., None]
            samples = replace(samples, value=np.where(kept, samples.value, 0.0))
        pooled = _mean(samples) if mode == "avg" else samples.move(lambda part: part.max((1, 3)))
        for doubts in (row_doubts[:, None, None], column_doubts[:, None]):
            for code in np.unique(doubts[doubts > 0]).tolist():
                pooled = pooled.unspecified(doubts == code, Reason(code))
        regions.append(pooled)
    y = regions[0].move(lambda *parts: np.stack(parts).transpose(0, 3, 1, 2), *regions[1:]).allowance()
    if rois.reason is not None:
        y = y.inheriting(rois.reason.max(1).reshape(-1, 1, 1, 1))
    if (
        mode == "max" and x.bounded
    ):  # ONNX's test takes the largest of the weighted pixels, without adding them
        for extreme in (np.fmin, np.fmax):
            end = extreme.reduce(x.value, (2, 3), keepdims=True, initial=0.0)[batch_indices]
            y = y.also(end, Tier.UNSPECIFIED, hazard=Reason.CONTRADICTION)
    return y


def _mean(samples: Real) -> Real:
    """A runtime may add up every weighted pixel at once."""
    count = samples.count((1, 3))
    return samples.linear(lambda part: part.sum((1, 3)), 4 * count) / count


def _bin_samples(
    ends: Array, slip: float, extent: int, bins: int, ratio: int, shifted: bool, dtype: DType
) -> tuple[Positions, Array]:
    """Along one axis: the positions by bin and sample, and each bin's reason code."""
    start, length, reach = ends[0] - 0.5 * shifted, ends[1] - ends[0], np.abs(ends).max() + 1
    degenerate = length <= 0 if shifted else length < 1
    length = length if shifted else max(length, 1.0)
    count = ratio if ratio > 0 else max(math.ceil(length / bins), 1)
    steps = np.arange(math.prod(checked_shape((bins, count))), dtype=np.float64).reshape(bins, count)
    value = start + (steps + 0.5) * (length / bins / count)
    error = _ROUNDINGS * 2.0**-dtype.precision * reach + 3 * slip
    exact_length = slip == 0 and is_short(ends, reach, dtype).all()
    unsure = (
        ratio <= 0
        and not exact_length
        and math.ceil((length - error) / bins) != math.ceil((length + error) / bins)
    )
    outside = (np.abs(value - (extent - 1) / 2) > extent / 2).any(1)
    codes = np.where(outside | degenerate, Reason.NOT_STATED, Reason.ILL_CONDITIONED * unsure)
    return Positions(np.clip(value, -2, extent + 1), np.full(value.shape, error)), codes


@operator(
    "MaxRoiPool",
    "exact; a region includes both of its corners",
    unspecified="NaN; the sign of a zero; a region that is not whole pixels inside the image, "
    "or that the bins do not divide evenly",
)
def max_roi_pool(
    x: Allowance, rois: Array, *, pooled_shape: Sequence[int], spatial_scale: float
) -> Allowance:
    if rois.ndim != 2 or rois.shape[1] != 5 or len(pooled_shape) != 2:
        raise InvalidInput(f"Regions of shape {list(rois.shape)} cannot be pooled to {list(pooled_shape)}.")
    images, corners = widened(rois)[:, 0], widened(rois)[:, 1:] * spatial_scale
    _check_regions(x.shape, corners, images)
    shape = checked_shape((len(rois), x.shape[1], *pooled_shape))
    pixels = np.clip(np.trunc(corners + np.copysign(0.5, corners)), -(2**31), 2**31).astype(np.int64)
    starts, lengths = pixels[:, 1::-1], np.maximum(pixels[:, :1:-1] - pixels[:, 1::-1] + 1, 1)

    def bins(start: int, length: int, count: int) -> list[slice]:
        ends = ((start + i * length // count, start - (-(i + 1) * length // count)) for i in range(count))
        return [slice(max(low, 0), max(high, 0)) for low, high in ends]

    def largest(values: Array) -> Array:
        result = np.zeros(shape, values.dtype)
        for region, image in enumerate(images):
            rows, columns = map(bins, starts[region].tolist(), lengths[region].tolist(), pooled_shape)
            for (i, row), (j, column) in itertools.product(enumerate(rows), enumerate(columns)):
                if (seen := values[int(image), :, row, column]).size:
                    result[region, :, i, j] = largest_over(seen, (1, 2))[:, 0, 0]
        return result

    inside = (starts >= 0) & (starts + lengths <= x.shape[2:]) & (starts <= pixels[:, :1:-1])
    even = lengths % np.maximum(pooled_shape, 1) == 0
    plain = (pixels == corners).all(1) & (inside & even).all(1) & (images % 1 == 0)
    return selected(largest, x, reasons=largest).unspecified(~plain.reshape(-1, 1, 1, 1), Reason.NOT_STATED)


@operator(
    "NonMaxSuppression",
    unspecified="NaN; boxes of equal score; two boxes without area; "
    "an overlap that only rounding tells from the threshold",
)
def non_max_suppression(
    boxes: Array,
    scores: Array,
    max_output_boxes_per_class: Array | None = None,
    iou_threshold: Array | None = None,
    score_threshold: Array | None = None,
    *,
    center_point_box: int,
) -> Allowance:
    if scores.ndim != 3 or boxes.shape != (scores.shape[0], scores.shape[2], 4):
        raise InvalidInput(
            f"Boxes of shape {list(boxes.shape)} do not fit scores of shape {list(scores.shape)}."
        )
    most, threshold, least = (
        default if given is None or not given.size else given.item()
        for given, default in (
            (max_output_boxes_per_class, 0),
            (iou_threshold, 0.0),
            (score_threshold, -math.inf),
        )
    )
    first, second = widened(boxes)[..., :2], widened(boxes)[..., 2:]
    ends = (first - second / 2, first + second / 2) if center_point_box else (first, second)
    lows, highs = np.minimum(*ends), np.maximum(*ends)
    rows = []
    doubts = [
        Reason.NAN_ORDER * bool(np.isnan(scores).any()),
        Reason.OUTSIDE_DOMAIN * (not 0 <= threshold <= 1),
    ]
    doubts.append(Reason.NOT_STATED * bool(center_point_box and (second < 0).any()))
    for image, kind in np.ndindex(*scores.shape[:2]):
        own = scores[image, kind]
        waiting = np.argsort(-own, kind="stable")
        waiting = waiting[own[waiting] >= least]
        for taken in range(int(most)):
            if not len(waiting):
                break
            best, waiting = waiting[0], waiting[1:]
            rows.append((image, kind, best))
            doubts.append(Reason.TIE * bool((own[waiting[:1]] == own[best]).any()))
            if taken + 1 < most:
                overlaps, doubt = _overlapping(lows[image], highs[image], best, waiting, threshold)
                waiting = waiting[~overlaps]
                doubts.append(doubt)
    return open_shape(Allowance(np.array(rows, np.int64).reshape(-1, 3)), Reason(max(doubts)))


def _overlapping(
    lows: Array, highs: Array, box: int, others: Array, threshold: float
) -> tuple[Array, Reason]:
    """Which of the others the box suppresses, and why that may be in doubt."""
    low, high = lows[others], highs[others]
    own_sides, sides = highs[box] - lows[box], high - low
    gaps = np.minimum(high, highs[box]) - np.maximum(low, lows[box])
    shared = np.maximum(gaps, 0.0).prod(1)
    union = own_sides.prod() + sides.prod(1) - shared
    ratio = shared / union
    # A corner that is computed from a centre is rounded at the scale of its coordinates.
    reach = np.maximum(np.abs([low, high]).max((0, 2)), np.abs([lows[box], highs[box]]).max())
    slip = _IOU_ROUNDINGS * 2.0**-FLOAT32.precision * reach
    close = (np.abs(ratio - threshold) <= slip * (own_sides.sum() + sides.sum(1)) / union) & (
        gaps.min(1) >= -slip
    )
    corners = np.concatenate([low, high, np.broadcast_to([*lows[box], *highs[box]], (len(low), 4))], 1)
    exact = is_short(corners, 64 * reach[:, None] ** 2, FLOAT32).all(1) & (ratio == threshold)
    doubts = {
        Reason.TIE: close & ~exact,
        Reason.INTERMEDIATE_OVERFLOW: ~(union + shared <= FLOAT32.max),
        Reason.DIVISION_BY_ZERO: union < FLOAT32.smallest_normal,
    }
    doubt = max((reason for reason, where in doubts.items() if where.any()), default=Reason.NONE)
    return ratio.astype(np.float32) > threshold, doubt
