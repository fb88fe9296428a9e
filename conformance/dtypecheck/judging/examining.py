"""Takes a case and a backend to a Result. Every command goes through here."""

from __future__ import annotations

import traceback
from pathlib import Path
from typing import NamedTuple

from dtypecheck_generators import Case

from ..backends import Backend
from ..support.errors import UsageError
from .asking.trial import Trial, try_case, try_once
from .results import Result, StoredCase
from .verdicts import Judgement, Verdict


class Examined(NamedTuple):
    result: Result
    trial: Trial  # with the outputs, which a result does not hold on to


def examine(case: Case, backend: Backend, confirm: bool = True, once: bool = False) -> Examined:
    """Judges the case. An exception of our own becomes a `suite-error`, and costs only this case.

    With `once`, it uses `try_once` in place of `try_case`.
    """
    try:
        trial = try_once(case, backend) if once else try_case(case, backend, confirm)
        return Examined(result_of(case, str(backend.spec), trial), trial)
    except UsageError:  # The backend does not start, so no other case could be judged either.
        raise
    except Exception as error:
        result = own_fault(stored(case), str(backend.spec), error)
        return Examined(result, Trial(Judgement(result.verdict, result.detail)))


def result_of(case: Case, backend: str, trial: Trial) -> Result:
    found = trial.judgement
    return Result(
        stored(case),
        backend,
        found.verdict,
        found.detail,
        found.witness,
        found.only_with_optimizer,
        constrained=int(trial.constrained),
        elements=int(trial.elements),
        log=found.log,
        before=found.before,
        rewriting=trial.rewriting,
    )


def own_fault(case: StoredCase, backend: str, error: Exception) -> Result:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    detail = f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}: {error}"
    return Result(case, backend, Verdict.SUITE_ERROR, detail, log="".join(traceback.format_exception(error)))


def stored(case: Case) -> StoredCase:
    return StoredCase(case.id, case.ops, case.dtypes, case.suite, case.digest, edition=case.edition)
