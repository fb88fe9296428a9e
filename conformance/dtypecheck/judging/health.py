"""Checks whether a backend works at all, when it has run nothing or has failed everything."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache

from dtypecheck_generators import Case, build_case

from ..backends import Backend
from .asking.trial import try_case
from .results import Result, Tally
from .verdicts import Verdict

# There are several, since a young runtime may have only one of these operators or opsets.
_TRIVIAL = ("Add-14", "Relu-14", "Identity-14", "Neg-13", "Abs-13", "Mul-13", "Add-7", "Relu-6", "MatMul-13")
_ENOUGH_FAILURES, _ENOUGH_HANGS = 20, 3


def trivial_model_failure(backend: Backend) -> str:
    """Returns the backend's own message if it gets no trivial float32 model right, or else ""."""
    if not backend.takes_new_models:
        return ""
    said = []
    for case in map(_trivial_case, _TRIVIAL):
        judgement = try_case(case, backend, confirm=False).judgement
        if not judgement.verdict.fails() and judgement.verdict is not Verdict.UNSUPPORTED:
            return ""
        said.append(judgement.detail or judgement.verdict.value)
        if judgement.verdict is Verdict.TIMEOUT:
            break
    return said[0]


def idle_backends(tallies: Iterable[tuple[Backend, Tally]]) -> dict[str, str]:
    """Returns the backends that ran no case, each with its `trivial_model_failure`."""
    idle = ((backend, tally) for backend, tally in tallies if tally.is_idle)
    return {
        str(backend.spec): trivial_model_failure(backend) if tally.verdicts else "" for backend, tally in idle
    }


@cache
def _trivial_case(group: str) -> Case:
    variable = "V" if group.startswith("Identity") else "T"
    return build_case(f"{group}/{variable}=float32/ordinary")


class HealthMonitor:
    """Sees a backend's results as they come, and says when going on would only repeat one failure."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._first: Verdict | None = None
        self._alike = 0
        self._is_cleared = False

    def reason_to_stop(self, result: Result) -> str:
        verdict = result.verdict
        if self._is_cleared or verdict in (Verdict.UNSUPPORTED, Verdict.SUITE_ERROR):
            return ""
        self._first, self._alike = self._first or verdict, self._alike + 1
        self._is_cleared = not verdict.fails() or verdict is not self._first
        if self._is_cleared or self._alike < (
            _ENOUGH_HANGS if verdict is Verdict.TIMEOUT else _ENOUGH_FAILURES
        ):
            return ""
        self._is_cleared = True
        if not trivial_model_failure(self._backend):
            return ""
        return (
            f"{result.backend} got {verdict} on each of its first {self._alike} cases,"
            f" and no trivial float32 model works either: {result.detail}"
        )
