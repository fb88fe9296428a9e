"""Lowers pooling over regions of interest, and the choice among overlapping boxes."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence

from ...dtypes import FLOAT32, INT64
from ...limits import checked_shape
from .. import ir
from ..formulas import sampling
from ..ir import Tensor
from ..lowering import lowering


def _corners(x: Tensor, rois: Tensor, images: Tensor, scale: float) -> Tensor:
    """Checks and scales the regions. Each row of the result is x1, y1, x2, y2."""
    ir.require(
        x.rank == 4 and 0 not in x.shape[2:] and images.rank == 1 and rois.shape == (images.size, 4),
        f"These regions do not fit an input of shape {list(x.shape)}.",
    )
    corners = (rois.double() * scale).stored()
    ir.require(abs(corners) < math.inf, "A region is not finite.")
    ir.require((images >= 0) & (images < x.shape[0]), "A region names an image that is not in the batch.")
    return corners


@lowering("RoiAlign")
def roi_align(
    x: Tensor,
    rois: Tensor,
    images: Tensor,
    *,
    mode: str,
    output_height: int,
    output_width: int,
    sampling_ratio: int,
    spatial_scale: float,
    coordinate_transformation_mode: str = "output_half_pixel",
) -> Tensor:
    ir.require(
        mode in ("avg", "max") and coordinate_transformation_mode in ("half_pixel", "output_half_pixel"),
        f"There is no mode {mode!r} with {coordinate_transformation_mode!r}.",
    )
    corners, shifted = (
        _corners(x, rois, images, spatial_scale),
        coordinate_transformation_mode == "half_pixel",
    )
    bins = ir.vector([output_width, output_height])
    starts = (corners[:, :2] - 0.5 * shifted).stored()
    sides = (ir.maximum(corners[:, 2:] - corners[:, :2], -math.inf if shifted else 1.0) / bins).stored()
    counts = ir.where(sampling_ratio > 0, sampling_ratio, ir.maximum(ir.ceil(sides).cast(INT64), 1)).stored()
    r, c, row, column = ir.indices((images.size, x.shape[1], output_height, output_width))
    if not r.size:
        return Tensor.empty(r.shape, x.dtype)
    checked_shape([*r.shape, *ir.ints(ir.largest(counts, [0]))])
    x = x.double().stored()

    def sample(down: Tensor, across: Tensor) -> Tensor:
        places = [
            starts[r, k] + (bin_ * counts[r, k] + step + 0.5) * (sides[r, k] / counts[r, k])
            for k, bin_, step in ((1, row, down), (0, column, across))
        ]
        (y, height), (z, width) = zip(places, x.shape[2:], strict=True)
        inside = (y >= -1) & (y <= height) & (z >= -1) & (z <= width)
        y, z = ir.clamp(y, 0.0, height - 1.0), ir.clamp(z, 0.0, width - 1.0)
        top, left = ir.floor(y), ir.floor(z)
        terms = []
        for i, j in ((0, 0), (0, 1), (1, 0), (1, 1)):
            weight = (y - top if i else 1 - (y - top)) * (z - left if j else 1 - (z - left))
            index = (
                sampling.clamped((top + i).cast(INT64), height),
                sampling.clamped((left + j).cast(INT64), width),
            )
            terms.append(sampling.weighted(weight, x[images[r], c, *index]))
        # In ONNX's test, max takes the largest of the weighted pixels without adding them.
        return ir.where(inside, functools.reduce(ir.maximum if mode == "max" else operator.add, terms), 0.0)

    extents = [counts[r, 1], counts[r, 0]]
    if mode == "max":
        return ir.fold(extents, [-math.inf], lambda best, *step: [ir.maximum(best, sample(*step))])[
            0
        ].stored()
    return (ir.sum_over(extents, sample) / (extents[0] * extents[1])).stored()


@lowering("MaxRoiPool")
def max_roi_pool(x: Tensor, rois: Tensor, *, pooled_shape: Sequence[int], spatial_scale: float) -> Tensor:
    ir.require(
        rois.rank == len(pooled_shape) == 2 and rois.shape[1] == 5,
        f"Regions of shape {list(rois.shape)} cannot be pooled to {list(pooled_shape)}.",
    )
    images = rois[:, 0].double().stored()
    corners = _corners(x, rois[:, 1:], images, spatial_scale)
    pixels = ir.clamp(corners + ir.copysign(0.5, corners), -(2.0**31), 2.0**31).cast(INT64).stored()
    r, c, *bins = ir.indices((images.size, x.shape[1], *pooled_shape))
    starts, counts = [], []
    for k, index, parts, extent in zip((1, 0), bins, pooled_shape, x.shape[2:], strict=True):
        first, length = pixels[r, k], ir.maximum(pixels[r, k + 2] - pixels[r, k] + 1, 1)
        start = ir.clamp(first + index * length / parts, 0, extent)
        starts.append(start.stored())
        counts.append(
            (ir.clamp(first + ((index + 1) * length + parts - 1) / parts, 0, extent) - start).stored()
        )
    x, images = x.double().stored(), images.cast(INT64).stored()

    def step(best: Tensor, down: Tensor, across: Tensor) -> list[Tensor]:
        return [ir.maximum(best, x.get((images[r], c, starts[0] + down, starts[1] + across)))]

    return ir.where((counts[0] > 0) & (counts[1] > 0), ir.fold(counts, [-math.inf], step)[0], 0.0).stored()


@lowering("NonMaxSuppression")
def non_max_suppression(
    boxes: Tensor,
    scores: Tensor,
    max_output_boxes_per_class: Tensor | None = None,
    iou_threshold: Tensor | None = None,
    score_threshold: Tensor | None = None,
    *,
    center_point_box: int,
) -> Tensor:
    ir.require(
        scores.rank == 3 and boxes.shape == (scores.shape[0], scores.shape[2], 4),
        f"Boxes of shape {list(boxes.shape)} do not fit scores of shape {list(scores.shape)}.",
    )
    most, threshold, least = (
        given.item() if given is not None and given.size else default
        for given, default in (
            (max_output_boxes_per_class, 0),
            (iou_threshold, 0.0),
            (score_threshold, -math.inf),
        )
    )
    if most <= 0 or not scores.size:
        return Tensor.empty((0, 3), INT64)
    a, b = boxes[..., :2].double(), boxes[..., 2:].double()
    a, b = (a - b / 2, a + b / 2) if center_point_box else (a, b)
    low, high = ir.minimum(a, b).stored(), ir.maximum(a, b).stored()
    order = ir.argsort(scores, 2, lambda p, q: ir.undercuts(q, p))
    eligible = (scores.along(2, order) >= least).stored()

    def overlap(image: Tensor, i: Tensor, j: Tensor) -> Tensor:
        def area(first: Tensor, second: Tensor) -> Tensor:
            height, width = (
                ir.minimum(high[image, first, k], high[image, second, k])
                - ir.maximum(low[image, first, k], low[image, second, k])
                for k in (0, 1)
            )
            return ir.maximum(height, 0.0) * ir.maximum(width, 0.0)

        return (area(i, j) / (area(i, i) + area(j, j) - area(i, j))).cast(FLOAT32)

    # Each class lists the boxes that it keeps, in the order of their scores; -1 fills the rest.
    def next_kept(kept: Tensor, image: Tensor, kind: Tensor, turn: Tensor) -> Tensor:
        previous = ir.where(turn == 0, -1, kept.get((image, kind, turn - 1)))
        remaining = ir.where((turn > 0) & (previous < 0), 0, scores.shape[2] - previous - 1)

        def search(found: Tensor, ahead: Tensor) -> list[Tensor]:
            rank = previous + 1 + ahead
            wanted = (found < 0) & eligible.get((image, kind, rank))

            def overlaps_kept(seen: Tensor, earlier: Tensor) -> list[Tensor]:
                kept_box = order.get((image, kind, kept.get((image, kind, earlier))))
                return [seen | (overlap(image, kept_box, order.get((image, kind, rank))) > threshold)]

            return [
                ir.where(
                    wanted & ~ir.fold([ir.where(wanted, turn, 0)], [False], overlaps_kept)[0], rank, found
                )
            ]

        return ir.fold([remaining], [-1], search)[0]

    turns = min(int(most), scores.shape[2])
    kept = ir.recurrence(ir.full((*scores.shape[:2], turns), -1), next_kept)
    places = ir.nonzero(kept >= 0)
    image, kind = places / (turns * scores.shape[1]), places / turns % scores.shape[1]
    return ir.stack([image, kind, order[image, kind, kept[image, kind, places % turns]]], 1)
