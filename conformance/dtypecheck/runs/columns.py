"""Converts cases and results to the columns of a run file, and back."""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from ..judging.results import Result, StoredCase
from ..judging.verdicts import Rewriting, Verdict
from .diagnoses import (
    LONGEST_TEXT,
    diagnosis_from,
    diagnosis_of_a_cause,
    diagnosis_text,
    witness_from,
    witness_items,
)

CASE = ("id", "ops", "dtypes", "suite", "digest", "exact", "expected", "reasons", "edition")
RESULT = (
    "backend", "verdict", "detail", "witness", "only_with_optimizer", "cause", "constrained", "elements",
    "outputs", "log", "before", "rewriting", "blame",
)  # fmt: skip
VERDICTS = {verdict.value: verdict for verdict in Verdict}


def case_columns(case: StoredCase) -> tuple[Any, ...]:
    return case.id, " ".join(case.ops), " ".join(case.dtypes), *case[3:]


def result_columns(result: Result, backend: int) -> tuple[Any, ...]:
    return (
        backend,
        result.verdict.value,
        _storable(result.detail[:LONGEST_TEXT]),
        result.witness and json.dumps(witness_items(result.witness)),
        result.only_with_optimizer,
        result.cause,
        result.constrained,
        result.elements,
        result.packed_outputs,
        _storable(result.log),
        " ".join(result.before),
        int(result.rewriting),
        result.diagnosis and diagnosis_text(result.diagnosis),
    )


def result_from(row: Sequence[Any], labels: dict[int, str]) -> Result:
    """`row` has the columns of CASE, then those of RESULT."""
    case_id, ops, dtypes, suite, digest, exact, expected, reasons, edition = row[: len(CASE)]
    backend, verdict, detail, witness, optimizer, cause, constrained, elements, *rest = row[len(CASE) :]
    outputs, log, before, rewriting, blame = rest
    names = str(case_id), _words(ops), _words(dtypes), str(suite)
    case = StoredCase(*names, str(digest), bool(exact), expected, reasons, int(edition))
    return Result(
        case,
        labels[backend],
        VERDICTS[verdict],
        str(detail),
        None if witness is None else witness_from(json.loads(witness)),
        None if optimizer is None else bool(optimizer),
        str(cause),
        int(constrained),
        int(elements),
        outputs,
        str(log),
        tuple(str(before).split()),
        Rewriting(int(rewriting)),
        diagnosis_of_a_cause(str(cause), case) if blame is None else diagnosis_from(blame),
    )


def _storable(text: str) -> str:
    """SQLite takes no lone surrogates, which stand for bytes that were not UTF-8."""
    return text.encode("utf-8", "backslashreplace").decode("utf-8")


@lru_cache(maxsize=4096)
def _words(text: object) -> tuple[str, ...]:
    return tuple(str(text).split())
