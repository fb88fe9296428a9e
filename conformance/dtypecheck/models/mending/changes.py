"""Defines the report of what `mend` did to a model, and what it could not do."""

from __future__ import annotations

import enum
from dataclasses import dataclass, field

from ...judging.conclusions import Conclusion
from ...support.text import counted
from ..setups import BackendSetup


class MendKind(enum.StrEnum):
    """Names the step of `mend` that an entry of its report comes from."""

    FORM = "form"
    CAST = "cast"
    SENTINEL = "sentinel"
    FLOAT16 = "float16"
    PRECISION = "precision"
    BATCH = "batch"
    BACKEND = "backend"
    PROOF = "proof"


@dataclass(frozen=True)
class MendEntry:
    kind: MendKind
    place: str  # This names a node or a tensor, and is empty for the whole model.
    detail: str

    def __str__(self) -> str:
        return f"{self.place!r}: {self.detail}" if self.place else self.detail


@dataclass
class MendReport:
    """Lists what `mend` did. Its `notes` are what was left, and stands in no known backend's way."""

    changes: list[MendEntry] = field(default_factory=list)
    not_mended: list[MendEntry] = field(default_factory=list)
    notes: list[MendEntry] = field(default_factory=list)
    evidence: list[str] = field(default_factory=list)
    written: bool = False
    setups: tuple[BackendSetup, ...] = ()
    external_data: str | None = None  # The weights were written to this file.

    def conclusion(self) -> Conclusion:
        counts = [counted(len(self.changes), "change")]
        if self.not_mended:
            counts.append(f"{len(self.not_mended):,} not mended")
        if not self.written:
            counts.append("nothing written")
        return Conclusion(counts, bool(self.not_mended))

    def exit_status(self) -> int:
        return self.conclusion().exit_status
