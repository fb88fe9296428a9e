"""Implements pooling over regions of interest, and the choice among overlapping boxes."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

from ...allowed import Allowance, Real, Reason
from ...allowed.rounding import widened
from ...dtypes import FLOAT32, Array
from ...errors import InvalidInput, InvalidModel
from ...limits import checked_shape
from ...traits import Trait
from ..combinators.branches import where
from ..combinators.readings import or_if_different, or_no_maximum
from ..evaluation import Scope
from ..operators import Family
from ..ordering.extrema import selected
from ..spatial.box_suppression import BoxSuppression
from ..spatial.interpolation_weights import LINEAR, Positions, Taps, largest
from ..spatial.region_bins import BinSamples, bin_samples, pixel_bins
from ..spatial.sampling import ACCURACY, edge_outside, narrowest, sampled, uncertainty, zeros_outside
from .pooling import largest_over

family = Family("detection")


def _check_regions(shape: tuple[int, ...], rois: Array, images: Array) -> None:
    if len(shape) != 4 or 0 in shape[2:] or rois.shape != (*images.shape, 4) or images.ndim != 1:
        raise InvalidInput(f"These regions do not fit an input of shape {list(shape)}.")
    if not (np.isfinite(rois).all() and ((images >= 0) & (images < shape[0])).all()):
        raise InvalidInput("A region is not finite, or names an image that is not in the batch.")


@family.operator(
    "RoiAlign",
    f"the mean of samples that are each {ACCURACY}; or the largest of those sums' terms",
    unspecified="whether a sample outside the image is clamped, blended with 0 or 0; "
    "whether a region narrower than a pixel is widened, and whether an empty one gives 0; "
    "a number of samples that rounding decides; "
    "whether max first adds up each sample, as the text says and ONNX's test does not",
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
    for image, corner, position_error in zip(batch_indices, corners, slips, strict=True):
        rows, columns = (
            bin_samples(
                corner[1 - axis :: 2],
                position_error.max(),
                x.shape[2 + axis],
                count,
                sampling_ratio,
                shifted,
                dtype,
            )
            for axis, count in enumerate(bins)
        )
        usual, *others = itertools.islice(itertools.product(rows, columns), None if x.bounded else 1)
        pooled = _aligned(x, image, usual, mode)
        for axes in others:
            pooled = pooled.or_else(_aligned(x, image, axes, mode), max(axis.reason for axis in axes))
        if rows[0].may_be_empty or columns[0].may_be_empty:
            pooled = pooled.or_else(0.0, Reason.EMPTY_REDUCTION).or_non_finite(Reason.EMPTY_REDUCTION)
        regions.append(pooled)
    y = regions[0].move(lambda *parts: np.stack(parts).transpose(0, 3, 1, 2), *regions[1:]).allowance()
    return y.inheriting(None if rois.reason is None else rois.reason.max(1).reshape(-1, 1, 1, 1))


def _aligned(x: Real, image: Array, axes: Sequence[BinSamples], mode: str) -> Real:
    """Pools one region. The result is ordered by row, column and channel."""
    rows, columns = (axis.positions for axis in axes)
    checked_shape([*rows.value.shape, *columns.value.shape, x.shape[1]])
    pairs = (np.broadcast_arrays(a[:, :, None, None], b) for a, b in zip(rows, columns, strict=True))
    positions = [Positions(*axis) for axis in zip(*pairs, strict=True)]
    beyond = np.max(
        [np.abs(p.value - (n - 1) / 2) - (n - 1) / 2 for p, n in zip(positions, x.shape[2:], strict=True)], 0
    )[..., None]
    outside = beyond > 0.5  # ONNX's test clamps a sample that is still on an outer pixel

    def pooled(mix: Callable[[Taps, Real], Real]) -> Real:
        def clamped_within(reach: float) -> Real:
            return pool(samples.move(lambda part: np.where(beyond <= reach, part, np.zeros((), part.dtype))))

        samples = sampled(x, image, positions, LINEAR, edge_outside, mix)
        y = clamped_within(1.0)
        if x.bounded and outside.any():
            blended = where(outside, sampled(x, image, positions, LINEAR, zeros_outside, mix), samples)
            for other in (pool(samples), clamped_within(0.5), pool(blended)):
                y = y.or_else(other, Reason.NOT_STATED, outside.any((1, 3)))
        return y

    def pool(samples: Real) -> Real:
        return _mean(samples) if mode == "avg" else largest(samples, (1, 3))

    if mode == "avg":
        return pooled(Taps.mix)
    y = pooled(Taps.largest_term)  # as in ONNX's test; by the text, each sample is interpolated
    return y.or_else(pooled(Taps.mix), Reason.CONTRADICTION) if x.bounded else y


def _mean(samples: Real) -> Real:
    """A runtime may add up every weighted pixel at once."""
    count = samples.count((1, 3))
    return samples.linear(lambda part: part.sum((1, 3)), 4 * count) / count


@family.operator(
    "MaxRoiPool",
    "exact; a region includes both of its corners",
    unspecified="NaN; the sign of a zero; how corners and the edges of bins are rounded to pixels; "
    "whether a region is cut to the image before it is divided; a bin without pixels",
)
def max_roi_pool(
    x: Allowance, rois: Array, *, pooled_shape: Sequence[int], spatial_scale: float, scope: Scope
) -> Allowance:
    if rois.ndim != 2 or rois.shape[1] != 5 or len(pooled_shape) != 2:
        raise InvalidInput(f"Regions of shape {list(rois.shape)} cannot be pooled to {list(pooled_shape)}.")
    images, corners = widened(rois)[:, 0], widened(rois)[:, 1:] * spatial_scale
    _check_regions(x.shape, corners, images)
    shape = checked_shape((len(rois), x.shape[1], *pooled_shape))
    layouts = [pixel_bins(corner, x.shape[2:], pooled_shape, scope.bounded) for corner in corners]

    def pooled(choice: int) -> Allowance:
        """Regions with fewer layouts are left at zero."""
        empty = np.zeros((shape[0], 1, *shape[2:]), np.bool_)

        def most(values: Array) -> Array:
            result = np.zeros(shape, values.dtype)
            for region in np.flatnonzero(counts > choice):
                rows, columns = layouts[region][choice]
                for (i, row), (j, column) in itertools.product(enumerate(rows), enumerate(columns)):
                    if (seen := values[int(images[region]), :, slice(*row), slice(*column)]).size:
                        result[region, :, i, j] = largest_over(seen, (1, 2))[:, 0, 0]
                    else:
                        empty[region, :, i, j] = True
            return result

        return or_no_maximum(selected(most, x, reasons=most), empty)

    counts = np.array([len(one) for one in layouts], np.int64)
    y = pooled(0)
    for choice in range(1, counts.max(initial=0)):
        y = or_if_different(y, pooled(choice), Reason.NOT_STATED, (counts > choice).reshape(-1, 1, 1, 1))
    return y


@family.operator(
    "NonMaxSuppression",
    unspecified="a NaN score; a negative size; a threshold outside [0, 1]; whether a box is suppressed, "
    "where both have no area, an area overflows, or only rounding tells the overlap from the threshold",
    traits=Trait.FILTERS,
    sized_by=(0, 1, 2, 3, 4),
)
def non_max_suppression(
    boxes: Array,
    scores: Array,
    max_output_boxes_per_class: Array | None = None,
    iou_threshold: Array | None = None,
    score_threshold: Array | None = None,
    *,
    center_point_box: int,
    scope: Scope,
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
    suppression = BoxSuppression(np.minimum(*ends), np.maximum(*ends), scores, int(most), threshold, least)
    y = suppression.allowance() if scope.bounded else Allowance(suppression.chosen({})[0])
    doubts = {
        Reason.NAN_ORDER: np.isnan(scores).any(),
        Reason.OUTSIDE_DOMAIN: not 0 <= threshold <= 1,
        Reason.NOT_STATED: center_point_box and (second < 0).any(),
    }
    reason = max((reason for reason, holds in doubts.items() if holds), default=Reason.NONE)
    return suppression.any_selection(y.value, reason) if reason else y
