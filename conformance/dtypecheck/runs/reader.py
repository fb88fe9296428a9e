"""Reads a run file. Everything is streamed in order of case id, so memory does not grow with the run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import Any, Self

from dtypecheck_generators import Entry
from dtypecheck_generators.catalog.ids import cell_of
from dtypecheck_reference.tensors import Value

from ..judging.results import Result, StoredCase, Tally
from ..judging.verdicts import Rewriting, Verdict
from ..support.errors import UsageError
from . import database
from .answers import Interpreted, interpreted, rebuilt
from .columns import CASE, RESULT, VERDICTS, result_from
from .packing import TensorRow, unpack
from .records import CaseRows, RunBackend, RunMetadata


def open_run(path: str | PathLike[str]) -> Run:
    """Opens a run file. Raises UsageError, now or while reading, if it is none or is damaged."""
    return Run(Path(path))


class Run:
    """Reads an open run file. Close it, or use it in a `with` statement."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._connection = database.connect(path)
        try:
            with database.reading(path):
                self.about = RunMetadata.from_json(
                    self._connection.execute("SELECT json FROM about").fetchone()[0]
                )
                self._column_defaults = database.COLUMN_DEFAULTS[database.format_of(self._connection)]
                if self.about.complete:  # Nobody writes to it again, so one lock can serve every query.
                    self._connection.execute("BEGIN")
        except BaseException:
            self.close()
            raise
        self._labels = {number: backend.label for number, backend in enumerate(self.backends)}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        """Returns the number of cases."""
        return next(self._query("SELECT count(*) FROM cases"))[0]

    def close(self) -> None:
        self._connection.close()

    @property
    def backends(self) -> tuple[RunBackend, ...]:
        return self.about.backends

    def ids(self) -> Iterator[str]:
        return (str(row[0]) for row in self._query("SELECT id FROM cases ORDER BY id"))

    def entries(self) -> Iterator[Entry]:
        """Yields each case's id, operators, dtypes and suite. This is quicker than `results`."""
        with database.reading(self.path):
            for case_id, ops, dtypes, suite in self._query(
                "SELECT id, ops, dtypes, suite FROM cases ORDER BY id"
            ):
                yield Entry(str(case_id), tuple(str(ops).split()), tuple(str(dtypes).split()), str(suite))

    def results(self, backend: str | None = None, verdicts: Collection[Verdict] = ()) -> Iterator[Result]:
        """Yields the results, or only those of the backend with this label, or with these verdicts."""
        where = "" if backend is None else f" AND backend = {self._number(backend)}"
        if verdicts:
            where += f" AND verdict IN ({', '.join('?' * len(verdicts))})"
        query = f"{self._joined(results_first=bool(verdicts))} WHERE 1{where} ORDER BY id, backend"
        with database.reading(self.path):
            for row in self._query(query, *map(str, verdicts)):
                yield self._result(row)

    def verdicts(self, backend: str) -> Iterator[tuple[str, Verdict]]:
        """Yields each case's id and verdict. This is quicker than `results`."""
        query = (
            "SELECT id, verdict FROM cases CROSS JOIN results USING (number) WHERE backend = ? ORDER BY id"
        )
        with database.reading(self.path):
            for case_id, verdict in self._query(query, self._number(backend)):
                yield str(case_id), VERDICTS[verdict]

    def batches(self, backend: str) -> Iterator[tuple[StoredCase, Verdict, int]]:
        """Counts the cases with the same operators, types and verdict. The first stands for all."""
        query = "SELECT id, ops, dtypes, suite, verdict FROM results CROSS JOIN cases USING (number)"
        alike: defaultdict[tuple[Any, ...], list[str]] = defaultdict(list)
        with database.reading(self.path):
            rows = self._connection.execute(f"{query} WHERE backend = ?", (self._number(backend),))
            for case_id, ops, dtypes, suite, verdict in rows:
                # The last part of an invalid case's id names a dtype.
                cell = case_id if suite == "invalid" else cell_of(str(case_id))
                alike[cell, ops, dtypes, suite, verdict].append(str(case_id))
            for (_, ops, dtypes, suite, verdict), ids in alike.items():
                yield (
                    StoredCase(ids[0], tuple(str(ops).split()), tuple(str(dtypes).split()), str(suite)),
                    VERDICTS[verdict],
                    len(ids),
                )

    def editions(self) -> dict[str, int]:
        """Returns the edition of each case that came after the first edition, by id."""
        edition = self._column_defaults.get("edition", "edition")
        return dict(self._query(f"SELECT id, {edition} + 0 FROM cases WHERE {edition} > 1"))

    def result(self, case_id: str, backend: str) -> Result | None:
        for row in self._query(
            f"{self._joined()} WHERE id = ? AND backend = ?", case_id, self._number(backend)
        ):
            with database.reading(self.path):
                return self._result(row)
        return None

    def tallies(self) -> dict[str, Tally]:
        """Returns each backend's tally, by its label."""
        tallies = {backend.label: Tally() for backend in self.backends}
        done = self._column_defaults.get("rewriting", "rewriting")
        sums = "count(*), total(constrained), total(elements)"
        query = f"SELECT backend, verdict, {done} + 0, {sums} FROM results GROUP BY 1, 2, 3"
        with database.reading(self.path):
            for number, verdict, flags, count, constrained, elements in self._query(query):
                tally = tallies[self._labels[number]]
                tally.verdicts[Verdict(verdict)] += count
                tally.rewriting.update(dict.fromkeys(Rewriting(flags), count))
                tally.constrained += int(constrained)
                tally.elements += int(elements)
        return tallies

    def idle(self) -> dict[str, str]:
        """Returns the backends that ran no case, each with its message if it runs no trivial model."""
        query = "SELECT 1 FROM results WHERE backend = ? AND verdict != ? LIMIT 1"
        return {
            label: self.about.unusable.get(label, "")
            for number, label in self._labels.items()
            if self.about.complete and not any(self._query(query, number, Verdict.UNSUPPORTED.value))
        }

    def outputs(self, result: Result) -> tuple[Value, ...] | None:
        """Gives what the backend returned, or None if it returned nothing."""
        return self._values(result.packed_outputs)

    def expected(self, case: StoredCase) -> tuple[Value, ...] | None:
        """Returns the interpreter's conventional answer, or None for an invalid case."""
        if case.packed_expected is None:
            return self._interpreted(case).values
        return self._values(case.packed_expected)

    def reasons(self, case: StoredCase) -> tuple[Value, ...] | None:
        """Returns the `allowed.Reason` code that leaves each element of `expected` open.

        None stands for zeros.
        """
        if case.packed_expected is None:
            return self._interpreted(case).reasons
        return self._values(case.packed_reasons)

    def ids_missing_from(self, other: Run) -> Iterator[str]:
        query = "SELECT id FROM main.cases WHERE id NOT IN (SELECT id FROM other.cases) ORDER BY id"
        return (str(row[0]) for row in self._query_with(other, query))

    def unequal(self, backend: str, other: Run, other_backend: str) -> Iterator[tuple[Result, Result]]:
        """Yields the results of the cases in both runs that differ in inputs, verdict or outputs."""
        return self._unequal(
            backend,
            other,
            other_backend,
            "a.digest != b.digest OR r.verdict != s.verdict OR r.outputs IS NOT s.outputs",
        )

    def unequal_answers(self, other: Run) -> Iterator[tuple[StoredCase, StoredCase]]:
        """Yields the cases with the same inputs, for which both runs hold an answer, but not the same."""
        condition = (
            "a.digest = b.digest AND a.expected IS NOT NULL AND b.expected IS NOT NULL"
            " AND (a.expected != b.expected OR a.reasons IS NOT b.reasons)"
        )
        pairs = self._unequal(self.backends[0].label, other, other.backends[0].label, condition)
        return ((mine.case, theirs.case) for mine, theirs in pairs)

    def rows(self) -> Iterator[CaseRows]:
        """Yields every case as a writer takes it, without its tensors."""
        for case, group in groupby(self.results(), key=lambda result: result.case):
            results = list(group)
            with database.reading(self.path):
                if [result.backend for result in results] != list(self._labels.values()):
                    raise ValueError("a case lacks the result of a backend")
            yield CaseRows(case, results, [])

    def tensor_rows(self) -> Iterator[TensorRow]:
        return self._query("SELECT * FROM tensors")

    def _unequal(
        self, backend: str, other: Run, other_backend: str, condition: str
    ) -> Iterator[tuple[Result, Result]]:
        # SQLite does the join, since nearly all cases are alike and Python need not see those.
        columns = f"{self._columns('a', 'r')}, {other._columns('b', 's')}"
        query = (
            f"SELECT {columns} FROM main.cases a CROSS JOIN other.cases b ON b.id = a.id"
            " CROSS JOIN main.results r ON r.number = a.number AND r.backend = ?"
            " CROSS JOIN other.results s ON s.number = b.number AND s.backend = ?"
            f" WHERE {condition} ORDER BY +a.id"  # With the +, pages are read in order, and the rest sorted.
        )
        with database.reading(self.path, other.path):
            for row in self._query_with(other, query, self._number(backend), other._number(other_backend)):
                yield self._result(row[: len(row) // 2]), other._result(row[len(row) // 2 :])

    def _joined(self, results_first: bool = False) -> str:
        tables = "results CROSS JOIN cases" if results_first else "cases CROSS JOIN results"
        return f"SELECT {self._columns('cases', 'results')} FROM {tables} USING (number)"

    def _columns(self, cases: str, results: str) -> str:
        named = [*((cases, name) for name in CASE), *((results, name) for name in RESULT)]
        return ", ".join(self._column_defaults.get(name, f"{table}.{name}") for table, name in named)

    def _query_with(self, other: Run, query: str, *parameters: object) -> Iterator[Any]:
        with database.reading(self.path, other.path), closing(database.connect(self.path)) as both:
            both.execute("ATTACH ? AS other", (database.uri_of(other.path),))
            yield from both.execute(query, parameters)

    def _query(self, query: str, *parameters: object) -> Iterator[Any]:
        with database.reading(self.path):
            for row in self._connection.execute(query, parameters):  # noqa: UP028 (would close a closed cursor)
                yield row

    def _number(self, label: str) -> int:
        for number, known in self._labels.items():
            if known == label:
                return number
        raise UsageError(f"{self.path} has no backend {label!r}; it has {', '.join(self._labels.values())}.")

    def _result(self, row: Sequence[Any]) -> Result:
        return result_from(row, self._labels)

    def _interpreted(self, stored: StoredCase) -> Interpreted:
        """Works out an answer that the run had no need of."""
        case = rebuilt(stored, self.about.seed)
        return interpreted(case) if case else Interpreted()

    def _values(self, packed: str | None) -> tuple[Value, ...] | None:
        with database.reading(self.path):
            return None if packed is None else unpack(packed, self._tensor_row)

    def _tensor_row(self, digest: str) -> TensorRow:
        row = self._connection.execute("SELECT * FROM tensors WHERE digest = ?", (digest,)).fetchone()
        if row is None:
            raise ValueError("a tensor is missing")
        return row
