"""How much a failure matters to somebody who ships a model."""

from __future__ import annotations

import enum

from ..judging.faults import WRONG_RESULTS, Trigger
from ..judging.results import Result
from ..judging.verdicts import Verdict
from .identity import blame_of

_CORNER_CAUSES = ("lost the sign of zero", "flushed subnormals to zero")


class Harm(enum.IntEnum):
    """From the worst on."""

    OUR_FAULT = enum.auto()
    SILENT = enum.auto()
    CRASH = enum.auto()
    EXTREME = enum.auto()
    LOUD = enum.auto()
    CORNER = enum.auto()
    HAZARD = enum.auto()

    @property
    def words(self) -> str:
        return _WORDS[self]


_WORDS = {
    Harm.OUR_FAULT: "a fault of dtypecheck",
    Harm.SILENT: "silently wrong on ordinary inputs",
    Harm.CRASH: "crashing, hanging or unstable",
    Harm.EXTREME: "silently wrong at the extremes",
    Harm.LOUD: "ending in an error",
    Harm.CORNER: "wrong in a corner",
    Harm.HAZARD: "breaking no rule of the spec",
}
_BY_VERDICT = {
    Verdict.SUITE_ERROR: Harm.OUR_FAULT,
    Verdict.CRASH: Harm.CRASH,
    Verdict.TIMEOUT: Harm.CRASH,
    Verdict.UNSTABLE: Harm.CRASH,
    Verdict.ERROR: Harm.LOUD,
    Verdict.INVALID_MODEL: Harm.LOUD,
    Verdict.ACCEPTED_INVALID: Harm.CORNER,
}


def harm_of(result: Result) -> Harm:
    if result.verdict not in WRONG_RESULTS:
        return _BY_VERDICT.get(result.verdict, Harm.HAZARD)
    blame = blame_of(result)
    if blame.names(Trigger.CORNERS) or blame.cause in _CORNER_CAUSES:
        return Harm.CORNER
    return Harm.EXTREME if blame.names(Trigger.EXTREMES, Trigger.EMPTY) else Harm.SILENT
