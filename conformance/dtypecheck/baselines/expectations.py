"""What a baseline expects of one backend, and how a verdict stands against that."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from ..judging.verdicts import Verdict
from ..runs import RunBackend
from ..support.errors import UsageError
from .entries import BaselineEntry, EntryIndex, read_document, read_entries, read_platforms

_LISTABLE = [verdict.value for verdict in Verdict if verdict not in (Verdict.PASS, Verdict.SUITE_ERROR)]


class Standing(enum.StrEnum):
    KNOWN = "known"  # an entry gives this verdict for this case
    NEW = "new"  # fails, and no entry says so
    STALE = "stale"  # an entry gives another verdict for this case, which no longer fails
    LOST = "lost"  # unsupported, in a cell that was supported


@dataclass(frozen=True)
class Baseline:
    path: Path
    known: tuple[BaselineEntry, ...] = ()
    supported: tuple[BaselineEntry, ...] = ()  # their patterns are of cells
    seed: int = 0
    platforms: tuple[str, ...] = ()  # those on which it has been updated

    def expectations(self, backend: RunBackend, seed: int = 0) -> Expectations:
        return Expectations(self, backend, seed)


def load_baseline(path: str | PathLike[str]) -> Baseline:
    path = Path(path)
    document = read_document(path, "baseline", ["seed", "platforms", "known", "supported"])
    if type(seed := document.get("seed", 0)) is not int or not 0 <= seed < 2**63:
        raise UsageError(f"The baseline {path} must give 'seed' as a number from 0 on.")
    known = read_entries(document, "known", path, "verdict", _LISTABLE)
    platforms = read_platforms(document, f"The baseline {path}")
    return Baseline(path, known, read_entries(document, "supported", path), seed, platforms)


def cell_of(case_id: str) -> str:
    """An operator version with its types: the id without its last part."""
    return case_id.rpartition("/")[0] or case_id


class Expectations:
    def __init__(self, baseline: Baseline, backend: RunBackend, seed: int) -> None:
        self.known = EntryIndex(entry for entry in baseline.known if entry.applies_to(backend))
        self.supported = EntryIndex(entry for entry in baseline.supported if entry.applies_to(backend))
        self._same_inputs = seed == baseline.seed

    def standing(self, case_id: str, verdict: Verdict, strict: bool = False) -> Standing | None:
        """None where there is nothing to say: no failure and no entry, or a fault of dtypecheck itself."""
        if verdict is Verdict.SUITE_ERROR:
            return None
        if verdict is not Verdict.PASS and any(verdict in entry.kinds for entry in self.known.find(case_id)):
            return Standing.KNOWN
        if verdict is Verdict.UNSUPPORTED and self.supported.find(cell_of(case_id)):
            return Standing.LOST
        if verdict.fails(strict):
            return Standing.NEW
        return Standing.STALE if self.contradicted(case_id, verdict) else None

    def contradicted(self, case_id: str, verdict: Verdict) -> list[BaselineEntry]:
        """The entries that promise another verdict for this very case. A `*` promises none."""
        entries = self.known.exact.get(case_id.lower(), [])
        return [entry for entry in entries if self.is_binding(entry) and verdict not in entry.kinds]

    def is_binding(self, entry: BaselineEntry) -> bool:
        """Whether its cases have to fail: other inputs or another CPU may miss the fault."""
        return self._same_inputs and not entry.cpu_dependent
