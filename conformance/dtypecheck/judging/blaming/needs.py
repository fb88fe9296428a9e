"""What a failure needs: one thing after another is taken out, and stays out if the failure does not mind."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dtypecheck_reference.dtypes import FLOAT32, DType, dtype_named

from ..causes.evidence import Evidence
from ..drafts import Draft
from ..faults import Need, Trigger
from ..grading import judge
from ..verdicts import Verdict
from . import plainer
from .experiments import Experiments, Specimen

_FINE = (Verdict.PASS, Verdict.IMPRECISE, Verdict.UNSPECIFIED)


def history_needs(experiments: Experiments) -> Iterator[Need]:
    draft = experiments.plainest.draft
    if draft.threads > 1 and _is_cured(experiments, replace(draft, threads=1)):
        yield Need(Trigger.THREADS)
    draft = experiments.plainest.draft
    runs = (replace(draft, later=()).with_operands(feeds) for feeds in ({}, *draft.later))
    if draft.later and not any(map(experiments.still_fails, runs)):
        yield Need(Trigger.LATER_RUN)


def other_needs(experiments: Experiments) -> Iterator[Need]:
    for trigger, is_notable in (Trigger.EXTREMES, plainer.is_extreme), (Trigger.CORNERS, plainer.is_corner):
        ordinary = plainer.with_ordinary_values(experiments.plainest.draft, is_notable)
        if ordinary and not experiments.still_fails(
            ordinary
        ):  # unless it is shown, no input is called ordinary
            yield Need(trigger)
    edits = {
        Trigger.LARGE: plainer.with_short_axes,
        Trigger.EMPTY: plainer.without_empty_tensors,
        Trigger.SCALAR: plainer.without_scalar,
        Trigger.SYMBOLS: lambda draft: replace(draft, symbolic=False) if draft.symbolic else None,
        Trigger.CONSTANTS: plainer.with_all_fed,
    }
    yield from (
        Need(trigger)
        for trigger, edit in edits.items()
        if _is_cured(experiments, edit(experiments.plainest.draft))
    )
    yield from _settings(experiments)
    yield from _types(experiments)
    if _is_wrong_only_at_extremes(experiments.plainest):
        yield Need(Trigger.EXTREMES)


def _is_cured(experiments: Experiments, draft: Draft | None) -> bool:
    return _cure(experiments, draft) is not None


def _cure(experiments: Experiments, draft: Draft | None) -> Specimen | None:
    specimen = experiments.ask(draft)
    return (
        specimen
        if specimen and not experiments.keep_if_failing(specimen) and specimen.verdict in _FINE
        else None
    )


def _settings(experiments: Experiments) -> list[Need]:
    """Over again when one could go, since another may have been needed only beside it."""
    draft, needs = experiments.plainest.draft, []
    edits = [
        *(
            (Need(Trigger.ATTRIBUTE, name, value), plainer.without_attribute(draft, name))
            for name, value in dict(plainer.settings_of(draft)).items()
        ),
        *(
            (Need(Trigger.INPUT, name), plainer.without_input(draft, position))
            for position, name in plainer.optional_inputs_of(draft)
        ),
    ]
    for need, edited in edits:
        if cure := _cure(experiments, edited):
            is_ignored = _answers(experiments.plainest, cure)
            needs.append(need._replace(trigger=Trigger.IGNORED) if is_ignored else need)
        elif experiments.plainest.draft is not draft:
            return _settings(experiments)
    return needs


def _answers(failure: Specimen, other: Specimen) -> bool:
    """Whether the wrong outputs are right for the other case."""
    outputs = failure.trial.outputs
    if outputs is None or other.case.later:
        return False
    return judge(other.case.expected or (), outputs, other.case.output_names).verdict is Verdict.PASS


def _types(experiments: Experiments) -> Iterator[Need]:
    for old in map(dtype_named, experiments.plainest.case.dtypes):
        for new in _plainer_types(old):
            before = experiments.plainest
            specimen = experiments.ask(plainer.retyped(before.draft, old, new))
            if (
                specimen is None
                or old.name in specimen.case.dtypes
                or specimen.verdict is Verdict.UNSUPPORTED
            ):
                continue
            if not experiments.keep_if_failing(specimen) and specimen.verdict in _FINE:
                yield Need(Trigger.TYPE, _class_of(old), old.name)
            break


def _plainer_types(dtype: DType) -> tuple[DType, ...]:
    return () if dtype is FLOAT32 else (FLOAT32,)


def _class_of(dtype: DType) -> str:
    if dtype.is_integer:
        return "integers" if dtype.bits >= 8 else "packed integers"
    if dtype.is_float:
        return "floats" if dtype.bits > 8 else "small floats" if dtype.mantissa_bits else "powers of two"
    return dtype.kind.name.lower()


def _is_wrong_only_at_extremes(failure: Specimen) -> bool:
    """Ordinary inputs can have extreme results, as a masked score of -inf is."""
    evidence = failure.trial.outputs and Evidence.of(failure.case, failure.trial.outputs)
    if not evidence or not evidence.dtype.is_float:
        return False
    return not np.isfinite(evidence.allowance.value.astype(np.float64))[evidence.wrong].any()
