"""How much work an altered form of a case may take. Its values can decide that, as a trip count does."""

from __future__ import annotations

from dtypecheck_generators import Case
from dtypecheck_generators.editing.finishing import most_iterations
from dtypecheck_reference.limits import MAX_ELEMENTS, Limits

from ..support.nested import flattened

_GROWTH, _ALWAYS_ALLOWED = 32, 2**21  # of the largest tensor; elements


def limits_near(case: Case) -> Limits:
    tensors = [*flattened(case.operands.values()), *(one.value for one in flattened(case.all_expected))]
    elements = max([_ALWAYS_ALLOWED, *(_GROWTH * tensor.size for tensor in tensors)])
    return Limits(min(elements, MAX_ELEMENTS), most_iterations(case))
