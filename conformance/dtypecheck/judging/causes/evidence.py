"""The elements that a hypothesis has to account for, and the same case run on altered inputs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from dtypecheck_generators import Case
from dtypecheck_reference.allowed import Allowance
from dtypecheck_reference.dtypes import Array, DType, Kind, dtype_of
from dtypecheck_reference.graphs.loading import load_model
from dtypecheck_reference.interpreter import evaluate
from dtypecheck_reference.limits import Limits, within
from dtypecheck_reference.tensors import Value

from ...support.nested import flattened
from ..altering import altered
from ..deferred import Alteration, Deferred
from ..elements import Grade, grade, same_elements
from ..reach import limits_near


@dataclass(frozen=True, eq=False)
class Evidence:
    """The first output tensor that has a wrong element; of a large one, the first such slab."""

    case: Case
    position: int
    allowance: Allowance
    actual: Array
    wrong: Array  # a mask
    rerun_slab: Callable[[Alteration], Array | None] | None = None

    @staticmethod
    def of(case: Case, outputs: Sequence[Value]) -> Evidence | None:
        pairs = zip(flattened(case.expected or ()), flattened(outputs), strict=False)
        for position, (allowance, actual) in enumerate(pairs):
            if (actual.dtype, actual.shape) != (allowance.value.dtype, allowance.shape):
                continue
            for part, got, rerun in _parts(allowance, actual):
                wrong = np.asarray(grade(part, got) == Grade.WRONG)
                if wrong.any():
                    is_real = part.dtype.kind not in (Kind.STRING, Kind.COMPLEX)
                    return Evidence(case, position, part, got, wrong, rerun) if is_real else None
        return None

    @property
    def dtype(self) -> DType:
        return self.allowance.dtype

    @property
    def decided(self) -> Array:
        """Where the spec has an answer."""
        reason = self.allowance.open_codes
        return np.ones(self.actual.shape, np.bool_) if reason is None else np.asarray(reason == 0)

    @cached_property
    def _limits(self) -> Limits:
        return limits_near(self.case)

    def input_dtypes(self) -> set[DType]:
        return set(map(dtype_of, flattened(self.case.operands.values())))

    def is_predicted_by(self, prediction: Array | None) -> bool:
        """Every wrong element is as predicted, and where the prediction is wrong, so is the backend."""
        if prediction is None or not same_elements(prediction, self.actual)[self.wrong].all():
            return False
        return not ((grade(self.allowance, prediction) == Grade.WRONG) & ~self.wrong).any()

    def rerun(self, alter: Alteration) -> Array | None:
        """This output if the feeds and constants had been altered; None if the model then has no such."""
        if self.rerun_slab is None:
            model, feeds = altered(self.case, lambda _, tensor: alter(tensor))
        try:
            if self.rerun_slab:
                output = self.rerun_slab(alter)
            else:
                with within(self._limits):
                    output = flattened(evaluate(load_model(model), feeds, bounded=False))[self.position].value
        except Exception:  # altered inputs need not be valid, and a hypothesis must not cost a verdict
            return None
        return output if output is not None and output.shape == self.actual.shape else None


def _parts(
    allowance: Allowance, actual: Array
) -> Iterator[tuple[Allowance, Array, Callable[[Alteration], Array | None] | None]]:
    if not isinstance(allowance, Deferred):
        yield allowance, actual, None
        return
    for region, slab in allowance.slabs(actual):
        yield slab, actual[region], partial(allowance.rerun, region) if allowance.rerun else lambda _: None
