from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dtypecheck_reference.dtypes import Array

from ..recipes.choices import SWITCH, Isolated, choices, chosen
from ..recipes.forms import Form, Forms, Op, recipe
from ..recipes.operands import Computed, Data, Given, Slot
from ..values.classes import Work
from ..values.limits import as_dtype

_IMAGE = Data((2, 3, 6, 7))
_REGIONS = [[0.3, 0.6, 5.1, 4.4], [1.2, 0.7, 3.3, 4.9], [2.6, 1.1, 5.9, 2.7]]


def _fed(rows: Sequence[Sequence[float]], scale: float = 1.0) -> Given:
    return Given(np.array(rows, np.float64) / scale, fed=True)


_PLAIN = Data((1, 2, 3, 3), low=1, steady=True)


@recipe("RoiAlign", Work.COMPUTES)
def roi_align(op: Op) -> Forms:
    images, regions = Given([1, 0, 1], fed=True), _fed(_REGIONS)
    bins: dict[str, Any] = {"output_height": 3, "output_width": 2}
    yield Form("main", _IMAGE, regions, images, sampling_ratio=1, **bins)
    yield Form("ratio", _IMAGE, regions, images, sampling_ratio=2, **bins)
    yield Form(
        "adaptive", _IMAGE, _fed([[0.5, 0.5, 5.5, 4.5], [1, 1, 3, 5], [2.25, 1, 6, 2.5]]), images, **bins
    )
    yield Form("one-bin", _IMAGE, _fed([[1, 1, 3, 2.5]]), Given([1], fed=True))
    yield Form("scaled", _IMAGE, _fed(_REGIONS, 0.25), images, spatial_scale=0.25, sampling_ratio=1, **bins)
    for mode in ("half_pixel", "output_half_pixel"):
        name = mode.replace("_", "-")
        yield Form(
            name, _IMAGE, regions, images, coordinate_transformation_mode=mode, sampling_ratio=1, **bins
        )
    yield Form("max", _IMAGE, regions, images, mode="max", sampling_ratio=2, **bins)
    yield Form(
        "outside", _IMAGE, _fed([[-4.2, -2.1, 9.3, 8.4]]), Given([0], fed=True), sampling_ratio=1, **bins
    )
    yield Form("no-regions", _IMAGE, Given(np.zeros((0, 4)), fed=True), Given([], fed=True), **bins)
    corner = _fed([[1, 1, 3, 3]]), Given([0], fed=True)
    yield Form("last-pixel", _PLAIN, *corner, output_height=2, output_width=2, sampling_ratio=1)


@recipe("MaxRoiPool", Work.ORDERS)
def max_roi_pool(op: Op) -> Forms:
    regions = [[1, 0, 0, 5, 5], [0, 1, 2, 6, 3], [1, 3, 1, 5, 4], [0, 4, 0, 6, 1]]
    yield Form("main", _IMAGE, _fed(regions), pooled_shape=[2, 3])
    doubled = [[image, *(2 * corner for corner in corners)] for image, *corners in regions]
    yield Form("scaled", _IMAGE, _fed(doubled), pooled_shape=[2, 3], spatial_scale=0.5)
    yield Form("one-bin", _IMAGE, _fed(regions), pooled_shape=[1, 1])
    if op.dtype.bits >= 32:  # corners that float16 does not hold
        yield Form("far-corners", Data((1, 2, 1, 2057)), _fed([[0, 2049, 0, 2055, 0]]), pooled_shape=[1, 7])
    uneven: list[list[float]] = [[0, 0.3, 0.8, 4.2, 5.1], [1, 4, 3, 9, 8]]
    yield Form("uneven", _IMAGE, _fed(uneven), pooled_shape=[2, 3], values=["ordinary"])
    yield Form("no-regions", _IMAGE, Given(np.zeros((0, 5)), fed=True), pooled_shape=[2, 3])
    yield Form("last-pixel", _PLAIN, _fed([[0, 1, 1, 2, 2]]), pooled_shape=[2, 2])


def _boxes(batch: int, count: int, centred: bool = False, size: float = 1.0) -> Computed:
    """Makes boxes with corners on a coarse grid and in any order, so that no overlap is near a threshold."""

    def make(slot: Slot) -> Array:
        draw, shape = slot.draw(batch, count), (batch, count, 2)
        first = draw.integers(-4, 4, batch * count * 2).reshape(shape) * size
        sides = draw.integers(2, 5, batch * count * 2).reshape(shape) * size
        flipped = np.where(draw.one_in(3, sides.size).reshape(shape), -sides, sides)
        return as_dtype(np.concatenate([first, sides if centred else first + flipped], -1), slot.dtype)

    return Computed(make)


def _scores(*shape: int, step: float = 2.0**-8, least: float = 0.0) -> Computed:
    """Makes scores that are all different."""

    def make(slot: Slot) -> Array:
        ranks = slot.draw(shape).permutation(shape[0] * shape[1] * shape[2]).reshape(shape)
        return as_dtype(least + ranks * step, slot.dtype)

    return Computed(make)


@recipe("NonMaxSuppression", Work.ORDERS)
def non_max_suppression(op: Op) -> Forms:
    boxes, scores, every, overlap = _boxes(2, 19), _scores(2, 3, 19), Given([99]), Given([0.2137])
    yield Form("main", boxes, scores, every, overlap, Given([0.1]))
    yield Form("centres", _boxes(2, 19, centred=True), scores, every, overlap, center_point_box=1)
    yield Form("few", boxes, scores, Given([3]), overlap)
    yield Form("scalars", boxes, scores, Given(5), Given(0.2137), Given(0.1))
    yield Form("no-count", boxes, scores)
    yield Form("no-overlap", boxes, scores, every)
    yield Form("count-past-int32", boxes, scores, Given([2**32 + 1]), overlap)
    yield Form("negative-scores", boxes, _scores(2, 3, 19, least=-1), every, overlap)
    yield Form("close-scores", boxes, _scores(2, 3, 19, step=2.0**-23, least=1), every, overlap)
    yield Form("large-boxes", _boxes(2, 19, size=2.0**20), scores, every, overlap)
    yield Form("none-left", boxes, scores, every, overlap, Given([2.0]))
    yield Form("no-boxes", _boxes(1, 0), _scores(1, 2, 0), every, overlap)
    pair = Given([[[0, 0, 2, 2], [0, 0, 2, 1]]], fed=True), Given([[[0.75, 0.5]]], fed=True)
    yield Form("overlap-at-threshold", *pair, every, Given([0.5]))
    yield Form("score-at-threshold", *pair, every, Given([0.75]), Given([0.5]))
    just_over = Given([[[0, 0, 2, 2], [0, 0, 2, 1 + 2.0**-12]]], fed=True)
    yield Form("overlap-past-threshold", just_over, pair[1], every, Given([0.5]))


_BOXES = {
    "inside": [[0.5, 0.75, 4.5, 4.75], [1.25, 0.5, 3.25, 4.5]],
    "thin": [[2.25, 1.5, 2.5, 1.75], [3.0, 2.0, 3.5, 4.0]],
    "at-the-edge": [[0.0, 0.0, 6.0, 4.0], [3.0, 2.0, 7.0, 6.0]],
}


@choices(
    "RoiAlign",
    first_rules=[
        lambda boxes: boxes == "inside",
        lambda sampling_ratio, output_height, output_width: (
            not sampling_ratio or not (output_height or output_width)
        ),
    ],
    mode=(None, Isolated("max")),
    coordinate_transformation_mode=(None, "half_pixel", "output_half_pixel"),
    output_height=(None, 2, 4),
    output_width=(None, 2),
    sampling_ratio=(None, 1, 2),
    spatial_scale=(None, 0.5, 2.0),
    boxes=tuple(_BOXES),
)
def any_roi_align(op: Op, boxes: str, **attributes: Any) -> Form:
    return chosen(
        _IMAGE, _fed(_BOXES[boxes], attributes["spatial_scale"] or 1), Given([1, 0], fed=True), **attributes
    )


@choices("MaxRoiPool", height=(2, 1, 4), width=(3, 1, 2), spatial_scale=(None, 0.5, 0.25))
def any_max_roi_pool(op: Op, height: int, width: int, spatial_scale: float | None) -> Form:
    size = 1 / (spatial_scale or 1)
    regions = [[1, 0, size, 5 * size, 4 * size], [0, size, 2 * size, 6 * size, 5 * size]]
    return chosen(_IMAGE, _fed(regions), pooled_shape=[height, width], spatial_scale=spatial_scale)


@choices(
    "NonMaxSuppression",
    center_point_box=SWITCH,
    most=(99, 1, 3, Isolated(0)),
    iou_threshold=(None, 0.2137, 1.0),
    score_threshold=(None, 0.03, -1.0),
    batch=(2, 1),
    classes=(3, 1),
    boxes=(19, 1, 2),
)
def any_suppression(
    op: Op, center_point_box: int | None, most: int, batch: int, classes: int, boxes: int, **thresholds: Any
) -> Form:
    given: dict[str, Any] = {
        name: Given([number]) for name, number in thresholds.items() if number is not None
    }
    return chosen(
        _boxes(batch, boxes, bool(center_point_box)),
        _scores(batch, classes, boxes),
        Given([most]),
        center_point_box=center_point_box,
        **given,
    )
