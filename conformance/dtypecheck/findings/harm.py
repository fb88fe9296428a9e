"""How much a failure matters to somebody who ships a model."""

from __future__ import annotations

import enum

from ..judging.diagnosis import Deviation, Mechanism, Trigger
from ..judging.results import Result
from ..judging.verdicts import WRONG_RESULTS, Verdict
from .identity import diagnosis_of


class Harm(enum.IntEnum):
    """The worst comes first."""

    OUR_FAULT = enum.auto()
    SILENT = enum.auto()
    CRASH = enum.auto()
    EXTREME = enum.auto()
    LOUD = enum.auto()
    SLIGHT = enum.auto()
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
    Harm.SLIGHT: "slightly off",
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
    diagnosis = diagnosis_of(result)
    if diagnosis.symptom.verdict not in WRONG_RESULTS:
        return _BY_VERDICT.get(diagnosis.symptom.verdict, Harm.HAZARD)
    mechanism = diagnosis.cause.mechanism if diagnosis.cause else None
    if diagnosis.names(Trigger.CORNERS) or mechanism in (Mechanism.LOSES_ZERO_SIGN, Mechanism.FLUSHES):
        return Harm.CORNER
    is_at_extremes = diagnosis.deviation is Deviation.AT_EXTREMES
    if is_at_extremes or diagnosis.names(Trigger.EXTREMES, Trigger.EMPTY):
        return Harm.EXTREME
    is_rounding = diagnosis.is_reduced and diagnosis.cause is not None and diagnosis.cause.is_narrowing
    return Harm.SLIGHT if is_rounding or diagnosis.deviation is Deviation.SLIGHT else Harm.SILENT
