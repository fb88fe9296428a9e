"""Judging a model as it is: by bounds carried through it where it is short, and always by its spread."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from onnx import ModelProto

from dtypecheck_generators import Case
from dtypecheck_generators.cases import Question
from dtypecheck_reference.allowed import Allowance, Allowed, Reason
from dtypecheck_reference.allowed.stand_ins import STAND_INS
from dtypecheck_reference.interpreter.evaluation import check_declared
from dtypecheck_reference.interpreter.operators import certain, tensors_of
from dtypecheck_reference.local_functions import inline_local_functions
from dtypecheck_reference.nesting import each, tensors_in
from dtypecheck_reference.tensors import Value

from ..backends import Backend
from ..backends.outcomes import Outcome, Status
from ..judging.deferred import Deferred, Margins
from ..judging.examining import Examined, examine, result_of
from ..judging.grading import constrained_share, judge
from ..judging.node_cases import case_of
from ..judging.results import Result
from ..judging.trial import Trial, trial_of
from ..judging.verdicts import Verdict
from ..support.text import counted, listed
from .departures import DepartureSearch
from .drift import Drift, agrees, drift_of, near
from .editing import Draft, Editor, copy_of
from .evaluations import Evaluations, Tick
from .flow import drawing_nodes, following, sizing_values
from .inference import node_name
from .parts import STORED, GraphFacts, Part, examine_in_full
from .pieces import is_short
from .slabs import Piece
from .specimens import Specimen
from .spread import FINEST, Samples, has_few_jumps, within_spread
from .trail import Trail

GRAPH, FIXED_DRAWS = "graph", "graph-with-fixed-draws"
_RULE = "the spread that rounding gives the whole graph"
_REPEATING = "a later run gives what the same backend gave in a new session"


class WholeGraphCheck:
    """`trail` is the interpreter's own evaluation. `margins` are those known of large outputs."""

    def __init__(
        self, specimen: Specimen, trail: Trail, tick: Tick = lambda: None, margins: Mapping[str, Margins] = {}
    ) -> None:
        self._specimen, self._trail, self._tick, self._margins = specimen, trail, tick, margins
        self._graph, self._anatomy = specimen.graph, trail.anatomy
        self._names = [port.name for port in self._graph.outputs]
        self._unjudged = {n for n in range(len(self._graph.nodes)) if not self._anatomy.is_judged(n)}
        self._draws = drawing_nodes(self._graph, specimen.data.inputs)
        self._random = following(self._graph, self._draws)
        self.evaluations = Evaluations(specimen, tick)
        check_declared(self._graph, list(map(certain, trail.outputs)))

    def parts(self, backend: Backend) -> Iterator[Part]:
        """Yields the untouched model and, if it is random, a copy that has the interpreter's draws."""
        self._tick()
        yield (part := self._untouched(backend))
        is_more_than_a_draw = len(self._graph.nodes) > 1 and self._random.intersection(self._names)
        if is_more_than_a_draw and part.graph and part.graph.outputs is not None:
            fixed = self._by_spread(FIXED_DRAWS, backend)
            if fixed.graph and fixed.graph.outputs is not None:  # the model itself runs
                yield fixed

    def stored(self) -> Iterator[Part]:
        """Judges the outputs that a test folder holds."""
        stored = self._specimen.data.outputs
        if any(name in stored for name in self._names):
            outputs = [stored.get(name, self._trail.values[name]) for name in self._names]
            case = self._bounded_case or self._widened(GRAPH, None, lambda case: outputs)[0]
            trial = Trial(judge(case.expected or (), outputs, self._names))
            yield Part(case, "graph", (), result_of(case, STORED, trial))

    def _untouched(self, backend: Backend) -> Part:
        if (case := self._bounded_case) is None:
            return self._by_spread(GRAPH, backend)
        result, trial = examine_in_full(case, backend)
        is_exact = all(
            one.is_exact and not isinstance(one, Deferred) for one in tensors_of([*case.all_expected])
        )
        # A narrower type widens the bounds, and a rewriter is excused by those of its own result.
        is_lenient = backend.rewriter or trial.judged_as is not None
        are_enough = not is_lenient and (is_exact or len(self._graph.nodes) == 1)
        if trial.outputs is not None and not result.verdict.fails() and not are_enough:
            sampled = self._by_spread(GRAPH, backend, trial)
            if sampled.result.verdict.fails():
                return sampled
            result = result._replace(constrained=max(result.constrained, sampled.result.constrained))
        if (
            trial.outputs is not None
            and result.elements
            and not (result.constrained or result.verdict.fails())
        ):
            result = result._replace(
                detail=f"not constrained: {result.detail or 'it gives the usual answer'}"
            )
        return Part(case, "graph", (), result, self._facts(case, trial, None))

    def _by_spread(self, label: str, backend: Backend, first: Trial | None = None) -> Part:
        trials = [first] if first else []

        def outputs_for(case: Case) -> Sequence[Value] | None:
            if not trials:
                trials.append(examine(case, backend, once=not backend.rewriter).trial)
            return trials[0].outputs

        case, samples = self._widened(label, backend, outputs_for)
        result, trial = self._examined(case, backend, trials[0])
        start = None
        if trial.outputs is not None and judge(case.all_expected, trial.outputs, self._names).verdict.fails():
            result, start = self._traced(result, trial.asked or case, samples, backend)
        elif trial.outputs is not None and not result.verdict.fails():
            result = self._qualified(result, case)
        nodes = () if start is None else (node_name(self._graph.nodes[start].proto),)
        facts = self._facts(case, trial, samples)._replace(start=start)
        if result.verdict is Verdict.UNSPECIFIED and trial.outputs is not None:
            facts = facts._replace(repeated=self._repeated(case, trial.outputs))
        return Part(case, "graph", nodes, result, facts)

    def _repeated(self, case: Case, outputs: Sequence[Value]) -> tuple[Allowed, ...]:
        """Where the spread says little, a later run is held to what the backend gave in a new session."""
        return tuple(
            allowed if name in self._random else near(value, self._trail.precision(name), _REPEATING)
            for name, allowed, value in zip(self._names, case.all_expected, outputs, strict=True)
        )

    def _widened(
        self, label: str, backend: Backend | None, outputs_for: Callable[[Case], Sequence[Value] | None]
    ) -> tuple[Case, Samples[Trail]]:
        """Takes samples until the outputs are within their spread, so only a failure pays for them all."""
        for number, samples in enumerate(self.evaluations.growing(backend)):
            case = self._case(label, samples, backend)
            if (outputs := outputs_for(case)) is None:
                break
            verdict = judge(case.expected or (), outputs, self._names).verdict
            # A rewriter is asked once more, in another form, and so gets the first samples or all.
            may_stop = not (number and backend and backend.rewriter)
            if verdict is Verdict.WRONG_DTYPE or (
                may_stop and not verdict.fails() and self._is_telling(case, samples, outputs)
            ):
                break
        return case, samples

    def _is_telling(self, case: Case, samples: Samples[Trail], outputs: Sequence[Value]) -> bool:
        """A few elements that jump widen the limits of all, until further samples set them apart."""
        rows = zip(self._names, case.all_expected, self._trail.outputs, outputs, strict=True)
        return bool(samples.flat()) and all(
            not has_few_jumps(ours, _values_of(name, samples))
            or (constrained_share([allowed])[0] and agrees([ours], [theirs], self._trail.precision(name)))
            for name, allowed, ours, theirs in rows
        )

    def _examined(self, case: Case, backend: Backend, first: Trial) -> Examined:
        """Asks again only to confirm a failure, and to learn whether the optimiser is to blame."""
        if first.outputs is not None and not backend.rewriter:
            trial = trial_of(case, Outcome(Status.RAN, outputs=first.outputs))
            if not trial.judgement.verdict.fails():
                return Examined(result_of(case, str(backend.spec), trial), trial)
        return examine(case, backend)

    def _traced(
        self, result: Result, case: Case, samples: Samples[Trail], backend: Backend
    ) -> tuple[Result, int | None]:
        if self._draws and case.model is self._specimen.model:  # or every random tensor would depart
            case = replace(case, model=self._with_fixed_draws)
        search = DepartureSearch(case, self._trail, samples, backend, _precision_of(backend), self._tick)
        output = result.witness.output if result.witness else ""
        if (found := search.start(output)) is None:
            return result, None
        node = self._graph.nodes[found.node]
        if found.is_allowed:
            detail = f"not constrained after {node}, which is near a tie or gets what the spec leaves open"
            return result._replace(verdict=Verdict.UNSPECIFIED, detail=detail, constrained=0), found.node
        how = ", which overflows" if found.overflows else ""
        return result._replace(detail=f"{result.detail}; the departure starts at {node}{how}"), found.node

    def _qualified(self, result: Result, case: Case) -> Result:
        """Only what was held to the interpreter's own answer may pass, or count as constrained."""
        shares = {
            name: constrained_share([one]) for name, one in zip(self._names, case.all_expected, strict=True)
        }
        borrowed = following(self._graph, self._unjudged).intersection(self._names)
        loose = [name for name, (constrained, elements) in shares.items() if elements and not constrained]
        reasons = []
        if random := [name for name in loose if name in self._random and case.model is self._specimen.model]:
            reasons.append(f"not constrained: a random operator decides {_quoted(random)}")
        if wide := [name for name in loose if name not in random]:
            reasons.append(f"not constrained: a sound runtime could give almost anything for {_quoted(wide)}")
        if compared := [name for name in self._names if name in borrowed and name not in loose]:
            suppliers = listed(self._specimen.computer.suppliers, 3)
            reasons.append(
                f"{_quoted(compared)} compared with an evaluation in which {suppliers}, not the interpreter, "
                f"computed {counted(len(self._unjudged), 'node')}"
            )
        if not reasons:
            return result
        constrained = sum(share[0] for name, share in shares.items() if name not in borrowed)
        return result._replace(
            verdict=Verdict.UNSPECIFIED, detail="; ".join(reasons), witness=None, constrained=constrained
        )

    def _facts(self, case: Case, trial: Trial, samples: Samples[Trail] | None) -> GraphFacts:
        if trial.outputs is None:
            return GraphFacts(None)
        random = self._random if case.model is self._specimen.model else set()
        unknown = following(self._graph, self._unjudged) | random
        own = [n for n, name in enumerate(self._names[: len(trial.outputs)]) if name not in unknown]

        def relative_to_ours(outputs: Sequence[Value]) -> Drift | None:
            return drift_of([self._trail.outputs[n] for n in own], [outputs[n] for n in own])

        drifts = filter(
            None, (relative_to_ours(trail.outputs) for trail in (samples.usual if samples else ()))
        )
        spread = max((drift.relative for drift in drifts), default=None)
        return GraphFacts(trial.outputs, relative_to_ours(trial.outputs), spread)

    def _case(self, label: str, samples: Samples[Trail], backend: Backend | None) -> Case:
        bounds = self._bounded_case.all_expected if self._bounded_case and label == GRAPH else None
        are_shapes_random = not self._random.isdisjoint(sizing_values(self._graph))

        def drawn(tensor: Allowance) -> Allowance:
            free = Allowance(tensor.value, shape_known=tensor.shape_known and not are_shapes_random)
            return free.unspecified(True, Reason.UNCERTAIN_INPUT)

        expected: list[Allowed] = []
        for position, (name, value) in enumerate(zip(self._names, self._trail.outputs, strict=True)):
            precision = min(self._trail.precision(name), _precision_of(backend))
            allowed = within_spread(
                value, _values_of(name, samples), precision, _RULE, bounds[position] if bounds else None
            )
            expected.append(each(drawn, allowed) if label == GRAPH and name in self._random else allowed)
        model = self._specimen.model if label == GRAPH else self._with_fixed_draws
        return replace(self._case_with(label, model, expected, {}), by_spread=True)

    def _case_with(
        self, label: str, model: ModelProto, expected: Sequence[Allowed], constants: Mapping[str, Value]
    ) -> Case:
        data = self._specimen.data
        question = Question(model, data.inputs, tuple(expected), {**data.inputs, **constants, **data.inputs})
        return case_of(data.id_of(label), self._graph.walk(), question)

    @cached_property
    def _bounded_case(self) -> Case | None:
        """None unless the graph is short, and its large tensors can be taken slab by slab."""
        graph = self._graph
        if self._unjudged or not is_short(graph.walk()):
            return None
        sources = {**graph.initializers, **self._specimen.data.inputs}
        piece = Piece(graph.nodes, sources, self._trail.shapes)
        names = [name for name in self._names if name not in sources]
        if len(graph.nodes) > 1 and not piece.can_carry_bounds(names):
            return None
        found = dict(zip(names, piece.allowed(names, known=self._margins), strict=True))
        bounds = [found[name] if name in found else certain(sources[name]) for name in self._names]
        return self._case_with(GRAPH, self._specimen.model, bounds, graph.initializers)

    @cached_property
    def _with_fixed_draws(self) -> ModelProto:
        model = self._specimen.model
        editor = Editor(inline_local_functions(model) if model.functions else copy_of(model))
        for index in self._draws:
            draft = Draft(editor, "draw")
            for name in self._anatomy.outputs(index):
                value = self._trail.values[name]
                op = "Identity" if isinstance(value, np.ndarray) else "SequenceConstruct"
                draft.add(op, *map(draft.constant, tensors_in(value)), output=name)
            editor.replace(editor.model.graph.node[index], draft)
        editor.finish()
        return editor.model


def _values_of(name: str, samples: Samples[Trail]) -> Samples[Value]:
    return samples.map(lambda trail: trail.values.get(name))


def _precision_of(backend: Backend | None) -> int:
    stand_in = backend and STAND_INS.get(backend.info.float32)
    return stand_in.precision if stand_in else FINEST


def _quoted(names: Sequence[str]) -> str:
    return listed(map(repr, names), 3)
