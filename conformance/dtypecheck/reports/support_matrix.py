"""Writes the page's table of operators as Markdown and CSV, for a runtime's own docs."""

from __future__ import annotations

import csv
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import TextIO

from ..cells.places import OPERATORS, MatrixRow, Place
from ..cells.roles import DATA
from ..runs import Result
from ..support.text import listed, markdown, printable
from .columns import Column
from .job_summary import table_row
from .matrix import Matrix, dtypes_of, example_rank, form_names, rows_of
from .states import IN_GRAPHS, WORDINGS, CellState, Wording, fails

_HOW_TO_READ = (
    "A cell is about the dtype as the operator's data, and has the most harmful verdict of its cases."
    " A row with a name in brackets is about the type of that other input or output."
    " Sequences, optionals and maps have rows apart from tensors."
)
_ABOUT_FORMS = "The backend runs these operators with these types, but not in every form."


def write_matrix_markdown(columns: Sequence[Column], file: TextIO) -> None:
    matrices = [Matrix(column) for column in columns]
    dtypes = dtypes_of(matrices)
    lines = ["# ONNX operators and dtypes", "", _HOW_TO_READ]
    used: set[Wording] = set()
    for matrix in matrices:
        lines += ["", f"## {markdown(_title(matrix.column))}", "", markdown(_provenance(matrix.column)), ""]
        lines += [table_row(["Operator", *map(markdown, dtypes)]), table_row(["---", *[":-:"] * len(dtypes)])]
        for row in _rows(matrix):
            signs = []
            for dtype in dtypes:
                state, wordings = _cell(matrix, Place(row, dtype))
                used.update(wordings)
                sign = "".join(wording.sign for wording in wordings)
                signs.append(f"**{sign}**" if fails(state) else sign)
            role = "" if row.role == DATA else f" (`{row.role}`)"
            lines.append(table_row([markdown(row.name) + role + _within(row), *signs]))
        lines += _declined_forms(matrix)
    lines += ["", "## Key", "", table_row(["Sign", "Name", "Meaning"]), table_row([":-:", "---", "---"])]
    lines += [table_row(wording) for wording in (*WORDINGS.values(), IN_GRAPHS) if wording in used]
    file.writelines(line + "\n" for line in lines)


def write_matrix_csv(columns: Sequence[Column], file: TextIO) -> None:
    matrices = [Matrix(column) for column in columns]
    dtypes = dtypes_of(matrices)
    file.write("\ufeff")  # without it, Excel does not read UTF-8
    writer = csv.writer(file, quoting=csv.QUOTE_ALL)
    writer.writerow(map(_not_a_formula, ["backend", "operator", "type of", *dtypes]))
    for matrix in matrices:
        # The version stays with the name: by itself, a spreadsheet would take 1.20 for a number.
        title = _not_a_formula(_title(matrix.column))
        for row in _rows(matrix):
            cells = (_cell(matrix, Place(row, dtype))[1] for dtype in dtypes)
            words = (", ".join(wording.name for wording in cell) for cell in cells)
            writer.writerow([title, _not_a_formula(row.name), (row.role or "data") + _within(row), *words])


def _declined_forms(matrix: Matrix) -> list[str]:
    by_operator: defaultdict[str, dict[str, list[Result]]] = defaultdict(dict)
    for place, results in matrix.declined_forms.items():
        by_operator[place.row.name][place.dtype] = results
    if not by_operator:
        return []
    lines = ["", "### Declined in some forms only", "", _ABOUT_FORMS, ""]
    lines += [table_row(["Operator", "Data", "Forms", "It says of the first"]), table_row(["---"] * 4)]
    for op, by_dtype in sorted(by_operator.items()):
        results = sorted(chain(*by_dtype.values()), key=lambda result: example_rank(result.id))
        cells = op, ", ".join(by_dtype), listed(form_names(results), 3), printable(results[0].detail, 300)
        lines.append(table_row(list(map(markdown, cells))))
    return lines


def _rows(matrix: Matrix) -> Iterator[MatrixRow]:
    return (row for row in rows_of([matrix]) if row.table == OPERATORS)


def _within(row: MatrixRow) -> str:
    return f" in {row.container}" if row.container else ""


def _cell(matrix: Matrix, place: Place) -> tuple[CellState, list[Wording]]:
    state = matrix.state(place)
    return state, [WORDINGS[state], IN_GRAPHS] if matrix.is_flagged(place) else [WORDINGS[state]]


def _title(column: Column) -> str:
    return f"{column.name} {column.origin}" + ("" if column.run.about.complete else " (the run broke off)")


def _provenance(column: Column) -> str:
    about = column.run.about
    versions = (f"{name} {about.packages.get(name, '')}".strip() for name in ("dtypecheck", "onnx"))
    selected = "".join(f" Selected {words}." for words in column.selected)
    return f"Measured on {about.started[:10]} by {' with '.join(versions)}.{selected}"


def _not_a_formula(text: str) -> str:
    """An apostrophe keeps a spreadsheet from taking the text for a formula."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
