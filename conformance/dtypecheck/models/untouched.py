"""Judging a model as it is, once its nodes have been judged."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from dtypecheck_generators import Case
from dtypecheck_generators.cases import Question
from dtypecheck_reference.allowed import Allowed
from dtypecheck_reference.interpreter.evaluation import check_declared
from dtypecheck_reference.interpreter.operators import certain, conventional
from dtypecheck_reference.tensors import Value

from ..backends import Backend
from ..judging.examining import examine, result_of
from ..judging.grading import judge
from ..judging.node_cases import case_of
from ..judging.results import Result
from ..judging.trial import Trial
from ..judging.verdicts import Judgement, Verdict
from .checking import Check, last_words
from .drift import drawn, drifting, largest_difference
from .flow import random_values, sizing_values
from .foreign import standard_op
from .parts import STORED, Part, examine_in_full
from .pieces import is_short
from .slabs import Piece

_SHAPE_FROM_VALUES = {"Compress", "If", "Loop", "NonMaxSuppression", "NonZero", "Unique"}


class Untouched:
    """Iterate it after the check."""

    def __init__(self, check: Check) -> None:
        self._check, self._graph, self._data, self._trail = check, check.graph, check.data, check.trail

    def __iter__(self) -> Iterator[Part]:
        check, inputs = self._check, self._data.inputs
        outputs = [check.values[port.name] for port in self._graph.outputs]
        check_declared(self._graph, list(map(certain, outputs)))
        judged = list(map(check.anatomy.is_judged, range(len(self._graph.nodes))))
        if judged and not any(judged):
            return  # a backend would only be compared with itself
        bounds = self._with_carried_bounds() if all(judged) else None
        operands = {**inputs, **(self._graph.initializers if bounds else {}), **inputs}
        question = Question(check.setting.model, inputs, tuple(bounds or self._with_drift(outputs)), operands)
        case = case_of(check.id_of("graph"), self._graph.walk(), question)
        for backend in check.setting.backends:
            yield from self._on(backend, case, in_full=bounds is not None)
        yield from self._stored(case)

    def _with_carried_bounds(self) -> list[Allowed] | None:
        """None unless the graph is short, and its large tensors can be taken slab by slab."""
        if not is_short(self._graph.walk()):
            return None
        sources = self._check.sources
        piece = Piece(self._graph.nodes, sources, self._trail.shapes)
        names = [port.name for port in self._graph.outputs if port.name not in sources]
        if len(self._graph.nodes) > 1 and not piece.can_carry_bounds(names):
            return None
        found = dict(zip(names, piece.allowed(names, known=self._check.margins), strict=True))
        return [found[x.name] if x.name in found else certain(sources[x.name]) for x in self._graph.outputs]

    def _with_drift(self, outputs: Sequence[Value]) -> list[Allowed]:
        random, sizing = random_values(self._graph, self._data.inputs), sizing_values(self._graph)
        shapes_known = (
            self._check.lessons.shapes_agree
            and _SHAPE_FROM_VALUES.isdisjoint(map(standard_op, self._graph.walk()))
            and not any(name in random or self._trail.is_inexact(name) for name in sizing)
        )
        return [
            drawn(value, shapes_known) if port.name in random else drifting(value, shapes_known, bits)
            for port, value, bits in zip(self._graph.outputs, outputs, self._precisions(), strict=True)
        ]

    def _precisions(self) -> tuple[int, ...]:
        return tuple(self._trail.precision(port.name) for port in self._graph.outputs)

    def _on(self, backend: Backend, case: Case, in_full: bool) -> Iterator[Part]:
        check = self._check
        if op := check.lessons.lacking.get(label := str(backend.spec)):
            declined = Trial(Judgement(Verdict.UNSUPPORTED, f"it does not run this model's {op}"))
            yield Part(case, "graph", (), result_of(case, label, declined))
            return
        check.setting.tick()
        result, trial = (examine_in_full if in_full else examine)(case, backend)
        if not in_full:
            result = self._excused(result, trial, backend)
        if result.verdict is Verdict.IMPRECISE and not in_full and not check.failed[backend]:
            start = self._start_of_drift(result, backend)
            yield from check.again_up_to(start, backend)
            result = result._replace(
                detail=f"{result.detail}; the drift starts at {self._graph.nodes[start]}"
            )
        drift = largest_difference(list(map(conventional, case.expected or ())), trial.outputs or ())
        yield Part(case, "graph", (), result, drift, trial.outputs, None if in_full else self._precisions())

    def _excused(self, result: Result, trial: Trial, backend: Backend) -> Result:
        """A large graph has no bounds to excuse an error, but the node that raises it alone has."""
        words = trial.failure and last_words(trial.failure.message)
        if result.verdict is Verdict.ERROR and (backend, words) in self._check.lessons.excused:
            detail = f"{result.detail} (as a node does alone, on inputs that the spec leaves open)"
            return result._replace(verdict=Verdict.UNSPECIFIED, detail=detail)
        return result

    def _start_of_drift(self, result: Result, backend: Backend) -> int:
        check, output = self._check, result.witness.output if result.witness else ""
        last = check.anatomy.producers.get(output, len(self._graph.nodes) - 1)
        return self._trail.start_of_drift(last, check.sources, backend, check.setting.tick)

    def _stored(self, case: Case) -> Iterator[Part]:
        allowed, stored = dict(zip(case.output_names, case.expected or (), strict=True)), self._data.outputs
        if names := [name for name in allowed if name in stored]:
            judgement = judge([allowed[name] for name in names], [stored[name] for name in names], names)
            yield Part(case, "graph", (), result_of(case, STORED, Trial(judgement)))
