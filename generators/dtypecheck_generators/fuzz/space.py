"""Draws any case that lies within a selection."""

from __future__ import annotations

from dtypecheck_reference.dtypes import DTYPES
from dtypecheck_reference.errors import InvalidInput
from dtypecheck_reference.signatures import Signature

from ..cases import Case, Entry, Question
from ..catalog import Selection
from ..suites.combinations import signatures_of
from . import chains, graphs, neighbours, nodes
from .chooser import Chooser

_GRAPH_TRIES = 8
_EXCLUDED_TRIES = 500


class AllExcluded(InvalidInput):
    """What is drawn is excluded, time after time."""


class CaseSpace:
    """Draws cases.

    Of the selection, only `ops`, `dtypes`, `opset` and the excluded operators and dtypes count.
    """

    def __init__(self, selection: Selection) -> None:
        self._unwanted = Selection(exclude_ops=selection.exclude_ops, exclude_dtypes=selection.exclude_dtypes)
        self._selection = selection = Selection(selection.ops, selection.dtypes, opset=selection.opset)
        versions = (
            [one for one in signatures_of(op, selection.opset) if self._has_typing(one)]
            for op in selection.operators
            if op not in self._unwanted.exclude_ops
        )
        self._operators = list(filter(None, versions))
        if not self._operators:
            raise InvalidInput(
                "No operator of the selection is left that takes one of its dtypes in its opset."
            )
        starts = {
            dtype: [
                opset
                for opset in graphs.OPSETS
                if selection.opset in (None, "all", opset)
                and (ops := graphs.operators_taking(dtype, opset))
                and selection.has_any_op(ops)
            ]
            for dtype in DTYPES
            if selection.has_any_dtype([dtype.name]) and dtype.name not in self._unwanted.exclude_dtypes
        }
        # The narrowest types are many, and can do little but move.
        self._starts = [
            (dtype, opsets)
            for dtype, opsets in starts.items()
            for _ in range(1 + len(graphs.operators_taking(dtype, opsets[-1])) // 20 if opsets else 0)
        ]

    def _has_typing(self, signature: Signature) -> bool:
        return not self._selection.dtypes or any(nodes.typings(signature, self._selection))

    @property
    def has_graphs(self) -> bool:
        return bool(self._starts)

    def node(self, chooser: Chooser) -> Case:
        return _case(*nodes.node(chooser, chooser.pick(chooser.pick(self._operators)), self._selection))

    def graph(self, chooser: Chooser) -> Case | None:
        """Returns None if several tries gave no graph whose results the spec mostly decides."""
        for _ in range(_GRAPH_TRIES if self.has_graphs else 0):
            dtype, opsets = chooser.pick(self._starts)
            if found := graphs.graph(chooser, chooser.pick(opsets), dtype, self._selection.ops):
                return _case(*found)
        return None

    def chain(self, chooser: Chooser) -> Case | None:
        """Draws two or three of the suites' patterns, of which each feeds the next."""
        found = chains.chain(chooser, self._selection)
        return found and _case(*found)

    def neighbour(self, chooser: Chooser, case: Case | None = None) -> Case | None:
        """Draws a neighbour of `case`, or else of one of the suites' own, if the selection has any."""
        if case is None:
            source = neighbours.stem(chooser, self._selection)
        else:
            question = Question(case.model, case.feeds, case.expected, case.operands)
            entry = Entry(case.id.removeprefix("fuzz/"), case.ops, case.dtypes, case.suite)
            source = neighbours.CaseSource(entry, lambda seed: question)
        if source is None:
            return None
        entry, build = neighbours.varied(chooser, source, self._selection)
        return _case(entry._replace(suite="fuzz"), build(0))

    def example(self, seed: int, number: int) -> Case:
        """Draws in turn a node, a graph, a neighbour of one of the suites' cases, and one of a graph.

        Every third graph is a chain of patterns. No example depends on those before it.
        """
        chooser = Chooser.seeded("fuzz", seed, number)
        for turn in range(number, number + _EXCLUDED_TRIES):
            chain = self.chain(chooser) if turn % 6 == 5 else None
            graph = (chain or self.graph(chooser)) if turn % 2 else None
            case = (self.neighbour(chooser, graph) if turn % 4 >= 2 else graph) or self.node(chooser)
            if not self._unwanted.excludes(Entry(case.id, case.ops, case.dtypes, case.suite)):
                return case
        raise AllExcluded(
            f"The exclusions leave nothing to draw: {_EXCLUDED_TRIES} examples in a row had one."
        )


def _case(entry: Entry, question: Question) -> Case:
    return Case.of(entry._replace(id=f"fuzz/{entry.id}"), question)
