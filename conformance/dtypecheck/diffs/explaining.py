"""Finds the divergences that follow from a baseline, and so need no entry in an accept file."""

from __future__ import annotations

from ..baselines import Baseline, Standing
from .divergences import Divergence, DivergenceKind
from .pairing import Side

_UNREVIEWED = "The case or the platform is new to the baseline."


class Explainer:
    def __init__(self, baseline: Baseline, *sides: Side) -> None:
        self._expectations = [baseline.expectations(side.backend, side.run.about.seed) for side in sides]

    def reason_for(self, divergence: Divergence) -> str:
        """Gives a reason if each side did what the baseline expects of it, and one has a known fault.

        A side may pass if the entry is `cpu-dependent`, or is for other platforms or releases.
        """
        if (
            divergence.kind not in (DivergenceKind.FAILURE, DivergenceKind.SUPPORT)
            or divergence.verdicts is None
        ):
            return ""
        reasons = []
        for expectations, verdict in zip(self._expectations, divergence.verdicts, strict=True):
            standing = expectations.standing(divergence.id, verdict, False, divergence.case.edition)
            if entry := expectations.entry_for(divergence.id, verdict):
                reasons.append(entry.reason)
            elif standing is Standing.UNREVIEWED:
                reasons.append(_UNREVIEWED)
            elif standing or verdict.fails():
                return ""
        return next(iter(reasons), "")
