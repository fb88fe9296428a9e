"""Judging a model on one set of inputs: node by node, in short windows, and untouched."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from onnx import ModelProto

from dtypecheck_generators import Case
from dtypecheck_generators.cases import Question
from dtypecheck_reference.allowed import Allowed
from dtypecheck_reference.feeds import type_of
from dtypecheck_reference.interpreter import evaluate
from dtypecheck_reference.interpreter.evaluation import Scope, run_node
from dtypecheck_reference.interpreter.operators import certain, conventional
from dtypecheck_reference.model import Graph
from dtypecheck_reference.tensors import Value

from ..backends import Backend
from ..judging.examining import examine, result_of
from ..judging.grading import judge
from ..judging.results import Result
from ..judging.trial import Trial
from ..judging.verdicts import Verdict
from ..runs.findings import without_particulars
from .drift import drifting, first_drifting_node, largest_difference
from .pieces import Anatomy, case_of
from .reading import DataSet

SHORT_GRAPH = 12  # up to this many nodes, bounds carry through and the untouched graph is judged in full
WINDOW = 4
STORED = "stored outputs"
_SHAPE_FROM_VALUES = {"Compress", "If", "Loop", "NonMaxSuppression", "NonZero", "Unique"}


@dataclass(frozen=True)
class Part:
    """One piece of a model on one backend."""

    case: Case
    scope: str  # "node", "window" or "graph"
    nodes: tuple[str, ...]  # by name, or where they have none, by first output; empty for the graph
    result: Result
    drift: float | None = None  # of the graph: the largest difference from the interpreter
    outputs: tuple[Value, ...] | None = None  # of the graph


def is_short(graph: Graph) -> bool:
    return sum(node.op != "Constant" for node in graph.walk()) <= SHORT_GRAPH


class Check:
    """Iterating gives the parts in graph order, with the untouched graph last."""

    def __init__(
        self,
        model: ModelProto,
        graph: Graph,
        data: DataSet,
        backends: Sequence[Backend],
        windows: bool = True,
    ) -> None:
        self._model, self._graph, self._data, self._backends = model, graph, data, backends
        self._anatomy = Anatomy(graph, data.inputs)
        self._sources: dict[str, Value] = {**graph.initializers, **data.inputs}
        self._windows = [self._anatomy.window(n, WINDOW if windows else 1) for n in range(len(graph.nodes))]
        self._failed: dict[Backend, set[int]] = {backend: set() for backend in backends}
        self._seen_windows: set[object] = set()
        self._excused_errors: dict[Backend, set[str]] = {backend: set() for backend in backends}
        self.nodes_done = 0

    def __iter__(self) -> Iterator[Part]:
        if is_short(self._graph):
            expected = evaluate(self._graph, self._data.inputs)
            if len(self._graph.nodes) > 1:
                yield from self._walk(dict(self._sources))
        else:
            values = dict(self._sources)
            yield from self._walk(values)
            fixed_shapes = _SHAPE_FROM_VALUES.isdisjoint(node.op for node in self._graph.walk())
            expected = [drifting(values[port.name], fixed_shapes) for port in self._graph.outputs]
        yield from self._whole(expected, is_short(self._graph))

    def _walk(self, values: dict[str, Value]) -> Iterator[Part]:
        """`values` holds only what a later node or window still needs."""
        last_use = {
            name: n for n, window in enumerate(self._windows) for name in self._anatomy.boundary(window)
        }
        for index, node in enumerate(self._graph.nodes):
            last_use |= {name: max(index, last_use.get(name, 0)) for name in (*node.reads, *node.outputs)}
        kept = {port.name for port in self._graph.outputs}
        for index, node in enumerate(self._graph.nodes):
            question = self._anatomy.cut([index], values)
            if question is None:
                values |= run_node(node, values)
            else:
                values |= zip(
                    filter(None, node.outputs), map(conventional, question.expected or ()), strict=True
                )
                yield from self._try("node", (index,), question, self._backends)
            del question
            yield from self._window(self._windows[index], values)
            for name in [name for name in values if last_use.get(name, -1) <= index and name not in kept]:
                del values[name]
            self.nodes_done += 1

    def _window(self, window: tuple[int, ...], values: dict[str, Value]) -> Iterator[Part]:
        """An optimiser goes by structure, so a window that repeats in every layer is tried once."""
        structure = self._structure(window, values)
        backends = [backend for backend in self._backends if self._failed[backend].isdisjoint(window)]
        if 1 < len(window) < len(self._graph.nodes) and backends and structure not in self._seen_windows:
            self._seen_windows.add(structure)
            if question := self._anatomy.cut(window, values):
                yield from self._try("window", window, question, backends)

    def _try(
        self, scope: str, indices: tuple[int, ...], question: Question, backends: Sequence[Backend]
    ) -> Iterator[Part]:
        nodes = [self._graph.nodes[index] for index in indices]
        label = f"{scope}-{indices[-1]}-{'+'.join(node.op for node in nodes)}"
        case = case_of(self._id(label), nodes, question)
        for backend in backends:
            result, trial = examine(case, backend)
            if result.verdict.fails():
                self._failed[backend].update(indices)
            elif result.verdict is Verdict.UNSPECIFIED and trial.failure:
                self._excused_errors[backend].add(_last_words(trial.failure.message))
            yield Part(case, scope, tuple(map(self._name, indices)), result)

    def _whole(self, expected: list[Allowed], is_short: bool) -> Iterator[Part]:
        operands = {
            **self._data.inputs,
            **(self._graph.initializers if is_short else {}),
            **self._data.inputs,
        }
        question = Question(self._model, self._data.inputs, tuple(expected), operands)
        case = case_of(self._id("graph"), self._graph.walk(), question)
        for backend in self._backends:
            result, trial = examine(case, backend)
            if not is_short:
                result = self._excused(result, trial, backend)
            if result.verdict is Verdict.IMPRECISE and not is_short and not self._failed[backend]:
                start = self._start_of_drift(result, backend)
                yield from self._window_ending_at(start, backend)
                where = f"; the drift starts at {self._graph.nodes[start]}"
                result = result._replace(detail=result.detail + where)
            drift = largest_difference([conventional(one) for one in expected], trial.outputs or ())
            yield Part(case, "graph", (), result, drift, trial.outputs)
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
        return first_drifting_node(self._anatomy, last, self._sources, backend)

    def _window_ending_at(self, last: int, backend: Backend) -> Iterator[Part]:
        """A fusion of more nodes than a usual window holds may be the cause."""
        window = self._anatomy.window(last, SHORT_GRAPH)
        values, scope = dict(self._sources), Scope({}, bounded=False)
        needed = set(self._anatomy.boundary(window))
        ports = tuple(replace(self._graph.outputs[0], name=name) for name in needed)
        prefix = Graph(self._graph.inputs, ports, self._graph.initializers, self._graph.nodes[:last])
        outputs = scope.run(prefix, {name: certain(value) for name, value in self._data.inputs.items()})
        values |= zip(needed, map(conventional, outputs), strict=True)
        if len(window) > 1 and (question := self._anatomy.cut(window, values)):
            yield from self._try("window", window, question, [backend])

    def _excused(self, result: Result, trial: Trial, backend: Backend) -> Result:
        """A large graph has no bounds to excuse an error, but the node that raises it alone has."""
        words = trial.failure and _last_words(trial.failure.message)
        if result.verdict is Verdict.ERROR and words in self._excused_errors[backend]:
            detail = f"{result.detail} (as a node does alone, on inputs that the spec leaves open)"
            return result._replace(verdict=Verdict.UNSPECIFIED, detail=detail)
        return result

    def _structure(self, window: tuple[int, ...], values: dict[str, Value]) -> object:
        numbers: dict[str, int] = {}
        parts: list[Any] = []
        for node in (self._graph.nodes[index] for index in window):
            wiring = tuple(numbers.setdefault(name, len(numbers)) for name in (*node.reads, *node.outputs))
            parts.append(
                (node.op, wiring, tuple(entry.SerializeToString() for entry in node.proto.attribute))
            )
        for name in self._anatomy.boundary(window):
            value, is_static = values[name], name in self._anatomy.static
            is_tensor = isinstance(value, np.ndarray)
            scalar = repr(value) if is_static and isinstance(value, np.ndarray) and value.size == 1 else None
            parts.append((type_of(value), is_tensor and np.shape(value), is_static, scalar))  # type: ignore[arg-type]
        return tuple(parts)

    def _name(self, index: int) -> str:
        node = self._graph.nodes[index]
        return node.proto.name or next(filter(None, node.outputs), "")

    def _id(self, label: str) -> str:
        return f"{self._data.name}/{label}" if self._data.name else label


def _last_words(message: str) -> str:
    """What comes before them tends to name the node, and the nodes around it."""
    return " ".join(without_particulars(message[-200:]).split()[-4:])
