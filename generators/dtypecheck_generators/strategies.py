"""Offers Hypothesis strategies for tensors, single nodes and graphs. See docs/fuzzing.md.

Operators and dtypes are given by name. A case has at least one of those given; none given means any.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeVar

from hypothesis import strategies as st

from dtypecheck_reference.dtypes import DTYPES, Array, dtype_named
from dtypecheck_reference.errors import InvalidInput
from dtypecheck_reference.limits import checked_shape

from .cases import Case
from .catalog import Selection
from .fuzz import CaseSpace
from .fuzz import tensors as drawn_tensors
from .fuzz.chooser import Chooser
from .values.classes import Work

__all__ = ["graphs", "neighbours", "nodes", "tensors"]

_Drawn = TypeVar("_Drawn")


def tensors(dtypes: Iterable[str] = (), shape: Iterable[int] | None = None) -> st.SearchStrategy[Array]:
    """Draws arrays of any ONNX element type, rich in limits, ties and special values. Strings are objects."""
    choices = [dtype_named(name) for name in _names(dtypes)] or DTYPES
    fixed = None if shape is None else checked_shape(list(shape))

    def make(chooser: Chooser) -> Array:
        dtype, work = chooser.pick(choices), chooser.pick(list(Work))
        extents = drawn_tensors.shape(chooser) if fixed is None else fixed
        values = drawn_tensors.value_class(chooser, work, (dtype,))
        return drawn_tensors.with_odd_elements(
            chooser, drawn_tensors.tensor(chooser, dtype, extents, values, work), dtype
        )

    return _strategy(make)


def nodes(
    ops: Iterable[str] = (), dtypes: Iterable[str] = (), opset: int | None = None
) -> st.SearchStrategy[Case]:
    """Draws valid models of one operator, with their inputs and what the spec allows them to give."""
    return _strategy(_space(ops, dtypes, opset).node)


def graphs(
    ops: Iterable[str] = (), dtypes: Iterable[str] = (), opset: int | None = None
) -> st.SearchStrategy[Case]:
    """Draws valid models of two to six operators, in which the spec decides most of each result."""
    space = _space(ops, dtypes, opset)
    if not space.has_graphs:
        raise InvalidInput("Graphs have none of these operators on these dtypes in this opset; use nodes().")
    return _strategy(space.graph).flatmap(lambda case: st.just(case) if case else st.nothing())


def neighbours(
    ops: Iterable[str] = (), dtypes: Iterable[str] = (), opset: int | None = None
) -> st.SearchStrategy[Case]:
    """Draws variations of the suites' cases: near misses, subgraphs, functions, later runs.

    See `Case.runs`.
    """
    space = _space(ops, dtypes, opset)
    return _strategy(lambda chooser: space.neighbour(chooser) or space.node(chooser))


def _names(given: Iterable[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def _space(ops: Iterable[str], dtypes: Iterable[str], opset: int | None) -> CaseSpace:
    return CaseSpace(Selection(ops=_names(ops), dtypes=_names(dtypes), opset=opset))


@st.composite
def _strategy(draw: st.DrawFn, make: Callable[[Chooser], _Drawn]) -> _Drawn:
    return make(Chooser(lambda count: draw(st.integers(0, count - 1))))
