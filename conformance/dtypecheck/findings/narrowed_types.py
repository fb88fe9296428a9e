"""Whether a backend computes a type in a narrower one throughout, which is one fault for all operators."""

from __future__ import annotations

from dtypecheck_generators import build_case
from dtypecheck_generators.lookup import exists
from dtypecheck_reference.dtypes import DType, dtype_named

from ..backends import Backend
from ..judging.asking.trial import try_once
from ..judging.diagnosis import Cause, Diagnosis, Need, Trigger
from ..judging.verdicts import Verdict
from .causes.confirming import confirmed_narrowing
from .reducer import Attempt, Budget, Reducer

# No two of them are likely to share a kernel.
_CONTROLS = ("Add-14", "Concat-13", "Sqrt-13", "Relu-14", "Sigmoid-13", "MatMul-13", "Less-13")
_ENOUGH_CONTROLS = 2
_EXPERIMENTS = 40
_MISCOMPUTED = (Verdict.WRONG_VALUE, Verdict.WRONG_SHAPE)  # Values decide the shape of a NonZero.


class NarrowedTypes:
    """Asks the backend about each type once."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._causes: dict[DType, Cause | None] = {}

    def explaining(self, diagnosis: Diagnosis) -> str:
        """Names the types whose narrowing accounts for a wrong result, if there are any."""
        suspect = diagnosis.suspect
        own = diagnosis.cause or (suspect if suspect and suspect.is_narrowing else None)
        if diagnosis.symptom.verdict not in _MISCOMPUTED or (own and not own.is_narrowing):
            return ""
        needed = {need.value for need in diagnosis.needs if need.trigger is Trigger.TYPE}
        for dtype in map(dtype_named, diagnosis.dtypes):
            is_needed = dtype.name in needed if dtype.is_float else Need(Trigger.EXTREMES) in diagnosis.needs
            shared = self._shared_cause(dtype) if dtype.bits >= 32 and (own or is_needed) else None
            if shared and (own is None or _is_to_integers(own) == _is_to_integers(shared)):
                return f"{dtype.bits}-bit integers" if dtype.is_integer else dtype.name
        return ""

    def _shared_cause(self, dtype: DType) -> Cause | None:
        """An unsigned type often runs on the signed one's kernels, where its own controls overflow."""
        signed = dtype_named(f"int{dtype.bits}") if dtype.is_integer else dtype
        return self._cause_for(dtype) or self._cause_for(signed)

    def _cause_for(self, dtype: DType) -> Cause | None:
        if dtype not in self._causes:
            ids = (f"{group}/T={dtype}/{'edges' if dtype.is_integer else 'ordinary'}" for group in _CONTROLS)
            causes = list(filter(None, map(self._narrowing_in, filter(exists, ids))))
            self._causes[dtype] = causes[0] if len(causes) >= _ENOUGH_CONTROLS else None
        return self._causes[dtype]

    def _narrowing_in(self, case_id: str) -> Cause | None:
        case = build_case(case_id)
        failure = Attempt.of(case, try_once(case, self._backend))
        hypothesis = confirmed_narrowing(Reducer(failure, self._backend, Budget(_EXPERIMENTS)))
        return hypothesis.cause if hypothesis else None


def _is_to_integers(cause: Cause) -> bool:
    return dtype_named(cause.subject).is_integer
