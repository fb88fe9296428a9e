"""From a failing result to its Blame."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from dtypecheck_generators import Case
from dtypecheck_generators.builder import make_node
from dtypecheck_reference.dtypes import dtype_of
from dtypecheck_reference.model import load_model

from ...backends import Backend
from ..causes.evidence import Evidence
from ..drafts import Draft
from ..examining import cause_of
from ..faults import Blame
from ..results import Result
from ..trial import Trial
from ..verdicts import Verdict
from .experiments import Experiments, Specimen
from .isolating import isolate
from .needs import history_needs, other_needs

_BLAMELESS = (Verdict.UNSTABLE, Verdict.SUITE_ERROR, Verdict.ACCEPTED_INVALID)
_SLIGHT = 0.01


class Blamer:
    """`backend` is one of its own, so that no experiment can spoil the verdict of a later case."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def blamed(self, result: Result, case: Case, trial: Trial) -> Result:
        if not result.verdict.fails() or result.verdict in _BLAMELESS or case.expected is None:
            return result
        case = trial.asked or case
        with np.errstate(all="ignore"):
            experiments = Experiments(Specimen(Draft.of(case), case, trial), self._backend)
            return result._replace(blame=_blame(experiments, bool(result.only_with_optimizer)))


def _blame(experiments: Experiments, only_with_optimizer: bool) -> Blame:
    needs = list(history_needs(experiments))
    isolate(experiments, only_with_optimizer)
    experiments.still_fails(_as_cast(experiments.plainest))
    dtypes = experiments.plainest.case.dtypes
    is_everywhere = experiments.still_fails(_as_identity(experiments.plainest.draft))
    needs += other_needs(experiments)
    found = experiments.plainest
    ops = tuple(node.op for node in load_model(found.case.model).nodes)
    cause = cause_of(found.case, found.trial)
    return Blame(
        tuple(op for op in ops if op != "Constant") or ops,
        dtypes,
        found.verdict,
        found.message,
        cause,
        tuple(dict.fromkeys(needs)),
        _is_slight(found),
        is_everywhere,
    )


def _as_cast(failure: Specimen) -> Draft | None:
    """Runtimes expand CastLike to Cast."""
    draft = failure.draft
    if [node.op_type for node in draft.nodes] != ["CastLike"]:
        return None
    like = draft.nodes[0]
    cast = make_node(
        "Cast", like.input[:1], like.output, draft.opsets, to=dtype_of(draft.tensors[like.input[1]]).code
    )
    cast.attribute.extend(like.attribute)
    return replace(draft, nodes=(cast,)).pruned()


def _as_identity(draft: Draft) -> Draft | None:
    """A backend that cannot even hand back the inputs has one fault, not one for each operator."""
    names = list(draft.tensors)
    if not names:
        return None
    nodes = tuple(make_node("Identity", [name], [f"{name}_again"], draft.opsets) for name in names)
    return replace(
        draft, nodes=nodes, outputs=tuple(node.output[0] for node in nodes), functions=(), later=()
    ).pruned()


def _is_slight(failure: Specimen) -> bool:
    evidence = failure.trial.outputs and Evidence.of(failure.case, failure.trial.outputs)
    if not evidence:
        return False
    wanted, got = (one.astype(np.float64) for one in (evidence.allowance.value, evidence.actual))
    scale = np.maximum(np.abs(wanted), np.median(np.abs(wanted)))
    step = evidence.dtype.is_integer and evidence.dtype.bits <= 16  # of a quantised value
    return bool((np.abs(got - wanted) <= np.maximum(_SLIGHT * scale, step))[evidence.wrong].all())
