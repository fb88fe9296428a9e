"""Reads a divergence as a step from an older release, A, to a newer one, B."""

from __future__ import annotations

import enum

from ..judging.faults import WRONG_RESULTS
from ..judging.verdicts import Verdict
from .divergences import Divergence, Kind


class Change(enum.StrEnum):
    BROKE = "broke"
    LOST = "lost"
    FIXED = "fixed"
    GAINED = "gained"
    CHANGED = "changed"

    def fails(self) -> bool:
        return self in (Change.BROKE, Change.LOST)

    @property
    def meaning(self) -> str:
        return _MEANINGS[self]


_MEANINGS = {
    Change.BROKE: "fails in B and did not in A, or failed loudly and is now silently wrong",
    Change.LOST: "worked in A, and B declines it",
    Change.FIXED: "failed in A, and works in B",
    Change.GAINED: "A declined it, and it works in B",
    Change.CHANGED: "failed in A, and B fails otherwise or declines it",
}


def change_of(divergence: Divergence) -> Change | None:
    """Returns None if neither side is the better one, as when they only round differently."""
    if divergence.kind not in (Kind.FAILURE, Kind.SUPPORT) or divergence.verdicts is None:
        return None
    before, after = divergence.verdicts
    if Verdict.SUITE_ERROR in (before, after):
        return None
    if after.fails():
        fell_silent = after in WRONG_RESULTS and before not in WRONG_RESULTS
        return Change.CHANGED if before.fails() and not fell_silent else Change.BROKE
    if after is Verdict.UNSUPPORTED:
        return Change.CHANGED if before.fails() else Change.LOST
    return Change.FIXED if before.fails() else Change.GAINED if before is Verdict.UNSUPPORTED else None
