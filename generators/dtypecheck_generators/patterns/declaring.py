"""Registers graph patterns. The graphs suite tries each with every dtype that its operators admit."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from dtypecheck_reference.dtypes import BOOL, DTYPES, FLOAT16, FLOAT32, FLOAT64, INT32, INT64, UINT8, DType

from ..cases import Depth
from ..editing import Arrival
from ..values.classes import Work
from .formulas import Drawing, Staging

Function = TypeVar("Function", bound=Drawing)

FLOATS = tuple(dtype for dtype in DTYPES if dtype.is_float and dtype.bits >= 16)
INTEGERS = tuple(dtype for dtype in DTYPES if dtype.is_integer and dtype.bits >= 8)
NUMBERS = INTEGERS + FLOATS

STAGINGS = {
    "constant": Staging(),
    "fed": Staging(weights=Arrival.FED),
    "folded": Staging(inputs=Arrival.INITIALIZER),
    # PyTorch's TorchScript exporter writes a model like this.
    "exported": Staging(weights=Arrival.OVERRIDABLE, settings=Arrival.CONSTANT, symbolic=True, numeric=True),
    # Its newer exporter writes one like this. From this opset on, reductions take their axes as an input.
    "dynamic": Staging(weights=Arrival.CONSTANT, settings=Arrival.CONSTANT, symbolic=True, opset=18),
    "symbolic": Staging(symbolic=True),
    "recent": Staging(opset=23, depth=Depth.FULL),
    # Many rewrites leave alone a node that reads the graph's input or gives its output.
    "enclosed": Staging(enclosed=True),
}


EXPORTED = ("constant", "fed", "exported")  # the stagings of a graph that exporters emit


@dataclass(frozen=True)
class Pattern:
    draw: Drawing
    dtypes: Sequence[DType] = NUMBERS
    work: Work = Work.COMPUTES
    values: Sequence[str] = ("mixed",)  # the first meets every staging; the others only the first
    stagings: Sequence[str] = ("constant", "fed")
    rare_dtypes: Sequence[DType] = ()  # only with `--opset all`
    depth: Depth = Depth.STANDARD
    deep_dtypes: Sequence[DType] = ()  # those of `dtypes` that wait for the depth `full`
    opset: int | None = None  # the least, where that is not the suite's oldest
    is_varied: bool = True  # whether variations start from it
    is_lean: bool = False  # the later stagings meet only the first dtype, and are not varied
    is_sampled: bool = False  # it is one of many that were drawn by lot, so `smoke` need not have it


class RewriteTypes(NamedTuple):
    """Lists the dtypes that a kind of rewrite is tried with, the likeliest first."""

    dtypes: Sequence[DType]
    work: Work
    common: int = 2  # how many are asked before full depth


REAL = RewriteTypes((FLOAT32, FLOAT16, FLOAT64), Work.COMPUTES)
ARITHMETIC = RewriteTypes((FLOAT32, INT32, FLOAT16, INT64), Work.COMPUTES)
ORDERED = RewriteTypes((FLOAT32, INT64, FLOAT16, UINT8), Work.ORDERS)
MOVED = RewriteTypes((FLOAT32, INT64, BOOL, FLOAT16), Work.MOVES, common=1)


def rewrites(
    types: RewriteTypes,
    canonical: Mapping[str, Drawing],
    near_misses: Mapping[str, Drawing],
    opset: int | None = None,
    values: Sequence[str] = ("mixed",),
) -> dict[str, Pattern]:
    """Makes patterns of the graphs that an optimiser matches, and of graphs that only look like those.

    Variations start from the canonical graphs alone.
    """
    assert not canonical.keys() & near_misses.keys()
    stagings = ("constant", "enclosed", *(["symbolic"] if opset and opset < 13 else ["dynamic", "recent"]))
    return {
        name: Pattern(
            draw,
            types.dtypes,
            types.work,
            values,
            stagings,
            opset=opset,
            is_varied=name in canonical,
            is_lean=True,
            deep_dtypes=types.dtypes[types.common if name in canonical else 1 :],
        )
        for name, draw in {**canonical, **near_misses}.items()
    }


# Each group has a function that gives its patterns by name. That is called only if the group is selected.
GROUPS: dict[str, Callable[[], Mapping[str, Pattern]]] = {}


def pattern(
    dtypes: Sequence[DType] = NUMBERS,
    work: Work = Work.COMPUTES,
    values: Sequence[str] = ("mixed",),
    stagings: Sequence[str] = ("constant", "fed"),
) -> Callable[[Function], Function]:
    """Registers a function that draws one graph, as a group with the function's name."""

    def register(function: Function) -> Function:
        _register(
            function.__name__,
            lambda: {"": Pattern(function, dtypes, work, values, stagings)},
        )
        return function

    return register


def family(function: Callable[[], Mapping[str, Pattern]]) -> Callable[[], Mapping[str, Pattern]]:
    """Registers a function that gives many patterns by name, as one group."""
    _register(function.__name__, function)
    return function


def _register(function_name: str, patterns: Callable[[], Mapping[str, Pattern]]) -> None:
    group = function_name.strip("_").replace("_", "-")
    if GROUPS.setdefault(group, patterns) is not patterns:
        raise ValueError(f"Two groups of patterns are called {group}.")
