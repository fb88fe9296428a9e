"""The elements that a hypothesis has to account for, and the same case run on altered inputs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from dtypecheck_generators import Case
from dtypecheck_reference.allowed import Allowance
from dtypecheck_reference.dtypes import Array, DType, Kind, dtype_of
from dtypecheck_reference.interpreter import evaluate
from dtypecheck_reference.model import load_model
from dtypecheck_reference.tensors import Value

from ...support.nested import flattened
from ..altering import altered
from ..deferred import Deferred
from ..elements import Grade, grade, same_elements

Alteration = Callable[[Array], Array]  # keeps dtype and shape


class Evidence(NamedTuple):
    """The first output tensor that has a wrong element."""

    case: Case
    position: int
    allowance: Allowance
    actual: Array
    wrong: Array  # a mask

    @staticmethod
    def of(case: Case, outputs: Sequence[Value]) -> Evidence | None:
        pairs = zip(flattened(case.expected or ()), flattened(outputs), strict=False)
        for position, (allowance, actual) in enumerate(pairs):
            if isinstance(allowance, Deferred):  # a hypothesis needs all the bounds at once
                return None
            if (actual.dtype, actual.shape) == (allowance.value.dtype, allowance.shape):
                wrong = np.asarray(grade(allowance, actual) == Grade.WRONG)
                if wrong.any():
                    is_real = allowance.dtype.kind not in (Kind.STRING, Kind.COMPLEX)
                    return Evidence(case, position, allowance, actual, wrong) if is_real else None
        return None

    @property
    def dtype(self) -> DType:
        return self.allowance.dtype

    @property
    def decided(self) -> Array:
        """Where the spec has an answer."""
        reason = self.allowance.open_codes
        return np.ones(self.actual.shape, np.bool_) if reason is None else np.asarray(reason == 0)

    def input_dtypes(self) -> set[DType]:
        return set(map(dtype_of, flattened(self.case.operands.values())))

    def is_predicted_by(self, prediction: Array | None) -> bool:
        """Every wrong element is as predicted, and where the prediction is wrong, so is the backend."""
        if prediction is None or not same_elements(prediction, self.actual)[self.wrong].all():
            return False
        return not ((grade(self.allowance, prediction) == Grade.WRONG) & ~self.wrong).any()

    def rerun(self, alter: Alteration) -> Array | None:
        """This output if the feeds and constants had been altered; None if the model then has no such."""
        model, feeds = altered(self.case, lambda _, tensor: alter(tensor))
        try:
            outputs = [one.value for one in flattened(evaluate(load_model(model), feeds, bounded=False))]
        except Exception:  # altered inputs need not be valid, and a hypothesis must not cost a verdict
            return None
        output = outputs[self.position] if self.position < len(outputs) else None
        return output if output is not None and output.shape == self.actual.shape else None
