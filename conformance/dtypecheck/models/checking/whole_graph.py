"""Judges a model as it is: by bounds that are carried through it if it is short, and always by its spread."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from dtypecheck_generators import Case
from dtypecheck_generators.cases import Question
from dtypecheck_generators.editing.finishing import case_of
from dtypecheck_reference.interpreter.evaluation import check_declared
from dtypecheck_reference.interpreter.operators import certain
from dtypecheck_reference.tensors import Value

from ...backends import Backend
from ...judging.asking.trial import Trial
from ...judging.examining import result_of
from ...judging.outputs.deferred import DeferredAllowance, PassMargins
from ...judging.outputs.grading import judge
from ...support.nested import flattened
from ..evaluating.fed_model import FedModel
from ..evaluating.indexed_graph import is_short
from ..evaluating.slabs import SlabEvaluator
from ..spread.drift import agrees, drift_of, have_same_forms
from ..spread.evaluations import Evaluations, Tick
from ..spread.exposing import with_fixed_draws
from ..spread.records import EvaluationRecord
from ..structure.flow import dependent_values, drawing_nodes
from .parts import GraphFacts, JudgedPart, PartScope, examine_in_full
from .segments import SegmentCheck
from .spread_check import SpreadCheck
from .wrong_shapes import with_wrong_shape_as_cause

GRAPH, FIXED_DRAWS, SEGMENTS = "graph", "graph-with-fixed-draws", "graph-in-segments"
# A larger relative error is not put down to quantisation without a look at the segments.
_WORTH_SEGMENTS = 2**-6


class WholeGraphCheck:
    """Judges backends against `record`, the interpreter's own evaluation.

    `margins` are those that are known of large outputs.
    """

    def __init__(
        self,
        fed_model: FedModel,
        record: EvaluationRecord,
        tick: Tick = lambda: None,
        margins: Mapping[str, PassMargins] = {},
    ) -> None:
        self._fed_model, self._record, self._margins = fed_model, record, margins
        self._graph, self._data = fed_model.graph, fed_model.data
        self._names = [port.name for port in self._graph.outputs]
        self._draws = drawing_nodes(self._graph, self._data.inputs)
        self.evaluations = Evaluations(fed_model, tick)
        check_declared(self._graph, list(map(certain, record.outputs)))

    def parts(self, backend: Backend) -> Iterator[JudgedPart]:
        """Yields the unmodified model's result, then those of copies that tell more where it says little."""
        self.evaluations.tick()
        first = part = with_wrong_shape_as_cause(self._unmodified(backend), self._record, backend)
        check, copies = self._spread, []
        if check.random and len(self._graph.nodes) > 1 and not part.is_an_obstacle:
            check = self._with_fixed_draws
            copies.append(part := check.on(backend))
        if part.graph and part.graph.outputs is not None and self._is_far(part.graph.outputs):
            copies += filter(None, [self._segments.on(backend, check, self._data.id_of(SEGMENTS))])
        # The model itself runs, so a copy that does not is no fault of it.
        copies = [copy for copy in copies if copy.graph and copy.graph.outputs is not None]
        if failed := next((copy for copy in reversed(copies) if copy.result.verdict.fails()), None):
            result = failed.result._replace(case=first.result.case)
            yield replace(failed, result=result)
        else:
            yield from [first] if first.is_an_obstacle else [first, *copies]

    def stored(self) -> Iterator[JudgedPart]:
        """Judges the outputs that a test folder holds."""
        stored = self._data.outputs
        if any(name in stored for name in self._names):
            outputs = [stored.get(name, self._record.values[name]) for name in self._names]
            case = self._bounded_case or self._spread.widened(None, lambda case: outputs)[0]
            trial = Trial(judge(case.all_expected, outputs, self._names))
            yield JudgedPart(
                case, PartScope.GRAPH, (), result_of(case, "stored outputs", trial), is_stored=True
            )

    def _unmodified(self, backend: Backend) -> JudgedPart:
        if (case := self._bounded_case) is None:
            return self._spread.on(backend)
        result, trial = examine_in_full(case, backend)
        if trial.outputs is None:
            return JudgedPart(case, PartScope.GRAPH, (), result, GraphFacts(None))
        is_exact = all(
            one.is_exact and not isinstance(one, DeferredAllowance) for one in flattened(case.all_expected)
        )
        # A narrower type widens the bounds, and a rewriter is excused by those of its own result.
        is_lenient = backend.rewriter or trial.judged_as is not None
        if not result.verdict.fails() and (is_lenient or not (is_exact or len(self._graph.nodes) == 1)):
            sampled = self._spread.on(backend, trial.outputs)
            if sampled.result.verdict.fails():
                return sampled
            result = result._replace(constrained=max(result.constrained, sampled.result.constrained))
        if result.elements and not (result.constrained or result.verdict.fails()):
            result = result._replace(
                detail=f"not constrained: {result.detail or 'it gives the usual answer'}"
            )
        return JudgedPart(
            case, PartScope.GRAPH, (), result, GraphFacts(trial.outputs, self._spread.drift_of(trial.outputs))
        )

    def _is_far(self, theirs: Sequence[Value]) -> bool:
        ours = self._record.outputs
        drift = drift_of(ours, theirs)
        if drift is None or not have_same_forms(ours, theirs):
            return not agrees(ours, theirs)
        return drift.relative > _WORTH_SEGMENTS

    @cached_property
    def _spread(self) -> SpreadCheck:
        random = dependent_values(self._graph, self._draws)
        bounds = zip(self._names, self._bounded_case.all_expected, strict=True) if self._bounded_case else ()
        start = self._data.id_of(GRAPH), self._fed_model.model, self._data.inputs
        return SpreadCheck(*start, self._record, self.evaluations, random, dict(bounds))

    @cached_property
    def _segments(self) -> SegmentCheck:
        return SegmentCheck(self._fed_model, self._record)

    @cached_property
    def _with_fixed_draws(self) -> SpreadCheck:
        model = with_fixed_draws(self._fed_model.model, self._draws, self._record)
        return replace(self._spread, case_id=self._data.id_of(FIXED_DRAWS), model=model, random=(), bounds={})

    @cached_property
    def _bounded_case(self) -> Case | None:
        """This case has bounds. It is None unless the graph is short, and can be taken slab by slab."""
        graph, inputs = self._graph, self._data.inputs
        if self._record.indexed.unjudged or not is_short(graph.walk()):
            return None
        sources = {**inputs, **graph.initializers, **inputs}  # Inputs override defaults, and are shown first.
        slabs = SlabEvaluator(graph.nodes, sources, self._record.shapes)
        names = [name for name in self._names if name not in sources]
        if len(graph.nodes) > 1 and not slabs.can_carry_bounds(names):
            return None
        found = dict(zip(names, slabs.allowed(names, known=self._margins), strict=True))
        bounds = tuple(found[name] if name in found else certain(sources[name]) for name in self._names)
        question = Question(self._fed_model.model, inputs, bounds, sources)
        return case_of(self._data.id_of(GRAPH), graph.walk(), question)
