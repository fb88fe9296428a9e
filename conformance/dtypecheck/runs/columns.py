"""Cases and results as the columns of a run file, and back."""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from ..judging.faults import NO_BLAME, Blame, Need, Trigger
from ..judging.results import Result, StoredCase
from ..judging.verdicts import Rewriting, Verdict, Witness

CASE = ("id", "ops", "dtypes", "suite", "digest", "exact", "expected", "reasons", "edition")
RESULT = (
    "backend", "verdict", "detail", "witness", "only_with_optimizer", "cause", "constrained", "elements",
    "outputs", "log", "before", "rewriting", "blame",
)  # fmt: skip
VERDICTS = {verdict.value: verdict for verdict in Verdict}
_LONGEST_TEXT = 2000


def case_columns(case: StoredCase) -> tuple[Any, ...]:
    return case.id, " ".join(case.ops), " ".join(case.dtypes), *case[3:]


def result_columns(result: Result, backend: int) -> tuple[Any, ...]:
    witness = None
    if found := result.witness:
        texts = [text[:_LONGEST_TEXT] for text in (found.inputs, found.allowed, found.actual)]
        witness = json.dumps([found.output, list(map(int, found.index)), *texts])
    return (
        backend,
        result.verdict.value,
        _storable(result.detail[:_LONGEST_TEXT]),
        witness,
        result.only_with_optimizer,
        result.cause,
        result.constrained,
        result.elements,
        result.packed_outputs,
        _storable(result.log),
        " ".join(result.before),
        int(result.rewriting),
        json.dumps(result.blame) if result.blame.ops else None,
    )


def result_from(row: Sequence[Any], labels: dict[int, str]) -> Result:
    """`row` has the columns of CASE, then those of RESULT."""
    case_id, ops, dtypes, suite, digest, exact, expected, reasons, edition = row[: len(CASE)]
    backend, verdict, detail, witness, optimizer, cause, constrained, elements, *rest = row[len(CASE) :]
    outputs, log, before, rewriting, blame = rest
    names = str(case_id), _words(ops), _words(dtypes), str(suite)
    return Result(
        StoredCase(*names, str(digest), bool(exact), expected, reasons, int(edition)),
        labels[backend],
        VERDICTS[verdict],
        str(detail),
        None if witness is None else _witness(*json.loads(witness)),
        None if optimizer is None else bool(optimizer),
        str(cause),
        int(constrained),
        int(elements),
        outputs,
        str(log),
        tuple(str(before).split()),
        Rewriting(int(rewriting)),
        NO_BLAME if blame is None else _blame(*json.loads(blame)),
    )


def _storable(text: str) -> str:
    """SQLite takes no lone surrogates, which stand for bytes that were not UTF-8."""
    return text.encode("utf-8", "backslashreplace").decode("utf-8")


@lru_cache(maxsize=4096)
def _words(text: object) -> tuple[str, ...]:
    return tuple(str(text).split())


def _witness(output: Any, index: Any, inputs: Any, allowed: Any, actual: Any) -> Witness:
    return Witness(str(output), tuple(map(int, index)), str(inputs), str(allowed), str(actual))


def _blame(ops: Any, dtypes: Any, verdict: Any, message: Any, cause: Any, needs: Any, *rest: Any) -> Blame:
    is_slight, is_everywhere, edits = rest
    return Blame(
        tuple(map(str, ops)),
        tuple(map(str, dtypes)),
        VERDICTS[verdict],
        str(message),
        str(cause),
        tuple(Need(Trigger(trigger), str(name), str(value)) for trigger, name, value in needs),
        bool(is_slight),
        bool(is_everywhere),
        int(edits),
    )
