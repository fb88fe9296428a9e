"""What a failure needs. One feature after another is taken out, and stays out if the fault remains."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from dtypecheck_generators.editing import CaseEditor
from dtypecheck_generators.editing.simplifying import with_values, without_functions
from dtypecheck_reference.dtypes import FLOAT32, Array, DType, dtype_named, dtype_of

from ..judging.asking.altering import counting
from ..judging.diagnosis import Need, Trigger
from ..judging.verdicts import Verdict
from .passes import arrivals, settings, shapes, values, writing
from .passes.nodes import with_later_runs
from .reducer import Attempt, Reducer, Removal


def find_needs(reducer: Reducer) -> dict[Need, Removal]:
    """Every need that is returned was seen to hold for the form that the reducer ends with."""
    if reducer.best.verdict is Verdict.CRASH:
        _remove_all_at_once(reducer)
    removals = needs_in(reducer.best)
    cured: dict[Need, Attempt] = {}  # It has the form in which each need held.
    waiting = list(removals)
    while waiting:
        for need in waiting:
            if need.trigger in (Trigger.ATTRIBUTE, Trigger.EXTENTS):
                removals[need] = _safe_omission(reducer, need.name, removals[need])
            before, attempt = reducer.best, reducer.without(removals[need], reducer.best)
            cured.pop(need, None)
            if not reducer.adopt(attempt) and attempt and _is_cured(reducer, need, attempt):
                cured[need] = before
        waiting = [need for need, form in cured.items() if form is not reducer.best]
    return {need: removals[need] for need in removals if need in cured} | _needed_defaults(reducer)


def _is_cured(reducer: Reducer, need: Need, without: Attempt) -> bool:
    """A reader trips over how a model is written before the runtime can decline it, or meet another bug."""
    is_read = need in writing.REMOVALS and reducer.best.trial.failure is not None
    return is_read or reducer.is_right(without.trial)


def _safe_omission(reducer: Reducer, name: str, omission: Removal) -> Removal:
    """Leaving an attribute out can meet another bug, a wrong default. The default is then written out."""
    failure, explicit = reducer.best, partial(settings.with_default, name=name)
    if failure.verdict is Verdict.CRASH or not reducer.has_the_fault(reducer.without(omission, failure)):
        return omission
    return explicit if still_needs(reducer, explicit, failure) else omission


def _needed_defaults(reducer: Reducer) -> dict[Need, Removal]:
    """Most failures have nothing to do with defaults, which one form with all of them shows."""
    failure = reducer.best
    removals, explicit = settings.defaults_left_out(failure.editor), failure.editor
    for removal in removals.values():
        explicit = removal(explicit) or explicit
    if (
        not removals
        or failure.verdict is Verdict.CRASH
        or not still_needs(reducer, lambda _: explicit, failure)
    ):
        return {}
    return {need: removal for need, removal in removals.items() if still_needs(reducer, removal, failure)}


def still_needs(reducer: Reducer, removal: Removal, attempt: Attempt) -> bool:
    without = reducer.without(removal, attempt)
    return without is not None and reducer.is_right(without.trial)


def _remove_all_at_once(reducer: Reducer) -> None:
    """Each form that crashes takes a new worker, so a crash that needs nothing is shown by one."""
    plainest, steps = reducer.editor, 0
    for removal in needs_in(reducer.best).values():
        if (edited := removal(plainest)) and edited.case(reducer.best.case.id):
            plainest, steps = edited, steps + 1
    if steps > 1:
        reducer.keep(plainest)


def needs_in(failure: Attempt) -> dict[Need, Removal]:
    """Gives what the failure might need, in the order in which that is tried."""
    dtypes = [dtype for dtype in map(dtype_named, failure.case.dtypes) if dtype is not FLOAT32]
    return {
        **writing.REMOVALS,
        **_OF_ANY_CASE,
        **settings.omissions(failure.editor),
        **settings.usual_constants(failure.editor),
        **{
            Need(Trigger.TYPE, _class_of(one), one.name): partial(settings.in_float32, old=one)
            for one in dtypes
        },
    }


def _class_of(dtype: DType) -> str:
    if dtype.is_integer:
        return "integers" if dtype.bits >= 8 else "packed integers"
    if dtype.is_float:
        return "floats" if dtype.bits > 8 else "small floats" if dtype.mantissa_bits else "powers of two"
    return dtype.kind.name.lower()


def _on_one_thread(editor: CaseEditor) -> CaseEditor | None:
    if editor.threads == 1:
        return None
    edited = editor.copy()
    edited.threads = 1
    return edited


def _last_run_alone(editor: CaseEditor) -> CaseEditor | None:
    if not editor.later:
        return None
    feeds = {name: value for name, value in editor.later[-1].items() if name in editor.feeds}
    return with_values(with_later_runs(editor, []), feeds)


def _inlined(editor: CaseEditor) -> CaseEditor | None:
    return without_functions(editor) if editor.model.functions else None


def _without_long_axes(editor: CaseEditor) -> CaseEditor | None:
    return next(shapes.halves(editor)) if shapes.longest_axis(editor) > shapes.LONG_AXIS else None


def _without_empty_tensors(editor: CaseEditor) -> CaseEditor | None:
    filled = {
        name: counting([extent or 2 for extent in tensor.shape], dtype_of(tensor), period=3)
        for name, tensor in editor.tensors.items()
        if not tensor.size
    }
    return with_values(editor, filled) if filled else None


def _without_scalar(editor: CaseEditor) -> CaseEditor | None:
    """Changes only the first input of a single node, which is its data."""
    names = editor.nodes[0].input[:1] if len(editor.nodes) == 1 else ()
    vectors = {name: x.reshape(1) for name, x in editor.tensors.items() if name in names and not x.ndim}
    return with_values(editor, vectors) if vectors else None


def _without_symbols(editor: CaseEditor) -> CaseEditor | None:
    if not editor.is_symbolic:
        return None
    edited = editor.copy()
    edited.is_symbolic = False
    return edited


def _without(is_notable: Callable[[Array], Array]) -> Removal:
    return partial(values.with_ordinary_values, is_notable=is_notable)


_OF_ANY_CASE: dict[Need, Removal] = {
    Need(Trigger.THREADS): _on_one_thread,
    Need(Trigger.LATER_RUN): _last_run_alone,
    Need(Trigger.FUNCTION): _inlined,
    Need(Trigger.SYMBOLS): _without_symbols,
    Need(Trigger.CONSTANTS): arrivals.with_all_fed,
    Need(Trigger.TYPED_FIELD): arrivals.with_raw_data,
    Need(Trigger.CORNERS): _without(values.is_corner),
    Need(Trigger.EXTREMES, value="NaN"): _without(values.is_nan),
    Need(Trigger.EXTREMES, value="infinities"): _without(values.is_infinite),
    Need(Trigger.EXTREMES): _without(values.is_large_or_tiny),
    Need(Trigger.EMPTY): _without_empty_tensors,
    Need(Trigger.SCALAR): _without_scalar,
    Need(Trigger.LARGE): _without_long_axes,
}
