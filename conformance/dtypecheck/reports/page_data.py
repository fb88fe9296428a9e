"""Gathers the findings, rows and examples that the page's script draws.

They refer to each other by position.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import islice

from dtypecheck_generators.catalog.ids import VENDOR
from dtypecheck_reference.dtypes import DTYPES, Kind, part_of
from dtypecheck_reference.signatures import standard_operators, vendor_operators

from ..baselines import Standing
from ..cells.places import GRAPHS, OPERATORS, MatrixRow, Place
from ..cells.roles import parameter_of
from ..diffs.changes import ReleaseChange
from ..findings.grouping import Finding
from ..judging.verdicts import Verdict
from ..runs import Result
from ..support.text import command_line, listed, printable
from ..terminal.results import next_command, run_command
from .cards import Card, bug_cards, change_cards
from .columns import Column
from .differences import Differences
from .examples import Json, example_of, text
from .matrix import Matrix, dtypes_of, example_rank, form_names, rows_of
from .releases import backend_argument, upgrades_in
from .states import IN_GRAPHS, WORDINGS, NoVerdict, fails
from .titles import distinct_titles

MOST_FAULTS = 3  # findings of one backend of which a cell has an example
MOST_REBUILT = 400  # examples with nodes and inputs, beside those of cards; each takes milliseconds
_MOST_MESSAGES = 20  # of one card, for the search
_CHANGES = (Standing.NEW, Standing.STALE, Standing.LOST)


class PageData:
    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns = columns
        self.matrices = [Matrix(column) for column in columns]
        self.dtypes = dtypes_of(self.matrices)
        self.differences = Differences(self.matrices)
        self.upgrades = list(upgrades_in(columns))
        self._arguments = {column: backend_argument(column, columns) for column in columns}
        self._rows = {row: number for number, row in enumerate(rows_of(self.matrices))}
        self._examples: dict[str, int] = {}  # by case id, so no case is shown twice
        self._keys: Counter[str] = Counter()
        self._findings_at: defaultdict[Place, list[int]] = defaultdict(list)
        self._failures_at: defaultdict[tuple[int, Place], list[str]] = defaultdict(list)
        self._stale_at = self._stale()
        self._changes_at: defaultdict[Place, dict[tuple[int, ReleaseChange], list[str]]] = defaultdict(dict)
        self._changes_of: dict[tuple[Column, str], list[tuple[int, ReleaseChange]]] = {}
        self._place_changes()
        changes, findings = self._change_cards(), self._bug_cards()
        self._card_examples = len(self._examples)
        self.overview: Json = {
            "sides": [_side(matrix, self._arguments[matrix.column]) for matrix in self.matrices],
            "upgrades": [[columns.index(one.older), columns.index(one.newer)] for one in self.upgrades],
            "changeMeanings": {change: change.meaning for change in ReleaseChange},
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
            "changes": changes,
            "rows": list(map(self._row, self._rows)),
        }

    def examples(self) -> list[Json]:
        """Rebuilds the examples of all cards, then as many as it may, those of failures first."""
        failing = {one for ids in self._failures_at.values() for one in ids}
        ids = list(self._examples)
        others = sorted(ids[self._card_examples :], key=lambda case_id: case_id not in failing)
        rebuilt = {*ids[: self._card_examples], *others[:MOST_REBUILT]}
        return [example_of(case_id, self._arguments, case_id in rebuilt) for case_id in ids]

    def _example(self, case_id: str) -> int:
        return self._examples.setdefault(case_id, len(self._examples))

    def _matrix(self, column: Column) -> Matrix:
        return self.matrices[self.columns.index(column)]

    def _place_changes(self) -> None:
        for number, upgrade in enumerate(self.upgrades):
            for change, column, result in upgrade.changes:
                self._changes_of.setdefault((column, result.id), []).append((number, change))
                for place in self._matrix(column).places(result):
                    self._changes_at[place].setdefault((number, change), []).append(result.id)

    def _stale(self) -> dict[Place, dict[object, str]]:
        """Finds, for each cell and side, a case that no longer fails as the baseline says."""
        found: defaultdict[Place, dict[object, str]] = defaultdict(dict)
        for side, matrix in enumerate(self.matrices):
            for result, standing in matrix.column.standings:
                for place in matrix.places(result) if standing is Standing.STALE else ():
                    found[place].setdefault(side, result.id)
        return found

    def _bug_cards(self) -> list[Json]:
        cards = bug_cards(self.columns, self.upgrades)
        titles = self._titles(cards)
        for number, card in enumerate(cards):
            self._enter_in_cells(number, card)
        return [self._card(card, titles[card.finding], card.finding.id) for card in cards]

    def _change_cards(self) -> list[Json]:
        found = []
        for number, upgrade in enumerate(self.upgrades):
            cards = list(change_cards(upgrade))
            for change in ReleaseChange:
                alike = [card for kind, card in cards if kind is change]
                titles, more = self._titles(alike), {"upgrade": number, "change": change}
                found += [
                    self._card(card, titles[card.finding], f"{change}-{card.finding.id}") | more
                    for card in alike
                ]
        return found

    def _titles(self, cards: Sequence[Card]) -> dict[Finding, str]:
        """A card names its backend, so only those of one backend's releases need different titles."""
        by_backend: defaultdict[Column, dict[Finding, str]] = defaultdict(dict)
        oldest = {column: column for column in self.columns}
        for upgrade in self.upgrades:
            oldest[upgrade.newer] = oldest[upgrade.older]
        for card in cards:
            matrix, finding = self._matrix(card.column), card.finding
            results = (finding.example, *finding.results)
            places = (place for one in results for place in matrix.blamed(one) or matrix.places(one)[:1])
            dtypes = listed(dict.fromkeys(place.dtype for place in places), 4)
            by_backend[oldest[card.column]][finding] = f"{finding.title} · {dtypes}"
        return {
            one: title for titles in by_backend.values() for one, title in distinct_titles(titles).items()
        }

    def _cells_of(self, card: Card) -> dict[Place, dict[Verdict, None]]:
        cells: defaultdict[Place, dict[Verdict, None]] = defaultdict(dict)
        for column, results in ((card.column, [card.finding.example]), *card.results.items()):
            matrix = self._matrix(column)
            for result in results:
                for place in (*matrix.blamed(result), *matrix.places(result)):
                    cells[place][result.verdict] = None
        return cells

    def _enter_in_cells(self, number: int, card: Card) -> None:
        for place in self._cells_of(card):
            self._findings_at[place].append(number)
        example = card.finding.example.id
        for column, results in card.results.items():
            own: defaultdict[Place, list[str]] = defaultdict(list)
            for result in results:
                for place in self._matrix(column).places(result):
                    own[place].append(result.id)
            for place, ids in own.items():
                chosen = example if example in ids else min(ids, key=example_rank)
                self._failures_at[self.columns.index(column), place].append(chosen)

    def _card(self, card: Card, title: str, key: str) -> Json:
        finding, example = card.finding, card.finding.example
        results = [(column, one) for column, own in card.results.items() for one in own]
        case_ids = sorted({one.id for _, one in results})
        changes = Counter(
            kind for column, one in results for kind in self._changes_of.get((column, one.id), ())
        )
        messages = dict.fromkeys(one.detail for _, one in results if not (one.witness and one.witness.output))
        reduced = finding.diagnosis.example
        self._keys[key] += 1  # Two runs of one backend have the same ids.
        return {
            "id": finding.id,
            "ids": list(card.ids),
            "key": f"{key}-{self._keys[key]}" if self._keys[key] > 1 else key,
            "counts": sorted((self.columns.index(column), len(own)) for column, own in card.results.items()),
            "known": card.is_known,
            "onlyIn": text(card.column.name) if card.is_of_an_older_release else "",
            "harm": finding.harm.words,
            "verdict": example.verdict,
            "title": text(title),
            "evidence": _evidence(finding.reduced),
            "remarks": [text(remark) for remark in (finding.cause, *finding.only) if remark],
            "changes": [[*kind, count] for kind, count in changes.items()],
            "differences": self.differences.among(case_ids),
            "ops": list(map(text, finding.ops)),
            "contains": sorted({text(op) for _, one in results for op in one.case.ops}),
            "nodes": text(reduced.nodes) if reduced else "",
            "messages": list(map(text, islice(messages, _MOST_MESSAGES))),
            "cases": list(map(text, case_ids)),
            "cells": [
                [self._rows[row], text(dtype), list(seen)]
                for (row, dtype), seen in self._cells_of(card).items()
            ],
            "example": self._example(example.id),
            "commands": _commands(example._replace(backend=self._arguments[card.column]), card.column),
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
            "container": row.container,
            "groups": sorted(
                {text(group) for matrix in self.matrices for group in matrix.groups.get(row, ())}
            ),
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
        changes = self._changes_at.get(place, {})
        ids = [min(changed, key=example_rank) for changed in changes.values()]
        ids += [one for side in sides for one in self._failures_at.get((side, place), ())[:MOST_FAULTS]]
        ids += self._stale_at.get(place, {}).values()
        samples = [pair for side in sides for pair in self.matrices[side].cells[place].samples.items()]
        ids += [
            one for verdict, one in sorted(samples, key=lambda pair: -pair[0].severity) if not verdict.fails()
        ]
        cell = {
            "marks": [_mark(matrix, place) for matrix in self.matrices],
            "findings": self._findings_at.get(place, []),
            "examples": list(map(self._example, dict.fromkeys(ids))),
            "changes": [[*kind, len(changed)] for kind, changed in changes.items()],
            "differences": self.differences.in_cell(place),
        }
        return {key: value for key, value in cell.items() if value}


def _evidence(result: Result) -> str:
    witness = result.witness
    if witness and witness.output:
        return f"got {printable(witness.actual, 80)}, expected {printable(witness.allowed, 80)}"
    return printable(result.detail, 200)


def _commands(example: Result, column: Column) -> list[str]:
    """They name the case, so that they work for somebody who has the page and no run file."""
    seed = column.run.about.seed
    again = [] if example.before else [run_command(example, seed)]  # An unstable case passes by itself.
    return list(dict.fromkeys([*again, next_command(example, seed)]))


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


def _side(matrix: Matrix, argument: str) -> Json:
    column, about = matrix.column, matrix.column.run.about
    words = ["dtypecheck", "run", "-b", argument, "--by", "case", "--all"]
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
