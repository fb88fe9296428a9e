"""Writes a sweep as a screen of text, and as JSON."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from ..judging.elements import Grade
from ..judging.verdicts import Judgement
from ..support.text import counted
from .bins import Stretch
from .chart import text_chart
from .running import VERDICTS, Sweep
from .space import InputSet

_MOST_STRETCHES = 4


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
        stretches = [stretch for stretch in bins.stretches() if stretch.grade is grade]
        yield from (f"  {_stretch_text(space, stretch)}" for stretch in stretches[:_MOST_STRETCHES])
        if len(stretches) > _MOST_STRETCHES:
            yield f"  and {counted(len(stretches) - _MOST_STRETCHES, 'more range')}, which --json lists"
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
    for grade, first, last, inputs in sweep.bins.stretches():
        ends = {"first": _input(sweep.space, first), "last": _input(sweep.space, last)}
        yield {"verdict": VERDICTS[grade], **ends, "count": inputs}


def _input(space: InputSet, number: int) -> dict[str, Any]:
    return {"number": number, **space.texts(number)}


def _stretch_text(space: InputSet, stretch: Stretch) -> str:
    first, last = (space.texts(number)["x"] for number in (stretch.first, stretch.last))
    between = stretch.last - stretch.first + 1
    share = "all" if stretch.inputs == between else f"{stretch.inputs:,} of"
    return f"x from {first} to {last}: {share} {between:,}"


def _example_text(example: Judgement) -> str:
    detail = example.detail.replace("result[0]", "the result").removesuffix("; 1 of 1 elements")
    return f"{example.witness.inputs}: {detail}" if example.witness else detail
