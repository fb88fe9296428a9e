"""The HTML page. Its script draws the matrix from one block of JSON, and reads another on the first click."""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Iterable, Sequence
from importlib import resources
from typing import TextIO

import jinja2
from markupsafe import Markup

from dtypecheck_reference.dtypes import DTYPES, DType, Kind, part_of

from ..judging.verdicts import Verdict
from ..runs import Result
from ..runs.findings import Finding
from ..support.text import command_line, listed, printable
from .columns import Column, conclusion, notes
from .examples import Json, example_of, text
from .matrix import CHANGES, MOST_FAULTS, Matrix, Row, RowKey, matrix_of
from .rulings import stale_message

MOST_FINDINGS = 300  # of each column

# The mark that stands for each verdict where colour cannot.
_MARKS = dict(zip(Verdict, "✓≈?–VSDAMETCU!", strict=True))  # noqa: RUF001
_SCRIPTS = ("dom.js", "values.js", "panel.js", "matrix.js", "main.js")


def write_page(columns: Sequence[Column], file: TextIO) -> None:
    examples = _Examples(columns)
    matrices = [matrix_of(column) for column in columns]
    keys = sorted({key for matrix in matrices for key in matrix.rows}, key=lambda k: (k.name.lower(), k))
    rows = [_row(key, matrices, examples) for key in keys]
    overview = {
        "sides": [{"name": text(column.name), "command": _run_command(column)} for column in columns],
        "verdicts": {verdict: {"mark": mark, "fails": verdict.fails()} for verdict, mark in _MARKS.items()},
        "dtypes": _dtypes({dtype for row in rows for dtype in row["cells"]}),
        "rows": rows,
        "findings": [
            _finding(finding, number, examples.add(finding.example, column))
            for number, column in enumerate(columns)
            for finding in column.findings[:MOST_FINDINGS]
        ],
        "baseline": columns[0].assessment.baseline is not None,
    }
    script = "\n".join(map(_asset, _SCRIPTS))
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_shown,
    )
    page = environment.from_string(_asset("page.html.j2")).generate(
        sides=columns,
        conclusion=conclusion(columns),
        notes=notes(columns),
        marks=_MARKS,
        baseline=columns[0].assessment.baseline,
        most_faults=MOST_FAULTS,
        most_findings=MOST_FINDINGS,
        stale_message=stale_message,
        listed=listed,
        style=Markup(_asset("page.css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        overview=_inert(overview),
        examples=_inert(examples.described()),
    )
    file.writelines(page)


class _Examples:
    """Numbers the examples, so that cells and columns with the same case and element share one."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns = columns
        self._chosen: dict[object, tuple[int, Result, Column]] = {}

    def add(self, result: Result, column: Column) -> int:
        witness = result.witness
        element = (witness.output, witness.index) if witness and witness.output else None
        key = (result.id, result.case.digest, element)
        number, earlier, _ = self._chosen.setdefault(key, (len(self._chosen), result, column))
        if earlier.verdict is Verdict.UNSUPPORTED:  # which has no values to show
            self._chosen[key] = (number, result, column)
        return number

    def described(self) -> list[Json]:
        # In order of id, since the generators keep only the last few groups at hand.
        by_id = sorted(self._chosen.values(), key=lambda chosen: chosen[1].id)
        found = {number: example_of(result, column, self.columns) for number, result, column in by_id}
        return [found[number] for number in range(len(found))]


def _row(key: RowKey, matrices: Sequence[Matrix], examples: _Examples) -> Json:
    rows = [matrix.rows.get(key, Row()) for matrix in matrices]
    is_graph = key.table == "graphs"
    selection = ["-k", f"graphs/{key.name}/"] if is_graph else ["--op", key.name]
    return {
        "table": key.table,
        "name": text(key.name),
        "ops": sorted({text(op) for row in rows for op in row.ops}),
        "selection": command_line("--suite", key.table, *selection),
        "inGraphs": [matrix.graph_failures[key.name] if key.table == "ops" else 0 for matrix in matrices],
        "cells": {
            text(dtype): _cell(dtype, rows, examples)
            for dtype in sorted({dtype for row in rows for dtype in row.cells})
        },
    }


def _cell(dtype: str, rows: Sequence[Row], examples: _Examples) -> Json:
    marks: list[Json | None] = []
    chosen: list[tuple[Result, Column]] = []
    for column, row in zip(examples.columns, rows, strict=True):
        if (cell := row.cells.get(dtype)) is None:
            marks.append(None)
            continue
        mark = {"verdict": cell.verdict, "counts": cell.verdicts}
        mark["suspects"] = text(", ".join(row.suspects(dtype)))
        mark["standings"] = cell.standings if column.assessment.baseline else ""
        marks.append({key: value for key, value in mark.items() if value})
        chosen += [(result, column) for result in cell.examples()]
    chosen.sort(key=lambda pair: _urgency(*pair), reverse=True)
    return {"marks": marks, "examples": list(dict.fromkeys(examples.add(*pair) for pair in chosen))}


def _urgency(result: Result, column: Column) -> tuple[bool, bool, int]:
    is_change = column.assessment.standing(result) in CHANGES
    return is_change, result.verdict is not Verdict.UNSUPPORTED, result.verdict.severity


def _finding(finding: Finding, column: int, example: int) -> Json:
    result = finding.example
    return {
        "side": column,
        "verdict": result.verdict,
        "ops": list(map(text, finding.ops)),
        "dtypes": list(map(text, finding.dtypes)),
        "count": finding.count,
        "why": printable(result.cause or result.detail, 200),
        "example": example,
    }


def _dtypes(in_cells: Iterable[str]) -> list[Json]:
    """The columns in order, with the widths of each type's sign, exponent and mantissa."""
    found: dict[str, list[int]] = {}
    for dtype in sorted(DTYPES, key=_column_order):
        part = part_of(dtype) if dtype.kind is Kind.COMPLEX else dtype
        fields = [int(part.is_signed), part.exponent_bits, part.mantissa_bits]
        found[dtype.name] = fields if part.is_float else [0, 0, part.bits]
    found |= {name: [] for name in sorted(in_cells) if name not in found}
    return [
        {"name": name, "fields": fields, "selection": command_line("--dtype", name)}
        for name, fields in found.items()
    ]


def _column_order(dtype: DType) -> tuple[bool, int]:
    """The types that most operators take come first, so that they stay in view beside the panel."""
    is_narrow = 0 < dtype.bits < (16 if dtype.is_float else 8)
    kinds = (Kind.FLOAT, Kind.SIGNED, Kind.UNSIGNED, Kind.BOOL, Kind.STRING, Kind.COMPLEX)
    return is_narrow, kinds.index(dtype.kind)


def _run_command(column: Column) -> str:
    about = column.run.about
    words = ["dtypecheck", "run", "-b", column.backend.label, "--by", "case", "--all"]
    for flag, value in (("--seed", about.seed), ("--opset", about.selection.get("opset"))):
        words += [flag, str(value)] if value else []
    return command_line(*words)


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath("templates", name).read_text("utf-8")


def _inert(value: object) -> Markup:
    """JSON in ASCII with no `<`, so that nothing in it can end its element."""
    return Markup(json.dumps(value, separators=(",", ":")).replace("<", "\\u003c"))


def _shown(value: object) -> object:
    return value if isinstance(value, Markup) else text(str(value))
