"""Lays out the two charts of a model's page. Both have the nodes in graph order, and a logarithmic scale."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...models.comparing.results import CompareReport, NodeError

WIDTH, HEIGHT = 1000, 220
_MOST_TICKS = 8
_MOST_DECADES = 16
_NEAR = 1e4  # A limit that is further than this from every value would flatten the chart, and is left out.


class Tick(NamedTuple):
    y: float
    label: str


class Bar(NamedTuple):
    """Stands for one node. `row` is its position in the table of nodes."""

    row: int
    node: NodeError
    x: float
    top: float
    bottom: float
    is_past_its_limit: bool = False


class Marker(NamedTuple):
    number: int  # This is the suspect's rank.
    x: float
    y: float


@dataclass(frozen=True)
class Chart:
    step: float  # Each node has this much of the width.
    ticks: Sequence[Tick]
    bars: Sequence[Bar]
    lines: Sequence[str]  # These are SVG paths.
    markers: Sequence[Marker]
    tolerance: float | None = None  # This is where its line is drawn.
    width: int = WIDTH
    height: int = HEIGHT


class _Scale:
    """Spans the whole decades that hold these magnitudes. What lies outside them is drawn at the edge."""

    def __init__(self, sizes: Iterable[float | None]) -> None:
        decades = [math.log10(size) for size in sizes if size and 0 < size < 1e300] or [0.0]
        self._top = math.floor(max(decades)) + 1
        self._bottom = max(math.ceil(min(decades)) - 1, self._top - _MOST_DECADES)

    def y(self, size: float) -> float:
        decade = min(max(math.log10(size) if size > 0 else -math.inf, self._bottom), self._top)
        return round(HEIGHT * (self._top - decade) / (self._top - self._bottom), 1)

    def holds(self, size: float) -> bool:
        return 10.0**self._bottom <= size <= 10.0**self._top

    def ticks(self) -> list[Tick]:
        step = -(-(self._top - self._bottom) // _MOST_TICKS)
        return [Tick(self.y(10.0**n), f"{10.0**n:g}") for n in range(self._top, self._bottom - 1, -step)]


def error_chart(report: CompareReport) -> Chart | None:
    """The line is the error that each tensor has, and a bar the error that its node makes."""
    if not (nodes := report.nodes):
        return None
    scale = _Scale([report.tolerance, *(size for node in nodes for size in (node.error, node.own_error))])
    step = WIDTH / len(nodes)
    bars = [Bar(n, node, round(n * step, 2), scale.y(node.own_error), HEIGHT) for n, node in enumerate(nodes)]
    # Exact tensors, such as shapes, lie between the others, and would turn the line into a comb.
    heights = (scale.y(node.error) if node.error else None for node in nodes)
    # A suspect's own error may be nothing, as where it only tips a tie.
    tops = [bar._replace(top=min(bar.top, scale.y(bar.node.error or 0))) for bar in bars]
    tolerance = scale.y(report.tolerance) if report.tolerance else None
    return Chart(
        step, scale.ticks(), bars, [_steps(heights, step)], list(_markers(report, tops, step)), tolerance
    )


def range_chart(report: CompareReport) -> Chart | None:
    """A bar reaches from a tensor's least magnitude to its largest, and the lines are its type's limits."""
    nodes = report.nodes
    if not (sizes := [size for node in nodes if (size := _largest(node.low, node.high))]):
        return None
    limits = [
        [_largest(node.limit_low, node.limit_high) for node in nodes],
        [x.limit_smallest for x in nodes],
    ]
    least = [node.smallest for node in nodes if node.smallest]
    near = (
        x for side in limits for x in side if x and min(least or sizes) / _NEAR <= x <= max(sizes) * _NEAR
    )
    scale, step = _Scale([*sizes, *least, *near]), WIDTH / len(nodes)
    bars = [
        Bar(
            n,
            node,
            round(n * step, 2),
            scale.y(size),
            scale.y(node.smallest or size),
            is_past_its_limit(node),
        )
        for n, node in enumerate(nodes)
        if (size := _largest(node.low, node.high))
    ]
    lines = [
        _steps((scale.y(x) if x and scale.holds(x) else None for x in side), step, False) for side in limits
    ]
    return Chart(step, scale.ticks(), bars, lines, list(_markers(report, bars, step)))


def is_past_its_limit(node: NodeError) -> bool:
    if node.low is None or node.high is None or node.limit_low is None or node.limit_high is None:
        return False
    return node.low < node.limit_low or node.high > node.limit_high


def _largest(low: float | None, high: float | None) -> float | None:
    return None if low is None or high is None else max(abs(low), abs(high))


def _steps(heights: Iterable[float | None], step: float, joined: bool = True) -> str:
    """Draws a level across each node, with a gap where it has none."""
    parts, is_drawing = [], False
    for n, y in enumerate(heights):
        if y is not None:
            parts.append(f"{'L' if is_drawing else 'M'}{n * step:.1f} {y}h{step:.2f}")
        is_drawing = joined and y is not None
    return "".join(parts)


def _markers(report: CompareReport, bars: Sequence[Bar], step: float) -> Iterator[Marker]:
    by_tensor = {bar.node.tensor: bar for bar in bars}
    for number, suspect in enumerate(report.suspects, 1):
        if bar := by_tensor.get(suspect.tensor):
            yield Marker(number, round(bar.x + step / 2, 1), bar.top)
