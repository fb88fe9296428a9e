"""Gathers the findings, rows and examples that the page's script draws.

They refer to each other by position.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dtypecheck_generators.catalog.ids import VENDOR
from dtypecheck_reference.dtypes import DTYPES, Kind, part_of
from dtypecheck_reference.signatures import standard_operators, vendor_operators

from ..baselines import Standing
from ..cells.places import GRAPHS, OPERATORS, MatrixRow, Place
from ..cells.roles import parameter_of
from ..findings.grouping import Finding
from ..judging.verdicts import Verdict
from ..runs import Result
from ..support.text import command_line, listed, printable
from .columns import Column
from .examples import Json, example_of, text
from .matrix import Matrix, dtypes_of, example_rank, form_names, rows_of
from .states import IN_GRAPHS, WORDINGS, NoVerdict, fails

MOST_FAULTS = 3  # findings of one backend of which a cell has an example
MOST_REBUILT = 40  # examples that show their inputs' bits; each takes milliseconds
_CHANGES = (Standing.NEW, Standing.STALE, Standing.LOST)


class _ListedFinding(NamedTuple):
    side: int
    finding: Finding
    is_known: bool


class PageData:
    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns = columns
        self.matrices = [Matrix(column) for column in columns]
        self.dtypes = dtypes_of(self.matrices)
        self._rows = {row: number for number, row in enumerate(rows_of(self.matrices))}
        self._examples: dict[str, int] = {}  # by case id, so no case is shown twice
        self._keys: Counter[str] = Counter()
        self._findings_at: defaultdict[Place, list[int]] = defaultdict(list)
        self._failures_at: defaultdict[tuple[int, Place], list[str]] = defaultdict(list)
        self._stale_at = self._stale()
        findings = [self._finding(number, entry) for number, entry in enumerate(_ranked(columns))]
        self.overview: Json = {
            "sides": [_side(matrix) for matrix in self.matrices],
            "states": {
                state: {**wording._asdict(), "fails": fails(state)} for state, wording in WORDINGS.items()
            },
            "inGraphs": IN_GRAPHS._asdict(),
            "operators": [
                *standard_operators(),
                *(row.name for row in self._rows if row.name in vendor_operators()),
            ],
            "dtypes": list(map(_dtype, self.dtypes)),
            "findings": findings,
            "rows": list(map(self._row, self._rows)),
        }

    def examples(self) -> list[Json]:
        """Returns the examples, those of the worst findings first."""
        return [example_of(case_id, self.columns, n < MOST_REBUILT) for case_id, n in self._examples.items()]

    def _example(self, case_id: str) -> int:
        return self._examples.setdefault(case_id, len(self._examples))

    def _stale(self) -> dict[Place, dict[object, str]]:
        """Finds, for each cell and side, a case that no longer fails as the baseline says."""
        found: defaultdict[Place, dict[object, str]] = defaultdict(dict)
        for side, matrix in enumerate(self.matrices):
            for result, standing in matrix.column.standings:
                for place in matrix.places(result) if standing is Standing.STALE else ():
                    found[place].setdefault(side, result.id)
        return found

    def _finding(self, number: int, entry: _ListedFinding) -> Json:
        side, finding, is_known = entry
        matrix, example = self.matrices[side], finding.example
        cells: defaultdict[Place, dict[Verdict, None]] = defaultdict(dict)
        own: defaultdict[Place, list[str]] = defaultdict(list)
        data_types: dict[str, None] = {}
        for result in (example, *finding.results):
            places, blamed = matrix.places(result), matrix.blamed(result)
            data_types |= dict.fromkeys(place.dtype for place in blamed or places[:1])
            for place in (*blamed, *places):
                cells[place][result.verdict] = None
            for place in places:
                own[place].append(result.id)
        for place in cells:
            self._findings_at[place].append(number)
        for place, ids in own.items():
            self._failures_at[side, place].append(
                example.id if example.id in ids else min(ids, key=example_rank)
            )
        self._keys[finding.id] += 1  # two runs of one backend have the same ids
        return {
            "id": finding.id,
            "key": f"{finding.id}-{self._keys[finding.id]}" if self._keys[finding.id] > 1 else finding.id,
            "side": side,
            "known": is_known,
            "harm": finding.harm.words,
            "verdict": example.verdict,
            "title": text(f"{finding.title} · {listed(data_types, 4)}"),
            "evidence": _evidence(finding.reduced),
            "remarks": [text(remark) for remark in (finding.cause, *finding.only) if remark],
            "count": finding.count,
            "ops": list(map(text, finding.ops)),
            "contains": sorted({text(op) for result in finding.results for op in result.case.ops}),
            "cells": [[self._rows[row], text(dtype), list(seen)] for (row, dtype), seen in cells.items()],
            "example": self._example(example.id),
            "commands": list(_commands(finding, matrix.column)),
        }

    def _row(self, row: MatrixRow) -> Json:
        places = [Place(row, dtype) for dtype in self.dtypes]
        name = row.around or row.name
        selection = ["--op", name]
        if row.table == GRAPHS:
            selection = ["-k", f"{name}-" if row.around else f"graphs/{name}/"]
        return {
            "table": row.table,
            "name": text(row.name),
            "role": row.role,
            "around": bool(row.around),
            "parameter": parameter_of(row.name, row.role),
            "ops": sorted({text(op) for matrix in self.matrices for op in matrix.graph_ops.get(row, ())}),
            "selection": command_line(
                "--suite", VENDOR if name in vendor_operators() else row.table, *selection
            ),
            "notAllowed": [
                [
                    n
                    for n, place in enumerate(places)
                    if row.table == OPERATORS and one.state(place) is NoVerdict.NOT_ALLOWED
                ]
                for one in self.matrices
            ],
            "cells": {
                text(place.dtype): self._cell(place)
                for place in places
                if any(place in matrix.cells for matrix in self.matrices)
            },
        }

    def _cell(self, place: Place) -> Json:
        sides = [side for side, matrix in enumerate(self.matrices) if place in matrix.cells]
        ids = [one for side in sides for one in self._failures_at.get((side, place), ())[:MOST_FAULTS]]
        ids += self._stale_at.get(place, {}).values()
        samples = [pair for side in sides for pair in self.matrices[side].cells[place].samples.items()]
        ids += [
            one for verdict, one in sorted(samples, key=lambda pair: -pair[0].severity) if not verdict.fails()
        ]
        return {
            "marks": [_mark(matrix, place) for matrix in self.matrices],
            "findings": self._findings_at.get(place, []),
            "examples": list(map(self._example, dict.fromkeys(ids))),
        }


def _ranked(columns: Sequence[Column]) -> list[_ListedFinding]:
    """Lists what fails the run, then what the baseline knows. Within one harm the backends take turns."""
    ranks = {
        (is_known, finding.harm, rank, side): _ListedFinding(side, finding, is_known)
        for side, column in enumerate(columns)
        for is_known, findings in ((False, column.findings), (True, column.known_findings))
        for rank, finding in enumerate(findings)
    }
    return [ranks[key] for key in sorted(ranks)]


def _evidence(result: Result) -> str:
    witness = result.witness
    if witness and witness.output:
        return f"got {printable(witness.actual, 80)}, expected {printable(witness.allowed, 80)}"
    return printable(result.detail, 200)


def _commands(finding: Finding, column: Column) -> Iterator[str]:
    run = str(column.run.path)
    yield command_line("dtypecheck", "show", run, finding.id)
    if finding.example.verdict is not Verdict.SUITE_ERROR:
        yield command_line("dtypecheck", "repro", finding.id, "--run", run, "-o", "repro")


def _mark(matrix: Matrix, place: Place) -> Json | None:
    if place not in matrix.cells:
        return None
    cell, state = matrix.cells[place], matrix.state(place)
    is_changed = any(standing in cell.standings for standing in _CHANGES)
    mark = {
        "state": state,
        "counts": cell.verdicts,
        "standings": cell.standings,
        "changed": is_changed,
        "known": Standing.KNOWN in cell.standings and not is_changed and state is not Verdict.SUITE_ERROR,
        "flagged": matrix.is_flagged(place),
        "inGraphs": cell.in_graphs,
        "leftOut": cell.left_out,
        "forms": list(map(text, form_names(matrix.declined_forms.get(place, ())))),
        "declined": state is not Verdict.UNSUPPORTED
        and sorted(text(version) for version, has_run in cell.has_run.items() if not has_run),
    }
    return {key: value for key, value in mark.items() if value}


def _side(matrix: Matrix) -> Json:
    column, about = matrix.column, matrix.column.run.about
    words = ["dtypecheck", "run", "-b", column.backend.label, "--by", "case", "--all"]
    settings = {
        "seed": about.seed,
        "opset": about.selection.get("opset"),
        "depth": about.selection.get("depth"),
    }
    for name, value in settings.items():
        words += [f"--{name}", str(value)] if value and value != "standard" else []
    return {"name": text(column.name), "command": command_line(*words), "opset": matrix.opset}


def _dtype(name: str) -> Json:
    """Describes a dtype for the page, with the widths of its sign, exponent and mantissa."""
    fields = []
    if dtype := next((one for one in DTYPES if one.name == name), None):
        part = part_of(dtype) if dtype.kind is Kind.COMPLEX else dtype
        fields = (
            [int(part.is_signed), part.exponent_bits, part.mantissa_bits]
            if part.is_float
            else [0, 0, part.bits]
        )
    return {"name": text(name), "fields": fields, "selection": command_line("--dtype", name)}
