"""Gives a backend's score: the share of the standard's operators and dtypes that it has right.

Every operator weighs the same. Its weight is shared equally among its cells, and a cell's among its
signatures: one version of the operator with one combination of types. A signature is right only if all of its
default cases ran and none failed. So declining a case, or not asking it, earns no more than failing it.
"""

from __future__ import annotations

import enum
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

from dtypecheck_generators import Entry, Selection
from dtypecheck_generators.catalog.files import EDITION, subjects, texts_of
from dtypecheck_generators.catalog.ids import cell_of, group_of, is_vendors, split_suite, subject_of
from dtypecheck_generators.lookup import select, selected_rows

from ..cells.places import OPERATORS, Place, places_of
from ..cells.roles import operator_in
from ..judging.verdicts import Verdict
from .reader import Run


class Credit(enum.StrEnum):
    """A signature gets the first of these that one of its cases has."""

    WRONG = "wrong"
    DECLINED = "declined"
    NOT_ASKED = "not asked"
    RIGHT = "right"


@dataclass(frozen=True)
class Score:
    shares: Mapping[Credit, Fraction]  # They add up to 1.

    @property
    def rank_key(self) -> tuple[Fraction, Fraction]:
        """Sorts the best first. With as much right, a refusal is better than what is or may be wrong."""
        return -self.shares[Credit.RIGHT], -self.shares[Credit.DECLINED]

    def percent(self, credit: Credit = Credit.RIGHT) -> str:
        """Rounds against the backend, so that 100% right means all, and 0% wrong means none."""
        rounded = math.floor if credit is Credit.RIGHT else math.ceil
        share = self.shares[credit]
        digits = 2 if 0 < min(share, 1 - share) < Fraction(1, 100) else 1  # One operator is less than 1%.
        return f"{rounded(share * 100 * 10**digits) / 10**digits:.{digits}f}%"

    def __str__(self) -> str:
        gaps = (credit for credit in (Credit.DECLINED, Credit.NOT_ASKED) if self.shares[credit])
        rest = ", ".join(f"{self.percent(credit)} {credit}" for credit in (Credit.WRONG, *gaps))
        return f"score {self.percent()} ({rest})"

    def as_json(self) -> dict[str, float]:
        return {credit.name.lower(): float(self.shares[credit]) for credit in Credit}


def scores_of(run: Run) -> dict[str, Score]:
    """Returns each backend's score, by its label."""
    signatures: defaultdict[str, list[str]] = defaultdict(list)
    for case_id in _scored_ids(run):
        signatures[cell_of(case_id)].append(case_id)
    parts = _parts({name: _cell_of(ids[0]) for name, ids in signatures.items()})
    # A run of the whole selection lacks only what is out of scope.
    missing = Credit.DECLINED if _is_whole(run) and _is_scoped(run) else Credit.NOT_ASKED
    scores = {}
    for backend in run.backends:
        verdicts = dict(run.verdicts(backend.label))
        counts = Counter(
            (_credit_for(frozenset(map(verdicts.get, ids)), missing), parts[name])
            for name, ids in signatures.items()
        )
        shares = dict.fromkeys(Credit, Fraction())
        for (credit, part), count in counts.items():
            shares[credit] += Fraction(count, part)
        shares[missing] += 1 - sum(shares.values())
        scores[backend.label] = Score(shares)
    return scores


def _scored_ids(run: Run) -> Iterator[str]:
    """Yields the default cases of the operators that the run has.

    A whole run holds those of its own day, which a later catalog may have moved between depths.
    """
    if _is_whole(run) and not _is_scoped(run):
        yield from filter(_is_of_an_operator, run.ids())
        return
    default, edition = Selection(suites=(OPERATORS,)), run.about.edition
    for subject in set(map(subject_of, set(map(group_of, filter(_is_of_an_operator, run.ids()))))):
        for group in filter(_is_of_an_operator, texts_of(subject)):
            if edition >= EDITION:  # Entries are far quicker to read than whole rows.
                yield from (entry.id for entry in select(default, group))
            else:
                yield from (row.id for row in selected_rows(default, group) if row.edition <= edition)


def _is_of_an_operator(path: str) -> bool:
    return split_suite(path)[0] == OPERATORS


def _cell_of(case_id: str) -> Place:
    group = group_of(case_id)
    return places_of(Entry(case_id, (operator_in(group) or subject_of(group),), (), OPERATORS)).places[0]


def _is_whole(run: Run) -> bool:
    asked = {key: value for key, value in run.about.selection.items() if value}
    has_operators = OPERATORS in asked.pop("suites", [OPERATORS])
    return run.about.complete and has_operators and asked in ({}, {"depth": "standard"})


def _is_scoped(run: Run) -> bool:
    """A run leaves out the cases that are in no backend's scope."""
    return all(backend.scope for backend in run.backends)


def _parts(places: Mapping[str, Place]) -> dict[str, int]:
    """Gives for each signature the n of its weight, 1/n."""
    signatures = Counter(places.values())
    cells = Counter(place.row.name for place in signatures)
    operators = max(len(cells), _operator_count())
    return {name: operators * cells[place.row.name] * signatures[place] for name, place in places.items()}


def _operator_count() -> int:
    """Counts the catalog's standard operators, so that the installed onnx does not change a score."""
    return sum(subject.startswith("operators/") and not is_vendors(subject) for subject in subjects())


@cache
def _credit_for(verdicts: frozenset[Verdict | None], missing: Credit) -> Credit:
    credits = {missing if verdict is None else _credit_of_a_case(verdict) for verdict in verdicts}
    return next(credit for credit in Credit if credit in credits)


def _credit_of_a_case(verdict: Verdict) -> Credit:
    if verdict is Verdict.SUITE_ERROR:
        return Credit.NOT_ASKED
    if verdict is Verdict.UNSUPPORTED:
        return Credit.DECLINED
    return Credit.WRONG if verdict.fails() else Credit.RIGHT
