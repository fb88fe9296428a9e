"""Works out what a script compares outputs with, as plain lists: the right result, and the fault."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dtypecheck_generators import Case
from dtypecheck_reference.allowed import Allowance, Band, Tier
from dtypecheck_reference.allowed.rounding import widened
from dtypecheck_reference.dtypes import Array, Kind
from dtypecheck_reference.interpreter.operators import conventional
from dtypecheck_reference.nesting import Map
from dtypecheck_reference.tensors import Value

from ..judging.asking.trial import Trial
from ..judging.outputs.elements import grade, inside
from ..judging.verdicts import Verdict
from ..support.nested import flattened
from . import literals

_MOST_MARKS = 16


@dataclass(frozen=True)
class Criteria:
    """Numbers the elements through all outputs, and counts a complex one as two."""

    forms: list[Any]  # the dtype and shape of each output
    wrong_forms: list[Any] | None  # if those are the fault
    allowed: list[Any]  # for each element: None for any value, a value, or a list of values and ranges
    off: list[int]  # some of the elements that were off
    seen: dict[int, Any]  # values that stand for a fault that no range can show
    is_complete: bool  # whether all that was broken can be seen element by element
    readers: dict[int, str]  # of tensors of text that is judged by the number that it spells: their types
    has_complex: bool

    @property
    def is_nested(self) -> bool:
        return not all(isinstance(form, tuple) for form in (*self.forms, *(self.wrong_forms or ())))

    @property
    def has_maps(self) -> bool:
        return any(isinstance(form, str) for form in flattened([*self.forms, *(self.wrong_forms or ())]))

    @property
    def has_choices(self) -> bool:
        return any(one is None or isinstance(one, list) for one in self.allowed)


def criteria_for(case: Case, trial: Trial) -> Criteria:
    case = trial.judged_as or case
    expected = flattened(case.all_expected)
    forms = [_form(conventional(one)) for one in case.all_expected]
    got_forms = forms if trial.outputs is None else list(map(_form, trial.outputs))
    has_values = trial.outputs is not None and got_forms == forms
    actual = flattened(trial.outputs or ()) if has_values else [one.value for one in expected]
    grades = [grade(*pair) for pair in zip(expected, actual, strict=True)]
    worst = max((int(one.max(initial=0)) for one in grades), default=0)
    allowed: list[Any] = []
    off, unseen = [], False
    for allowance, tensor, graded in zip(expected, actual, grades, strict=True):
        is_off = np.asarray((graded == worst) & (worst > 0) & (trial.judgement.verdict is not Verdict.PASS))
        for choices, was_off, shows in _elements(allowance, tensor, is_off):
            if was_off and shows:
                off.append(len(allowed))
            unseen |= was_off
            allowed.append(choices)
    is_wrong = has_values and trial.judgement.verdict is not Verdict.PASS
    values = [x for tensor in actual for x in _parts(tensor).ravel().tolist()] if is_wrong and not off else []
    return Criteria(
        forms,
        None if got_forms == forms else got_forms,
        allowed,
        off[:_MOST_MARKS],
        dict(list(enumerate(values))[:: max(len(values) // _MOST_MARKS, 1)]),
        not values or unseen,
        {n: literals.dtype_source(one.number.dtype) for n, one in enumerate(expected) if one.number},
        any(one.dtype.kind is Kind.COMPLEX for one in expected),
    )


def _form(value: Value) -> Any:
    if isinstance(value, list):
        return list(map(_form, value))
    if isinstance(value, Map):  # a dict of Python's numbers has no dtypes
        return f"a map of {value.keys.size}"
    return None if value is None else (str(value.dtype), value.shape)


def _parts(tensor: Array) -> Array:
    points = np.asarray(widened(tensor))
    return np.stack([points.real, points.imag], -1) if points.dtype.kind == "c" else points


def _elements(allowance: Allowance, actual: Array, is_off: Array) -> Iterator[tuple[Any, bool, bool]]:
    """Yields each element's choices, whether it was off, and whether the choices exclude its value."""
    number = allowance.number or allowance

    def flat(tensor: Any) -> list[Any]:
        tensor = np.broadcast_to(tensor, allowance.shape)
        is_mask = tensor.dtype == np.bool_ and number.dtype.kind is Kind.COMPLEX
        return (np.repeat(tensor.ravel(), 2) if is_mask else _parts(tensor).ravel()).tolist()

    # Once it is fixed a result may still be imprecise, unless that is the fault or hides it.
    low, high = number.spans[Tier.IMPRECISE]
    for tier in (Tier.UNSPECIFIED, Tier.PASS) if number.bands and number is allowance else ():
        hides = is_off & inside(actual, Band(low, high))
        low, high = (np.where(hides, *ends) for ends in zip(number.spans[tier], (low, high), strict=True))
    rivals = [
        (flat(where & ~is_off), flat(other.value), *map(flat, other.spans[Tier.IMPRECISE]))
        for _, other, where in number.readings
        if other.shape == number.shape
    ]
    is_free = (np.False_ if number.reason is None else number.reason != 0) & ~is_off
    columns = flat(number.value), flat(low), flat(high), flat(is_free), flat(is_off), flat(actual)
    for n, (value, start, end, free, was_off, got) in enumerate(zip(*columns, strict=True)):
        choices = _choices(value, start, end, got if was_off else None)
        for counts, *rival in rivals:
            choices += _choices(*(column[n] for column in rival)) if counts[n] else []
        choices = list({repr(choice): choice for choice in choices}.values())
        is_bare = len(choices) == 1 and not isinstance(choices[0], list)
        shows = number is not allowance or not _fits(got, choices)
        yield None if free else choices[0] if is_bare else choices, bool(was_off), shows


def _choices(value: Any, low: Any, high: Any, shut_out: Any = None) -> list[Any]:
    if isinstance(value, str) or not low < high:
        return [value, *(end for end in (low, high) if end == end)]
    if (low, high) == (-math.inf, math.inf):
        return [[low, high], math.nan]
    if shut_out == 0 and isinstance(low, float) and 0 in (low, high):  # To Python, the two zeros are equal.
        return [low, [math.ulp(0), high]] if low == 0 else [[low, -math.ulp(0)], high]
    return [[low, high]] if low <= value <= high else [[low, high], value]


def _fits(x: Any, choices: Sequence[Any]) -> bool:
    return any(one[0] <= x <= one[1] if isinstance(one, list) else repr(x) == repr(one) for one in choices)
