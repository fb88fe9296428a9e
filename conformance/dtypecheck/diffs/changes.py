"""Reads a divergence as a step from an older release, A, to a newer one, B."""

from __future__ import annotations

import enum

from ..judging.verdicts import WRONG_RESULTS, Verdict
from .divergences import Divergence, DivergenceKind


class ReleaseChange(enum.StrEnum):
    BROKE = "broke"
    LOST = "lost"
    FIXED = "fixed"
    GAINED = "gained"
    CHANGED = "changed"

    def fails(self) -> bool:
        return self in (ReleaseChange.BROKE, ReleaseChange.LOST)

    @property
    def meaning(self) -> str:
        return _MEANINGS[self]


_MEANINGS = {
    ReleaseChange.BROKE: "fails in B and did not in A, or failed loudly and is now silently wrong",
    ReleaseChange.LOST: "worked in A, and B declines it",
    ReleaseChange.FIXED: "failed in A, and works in B",
    ReleaseChange.GAINED: "A declined it, and it works in B",
    ReleaseChange.CHANGED: "failed in A, and B fails otherwise or declines it",
}


def change_of(divergence: Divergence) -> ReleaseChange | None:
    """Returns None if neither side is the better one, as when they only round differently."""
    if divergence.kind not in (DivergenceKind.FAILURE, DivergenceKind.SUPPORT) or divergence.verdicts is None:
        return None
    before, after = divergence.verdicts
    if Verdict.SUITE_ERROR in (before, after):
        return None
    if after.fails():
        fell_silent = after in WRONG_RESULTS and before not in WRONG_RESULTS
        return ReleaseChange.CHANGED if before.fails() and not fell_silent else ReleaseChange.BROKE
    if after is Verdict.UNSUPPORTED:
        return ReleaseChange.CHANGED if before.fails() else ReleaseChange.LOST
    return (
        ReleaseChange.FIXED
        if before.fails()
        else ReleaseChange.GAINED
        if before is Verdict.UNSUPPORTED
        else None
    )
