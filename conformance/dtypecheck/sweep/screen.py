"""Grades a chunk of results: the JIT clears most of them, and the interpreter decides the rest."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from dtypecheck_reference import jit
from dtypecheck_reference.allowed import Allowance, ErrorBudget
from dtypecheck_reference.allowed.rounding import ulp, widened
from dtypecheck_reference.dtypes import Array, dtype_of
from dtypecheck_reference.graphs.loading import load_model
from dtypecheck_reference.interpreter import evaluate
from dtypecheck_reference.interpreter.operators import OPERATORS
from dtypecheck_reference.tensors import bits_of

from ..judging.outputs.elements import grade, same_elements
from .space import InputSet

_AT_ONCE = 1 << 15  # few enough for numpy's temporaries to stay in the cache


class Differences(NamedTuple):
    """Holds the elements of a chunk that are not the conventional answer, in order."""

    positions: Array
    errors: Array
    grades: Array
    interpreted: int


class Screen:
    def __init__(self, space: InputSet, *, use_jit: bool) -> None:
        self._graph = load_model(space.model)
        self._compiled = jit.prepare(space.model, tier="fast") if use_jit else None
        accuracy = OPERATORS.find(space.signature).accuracy
        # A budget of zero clears nothing.
        self._budget = accuracy if isinstance(accuracy, ErrorBudget) else ErrorBudget(0)

    def allowance(self, feeds: Mapping[str, Array]) -> Allowance:
        (allowed,) = evaluate(self._graph, feeds)
        assert isinstance(allowed, Allowance)
        return allowed

    def specified(self, feeds: Mapping[str, Array]) -> Array:
        """Returns the positions of the inputs for which the spec states a result."""
        stated = np.ones(feeds["x"].size, np.bool_)
        for part in _slices(stated.size):
            reasons = self.allowance({name: values[part] for name, values in feeds.items()}).open_codes
            stated[part] = True if reasons is None else reasons == 0
        return np.flatnonzero(stated)

    def differences(self, feeds: Mapping[str, Array], actual: Array) -> Differences:
        positions, errors, suspects = self._screened(feeds, actual)
        grades = np.zeros(positions.size, np.uint8)
        for part in _slices(suspects.size):
            some = suspects[part]
            allowed = self.allowance({name: values[positions[some]] for name, values in feeds.items()})
            results = actual[positions[some]]
            grades[some], errors[some] = grade(allowed, results), self._errors(allowed.value, results)
        return Differences(positions, errors, grades, suspects.size)

    def _screened(self, feeds: Mapping[str, Array], actual: Array) -> tuple[Array, Array, Array]:
        """Returns where the JIT differs, by how much, and which of those it cannot clear."""
        if self._compiled is None:
            everywhere = np.arange(actual.size, dtype=np.int64)
            return everywhere, np.zeros(actual.size, np.float64), everywhere
        conventional = np.asarray(self._compiled.run(feeds)[0])
        positions = _differing(conventional, actual)
        errors = np.empty(positions.size, np.float64)
        for part in _slices(positions.size):
            errors[part] = self._errors(conventional[positions[part]], actual[positions[part]])
        # The other half of the budget is the JIT's own. An error of 0 is the sign of a zero.
        return positions, errors, np.flatnonzero(~((errors > 0) & (errors <= self._budget.ulps / 2)))

    def _errors(self, conventional: Array, actual: Array) -> Array:
        """Measures in ULP of the rule's scale, or in ones for integers.

        A wrong NaN or infinity is infinitely far.
        """
        dtype = dtype_of(actual)
        wanted, got = widened(conventional), widened(actual)
        if not dtype.is_float:
            high, low = (pick(wanted, got).astype(np.uint64) for pick in (np.maximum, np.minimum))
            return (high - low).astype(np.float64)
        with np.errstate(all="ignore"):
            errors = np.abs(got - wanted) / ulp(np.maximum(np.abs(wanted), self._budget.floor), dtype)
        odd = np.flatnonzero(np.isnan(errors))
        errors[odd] = np.where(same_elements(conventional[odd], actual[odd]), 0.0, np.inf)
        return errors


def _slices(size: int) -> Iterator[slice]:
    return (slice(start, start + _AT_ONCE) for start in range(0, size, _AT_ONCE))


def _differing(a: Array, b: Array) -> Array:
    left, right = bits_of(a), bits_of(b)
    # Most chunks are equal, and that is quickest to see in long words.
    if a.nbytes % 8 == 0 and np.array_equal(left.view(np.uint64), right.view(np.uint64)):
        return np.zeros(0, np.int64)
    positions = np.flatnonzero(left != right)
    if not dtype_of(a).has_nan:
        return positions
    with np.errstate(invalid="ignore"):
        return positions[~(np.isnan(a[positions]) & np.isnan(b[positions]))]
