"""Counts one column's results by row and dtype.

The page and the exported matrices take every cell from here.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from dtypecheck_generators.catalog.ids import cell_of, group_of, variant_of
from dtypecheck_reference.dtypes import DTYPES, DType, Kind

from ..baselines import Standing
from ..cells.places import OPERATORS, CasePlaces, MatrixRow, Place, is_a_graph, places_of
from ..cells.roles import DATA, allowed_dtypes
from ..findings.identity import diagnosis_of
from ..judging.diagnosis import Diagnosis
from ..judging.verdicts import Verdict
from ..runs import Result
from .columns import Column
from .role_filter import RoleFilter
from .states import CellState, NoVerdict, fails, harmfulness


@dataclass
class MatrixCell:
    verdicts: dict[Verdict, int] = field(default_factory=dict)
    samples: dict[Verdict, str] = field(default_factory=dict)  # an id for each
    standings: dict[Standing, int] = field(default_factory=dict)
    has_run: dict[str, bool] = field(default_factory=dict)  # by operator version
    left_out: int = 0  # cases that the role filter keeps out
    in_graphs: int = 0  # failing graphs that are blamed on it

    def add(self, case_id: str, version: str, verdict: Verdict, count: int) -> None:
        self.verdicts[verdict] = self.verdicts.get(verdict, 0) + count
        sample = self.samples.get(verdict)
        if sample is None or example_rank(case_id) < example_rank(sample):
            self.samples[verdict] = case_id
        if version:
            self.has_run[version] = self.has_run.get(version) or verdict is not Verdict.UNSUPPORTED


def example_rank(case_id: str) -> tuple[bool, int]:
    """The best example has plain values and few settings."""
    return variant_of(case_id) != "ordinary", len(case_id)


def form_names(results: Iterable[Result]) -> list[str]:
    """Names each form once, by the last part of its ids."""
    return list(dict.fromkeys(variant_of(result.id) for result in results))


class Matrix:
    def __init__(self, column: Column) -> None:
        self.column = column
        self.cells: defaultdict[Place, MatrixCell] = defaultdict(MatrixCell)
        self.graph_ops: defaultdict[MatrixRow, set[str]] = defaultdict(set)
        self.groups: defaultdict[MatrixRow, set[str]] = defaultdict(set)  # such as `Gather-13`
        opset = column.run.about.selection.get("opset")
        self.opset = opset if isinstance(opset, int) else None
        self._batches = list(column.run.batches(column.backend.label))
        batches = [(places_of(batch[0]), *batch) for batch in self._batches]
        self._roles = RoleFilter((own, verdict) for own, _, verdict, _ in batches)
        for own, case, verdict, count in batches:
            counted, left_out = self._roles.split(own, verdict)
            group = group_of(case.id)
            for place in counted:
                self.cells[place].add(case.id, own.version, verdict, count)
                self.groups[place.row].add(group)
            for place in left_out:
                self.cells[place].left_out += count
            if is_a_graph(case):
                self.graph_ops[counted[0].row].update(case.ops)
        for result in column.failing:
            for place in self.blamed(result):
                self.cells[place].in_graphs += 1
        for result, standing in column.standings:
            for place in self.places(result):
                standings = self.cells[place].standings
                standings[standing] = standings.get(standing, 0) + 1

    def state(self, place: Place) -> CellState:
        verdicts = self.cells[place].verdicts if place in self.cells else {}
        if not verdicts:
            row = place.row
            is_of_an_operator = row.table == OPERATORS
            allowed = (
                allowed_dtypes(row.name, row.role, self.opset, row.container) if is_of_an_operator else None
            )
            return NoVerdict.NOT_ASKED if allowed is None or place.dtype in allowed else NoVerdict.NOT_ALLOWED
        worst = max(verdicts, key=harmfulness)
        return NoVerdict.PARTIAL if worst is Verdict.UNSUPPORTED and len(verdicts) > 1 else worst

    @cached_property
    def declined_forms(self) -> dict[Place, list[Result]]:
        """Gives the refusals where other cases of that version and types run, by the cell of their data."""
        running = {
            cell_of(case.id)
            for case, verdict, _ in self._batches
            if case.suite == OPERATORS and verdict not in (Verdict.UNSUPPORTED, Verdict.SUITE_ERROR)
        }
        refusals = self.column.run.results(self.column.backend.label, [Verdict.UNSUPPORTED])
        found: dict[Place, list[Result]] = {}
        for result in sorted(
            (one for one in refusals if cell_of(one.id) in running), key=lambda one: example_rank(one.id)
        ):
            found.setdefault(self.places(result)[0], []).append(result)
        return found

    def is_flagged(self, place: Place) -> bool:
        """Tells whether the cell is at fault in a graph, though none of its own cases fails."""
        return place in self.cells and self.cells[place].in_graphs > 0 and not fails(self.state(place))

    def places(self, result: Result) -> Sequence[Place]:
        """Returns the cells that count the result: that of its data, then those of other roles."""
        return self.counting(places_of(result.case), result.verdict)

    def counting(self, own: CasePlaces, verdict: Verdict) -> Sequence[Place]:
        return self._roles.split(own, verdict)[0]

    def blamed(self, result: Result) -> list[Place]:
        """Returns the operators' cells at fault in a failing graph, or none if they are not known."""
        if not is_a_graph(result.case) or not result.verdict.fails() or result.verdict is Verdict.SUITE_ERROR:
            return []
        pairs = _data_types(diagnosis_of(result), self.places(result)[0].dtype)
        return [Place(MatrixRow(OPERATORS, op), dtype) for op, dtype in pairs]


def _data_types(diagnosis: Diagnosis, own: str) -> list[tuple[str, str]]:
    """Pairs the operators at fault with the dtypes of their data. `own` is that of the graph."""
    ops, dtypes = dict.fromkeys(diagnosis.ops), diagnosis.dtypes
    if diagnosis.data_types:
        return [(op, dtype) for op, dtype in diagnosis.data_types if op in ops]
    # An older run file lacks the nodes' types, and those of a graph do not tell which node has which.
    if len(diagnosis.ops) > 1 and (len(dtypes) > 1 or not diagnosis.is_reduced):
        return []
    # A node's types include those of indices and shapes, so it gets only the likeliest.
    likeliest = sorted(dtypes, key=lambda dtype: dtype != own)
    pairs = []
    for op in ops:
        pairs += [(op, dtype) for dtype in likeliest if dtype in (allowed_dtypes(op, DATA, None) or ())][:1]
    return pairs


def rows_of(matrices: Iterable[Matrix]) -> list[MatrixRow]:
    """Sorts the rows by name.

    An operator's data comes before its other roles, and patterns before graphs around one.
    """
    rows = {place.row for matrix in matrices for place in matrix.cells}
    return sorted(rows, key=lambda row: (row.table, bool(row.around), row.name.lower(), row))


def dtypes_of(matrices: Iterable[Matrix]) -> list[str]:
    """Lists every dtype, also those that no case has: their cells say why."""
    known = [dtype.name for dtype in sorted(DTYPES, key=_column_order)]
    return known + sorted({place.dtype for matrix in matrices for place in matrix.cells} - {*known})


def _column_order(dtype: DType) -> tuple[bool, int]:
    """The types that most operators take come first, so that they stay in view in a narrow window."""
    is_narrow = 0 < dtype.bits < (16 if dtype.is_float else 8)
    kinds = (Kind.FLOAT, Kind.SIGNED, Kind.UNSIGNED, Kind.BOOL, Kind.STRING, Kind.COMPLEX)
    return is_narrow, kinds.index(dtype.kind)
