"""Draws error against input, in characters and as SVG.

Inputs are in order of value, each with the same width.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from html import escape
from typing import NamedTuple

import numpy as np

from ..judging.outputs.elements import Grade
from .bins import Bins
from .space import InputSet

_ROWS, _COLUMNS = 8, 64
_WIDTH, _HEIGHT, _LEFT, _TOP = 1024, 300, 90, 60
_MARKS = {Grade.PASS: ":", Grade.IMPRECISE: "+", Grade.WRONG: "#"}
_COLOURS = {Grade.PASS: "#4477aa", Grade.IMPRECISE: "#ccbb44", Grade.WRONG: "#cc3311"}
_NAMES = {Grade.PASS: "pass", Grade.IMPRECISE: "imprecise", Grade.WRONG: "wrong-value"}


class _Bar(NamedTuple):
    error: float
    grade: Grade
    label: str  # of the input where it begins


def text_chart(space: InputSet, bins: Bins) -> Iterator[str]:
    bars = _bars(space, bins, _COLUMNS)
    top, stretch = _top(bars), _COLUMNS // len(bars)
    for row in range(_ROWS, 0, -1):
        marks = (_MARKS[bar.grade] if _height(bar, top) * _ROWS > row - 1 else " " for bar in bars)
        label = f"{_error_at(row / _ROWS, top):.3g}" if row in (_ROWS, _ROWS // 2) else ""
        yield f"{label:>9} |{''.join(mark * stretch for mark in marks)}".rstrip()
    yield f"{'ULP':>9} +{'-' * len(bars) * stretch}"
    ticks = _ticks(bars, 4)
    labels = (bars[tick].label.ljust(len(bars) * stretch // len(ticks)) for tick in ticks)
    yield f"{'x':>9}  {''.join(labels)}".rstrip()


def svg_chart(space: InputSet, bins: Bins, backend: str) -> str:
    bars = _bars(space, bins, _WIDTH)
    top, width, floor = _top(bars), _WIDTH / len(bars), _TOP + _HEIGHT
    title = escape(f"{space}, with {backend}: largest error in ULP against x")
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_LEFT + _WIDTH + 30} {floor + 40}" '
        f'role="img" font-family="sans-serif" font-size="14"><title>{title}</title>',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{_LEFT}" y="22" font-size="17">{title}</text>',
    ]
    for place, (grade, colour) in enumerate(_COLOURS.items()):
        parts.append(f'<rect x="{_LEFT + 120 * place}" y="33" width="12" height="12" fill="{colour}"/>')
        parts.append(f'<text x="{_LEFT + 120 * place + 18}" y="44">{_NAMES[grade]}</text>')
    for share in (0, 0.25, 0.5, 0.75, 1):
        y = floor - share * _HEIGHT
        parts.append(f'<path d="M{_LEFT} {y}h{_WIDTH}" stroke="#ddd"/>')
        parts.append(
            f'<text x="{_LEFT - 8}" y="{y + 5}" text-anchor="end">{_error_at(share, top):.3g}</text>'
        )
    for place, bar in enumerate(bars):
        if height := _height(bar, top) * _HEIGHT:
            parts.append(
                f'<rect x="{_LEFT + place * width:.2f}" y="{floor - height:.1f}" width="{width:.2f}" '
                f'height="{height:.1f}" fill="{_COLOURS[bar.grade]}" shape-rendering="crispEdges">'
                f"<title>from {bar.label}: {bar.error:.6g} ULP</title></rect>"
            )
    for tick in _ticks(bars, 8):
        x = _LEFT + tick * width
        parts.append(f'<path d="M{x:.1f} {floor}v6" stroke="black"/>')
        parts.append(f'<text x="{x:.1f}" y="{floor + 22}" text-anchor="middle">{bars[tick].label}</text>')
    return "\n".join([*parts, "</svg>\n"])


def _bars(space: InputSet, bins: Bins, most: int) -> list[_Bar]:
    half = len(bins.tried) // 2
    order = list(range(2 * half))
    if space.dtype.is_signed:
        order = order[half:][:: -1 if space.dtype.is_float else 1] + order[:half]
    tried = np.array([place for place in order if bins.tried[place]], np.int64)
    bars = []
    for places in np.array_split(tried, min(most, tried.size)):
        grade = max(grade for grade in _MARKS if grade is Grade.PASS or bins.counts[places, grade].any())
        starts = (space.texts(int(place) * bins.bin_size)["x"] for place in places)
        start = next((text for text in starts if text != "nan"), "nan")
        bars.append(
            _Bar(float(bins.errors[places].max()), grade, f"{float(start):.4g}" if "." in start else start)
        )
    return bars


def _ticks(bars: list[_Bar], most: int) -> list[int]:
    return sorted({len(bars) * tick // most for tick in range(most)})


def _top(bars: list[_Bar]) -> float:
    return max([1.0, *(bar.error for bar in bars if math.isfinite(bar.error))])


def _height(bar: _Bar, top: float) -> float:
    """Returns a height from 0 to 1, on a scale that is linear near zero and logarithmic beyond."""
    return math.log1p(min(bar.error, top)) / math.log1p(top)


def _error_at(height: float, top: float) -> float:
    return math.expm1(height * math.log1p(top))
