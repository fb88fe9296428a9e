"""Finds the largest or smallest element of a slice, and the others that a runtime may take for it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...allowed import Allowance, Band, Reason, Tier
from ...allowed.rounding import narrowed, widened
from ...dtypes import Array, DType
from ...errors import InvalidInput


@dataclass(frozen=True)
class ArgExtremum:
    """Holds the candidates for the extremum along the middle axis of a tensor of rank 3."""

    winner: Array  # the conventional position; the axis stays, with extent 1
    contenders: Array  # the elements that may win
    reasons: Array  # for each slice, why another element may win

    @staticmethod
    def of(x: Allowance, largest: bool, *, last: bool = False, breaks_ties: bool = True) -> ArgExtremum:
        if not x.shape[1] and x.shape[0] and x.shape[2]:
            raise InvalidInput("An empty axis has no largest or smallest element.")
        if not x.value.size:
            nothing = np.zeros((x.shape[0], 1, x.shape[2]), np.int64)
            return ArgExtremum(nothing, np.zeros(x.shape, np.bool_), nothing)
        order = np.s_[:, :: -1 if last else 1]
        values = widened(x.value)[order]
        low, high = (end[order] for end in x.flushable().spans[-1])
        winner = (np.argmax if largest else np.argmin)(values, 1, keepdims=True).astype(np.int64)
        contenders = high >= low.max(1, keepdims=True) if largest else low <= high.min(1, keepdims=True)
        if breaks_ties:
            negative = np.signbit(values) if x.dtype.is_float else np.False_
            for sign in (negative, ~negative):
                equals = contenders & (low == high) & sign
                contenders &= ~equals | (equals.cumsum(1, np.int64) == 1)
        tie = Reason.TIE if x.bands is None else Reason.UNCERTAIN_INPUT
        reasons = np.where(contenders.sum(1, np.int64, keepdims=True) > 1, tie, Reason.NONE)
        # A comparison with NaN may drop the best so far, or hide one lane of a vector, so any may win.
        for is_lost, reason in ((x.open_codes, Reason.UNCERTAIN_INPUT), (values != values, Reason.NAN_ORDER)):
            if is_lost is not None:
                slices = is_lost.any(1, keepdims=True)
                contenders, reasons = contenders | slices, np.where(slices, reason, reasons)
        return ArgExtremum(x.shape[1] - 1 - winner if last else winner, contenders[order], reasons)

    def position(self, shape: tuple[int, ...]) -> Allowance:
        result, count = Allowance(self.winner.reshape(shape)), self.contenders.shape[1]
        if not self.reasons.any():
            return result

        def check(actual: Array) -> str | None:
            chosen = np.clip(actual.reshape(self.winner.shape), 0, count - 1)
            may_win = np.take_along_axis(self.contenders, chosen, 1) | (self.reasons == Reason.NONE)
            return None if may_win.all() else "an element was chosen that cannot win"

        first, from_end = (
            part.argmax(1).reshape(shape) for part in (self.contenders, self.contenders[:, ::-1])
        )
        band = Band(first.astype(np.int64), np.asarray(count - 1 - from_end, np.int64))
        return self._or_else(result, Allowance(result.value, (band,) * len(Tier), check=check), np.True_)

    def one_hot(self, shape: tuple[int, ...], dtype: DType) -> Allowance:
        is_winner = np.arange(self.contenders.shape[1], dtype=np.int64)[:, np.newaxis] == self.winner
        result = Allowance(narrowed(is_winner.astype(np.float64), dtype).reshape(shape))
        if not self.reasons.any():
            return result

        def check(actual: Array) -> str | None:
            marks = widened(actual).reshape(self.contenders.shape)
            ones = marks.sum(1, keepdims=True)
            # Nothing equals a maximum that is NaN.
            fits = (ones == 1) | (
                (ones == 0) & np.isin(self.reasons, (Reason.NAN_ORDER, Reason.UNCERTAIN_INPUT))
            )
            return None if fits.all() and np.isin(marks, (0, 1)).all() else "a slice has not a single 1"

        band = Band(np.zeros(shape, np.float64), np.ones(shape, np.float64))
        return self._or_else(
            result, Allowance(result.value, (band,) * len(Tier), check=check), self.contenders
        )

    def _or_else(self, result: Allowance, other: Allowance, where: Array | np.bool_) -> Allowance:
        for reason in (Reason.UNCERTAIN_INPUT, Reason.NAN_ORDER, Reason.TIE):
            result = result.or_else(other, reason, ((self.reasons == reason) & where).reshape(result.shape))
        return result
