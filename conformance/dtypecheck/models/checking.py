"""Judging a model on one set of inputs: node by node, in short windows, and untouched."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from onnx import ModelProto

from dtypecheck_generators import Case
from dtypecheck_generators.cases import Question
from dtypecheck_reference.allowed import Allowed
from dtypecheck_reference.dtypes import DType
from dtypecheck_reference.errors import InvalidInput
from dtypecheck_reference.interpreter import evaluate
from dtypecheck_reference.interpreter.evaluation import check_declared
from dtypecheck_reference.interpreter.operators import certain, conventional
from dtypecheck_reference.model import Graph, load_model
from dtypecheck_reference.nesting import tensors_in
from dtypecheck_reference.tensors import Value

from ..backends import Backend
from ..backends.outcomes import Status
from ..judging.deferred import Deferred
from ..judging.examining import examine, result_of
from ..judging.faults import without_particulars
from ..judging.grading import judge
from ..judging.node_cases import case_of
from ..judging.results import Result
from ..judging.trial import Trial
from ..judging.verdicts import Judgement, Verdict
from ..support.nested import flattened
from .computing import Computer, refuse_endless_loops, supplied
from .drift import Trail, drawn, drifting, largest_difference
from .flow import random_values, sizing_values
from .likeness import likeness, structure
from .notes import Notes, Unjudged
from .pieces import Anatomy
from .ranges import Ranges
from .reading import DataSet
from .slabs import SLAB, Piece
from .windows import WINDOW, Windows

SHORT_GRAPH = 12  # up to this many nodes, bounds carry through and the untouched graph is judged in full
FEW_NODES = 100  # up to this many, nodes that are alike are each judged, unless they are large
STORED = "stored outputs"
_SHAPE_FROM_VALUES = {"Compress", "If", "Loop", "NonMaxSuppression", "NonZero", "Unique"}
_SHAPE_FROM_VALUES |= {"ai.onnx.If", "ai.onnx.Loop"}


@dataclass(frozen=True)
class Part:
    """One piece of a model on one backend."""

    case: Case
    scope: str  # "node", "window" or "graph"
    nodes: tuple[str, ...]  # by name, or where they have none, by first output; empty for the graph
    result: Result
    drift: float | None = None  # of the graph: the largest difference from the interpreter
    outputs: tuple[Value, ...] | None = None  # of the graph
    precisions: tuple[int, ...] | None = None  # of the outputs of a graph that is judged only on its drift


@dataclass(frozen=True)
class Setting:
    """What the checks of all sets of inputs share."""

    model: ModelProto
    graph: Graph
    backends: Sequence[Backend]
    computer: Computer
    notes: Notes
    every_node: bool = False
    as_if: Collection[DType] = ()
    tick: Callable[[], None] = lambda: None  # called between steps; it may raise to end the check


class Check:
    """Iterating gives the parts in graph order, with the untouched graph last."""

    def __init__(self, setting: Setting, data: DataSet, windows: bool = True) -> None:
        graph, backends = setting.graph, setting.backends
        self._setting, self._graph, self._data, self._backends = setting, graph, data, backends
        self._anatomy = Anatomy(graph, data.inputs)
        self._trail = Trail(self._anatomy)
        self._sources: dict[str, Value] = {**graph.initializers, **data.inputs}
        self._windows = Windows(self._anatomy, WINDOW if windows else 1, not setting.every_node)
        self._failed: dict[Backend, set[int]] = {backend: set() for backend in backends}
        self._cleared: dict[Backend, set[Hashable]] = {backend: set() for backend in backends}
        self._skipped: dict[Backend, set[int]] = {backend: set() for backend in backends}
        self._seen_windows: set[Hashable] = set()
        self._excused_errors: dict[Backend, set[str]] = {backend: set() for backend in backends}
        self._lacking: dict[
            str, str
        ] = {}  # by backend, an operator that it does not run and that is not judged
        self._shapes_agree = True  # on foreign nodes
        self.nodes_done = 0

    def __iter__(self) -> Iterator[Part]:
        values = dict(self._sources)
        yield from self._walk(values)
        outputs = [values[port.name] for port in self._graph.outputs]
        check_declared(self._graph, list(map(certain, outputs)))
        judged = list(map(self._anatomy.is_judged, range(len(self._graph.nodes))))
        if judged and not any(judged):
            return  # a backend would only be compared with itself
        expected = self._with_carried_bounds() if all(judged) else None
        yield from self._whole(expected or self._with_drift(outputs), in_full=expected is not None)

    def _walk(self, values: dict[str, Value]) -> Iterator[Part]:
        """`values` holds only what a later node or window still needs."""
        ranges = Ranges(self._setting.as_if)
        for index, node in enumerate(self._graph.nodes):
            self._setting.tick()
            if self._anatomy.is_judged(index):
                yield from self._node(index, values)
            if not self._anatomy.is_judged(index):  # which judging it may have shown
                values |= self._unjudged(index, values)
            self._trail.note(index, values)
            self._setting.notes.ranges += ranges.at(node, values)
            yield from self._window(self._windows.ending_at(index, values), values)
            for name in self._windows.finished(index, values):
                del values[name]
            self.nodes_done += 1

    def _node(self, index: int, values: dict[str, Value]) -> Iterator[Part]:
        """Adds its outputs to `values`. A node that is the whole graph is judged as that."""
        names = self._anatomy.outputs(index)
        kind = likeness(self._anatomy, index, values) if self._may_skip(index, values) else object()
        backends = [backend for backend in self._backends if kind not in self._cleared[backend]]
        for backend in self._backends:
            if backend not in backends:
                self._skipped[backend].add(index)
                self._setting.notes.alike[str(backend.spec)] += 1
        refuse_endless_loops(self._anatomy, index, values)
        is_asked = backends and names and len(self._graph.nodes) > 1
        question = None
        with suppress(InvalidInput):  # the computer raises it again, unless runtimes take the node
            question = self._anatomy.cut([index], values) if is_asked else None
        if question is None:
            values |= self._setting.computer.outputs(self._anatomy, index, values)
            return
        values |= zip(names, map(conventional, question.expected or ()), strict=True)
        yield from self._try("node", (index,), question, backends)
        for backend in backends:
            if index not in self._failed[backend]:
                self._cleared[backend].add(kind)

    def _may_skip(self, index: int, values: Mapping[str, Value]) -> bool:
        operands = (tensor for name in self._graph.nodes[index].reads for tensor in tensors_in(values[name]))
        is_costly = len(self._graph.nodes) > FEW_NODES or any(tensor.size > SLAB for tensor in operands)
        return is_costly and not self._setting.every_node

    def _unjudged(self, index: int, values: Mapping[str, Value]) -> dict[str, Value]:
        node = self._graph.nodes[index]
        answers = self._setting.computer.ask(self._anatomy, index, values, everyone=True)
        invalid = self._anatomy.invalid.get(index, "")
        unjudged = Unjudged.of(self._id(f"node-{index}-{node.op}"), self._name(index), node, answers, invalid)
        self._setting.notes.unjudged.append(unjudged)
        self._shapes_agree &= all(one.outcome != "other-shape" for one in unjudged.others.values())
        for label, outcome in answers.items():
            # Whatever a backend does with an invalid node is no fault.
            if outcome.status in (Status.DECLINED, Status.RAISED) or (
                invalid and outcome.status is not Status.RAN
            ):
                self._lacking.setdefault(label, node.op)
        return dict(zip(self._anatomy.outputs(index), supplied(answers)[1], strict=True))

    def _window(self, window: tuple[int, ...], values: dict[str, Value]) -> Iterator[Part]:
        """An optimiser goes by structure, so a window that repeats in every layer is tried once."""
        backends = [backend for backend in self._backends if self._failed[backend].isdisjoint(window)]
        is_sound = all(map(self._anatomy.is_judged, window)) and self._anatomy.outputs(window[-1])
        if not (1 < len(window) < len(self._graph.nodes) and backends and is_sound):
            return
        loosely = len(self._graph.nodes) > FEW_NODES and not self._setting.every_node
        if (kind := structure(self._anatomy, window, values, loosely)) not in self._seen_windows:
            self._seen_windows.add(kind)
            if question := self._anatomy.cut(window, values, self._trail.shapes):
                yield from self._try("window", window, question, backends)

    def _try(
        self, scope: str, indices: tuple[int, ...], question: Question, backends: Sequence[Backend]
    ) -> Iterator[Part]:
        nodes = [self._graph.nodes[index] for index in indices]
        label = f"{scope}-{indices[-1]}-{'+'.join(node.op for node in nodes)}"
        case = case_of(self._id(label), nodes, question)
        for backend in backends:
            result, trial = self._examined(case, backend, in_full=True)
            if result.verdict.fails():
                self._failed[backend].update(indices)
            elif result.verdict is Verdict.UNSPECIFIED and trial.failure:
                self._excused_errors[backend].add(_last_words(trial.failure.message))
            del trial  # with the backend's outputs
            yield Part(case, scope, tuple(map(self._name, indices)), result)

    def _examined(self, case: Case, backend: Backend, in_full: bool) -> tuple[Result, Trial]:
        self._setting.tick()
        result, trial = examine(case, backend)
        if in_full and result.verdict is Verdict.ERROR and (whole := with_all_bounds(case)) is not case:
            return examine(whole, backend)  # only they can tell whether the spec excuses it
        return result, trial

    def _with_carried_bounds(self) -> list[Allowed] | None:
        """None unless the graph is short, and its large tensors can be taken slab by slab."""
        if sum(node.op != "Constant" for node in self._graph.walk()) > SHORT_GRAPH:
            return None
        piece = Piece(self._graph.nodes, self._sources, self._trail.shapes)
        names = [port.name for port in self._graph.outputs if port.name not in self._sources]
        if len(self._graph.nodes) > 1 and not piece.can_carry_bounds(names):
            return None
        found = dict(zip(names, piece.allowed(names), strict=True))
        return [
            found[x.name] if x.name in found else certain(self._sources[x.name]) for x in self._graph.outputs
        ]

    def _with_drift(self, outputs: Sequence[Value]) -> list[Allowed]:
        random, sizing = random_values(self._graph, self._data.inputs), sizing_values(self._graph)
        shapes_known = (
            self._shapes_agree
            and _SHAPE_FROM_VALUES.isdisjoint(node.op for node in self._graph.walk())
            and not any(name in random or self._trail.is_inexact(name) for name in sizing)
        )
        return [
            drawn(value, shapes_known) if port.name in random else drifting(value, shapes_known, bits)
            for port, value, bits in zip(self._graph.outputs, outputs, self._precisions(), strict=True)
        ]

    def _precisions(self) -> tuple[int, ...]:
        return tuple(self._trail.precision(port.name) for port in self._graph.outputs)

    def _whole(self, expected: list[Allowed], in_full: bool) -> Iterator[Part]:
        inputs = self._data.inputs
        operands = {**inputs, **(self._graph.initializers if in_full else {}), **inputs}
        question = Question(self._setting.model, inputs, tuple(expected), operands)
        case = case_of(self._id("graph"), self._graph.walk(), question)
        for backend in self._backends:
            if op := self._lacking.get(label := str(backend.spec)):
                declined = Trial(Judgement(Verdict.UNSUPPORTED, f"it does not run this model's {op}"))
                yield Part(case, "graph", (), result_of(case, label, declined))
                continue
            result, trial = self._examined(case, backend, in_full)
            if not in_full:
                result = self._excused(result, trial, backend)
            if result.verdict is Verdict.IMPRECISE and not in_full and not self._failed[backend]:
                start = self._start_of_drift(result, backend)
                yield from self._pieces_ending_at(start, backend)
                where = f"; the drift starts at {self._graph.nodes[start]}"
                result = result._replace(detail=result.detail + where)
            drift = largest_difference([conventional(one) for one in expected], trial.outputs or ())
            yield Part(
                case, "graph", (), result, drift, trial.outputs, None if in_full else self._precisions()
            )
        stored = [
            (one, name)
            for one, name in zip(expected, case.output_names, strict=True)
            if name in self._data.outputs
        ]
        if stored:
            names = [name for _, name in stored]
            judgement = judge([one for one, _ in stored], [self._data.outputs[name] for name in names], names)
            yield Part(case, "graph", (), result_of(case, STORED, Trial(judgement)))

    def _start_of_drift(self, result: Result, backend: Backend) -> int:
        output = result.witness.output if result.witness else ""
        last = self._anatomy.producers.get(output, len(self._graph.nodes) - 1)
        return self._trail.start_of_drift(last, self._sources, backend, self._setting.tick)

    def _pieces_ending_at(self, last: int, backend: Backend) -> Iterator[Part]:
        """The cause may be a node that was taken for its like, or a fusion of more than a usual window."""
        if not self._anatomy.is_judged(last):
            return
        window = self._anatomy.window(last, SHORT_GRAPH)
        needed = {*self._anatomy.boundary(window), *self._graph.nodes[last].reads}
        values, live = dict(self._sources), dict(self._sources)
        for index in self._setting.computer.run(self._anatomy, live):
            self._setting.tick()
            if index == last:
                break
            values |= {name: live[name] for name in needed.intersection(self._anatomy.outputs(index))}
        if last in self._skipped[backend] and (question := self._anatomy.cut([last], values)):
            self._setting.notes.alike[str(backend.spec)] -= 1
            yield from self._try("node", (last,), question, [backend])
        is_new = len(window) > 1 and not self._failed[backend]
        if is_new and (question := self._anatomy.cut(window, values, self._trail.shapes)):
            yield from self._try("window", window, question, [backend])

    def _excused(self, result: Result, trial: Trial, backend: Backend) -> Result:
        """A large graph has no bounds to excuse an error, but the node that raises it alone has."""
        words = trial.failure and _last_words(trial.failure.message)
        if result.verdict is Verdict.ERROR and words in self._excused_errors[backend]:
            detail = f"{result.detail} (as a node does alone, on inputs that the spec leaves open)"
            return result._replace(verdict=Verdict.UNSPECIFIED, detail=detail)
        return result

    def _name(self, index: int) -> str:
        node = self._graph.nodes[index]
        return node.proto.name or next(filter(None, node.outputs), "")

    def _id(self, label: str) -> str:
        return f"{self._data.name}/{label}" if self._data.name else label


def with_all_bounds(case: Case) -> Case:
    """For what cannot take them slab by slab. It needs many times the memory."""
    if not any(isinstance(tensor, Deferred) for tensor in flattened(case.expected or ())):
        return case
    return replace(case, expected=tuple(evaluate(load_model(case.model), case.feeds)))


def _last_words(message: str) -> str:
    """What comes before them tends to name the node, and the nodes around it."""
    return " ".join(without_particulars(message[-200:]).split()[-4:])
