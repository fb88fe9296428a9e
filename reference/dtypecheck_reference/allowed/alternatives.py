"""Tracks what a runtime may hold in the middle of a formula, far from the usual value and its bounds.

After an overflow that is infinity or NaN. Later steps can make it finite again: x / infinity is 0.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..dtypes import FLOAT64, Array, DType
from ..reasons import Reason
from .allowance import Allowance
from .masks import anywhere, broadcast
from .rounding import nearest

_MOST_SPANS = 2  # enough for both limits of a function


class Span(NamedTuple):
    """Holds the reals from `low` to `high`, or none where these are NaN. An infinite end is no bound."""

    low: Any
    high: Any

    def only(self, where: Any) -> Span:
        return Span(np.where(where, self.low, np.nan), np.where(where, self.high, np.nan))

    def stretched(self, share: Any, margin: Any = 0.0) -> Span:
        """Widens each end by a share of its size and a margin. An overflowed end stays a bound."""
        low, high = np.minimum(self.low, FLOAT64.max), np.maximum(self.high, -FLOAT64.max)
        return Span(
            np.where(np.isinf(self.low), low, low - np.abs(low) * share - margin),
            np.where(np.isinf(self.high), high, high + np.abs(high) * share + margin),
        )

    @property
    def exists(self) -> Any:
        return ~np.isnan(self.low)


class Alternatives(NamedTuple):
    """Holds the values that may stand in for the usual one. Each part broadcasts to the tensor's shape."""

    non_finite: Any = np.False_  # where infinity or NaN may stand in
    spans: tuple[Span, ...] = ()

    def joined(self, other: Alternatives) -> Alternatives:
        return Alternatives(self.non_finite | other.non_finite, _at_most_two(self.spans + other.spans))

    def only(self, where: Any) -> Alternatives:
        return Alternatives(self.non_finite & where, _at_most_two(span.only(where) for span in self.spans))

    def stretched(self, share: Any, margin: Any = 0.0) -> Alternatives:
        return Alternatives(self.non_finite, tuple(span.stretched(share, margin) for span in self.spans))

    def rounded(self, dtype: DType) -> Alternatives:
        """Returns the alternatives after a rounding that may also flush or overflow."""
        non_finite, spans = self.non_finite, []
        for span in self.spans:
            size = np.maximum(np.abs(span.low), np.abs(span.high))
            non_finite = non_finite | (size > dtype.max)
            spans.append(span.stretched(2.0 ** (1 - dtype.precision), (size > 0) * dtype.smallest_normal))
        return Alternatives(non_finite, tuple(spans))

    @property
    def exists(self) -> Any:
        return functools.reduce(np.logical_or, (span.exists for span in self.spans), self.non_finite)


def hull(spans: Iterable[Span]) -> Span:
    lows, highs = zip(*spans, strict=True)
    return Span(functools.reduce(np.fmin, lows), functools.reduce(np.fmax, highs))


def image(function: Callable[..., Array], *operands: Span) -> Alternatives:
    """Maps the spans through an element-wise function that turns or ends only at 0, 1 and -1."""
    present = functools.reduce(np.logical_and, (span.exists for span in operands))
    if not anywhere(present):
        return Alternatives()
    turns = (0.0, -0.0, 1.0, -1.0) if len(operands) == 1 else (0.0, -0.0)
    values = [function(*point) for point in itertools.product(*(_points(span, turns) for span in operands))]
    is_finite = functools.reduce(np.logical_and, map(np.isfinite, values))
    return Alternatives(present & ~is_finite, _at_most_two([hull(Span(y, y) for y in values).only(present)]))


def carried(function: Callable[..., Array], operands: Sequence[tuple[Span, Alternatives]]) -> Alternatives:
    """Applies an element-wise function wherever at least one operand takes an alternative value.

    NaN counts as either infinity too, which is what a clamp of the input makes of it.
    """
    choices = [
        [usual, *alternatives.spans, *_infinities(alternatives.non_finite)]
        for usual, alternatives in operands
    ]
    non_finite = functools.reduce(np.logical_or, (alternatives.non_finite for _, alternatives in operands))
    spans: list[Span] = []
    for choice in itertools.islice(itertools.product(*choices), 1, None):
        result = image(function, *choice)
        non_finite = non_finite | result.non_finite
        # Between the two infinities that an infinite operand gives lies no number.
        is_infinite = functools.reduce(np.logical_or, (np.isinf(low) & (low == high) for low, high in choice))
        spans += [
            one.only(~is_infinite | np.isfinite(one.low) | np.isfinite(one.high)) for one in result.spans
        ]
    return Alternatives(non_finite, _at_most_two(spans))


def moved(
    function: Callable[..., Array], operands: Sequence[tuple[Alternatives, tuple[int, ...]]]
) -> Alternatives:
    """Applies a function that rearranges tensors of these shapes, and pads them with zeros."""

    def move(parts: Iterable[Any], kind: type) -> Array:
        pairs = zip(parts, operands, strict=True)
        return np.asarray(function(*(broadcast(np.asarray(x, kind), shape) for x, (_, shape) in pairs)))

    spans = []
    for group in itertools.zip_longest(*(one.spans for one, _ in operands), fillvalue=Span(np.nan, np.nan)):
        span = Span(*(move(ends, np.float64) for ends in zip(*group, strict=True)))
        spans.append(span.only(move((one.exists for one in group), np.uint8) != 0))
    return Alternatives(move((one.non_finite for one, _ in operands), np.uint8) != 0, _at_most_two(spans))


def as_readings(result: Allowance, alternatives: Alternatives, codes: Array) -> Allowance:
    """Adds the alternatives as readings where `codes` gives a reason. Each may be off by half its bits."""
    dtype = result.dtype
    for code in np.unique(codes[codes != 0]):
        reason, here = Reason(int(code)), codes == code
        result = result.or_non_finite(reason, here & alternatives.non_finite)
        for span in alternatives.spans:
            low, high = span.stretched(2.0 ** (-dtype.precision / 2))
            # The next node may meet it before it is rounded.
            low = np.minimum(low, nearest(np.asarray(low), dtype))
            high = np.maximum(high, nearest(np.asarray(high), dtype))
            within = span.exists & (span.low < FLOAT64.max) & (span.high > -FLOAT64.max)
            result = result.or_between(-(0.0 - low), high + 0.0, reason, here & within)
    return result


def from_reading(result: Allowance) -> tuple[Alternatives, Any]:
    """Returns all that a reading allows, and where that is any value."""
    low, high = (np.asarray(end, np.float64) for end in result.spans[-1])
    has_numbers = (low < np.inf) & (high > -np.inf)
    alternatives = Alternatives(
        ~(np.isfinite(low) & np.isfinite(high)), _at_most_two([Span(low, high).only(has_numbers)])
    )
    anything = np.False_ if result.reason is None else result.reason != 0
    for _, inner, where in result.readings:
        if inner.shape != result.shape:
            return alternatives, np.True_
        more, free = from_reading(inner)
        alternatives, anything = alternatives.joined(more.only(where)), anything | (free & where)
    return alternatives, anything


def _infinities(where: Any) -> list[Span]:
    if not anywhere(where):
        return []
    return [Span(end, end) for end in (np.where(where, x, np.nan) for x in (-np.inf, np.inf))]


def _points(span: Span, turns: Sequence[float]) -> list[Array]:
    low, high = np.asarray(span.low), np.asarray(span.high)
    if span.low is span.high:
        return [low]
    inner = ((turn, (low <= turn) & (turn <= high) & (low < high)) for turn in turns)
    points = [low, high, *(np.where(inside, turn, low) for turn, inside in inner if anywhere(inside))]
    # A function may have a limit where infinity itself gives NaN.
    far = (end for end in (low, high) if anywhere(np.isinf(end)))
    return points + [np.where(low < high, np.clip(end, -FLOAT64.max, FLOAT64.max), end) for end in far]


def _at_most_two(spans: Iterable[Span]) -> tuple[Span, ...]:
    """Drops the empty spans. If too many remain, it merges them into a lower and an upper one."""
    kept = tuple(span for span in spans if anywhere(span.exists))
    if len(kept) <= _MOST_SPANS:
        return kept

    def middle(span: Span) -> Any:
        return sum(np.clip(end, -FLOAT64.max, FLOAT64.max) / 2 for end in span)

    divide = middle(hull(kept))
    sides = [middle(span) <= divide for span in kept]
    lower = hull(span.only(side) for span, side in zip(kept, sides, strict=True))
    return _at_most_two([lower, hull(span.only(~side) for span, side in zip(kept, sides, strict=True))])
