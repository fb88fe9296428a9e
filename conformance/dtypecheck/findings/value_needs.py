"""Whether a wrong value depends on the data, and which needs then hold only by chance."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

import numpy as np

from dtypecheck_generators.editing import CaseEditor
from dtypecheck_generators.editing.simplifying import with_values
from dtypecheck_generators.values.limits import as_dtype
from dtypecheck_reference.dtypes import dtype_of

from ..judging.diagnosis import SETTINGS, Deviation, Need, Trigger
from ..judging.verdicts import Verdict
from .causes.fresh_inputs import Redraw, fractions, small, with_fresh_inputs
from .describing import deviation_of
from .needs import find_needs
from .operands import data_names
from .reducer import Reducer, Removal

_AMPLIFICATION = 2**7


def with_value_needs(reducer: Reducer, needs: dict[Need, Removal]) -> dict[Need, Removal]:
    """Revises the needs of a single node that gives wrong values."""
    if reducer.best.verdict is not Verdict.WRONG_VALUE or len(reducer.editor.nodes) != 1:
        return needs
    if _fails_without_a_factor(reducer, needs):
        needs = find_needs(reducer)
    # Along other axes other values meet, which would cure it even if the axes had no part in the fault.
    others = {need: removal for need, removal in needs.items() if need.name not in ("axis", "axes")}
    if any(need.trigger in (Trigger.EXTREMES, Trigger.CORNERS) for need in others):
        return others
    if any(need.trigger in (*SETTINGS, Trigger.DEFAULT, Trigger.EMPTY) for need in others):
        return needs
    redraw = _curing_redraw(reducer)
    return others | {Need(Trigger.VALUES): redraw} if redraw else needs


def _curing_redraw(reducer: Reducer) -> Removal | None:
    """No other data may fail. A result that the spec mostly leaves open shows nothing."""
    cure = None
    for redraw in (partial(_with_other_data, draw=draw) for draw in (small, fractions)):
        other = reducer.without(redraw, reducer.best)
        if other is None or not reducer.is_right(other.trial):
            return None
        if 2 * other.trial.constrained > other.trial.elements:
            cure = cure or redraw
    return cure


def _fails_without_a_factor(reducer: Reducer, needs: Mapping[Need, Removal]) -> bool:
    """A float attribute may only magnify a slight error. Larger data then do the same, and are kept."""
    factors = [
        removal for need, removal in needs.items() if need.trigger is Trigger.ATTRIBUTE and not need.value
    ]
    if not factors or deviation_of(reducer.best) is not Deviation.SLIGHT:
        return False
    return reducer.keep_first(_amplified(form) for removal in factors if (form := removal(reducer.editor)))


def _amplified(editor: CaseEditor) -> CaseEditor | None:
    data = data_names(editor)
    larger = {
        name: as_dtype(x.astype(np.float64) * _AMPLIFICATION, dtype_of(x))
        for name, x in editor.tensors.items()
        if name in data and dtype_of(x).is_float
    }
    return with_values(editor, larger) if larger else None


def _with_other_data(editor: CaseEditor, draw: Redraw) -> CaseEditor:
    return with_fresh_inputs(editor, data_names(editor), draw, 0)
