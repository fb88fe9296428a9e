"""Declaring a graph pattern. The graphs suite tries it with every dtype that its operators admit."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

from dtypecheck_reference.dtypes import DTYPES, DType

from ..builder import Arrival
from ..cases import Depth
from ..values.classes import Work
from .sketches import Sketch, Staging, Wire

Drawing: TypeAlias = Callable[[Sketch], Wire | Sequence[Wire]]
Function = TypeVar("Function", bound=Drawing)

FLOATS = tuple(dtype for dtype in DTYPES if dtype.is_float and dtype.bits >= 16)
INTEGERS = tuple(dtype for dtype in DTYPES if dtype.is_integer and dtype.bits >= 8)
NUMBERS = INTEGERS + FLOATS

STAGINGS = {
    "constant": Staging(),
    "fed": Staging(weights=Arrival.FED),
    "folded": Staging(inputs=Arrival.INITIALIZER),
    # As PyTorch's exporter writes a model.
    "exported": Staging(weights=Arrival.OVERRIDABLE, settings=Arrival.CONSTANT, symbolic=True, numeric=True),
}


@dataclass(frozen=True)
class Pattern:
    draw: Drawing
    dtypes: Sequence[DType] = NUMBERS
    work: Work = Work.COMPUTES
    values: Sequence[str] = ("mixed",)  # the first meets every staging; the others only the first
    stagings: Sequence[str] = ("constant", "fed")
    rare_dtypes: Sequence[DType] = ()  # only with `--opset all`
    edition: int = 1  # a new pattern has the newest
    depth: Depth = Depth.STANDARD
    deep_dtypes: Sequence[DType] = ()  # those of `dtypes` that wait for the depth `full`


# By group; each function gives the group's patterns by name, and is called only if the group is selected.
GROUPS: dict[str, Callable[[], Mapping[str, Pattern]]] = {}


def pattern(
    dtypes: Sequence[DType] = NUMBERS,
    work: Work = Work.COMPUTES,
    values: Sequence[str] = ("mixed",),
    stagings: Sequence[str] = ("constant", "fed"),
    edition: int = 1,
) -> Callable[[Function], Function]:
    """Register a function that draws one graph, as a group with the function's name."""

    def register(function: Function) -> Function:
        GROUPS[_dashed(function.__name__)] = lambda: {
            "": Pattern(function, dtypes, work, values, stagings, edition=edition)
        }
        return function

    return register


def family(function: Callable[[], Mapping[str, Pattern]]) -> Callable[[], Mapping[str, Pattern]]:
    """Register a function that gives many patterns by name, as one group."""
    GROUPS[_dashed(function.__name__)] = function
    return function


def _dashed(name: str) -> str:
    return name.strip("_").replace("_", "-")
