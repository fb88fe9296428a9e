"""What a failure needs: one thing after another is taken out, and stays out if the failure does not mind."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from dtypecheck_generators import Case
from dtypecheck_generators.editing.simplifying import (
    with_values,
    without_functions,
)
from dtypecheck_reference.dtypes import FLOAT32, DType, dtype_named

from ...support.nested import flattened
from ..edits import changed
from ..faults import Need, Trigger
from ..grading import judge
from ..verdicts import Verdict
from . import plain_nodes, plain_tensors
from .experiments import Experiments, Rehearsal, Specimen

_ENOUGH_TO_TELL = 4  # distinct values; fewer may be right for another case by chance
_LONG = 64  # a shorter axis that is cut may lose the wrong elements by chance


def history_needs(experiments: Experiments) -> Iterator[Need]:
    if experiments.draft.threads > 1 and experiments.cure(changed(experiments.draft, threads=1)):
        yield Need(Trigger.THREADS)
    draft = experiments.draft
    runs = (with_values(changed(draft, later=[]), feeds) for feeds in ({}, *draft.later))
    if draft.later and not any(map(experiments.still_fails, runs)):
        yield Need(Trigger.LATER_RUN)


def other_needs(experiments: Experiments) -> Iterator[Need]:
    if experiments.draft.model.functions and experiments.cure(without_functions(experiments.draft)):
        yield Need(Trigger.FUNCTION)
    yield from _values(experiments)
    for trigger, edit in (
        (Trigger.EMPTY, plain_tensors.without_empty_tensors),
        (Trigger.SCALAR, plain_tensors.without_scalar),
        (Trigger.SYMBOLS, plain_tensors.without_symbols),
        (Trigger.CONSTANTS, plain_tensors.with_all_fed),
    ):
        if experiments.cure(edit(experiments.draft)):
            yield Need(trigger)
    yield from _settings(experiments)
    yield from _types(experiments)
    yield from _misreadings(experiments)
    if _has_only_extreme_results_wrong(experiments.plainest):
        yield Need(Trigger.EXTREMES)


def try_all_at_once(experiments: Experiments) -> None:
    """Each edit that still crashes takes a new worker, so a crash that needs nothing is shown by one."""
    rehearsal = Rehearsal(experiments)
    list(other_needs(rehearsal))
    if rehearsal.edits > 1:
        experiments.adopt(rehearsal)


def _values(experiments: Experiments) -> list[Need]:
    """No input counts as ordinary unless the failure was seen with ordinary ones."""
    longest = max((max(one.shape, default=0) for one in experiments.draft.tensors.values()), default=0)
    is_short_fine = experiments.cure(plain_tensors.with_short_axes(experiments.draft))
    needs = []
    for trigger, is_notable in plain_tensors.NOTABLE_VALUES.items():
        ordinary = plain_tensors.with_ordinary_values(experiments.draft, is_notable)
        if ordinary and not experiments.still_fails(ordinary):
            needs.append(Need(trigger))
    if needs or not is_short_fine or longest <= _LONG:
        return needs
    parts = (plain_tensors.with_short_axes(experiments.draft, share) for share in (0, 0.5, 1))
    return [Need(Trigger.LARGE)] if all(map(experiments.cure, parts)) else []


def _settings(experiments: Experiments) -> Iterator[Need]:
    """Each is asked again if another could go, since it may have been needed only beside that."""
    cures: dict[Need, tuple[Specimen, Specimen | None]] = {}
    for need, edit in plain_nodes.omissions(experiments.draft):
        cures[need] = experiments.plainest, experiments.cure(edit(experiments.draft))
    for need, edit in plain_nodes.omissions(experiments.draft):
        before, cure = cures[need]
        if before is not experiments.plainest:
            cure = experiments.cure(edit(experiments.draft))
        if cure:
            yield (
                need._replace(trigger=Trigger.IGNORED) if _answers(experiments.plainest, cure.case) else need
            )


def _misreadings(experiments: Experiments) -> Iterator[Need]:
    failure = experiments.plainest
    for name, draft in plain_nodes.misreadings(failure.draft) if failure.trial.outputs else ():
        if _answers(failure, experiments.built(draft)):
            yield Need(Trigger.IGNORED, name)
            return


def _answers(failure: Specimen, other: Case | None) -> bool:
    """Whether the wrong outputs are right for the other case."""
    outputs = failure.trial.outputs
    if outputs is None or other is None or other.later:
        return False
    distinct = sum(len(set(map(str, one.flat[:64]))) for one in flattened(outputs))
    verdict = judge(other.expected or (), outputs, other.output_names).verdict
    return distinct >= _ENOUGH_TO_TELL and verdict is Verdict.PASS


def _types(experiments: Experiments) -> Iterator[Need]:
    for dtype in map(dtype_named, experiments.plainest.case.dtypes):
        if dtype is not FLOAT32 and experiments.cure(plain_nodes.as_float32(experiments.draft, dtype)):
            yield Need(Trigger.TYPE, _class_of(dtype), dtype.name)


def _class_of(dtype: DType) -> str:
    if dtype.is_integer:
        return "integers" if dtype.bits >= 8 else "packed integers"
    if dtype.is_float:
        return "floats" if dtype.bits > 8 else "small floats" if dtype.mantissa_bits else "powers of two"
    return dtype.kind.name.lower()


def _has_only_extreme_results_wrong(failure: Specimen) -> bool:
    """Ordinary inputs can have those, such as a masked score of -inf or a power past 2^53."""
    if (evidence := failure.evidence) is None:
        return False
    wanted = evidence.allowance.value.astype(np.float64)[evidence.wrong]
    limit = np.inf if evidence.dtype.is_float else 2.0**31
    return not (np.abs(wanted) < limit).any()
