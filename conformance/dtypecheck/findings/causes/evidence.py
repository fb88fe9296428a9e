"""The elements that a hypothesis has to account for, and the same case run on altered inputs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TypeAlias

import numpy as np

from dtypecheck_generators import Case
from dtypecheck_generators.editing.finishing import most_iterations
from dtypecheck_reference.allowed import Allowance
from dtypecheck_reference.allowed.rounding import widened
from dtypecheck_reference.dtypes import Array, DType, Kind
from dtypecheck_reference.errors import ModelError, Unsupported
from dtypecheck_reference.graphs.loading import load_model
from dtypecheck_reference.interpreter import evaluate
from dtypecheck_reference.limits import MAX_ELEMENTS, Limits, within

from ...judging.asking.altering import altered
from ...judging.outputs.elements import Grade, grade, same_elements
from ...support.nested import flattened
from ..reducer import Attempt

Alteration: TypeAlias = Callable[[Array], Array]  # It keeps the dtype and the shape.
_GROWTH, _ELEMENTS_ALWAYS_ALLOWED = 32, 2**21


@dataclass(frozen=True, eq=False)
class Evidence:
    """An output tensor of numbers, with what the spec allows for it."""

    case: Case
    position: int
    allowance: Allowance
    actual: Array
    wrong: Array  # This is a mask.

    @property
    def dtype(self) -> DType:
        return self.allowance.dtype

    @property
    def decided(self) -> Array:
        """Marks the elements for which the spec has an answer."""
        reason = self.allowance.open_codes
        return np.ones(self.actual.shape, np.bool_) if reason is None else np.asarray(reason == 0)

    def is_predicted_by(self, prediction: Array | None) -> bool:
        """Every wrong element must be as predicted, and the backend wrong wherever the prediction is."""
        if prediction is None or not same_elements(prediction, self.actual)[self.wrong].all():
            return False
        return not ((grade(self.allowance, prediction) == Grade.WRONG) & ~self.wrong).any()

    def support_for(self, alter: Alteration, earlier: Evidence) -> int:
        """Counts the wrong elements that bear a narrowing out, given that it predicts them.

        Many mistakes make a number NaN or infinite, and a label from an attribute is the same on any inputs.
        """
        ours, theirs = (widened(one.allowance.value)[one.wrong] for one in (self, earlier))
        if np.isin(ours, theirs).all():
            result = self.rerun(alter)
            if result is not None and same_elements(result, self.allowance.value)[self.wrong].all():
                return 0
        return int((np.isfinite(widened(self.actual)[self.wrong]) | ~np.isfinite(ours)).sum())

    def rerun(self, alter: Alteration) -> Array | None:
        """Gives this output as it would be from altered operands, or None if those are not valid."""
        model, feeds = altered(self.case, lambda _, tensor: alter(tensor))
        try:
            with within(self._limits):
                outputs = flattened(evaluate(load_model(model), feeds, bounded=False))
        except (ModelError, Unsupported):
            return None
        is_there = self.position < len(outputs) and outputs[self.position].shape == self.actual.shape
        return outputs[self.position].value if is_there else None

    @cached_property
    def _limits(self) -> Limits:
        """Altered values can decide how much work there is, as a trip count or a size does."""
        case = self.case
        tensors = [*flattened(case.operands.values()), *(one.value for one in flattened(case.all_expected))]
        elements = max([_ELEMENTS_ALWAYS_ALLOWED, *(_GROWTH * tensor.size for tensor in tensors)])
        return Limits(min(elements, MAX_ELEMENTS), most_iterations(case))


@lru_cache(maxsize=1)
def evidence_in(attempt: Attempt) -> Evidence | None:
    """Gives the first output that has a wrong element."""
    return next((one for one in _outputs(attempt) if one.wrong.any()), None)


def would_be_wrong(attempt: Attempt, alter: Alteration) -> bool:
    """Tells whether the first output would have a wrong element, had the inputs been altered."""
    first = next(_outputs(attempt), None)
    prediction = first.rerun(alter) if first else None
    return first is not None and prediction is not None and not first.is_predicted_by(prediction)


def _outputs(attempt: Attempt) -> Iterator[Evidence]:
    case = attempt.trial.judged_as or attempt.case
    pairs = zip(flattened(case.expected or ()), flattened(attempt.trial.outputs or ()), strict=False)
    for position, (allowance, actual) in enumerate(pairs):
        is_real = allowance.dtype.kind not in (Kind.STRING, Kind.COMPLEX)
        if is_real and (actual.dtype, actual.shape) == (allowance.value.dtype, allowance.shape):
            yield Evidence(
                case, position, allowance, actual, np.asarray(grade(allowance, actual) == Grade.WRONG)
            )
