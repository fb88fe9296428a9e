"""From a failing result to its Blame."""

from __future__ import annotations

import numpy as np

from dtypecheck_generators import Case
from dtypecheck_generators.editing import CaseEditor

from ...backends import Backend
from ..examining import cause_of
from ..faults import Blame
from ..results import Result
from ..trial import Trial, trial_of
from ..verdicts import Verdict
from .bystanders import blamed_operators
from .experiments import Experiments, Specimen
from .isolating import isolate
from .needs import history_needs, other_needs, try_all_at_once
from .plain_nodes import as_cast, as_identities

_SLIGHT = 0.01


class Blamer:
    """Has a worker of its own, started at the first failure, so that no experiment spoils a later verdict."""

    def __init__(self, backend: Backend, is_on: bool = True) -> None:
        self._is_on = is_on and backend.spec.name != "outputs"  # Returned outputs answer no new question.
        self._backend = backend.sibling()

    def close(self) -> None:
        self._backend.close()

    def blamed(self, result: Result, case: Case, trial: Trial) -> Result:
        is_theirs = result.verdict.fails() and result.verdict not in (Verdict.UNSTABLE, Verdict.SUITE_ERROR)
        if trial.is_of_twin and case.twin and trial.failure:
            case = case.twin
            trial = trial_of(case, trial.failure)
        if not is_theirs or case.expected is None or not self._is_on:
            return result
        case = trial.asked or case
        try:
            with np.errstate(all="ignore"):
                experiments = Experiments(Specimen(CaseEditor.from_case(case), case, trial), self._backend)
                return result._replace(blame=_blame(experiments, bool(result.only_with_optimizer)))
        except Exception:  # an explanation must not cost a verdict; the whole case then takes the blame
            return result


def _blame(experiments: Experiments, only_with_optimizer: bool) -> Blame:
    needs = list(history_needs(experiments))
    isolate(experiments, only_with_optimizer)
    experiments.still_fails(as_cast(experiments.draft))
    ops, dtypes = blamed_operators(experiments), experiments.plainest.case.dtypes
    is_everywhere = experiments.still_fails(as_identities(experiments.draft))
    if experiments.plainest.verdict is Verdict.CRASH:
        try_all_at_once(experiments)
    needs += other_needs(experiments)
    found = experiments.plainest
    cause = cause_of(found.case, found.trial)
    is_slight = cause.startswith("went through float") or _is_slight(found)
    needed = tuple(dict.fromkeys(needs))
    return Blame(
        ops, dtypes, found.verdict, found.message, cause, needed, is_slight, is_everywhere, experiments.edits
    )


def _is_slight(failure: Specimen) -> bool:
    if (evidence := failure.evidence) is None:
        return False
    wanted, got = (one.astype(np.float64) for one in (evidence.allowance.value, evidence.actual))
    scale = np.nan_to_num(np.maximum(np.abs(wanted), np.median(np.abs(wanted))), posinf=0)
    step = evidence.dtype.is_integer and evidence.dtype.bits <= 16  # of a quantised value
    return bool((np.abs(got - wanted) <= np.maximum(_SLIGHT * scale, step))[evidence.wrong].all())
