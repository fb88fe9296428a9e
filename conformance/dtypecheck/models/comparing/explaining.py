"""Chooses the two sides whose nodes are examined, so that they differ as a run on backends does."""

from __future__ import annotations

from typing import NamedTuple

from .comparison import Comparison, Run
from .matching import Ports
from .outputs import Distance, worst_distance
from .sides import Side


class Explanation(NamedTuple):
    first: Side
    second: Side
    ports: Ports
    tolerance: float  # This is less than the user's if the sides differ less than the run shows.
    note: str


def explanation_of(comparison: Comparison, run: Run, number: int) -> Explanation:
    """Tells whether the two sides differ on the interpreter already, or a backend departs from it.

    A backend may keep float32 between float16 nodes. Then the interpreter does so too.
    """
    sides, observed, tolerance = comparison.sides(number), run.outputs[number], comparison.tolerance
    outputs = [{name: name for name in names} for names in (run.names.values(), run.names)]

    def departure(reading: Side, place: int) -> Distance:
        return worst_distance(reading.values, observed[place], outputs[place])

    def reading_of(place: int) -> Side:
        side = sides[place]
        if run.backends[place] is None or not side.has_float16:
            return side
        return min(side, side.widened, key=lambda one: departure(one, place))

    readings, is_pair = (reading_of(0), reading_of(1)), len(comparison.models) > 1
    shown = worst_distance(*observed, run.names).error(tolerance)
    explained = worst_distance(readings[0].values, readings[1].values, run.names).error(tolerance)
    if explained >= min(shown / 2, 0.5) if shown > tolerance else is_pair:
        wide = [x.spec for x, one in zip(run.backends, readings, strict=True) if x and one.written is not one]
        note = (
            f"{wide[0]} keeps float32 between float16 nodes, where a GPU rounds after each." if wide else ""
        )
        tolerance *= explained / shown if explained <= tolerance < shown else 1
        first, second = readings if is_pair else (sides[0].widened, sides[0])
        return Explanation(first, second, Ports(comparison.ports.inputs, run.names), tolerance, note)
    backends = {place: backend for place in (1, 0) if (backend := run.backends[place])}
    place = max(backends, key=lambda place: departure(readings[place], place))
    ports = Ports({name: name for name in sides[place].fed.data.inputs}, outputs[place])
    where = f" on {comparison.models[place].label}" if is_pair else ""
    note = (
        f"It is {backends[place].spec} that departs from the interpreter{where}."
        if backends.keys() == {0, 1}
        else ""
    )
    return Explanation(readings[place], sides[place].on(backends[place]), ports, tolerance, note)
