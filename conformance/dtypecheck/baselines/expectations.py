"""Works out what a baseline expects of one backend, and how a verdict stands against that."""

from __future__ import annotations

import enum
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from dtypecheck_generators.catalog import EDITION
from dtypecheck_generators.catalog.ids import cell_of, operator_of

from ..judging.verdicts import Verdict
from ..runs import RunBackend
from ..support.errors import UsageError
from ..support.text import listed
from ..support.toml_files import texts_at
from .entries import BaselineEntry, EntryIndex, backend_key, read_document, read_entries, read_platforms

_LISTABLE = [verdict.value for verdict in Verdict if verdict not in (Verdict.PASS, Verdict.SUITE_ERROR)]
# Baselines of this edition may list onnxruntime's limits on these operators as errors. They are refusals now.
_LIMITS_EDITION, _LIMITED = 2, frozenset(("DeformConv", "DequantizeLinear", "MatMulInteger", "QLinearMatMul"))


class Standing(enum.StrEnum):
    KNOWN = "known"  # an entry gives this verdict for this case
    NEW = "new"  # fails, and no entry says so
    STALE = "stale"  # an entry gives another verdict for this case, which no longer fails
    LOST = "lost"  # unsupported, in a cell that was supported
    UNREVIEWED = "unreviewed"  # would be new or lost, but the baseline has not seen its edition or platform


@dataclass(frozen=True)
class Baseline:
    path: Path
    known: tuple[BaselineEntry, ...] = ()
    supported: tuple[BaselineEntry, ...] = ()  # their patterns are of cells
    seed: int = 0
    platforms: tuple[str, ...] = ()  # those on which it has been updated
    edition: int = EDITION  # the one that it was last updated with
    report_on_new_platforms: tuple[str, ...] = ()  # backends whose results fail no run on other platforms

    def is_new_platform(self, backend: RunBackend) -> bool:
        is_named = backend_key(backend.label) in map(backend_key, self.report_on_new_platforms)
        return is_named and not BaselineEntry(0, (), platforms=self.platforms).covers_platform(
            backend.platform
        )

    def expectations(self, backend: RunBackend, seed: int = 0) -> Expectations:
        return Expectations(self, backend, seed)


def load_baseline(path: str | PathLike[str]) -> Baseline:
    path = Path(path)
    keys = ["seed", "edition", "platforms", "report-on-new-platforms", "known", "supported"]
    document = read_document(path, "baseline", keys)
    if type(seed := document.get("seed", 0)) is not int or not 0 <= seed < 2**63:
        raise UsageError(f"The baseline {path} must give 'seed' as a number from 0 on.")
    if "edition" not in document and document["format"] > 1:
        raise UsageError(
            f"The baseline {path} lacks the key 'edition'; below its format, write 'edition = {EDITION}'"
            " to have every case of this release count."
        )
    if type(edition := document.get("edition", 1)) is not int or edition < 1:
        raise UsageError(f"The baseline {path} must give 'edition' as a number from 1 on.")
    known = read_entries(document, "known", path, "verdict", _LISTABLE)
    platforms = read_platforms(document, f"The baseline {path}")
    lenient = texts_at(document, "report-on-new-platforms", f"The baseline {path}")
    return Baseline(path, known, read_entries(document, "supported", path), seed, platforms, edition, lenient)


def mismatches(
    baseline: Baseline, backends: Sequence[RunBackend], failing: Collection[str] = ()
) -> Iterator[str]:
    """Yields notes on a baseline that hides too much, or is about another backend, release or platform."""
    entries = (*baseline.known, *baseline.supported)
    present = {"", *(backend_key(backend.label) for backend in backends)}
    names = dict.fromkeys(entry.backend for entry in entries if backend_key(entry.backend) not in present)
    for entry in baseline.known:
        if "*" in entry.cases and Verdict.UNSTABLE in entry.kinds:
            yield (
                f"Entry {entry.number} of the baseline hides every unstable case, of any operator;"
                " delete it, and --update-baseline lists those that fail."
            )
    for backend in backends:
        if baseline.is_new_platform(backend):
            yield (
                f"The baseline has never seen {backend.platform}, so the failures of {backend.label} there"
                " are reported and do not fail the run; --update-baseline adds the platform."
            )
            continue
        own = [entry for entry in entries if backend_key(entry.backend) == backend_key(backend.label)]
        if any(entry.applies_to(backend) for entry in own):
            continue
        if own:
            yield (
                f"The baseline's entries for {backend.label} are for other releases or platforms"
                f" than {backend.version} on {backend.platform}."
            )
        elif names or (
            backend.label in failing and entries and not any(entry.applies_to(backend) for entry in entries)
        ):
            others = listed(names or dict.fromkeys(entry.backend or "any backend" for entry in entries), 4)
            yield f"No entry of the baseline names {backend.label}; they are for {others}."


def _operator_or_cell(case_id: str) -> str:
    """Returns the case's operator. A pattern's cases may hold several, so there the cell stands in."""
    return (operator_of(case_id) or cell_of(case_id)).lower()


class Expectations:
    def __init__(self, baseline: Baseline, backend: RunBackend, seed: int) -> None:
        self.known = EntryIndex(entry for entry in baseline.known if entry.applies_to(backend))
        self.supported = EntryIndex(entry for entry in baseline.supported if entry.applies_to(backend))
        self._same_inputs = seed == baseline.seed
        self._edition = baseline.edition
        self._is_new_platform = baseline.is_new_platform(backend)
        # Jobs share out the cases as they get free, so which case of an operator is hit varies between runs.
        self._unstable = {
            _operator_or_cell(case_id): entry
            for case_id, entries in self.known.exact.items()
            for entry in entries
            if Verdict.UNSTABLE in entry.kinds
        }
        # Edition 1 took a refusal at run time for an error or, beside an open element, listed it nowhere.
        self._cells_that_raised = {
            cell_of(case_id)
            for case_id, entries in self.known.exact.items()
            if baseline.edition == 1 and any(Verdict.ERROR in entry.kinds for entry in entries)
        }

    def standing(self, case_id: str, verdict: Verdict, strict: bool, edition: int) -> Standing | None:
        """Returns None if there is no failure and no entry, or if the fault is dtypecheck's own."""
        if verdict is Verdict.SUITE_ERROR:
            return None
        if self.entry_for(case_id, verdict):
            return Standing.KNOWN
        is_lost = verdict is Verdict.UNSUPPORTED and self.supported.find(cell_of(case_id))
        if is_lost or verdict.fails(strict):
            is_unseen = self.is_later(edition) or self._is_new_platform
            if is_unseen or (is_lost and cell_of(case_id).lower() in self._cells_that_raised):
                return Standing.UNREVIEWED
            return Standing.LOST if is_lost else Standing.NEW
        return Standing.STALE if self.contradicted(case_id, verdict, edition) else None

    def is_later(self, edition: int) -> bool:
        """Tells whether cases of this edition were added or corrected after the baseline's last update."""
        return edition > self._edition

    def entry_for(self, case_id: str, verdict: Verdict) -> BaselineEntry | None:
        entries = () if verdict is Verdict.PASS else self.known.find(case_id)
        alike = self._unstable.get(_operator_or_cell(case_id)) if verdict is Verdict.UNSTABLE else None
        return next((entry for entry in entries if self.admits(entry, verdict, case_id)), alike)

    def admits(self, entry: BaselineEntry, verdict: Verdict, case_id: str) -> bool:
        """Edition 1 took every refusal at run time for an error, and edition 2 some."""
        if verdict in entry.kinds:
            return True
        if verdict is not Verdict.UNSUPPORTED or Verdict.ERROR not in entry.kinds:
            return False
        return self._edition == 1 or (self._edition == _LIMITS_EDITION and operator_of(case_id) in _LIMITED)

    def contradicted(self, case_id: str, verdict: Verdict, edition: int) -> list[BaselineEntry]:
        """Lists the entries that promise another verdict for this very case. A `*` promises none."""
        if verdict is Verdict.UNSTABLE or self.is_later(edition):
            return []
        entries = self.known.exact.get(case_id.lower(), [])
        return [
            entry for entry in entries if self.is_binding(entry) and not self.admits(entry, verdict, case_id)
        ]

    def is_binding(self, entry: BaselineEntry) -> bool:
        """Tells whether an entry's cases have to fail: other inputs, CPUs or orders may miss the fault."""
        may_pass = entry.cpu_dependent or Verdict.UNSTABLE in entry.kinds or self._is_new_platform
        return self._same_inputs and not may_pass
