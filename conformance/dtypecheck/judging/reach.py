"""How much work an altered form of a case may take. Its values can decide that, as a trip count does."""

from __future__ import annotations

from dtypecheck_generators import Case
from dtypecheck_reference.graphs.loading import load_model
from dtypecheck_reference.interpreter.evaluation import count_iterations
from dtypecheck_reference.limits import MAX_ELEMENTS, MAX_ITERATIONS, Limits

from ..support.nested import flattened

_SPARE_ITERATIONS = 100
_GROWTH, _ALWAYS_ALLOWED = 32, 2**21  # of the largest tensor; elements


def most_iterations(case: Case) -> int:
    graph = load_model(case.model)
    if not case.expected or all(node.op != "Loop" for node in graph.walk()):
        return MAX_ITERATIONS
    return 2 * max(count_iterations(graph, run.feeds) for run in case.runs) + _SPARE_ITERATIONS


def limits_near(case: Case) -> Limits:
    tensors = [*flattened(case.operands.values()), *(one.value for one in flattened(case.all_expected))]
    elements = max([_ALWAYS_ALLOWED, *(_GROWTH * tensor.size for tensor in tensors)])
    return Limits(min(elements, MAX_ELEMENTS), most_iterations(case))
