"""Judges what a backend gives for a whole graph against the spread of the interpreter's evaluations."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from weakref import WeakKeyDictionary

from onnx import ModelProto

from dtypecheck_generators import Case
from dtypecheck_generators.cases import Question
from dtypecheck_generators.editing.finishing import case_of
from dtypecheck_reference.allowed import Allowance, Allowed, Reason
from dtypecheck_reference.graphs.protos import node_name
from dtypecheck_reference.nesting import each
from dtypecheck_reference.spread.limits import Samples
from dtypecheck_reference.tensors import Value

from ...backends import Backend
from ...backends.outcomes import Outcome, Status
from ...judging.asking.trial import trial_of
from ...judging.examining import Examined, examine, result_of
from ...judging.outputs.declared_accuracy import as_declared
from ...judging.outputs.grading import constrained_share, judge
from ...judging.results import Result
from ...judging.verdicts import Verdict
from ...support.nested import flattened
from ...support.text import counted, listed
from ..evaluating.slabs import SLAB
from ..spread.departures import DepartureSearch
from ..spread.drift import Drift, agrees, drift_of, near
from ..spread.evaluations import Evaluations
from ..spread.limits import has_few_jumps, within_spread
from ..spread.records import EvaluationRecord
from ..structure.flow import dependent_values, sizing_values
from .parts import GraphFacts, JudgedPart, PartScope

_RULE = "the spread of the whole graph"
_REPEATING = "a later run gives what the same backend gave in a new session"


@dataclass(frozen=True)
class SpreadCheck:
    """Gives a backend `model` and `feeds`, and judges its outputs by those of the recorded evaluation."""

    case_id: str
    model: ModelProto
    feeds: dict[str, Value]
    record: EvaluationRecord  # This is the interpreter's own evaluation.
    evaluations: Evaluations
    random: Collection[str] = ()  # These tensors depend on the backend's own random draws.
    # An output has bounds if they could be carried through.
    bounds: Mapping[str, Allowed] = field(default_factory=dict)
    quantised: Collection[str] = ()  # These outputs may be one level off, wherever a value is near a tie.

    def on(self, backend: Backend, outputs: Sequence[Value] | None = None) -> JudgedPart:
        """Judges the backend. `outputs` are what it gave, if it has been asked already."""

        # A rewriter's answer is more than its outputs, and is costly, so it is kept while its case lives.
        answers: WeakKeyDictionary[Case, Examined] = WeakKeyDictionary()

        def ask(case: Case) -> Sequence[Value] | None:
            if outputs:
                return outputs
            examined = examine(case, backend, once=not backend.rewriter)
            if backend.rewriter and examined.trial.outputs is not None:
                answers[case] = examined
            return examined.trial.outputs

        case, samples, given = self.widened(backend, ask)
        result, trial = answers.get(case) or _examined(case, backend, given)
        if trial.outputs is None:
            return JudgedPart(case, PartScope.GRAPH, (), result, GraphFacts(None))
        facts = GraphFacts(trial.outputs, self.drift_of(trial.outputs), self._spread(samples))
        if judge(case.all_expected, trial.outputs, self._names).verdict.fails():
            return self._traced(
                JudgedPart(trial.asked or case, PartScope.GRAPH, (), result, facts), samples, backend
            )
        if not result.verdict.fails():
            result = self._qualified(result, case)
        if result.verdict is Verdict.IMPRECISE and (accuracies := self.evaluations.accuracies(backend)):
            result = result._replace(detail=as_declared(trial.judgement, accuracies).detail)
        if result.verdict is Verdict.UNSPECIFIED:
            facts = facts._replace(repeated=self._repeated(case, trial.outputs))
        return JudgedPart(case, PartScope.GRAPH, (), result, facts)

    def widened(
        self, backend: Backend | None, ask: Callable[[Case], Sequence[Value] | None]
    ) -> tuple[Case, Samples[EvaluationRecord], Sequence[Value] | None]:
        """Takes samples until the outputs are within their spread, so only a failure pays for them all."""
        outputs, case = None, None
        for number, samples in enumerate(self.evaluations.growing(backend)):
            case = None  # Its limits take many times the memory of the outputs, so two must not be alive.
            case = self._case(samples, backend)
            if (outputs := outputs or ask(case)) is None:
                break
            verdict = judge(case.all_expected, outputs, self._names).verdict
            # A rewriter is asked once more, in another form, and so gets the first sample or all.
            may_stop = not (verdict.fails() or (number and backend and backend.rewriter))
            if verdict is Verdict.WRONG_DTYPE or (
                may_stop and self._is_telling(case, samples, outputs, backend)
            ):
                break
        assert case is not None
        return case, samples, outputs

    def drift_of(self, outputs: Sequence[Value]) -> Drift | None:
        """Measures the drift of the outputs that the interpreter decides alone."""
        own = [n for n, name in enumerate(self._names[: len(outputs)]) if name not in self._unknown]
        return drift_of([self.record.outputs[n] for n in own], [outputs[n] for n in own])

    @property
    def _names(self) -> list[str]:
        return [port.name for port in self.record.indexed.graph.outputs]

    @cached_property
    def _is_large(self) -> bool:
        """Tells whether the limits of all outputs together would take too much memory to keep."""
        return sum(tensor.size for tensor in flattened(self.record.outputs)) > SLAB

    @cached_property
    def _supplied(self) -> set[str]:
        """These tensors depend on a node whose results a backend supplied."""
        return dependent_values(self.record.indexed.graph, self.record.indexed.unjudged)

    @cached_property
    def _unknown(self) -> set[str]:
        """The interpreter does not decide these tensors alone."""
        return {*self._supplied, *self.random}

    def _case(self, samples: Samples[EvaluationRecord], backend: Backend | None) -> Case:
        graph = self.record.indexed.graph
        are_shapes_random = bool(self.random) and not sizing_values(graph).isdisjoint(self.random)

        def drawn(tensor: Allowance) -> Allowance:
            free = Allowance(tensor.value, shape_known=tensor.shape_known and not are_shapes_random)
            return free.unspecified(True, Reason.UNCERTAIN_INPUT)

        def allowed(name: str) -> Allowed:
            precision, slack = self.record.precision_on(backend, name), int(name in self.quantised)
            values = _values_of(name, samples)
            spread = within_spread(
                self.record.values[name],
                values,
                precision,
                _RULE,
                self.bounds.get(name),
                slack,
                defer=self._is_large,
            )
            if isinstance(spread, Allowance) and isinstance(bounds := self.bounds.get(name), Allowance):
                spread = replace(spread, other_layout=bounds.other_layout)
            return each(drawn, spread) if name in self.random else spread

        question = Question(self.model, self.feeds, tuple(map(allowed, self._names)), self.feeds)
        return replace(case_of(self.case_id, graph.walk(), question), by_spread=True)

    def _is_telling(
        self,
        case: Case,
        samples: Samples[EvaluationRecord],
        outputs: Sequence[Value],
        backend: Backend | None,
    ) -> bool:
        """Tells whether these samples are enough.

        A few elements that jump widen the limits of all, until further samples set them apart. An output that
        cannot pass in any case is not worth more samples. Nor is one with the noise of a declared accuracy,
        which is so large that each further sample brings new jumps.
        """
        if samples.rough and self.evaluations.accuracies(backend):
            return True
        rows = zip(self._names, case.all_expected, self.record.outputs, outputs, strict=True)
        return bool(samples.flat()) and all(
            name in self._unknown
            or name in self.quantised
            or not has_few_jumps(ours, _values_of(name, samples))
            or (constrained_share([allowed])[0] and agrees([ours], [theirs], self.record.precision(name)))
            for name, allowed, ours, theirs in rows
        )

    def _spread(self, samples: Samples[EvaluationRecord]) -> float | None:
        drifts = filter(None, (self.drift_of(record.outputs) for record in samples.usual))
        return max((drift.relative for drift in drifts), default=None)

    def _traced(self, part: JudgedPart, samples: Samples[EvaluationRecord], backend: Backend) -> JudgedPart:
        result = part.result
        search = DepartureSearch(part.case, self.record, self.evaluations, samples, backend, self.random)
        if not (result.witness and part.graph) or (found := search.start(result.witness.output)) is None:
            return part
        node = self.record.indexed.nodes[found.node]
        if found.is_allowed:
            detail = f"not constrained after {node}, which is near a tie or gets what the spec leaves open"
            result = result._replace(verdict=Verdict.UNSPECIFIED, detail=detail, witness=None, constrained=0)
            facts = part.graph._replace(repeated=self._repeated(part.case, part.graph.outputs or ()))
            return replace(part, result=result, graph=facts)
        how = ", which overflows" if found.overflows else ""
        result = result._replace(detail=f"{result.detail}; the departure starts at {node}{how}")
        facts = part.graph._replace(start=next(filter(None, node.outputs)))
        return replace(part, nodes=(node_name(node.proto),), result=result, graph=facts)

    def _qualified(self, result: Result, case: Case) -> Result:
        """Lets only what was held to the interpreter's own answer pass, or count as constrained."""
        shares = dict(zip(self._names, (constrained_share([one]) for one in case.all_expected), strict=True))
        loose = [name for name, (constrained, elements) in shares.items() if elements and not constrained]
        supplied, reasons = self._supplied, []
        if random := [name for name in loose if name in self.random]:
            reasons.append(f"not constrained: a random operator decides {_quoted(random)}")
        if wide := [name for name in loose if name not in self.random]:
            reasons.append(f"not constrained: a sound runtime could give almost anything for {_quoted(wide)}")
        if compared := [name for name in self._names if name in supplied and name not in loose]:
            suppliers = listed(self.evaluations.fed_model.evaluator.suppliers, 3)
            reasons.append(
                f"{_quoted(compared)} compared with an evaluation in which {suppliers}, not the interpreter, "
                f"computed {counted(len(self.record.indexed.unjudged), 'node')}"
            )
        if not reasons:
            return result
        constrained = sum(share[0] for name, share in shares.items() if name not in supplied)
        return result._replace(
            verdict=Verdict.UNSPECIFIED, detail="; ".join(reasons), witness=None, constrained=constrained
        )

    def _repeated(self, case: Case, outputs: Sequence[Value]) -> tuple[Allowed, ...]:
        """Holds a later run to what the backend gave in a new session, where the spread says little."""
        return tuple(
            allowed
            if name in self.random
            else near(value, self.record.precision(name), _REPEATING, defer=self._is_large)
            for name, allowed, value in zip(self._names, case.all_expected, outputs, strict=True)
        )


def _examined(case: Case, backend: Backend, outputs: Sequence[Value] | None) -> Examined:
    """Asks again only to confirm a failure, and to learn whether the optimiser is to blame."""
    if outputs is not None and not backend.rewriter:
        trial = trial_of(case, Outcome(Status.RAN, outputs=tuple(outputs)))
        if not trial.judgement.verdict.fails():
            return Examined(result_of(case, str(backend.spec), trial), trial)
    return examine(case, backend)


def _values_of(name: str, samples: Samples[EvaluationRecord]) -> Samples[Value]:
    return samples.map(lambda record: record.values.get(name))


def _quoted(names: Sequence[str]) -> str:
    return listed(map(repr, names), 3)
