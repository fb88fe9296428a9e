"""Chooses greedily among overlapping boxes, and follows both ways wherever an overlap is in doubt."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np

from ...allowed import Allowance, Reason
from ...dtypes import FLOAT32, Array
from ..combinators.readings import open_shape
from .sampling import adds_up_exactly

_IOU_ROUNDINGS = 16
_MOST_OUTCOMES = 32

Pair: TypeAlias = tuple[int, ...]  # an image and two of its boxes
_WITHOUT_AREA: Pair = ()  # stands for all pairs whose overlap is 0 / 0, which a runtime treats alike


@dataclass(frozen=True)
class BoxSuppression:
    lows: Array  # by image, box and axis
    highs: Array
    scores: Array
    most: int
    threshold: float
    least_score: float

    def allowance(self) -> Allowance:
        """Each outcome is a reading, as a whole."""
        outcomes: list[Array] = []
        waiting: list[dict[Pair, bool]] = [{}]
        reason = Reason.NONE
        while waiting:
            settled = waiting.pop()
            rows, doubts = self.chosen(settled)
            outcomes.append(rows)
            reason = max([reason, *doubts.values()])
            if len(outcomes) + len(waiting) + len(doubts) > _MOST_OUTCOMES:
                return self.any_selection(outcomes[0], reason)
            for pair in doubts:
                waiting.append(settled | {pair: True})
                settled = settled | {pair: False}
        result = Allowance(outcomes[0])
        for rows in outcomes:
            if not np.array_equal(rows, result.value):
                result = result.or_else(Allowance(rows, check=partial(_differs, rows)), reason)
        return result

    def any_selection(self, usual: Array, reason: Reason) -> Allowance:
        return open_shape(Allowance(usual, check=self._is_no_selection), reason)

    def _is_no_selection(self, rows: Array) -> str | None:
        if rows.ndim != 2 or rows.shape[1] != 3 or ((rows < 0) | (rows >= self.scores.shape)).any():
            return "each row names an image, a class and a box"
        if len(np.unique(rows, axis=0)) < len(rows):
            return "a box is selected at most once for a class"
        if np.unique(rows[:, :2], axis=0, return_counts=True)[1].max(initial=0) > max(self.most, 0):
            return "a class has at most max_output_boxes_per_class boxes"
        return None

    def chosen(self, inverted: Mapping[Pair, bool]) -> tuple[Array, dict[Pair, Reason]]:
        """Returns the rows, and the doubtful pairs met on the way that `inverted` does not settle.

        Of equal scores the first box wins, as in ONNX's test.
        """
        rows, doubts = [], {}
        for image, kind in np.ndindex(*self.scores.shape[:2]):
            own = self.scores[image, kind]
            waiting = np.argsort(-own, kind="stable")
            waiting = waiting[own[waiting] >= self.least_score]
            for taken in range(self.most):
                if not len(waiting):
                    break
                best, waiting = waiting[0], waiting[1:]
                rows.append((image, kind, best))
                if taken + 1 == self.most:
                    break
                overlaps, codes = _overlapping(
                    self.lows[image], self.highs[image], best, waiting, self.threshold
                )
                for place in np.flatnonzero(codes):
                    reason = Reason(int(codes[place]))
                    pair = (
                        _WITHOUT_AREA if reason is Reason.DIVISION_BY_ZERO else (image, best, waiting[place])
                    )
                    overlaps[place] ^= inverted.get(pair, False)
                    if pair not in inverted:
                        doubts[pair] = reason
                waiting = waiting[~overlaps]
        return np.array(rows, np.int64).reshape(-1, 3), doubts


def _differs(rows: Array, actual: Array) -> str | None:
    return (
        None if np.array_equal(rows, actual) else "no way to settle the doubtful overlaps gives these boxes"
    )


def _overlapping(lows: Array, highs: Array, box: int, others: Array, threshold: float) -> tuple[Array, Array]:
    """Returns which of the others the box suppresses, and for each a reason code if that is in doubt."""
    low, high = lows[others], highs[others]
    own_sides, sides = highs[box] - lows[box], high - low
    gaps = np.minimum(high, highs[box]) - np.maximum(low, lows[box])
    shared = np.maximum(gaps, 0.0).prod(1)
    union = own_sides.prod() + sides.prod(1) - shared
    ratio = shared / union
    # A corner that is computed from a centre is rounded at the scale of its coordinates.
    reach = np.maximum(np.abs([low, high]).max((0, 2)), np.abs([lows[box], highs[box]]).max())
    position_error = _IOU_ROUNDINGS * 2.0**-FLOAT32.precision * reach
    close = (np.abs(ratio - threshold) <= position_error * (own_sides.sum() + sides.sum(1)) / union) & (
        gaps.min(1) >= -position_error
    )
    corners = np.concatenate([low, high, np.broadcast_to([*lows[box], *highs[box]], (len(low), 4))], 1)
    # ONNX's test keeps a box whose exact areas give a quotient that rounds to the threshold.
    rounded = ratio.astype(np.float32)
    exact = adds_up_exactly(corners, 64 * reach[:, None] ** 2, FLOAT32).all(1) & (rounded == threshold)
    doubts = {
        Reason.DIVISION_BY_ZERO: union == 0,
        Reason.FLUSHED_SUBNORMAL: union < FLOAT32.smallest_normal,
        Reason.INTERMEDIATE_OVERFLOW: ~(union + shared <= FLOAT32.max),
        Reason.TIE: close & ~exact,
    }
    return rounded > threshold, np.select(list(doubts.values()), list(map(int, doubts)), 0)
