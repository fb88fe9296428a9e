"""Writes a sweep as a screen of text, and as JSON."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from ..judging.outputs.elements import Grade
from ..judging.verdicts import Judgement
from ..support.text import counted
from .bins import GradeRange
from .chart import text_chart
from .running import VERDICTS, Sweep
from .space import InputSet

_MOST_RANGES = 4


def summary_lines(sweep: Sweep) -> Iterator[str]:
    space, bins = sweep.space, sweep.bins
    tried = int(bins.tried.sum())
    yield f"{space}, with {sweep.backend}: {sweep.verdict}"
    yield f"{tried:,} of {counted(space.size, 'input')} tried; the interpreter judged {bins.interpreted:,}."
    if sweep.stop:
        yield f"Stopped: {sweep.stop.detail}"
    if not tried:
        return
    if bins.worst_input is None:
        yield "Worst error: 0 ULP."
    else:
        where = ", ".join(f"{name} = {text}" for name, text in space.texts(bins.worst_input).items())
        yield f"Worst error: {bins.worst_error:.6g} ULP, at {where} (input {bins.worst_input:#x})."
        yield from ("", *text_chart(space, bins))
    yield ""
    for grade in filter(bins.count, reversed(Grade)):
        yield f"{VERDICTS[grade]}: {counted(bins.count(grade), 'input')}"
        ranges = [span for span in bins.ranges() if span.grade is grade]
        yield from (f"  {_range_text(space, span)}" for span in ranges[:_MOST_RANGES])
        if len(ranges) > _MOST_RANGES:
            yield f"  and {counted(len(ranges) - _MOST_RANGES, 'more range')}, which --json lists"
        if grade in sweep.examples:
            yield f"  first: {_example_text(sweep.examples[grade])}"


def json_head(sweep: Sweep) -> dict[str, Any]:
    space, bins = sweep.space, sweep.bins
    worst = bins.worst_input
    return {
        "operator": str(space.signature),
        "dtype": space.dtype.name,
        "attributes": {name: str(value) for name, value in space.attributes.items()},
        "backend": sweep.backend,
        "verdict": sweep.verdict,
        "stopped": sweep.stop and sweep.stop.detail,
        "inputs": space.size,
        "tried": int(bins.tried.sum()),
        "counts": {VERDICTS[grade]: bins.count(grade) for grade in Grade},
        "worst_ulp": bins.worst_error if math.isfinite(bins.worst_error) else "inf",
        "worst_at": None if worst is None else _input(space, worst),
        "examples": {VERDICTS[grade]: _example_text(example) for grade, example in sweep.examples.items()},
    }


def json_ranges(sweep: Sweep) -> Iterator[dict[str, Any]]:
    for grade, first, last, inputs in sweep.bins.ranges():
        ends = {"first": _input(sweep.space, first), "last": _input(sweep.space, last)}
        yield {"verdict": VERDICTS[grade], **ends, "count": inputs}


def _input(space: InputSet, number: int) -> dict[str, Any]:
    return {"number": number, **space.texts(number)}


def _range_text(space: InputSet, span: GradeRange) -> str:
    first, last = (space.texts(number)["x"] for number in (span.first, span.last))
    between = span.last - span.first + 1
    share = "all" if span.inputs == between else f"{span.inputs:,} of"
    return f"x from {first} to {last}: {share} {between:,}"


def _example_text(example: Judgement) -> str:
    if (witness := example.witness) is None or not example.why:
        return example.detail
    return f"{witness.inputs}: the result is {witness.actual}, not {witness.allowed}: {example.why}"
