"""Defines the verdicts, from best to worst, and the evidence that goes with one."""

from __future__ import annotations

import enum
from dataclasses import dataclass


class Verdict(enum.StrEnum):
    PASS = "pass"
    IMPRECISE = "imprecise"
    UNSPECIFIED = "unspecified"
    UNSUPPORTED = "unsupported"
    WRONG_VALUE = "wrong-value"
    WRONG_SHAPE = "wrong-shape"
    WRONG_DTYPE = "wrong-dtype"
    ACCEPTED_INVALID = "accepted-invalid"
    INVALID_MODEL = "invalid-model"
    ERROR = "error"
    TIMEOUT = "timeout"
    CRASH = "crash"
    UNSTABLE = "unstable"
    SUITE_ERROR = "suite-error"

    @property
    def severity(self) -> int:
        return _SEVERITY[self]

    def fails(self, strict: bool = False) -> bool:
        return self.severity >= (Verdict.IMPRECISE if strict else Verdict.WRONG_VALUE).severity


_SEVERITY = {verdict: rank for rank, verdict in enumerate(Verdict)}
WRONG_RESULTS = (Verdict.WRONG_VALUE, Verdict.WRONG_SHAPE, Verdict.WRONG_DTYPE)


class Rewriting(enum.IntFlag):
    """Says what a rewriter did with a case's model, both as it is and with its inputs as constants."""

    CHANGED = 1
    UNCHANGED = 2
    CHANGED_CONSTANTS = 4
    UNCHANGED_CONSTANTS = 8
    ONLY_AS_CONSTANTS = 16  # the verdict is that of the model with constants


NO_REWRITING = Rewriting(0)


@dataclass(frozen=True)
class Witness:
    """Describes the element that decided a verdict, as text."""

    output: str
    index: tuple[int, ...]
    inputs: str
    allowed: str
    actual: str

    @property
    def statement(self) -> str:
        """A detail that is about this element starts with these words."""
        return f"{self.output}{list(self.index) if self.index else ''} is {self.actual}, not {self.allowed}"


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    detail: str = ""  # one line; names the rule that was broken
    witness: Witness | None = None
    only_with_optimizer: bool | None = None  # None where that was not, or cannot be, tried
    log: str = ""  # of an error or a crash: the last that the worker printed, and its traceback
    before: tuple[str, ...] = ()  # of an unstable case: the ids of what its worker had been given
    why: str = ""  # of a wrong element: the part of `detail` that gives the rule or the reason
