"""Builds a row's case, to fill in what the row says about it."""

from __future__ import annotations

import numpy as np

from dtypecheck_reference.allowed import Allowance
from dtypecheck_reference.nesting import tensors_in
from dtypecheck_reference.spread.lazy import SampledBands

from ..answers import answer_of
from ..building import BrokenCase, build_with
from ..cases import Case, Entry
from ..catalog import Row
from ..catalog.rows import DIGEST_LENGTH
from ..notes import Notes, written_outlines


def recorded(row: Row) -> Row:
    """Builds the case with new notes. An invalid neighbour raises one of REJECTIONS."""
    return _filled(row, Notes())


def replayed(row: Row) -> Row:
    """Builds the case from the row's notes, as a run does, and then interprets it."""
    return _filled(row, Notes(row.notes))


def _filled(row: Row, notes: Notes) -> Row:
    case = build_with(row, 0, notes)
    for run in (*case.runs, *([case.twin] if case.twin else [])):
        if written_outlines(run.expected) != written_outlines(tuple(run.expected or ())):
            raise BrokenCase("The interpreter gives other outputs than the row declares.")
    if case.is_network and not notes.is_replay and any(map(_is_loose, tensors_in(list(case.all_expected)))):
        raise BrokenCase("The network's spread leaves some of its outputs open.")
    return row._replace(
        entry=Entry(case.id, case.ops, case.dtypes, case.suite),
        digest=case.digest[:DIGEST_LENGTH],
        cost=_cost(case),
        notes=notes.text,
        answer=None if case.expected is None else answer_of(case.all_expected),
    )


def _is_loose(tensor: Allowance) -> bool:
    """A run counts every element of a network as constrained, since it takes samples only on demand."""
    return isinstance(tensor.bands, SampledBands) and tensor.bands.widest.open_count > 0


def _cost(case: Case) -> int:
    """Estimates it from sizes, since a measured time would change the file at every writing."""
    operands = sum(value.size for value in case.operands.values() if isinstance(value, np.ndarray))
    results = sum(one.value.size for allowed in case.expected or () for one in tensors_in(allowed))
    return len(case.runs) * (3 + 3 * len(case.model.graph.node) + (operands + results) // 1500)
