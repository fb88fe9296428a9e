"""One column's results counted by row and dtype, with a few of each cell kept as examples."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from ..baselines import Standing
from ..judging.verdicts import Verdict
from ..runs import Result, StoredCase
from ..runs.identity import fault_of
from .columns import Column

MOST_FAULTS = 3  # examples of one failing verdict in a cell; any other verdict has one
CHANGES = (Standing.NEW, Standing.STALE, Standing.LOST)


class RowKey(NamedTuple):
    """Graphs and invalid models have tables of their own, so an operator answers only for itself."""

    table: str
    name: str

    @staticmethod
    def of(case: StoredCase) -> RowKey:
        table = case.suite if case.suite in ("graphs", "invalid") else "ops"
        return RowKey(table, case.subject.removeprefix("graphs/"))


@dataclass
class Cell:
    """The cases of a row that have one dtype, in any type variable."""

    verdicts: Counter[Verdict] = field(default_factory=Counter)
    standings: Counter[Standing] = field(default_factory=Counter)
    failing_dtypes: set[tuple[str, ...]] = field(default_factory=set)
    _kept: dict[tuple[Verdict, Standing | None], dict[str, Result]] = field(default_factory=dict)

    def add(self, result: Result, standing: Standing | None) -> None:
        self.verdicts[result.verdict] += 1
        if standing:
            self.standings[standing] += 1
        fault = ""
        if result.verdict.fails():
            self.failing_dtypes.add(result.case.dtypes)
            fault = fault_of(result)
        kept = self._kept.setdefault((result.verdict, standing), {})
        if _obscurity(result) < _obscurity(kept[fault]) if fault in kept else len(kept) < MOST_FAULTS:
            kept[fault] = result

    @property
    def verdict(self) -> Verdict:
        """The worst. A cell is `unsupported` only if nothing in it ran."""
        ran = (verdict for verdict in self.verdicts if verdict is not Verdict.UNSUPPORTED)
        return max(ran, key=lambda verdict: verdict.severity, default=Verdict.UNSUPPORTED)

    @property
    def failing_share(self) -> Fraction:
        failing = sum(count for verdict, count in self.verdicts.items() if verdict.fails())
        return Fraction(failing, max(1, self.verdicts.total() - self.verdicts[Verdict.UNSUPPORTED]))

    def examples(self) -> list[Result]:
        return [result for kept in self._kept.values() for result in kept.values()]


def _obscurity(result: Result) -> tuple[bool, int, bool]:
    """The best example has elements to show, few dtypes and plain values."""
    return not result.constrained, len(result.case.dtypes), not result.id.endswith("/ordinary")


@dataclass
class Row:
    cells: defaultdict[str, Cell] = field(default_factory=lambda: defaultdict(Cell))
    ops: set[str] = field(default_factory=set)

    def suspects(self, dtype: str) -> list[str]:
        """Other dtypes that fail more often in this row, if every failure of `dtype` has one of them."""
        found: set[str] = set()
        for dtypes in self.cells[dtype].failing_dtypes:
            likeliest = max(dtypes, key=lambda name: self.cells[name].failing_share, default=dtype)
            if self.cells[likeliest].failing_share == self.cells[dtype].failing_share:
                return []
            found.add(likeliest)
        return sorted(found)


@dataclass
class Matrix:
    rows: defaultdict[RowKey, Row] = field(default_factory=lambda: defaultdict(Row))
    graph_failures: Counter[str] = field(default_factory=Counter)  # by each operator in the graph


def matrix_of(column: Column) -> Matrix:
    matrix = Matrix()
    for result in column.results():
        case, key = result.case, RowKey.of(result.case)
        row, standing = matrix.rows[key], column.assessment.standing(result)
        row.ops.update(case.ops)
        for dtype in dict.fromkeys(case.dtypes or ["none"]):
            row.cells[dtype].add(result, standing)
        if key.table == "graphs" and result.verdict.fails() and result.verdict is not Verdict.SUITE_ERROR:
            matrix.graph_failures.update(case.ops)
    return matrix
