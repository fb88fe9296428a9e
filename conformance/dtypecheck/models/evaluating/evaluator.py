"""Computes a model's tensors on the interpreter, and those of its foreign nodes on a backend."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Self

from onnx import ModelProto

from dtypecheck_generators.cases import Question
from dtypecheck_reference.errors import InvalidInput, InvalidModel, ModelError, TooLarge, Unsupported
from dtypecheck_reference.graphs.loading import load_type
from dtypecheck_reference.interpreter.operators import conventional
from dtypecheck_reference.limits import MAX_ITERATIONS
from dtypecheck_reference.signatures import ValueType
from dtypecheck_reference.tensors import Value

from ...backends import Backend
from ...backends.outcomes import Outcome, Status
from ...support.defaults import DEFAULT_TIMEOUT
from ...support.errors import UsageError
from ..structure.flow import certain_steps
from ..structure.foreign import has_vendor_node
from .indexed_graph import IndexedGraph
from .slabs import SlabEvaluator

_FALLBACK = "onnxruntime"


class UnknownOperator(UsageError):
    """Neither the interpreter nor any backend can say what a node gives."""


class ModelEvaluator:
    """Evaluates a model node by node.

    A foreign node gets the outputs of the first of `backends` that runs it, or else onnxruntime's. So does a
    node that breaks the spec, if onnxruntime takes it.
    """

    def __init__(self, model: ModelProto, backends: Sequence[Backend] = ()) -> None:
        self._backends = list(backends)
        self._fallback = Backend(_FALLBACK, timeout=DEFAULT_TIMEOUT * 4)  # It starts only if it is asked.
        # The outputs of these backends have stood in for the interpreter's.
        self.suppliers: dict[str, None] = {}
        self._declared: dict[str, ValueType] = {}
        for info in (*model.graph.value_info, *model.graph.output):
            with suppress(ModelError, Unsupported):
                if kind := load_type(info.type)[0]:
                    self._declared[info.name] = kind

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._fallback.close()

    def run(self, indexed: IndexedGraph, values: dict[str, Value]) -> Iterator[int]:
        """Yields each node's position once its outputs are in `values`, which starts with the inputs.

        What no later node reads is then dropped from `values`. After an error, it has the node's operands.
        """
        graph = indexed.graph
        values |= {name: tensor for name, tensor in graph.initializers.items() if name not in values}
        for index, finished in enumerate(graph.last_uses):
            values |= self.outputs(indexed, index, values)
            yield index
            for name in finished:
                values.pop(name, None)

    def outputs(self, indexed: IndexedGraph, index: int, values: Mapping[str, Value]) -> dict[str, Value]:
        node, names = indexed.nodes[index], indexed.outputs(index)
        if not indexed.is_judged(index):
            answers = self.ask(indexed, index, values, everyone=False)
            return dict(zip(names, supplied(answers)[1], strict=True))
        refuse_endless_loops(indexed, index, values)
        try:
            allowed = SlabEvaluator([node], values).allowed(names, bounded=False)
        except Unsupported as error:
            if not has_vendor_node(node):
                raise
            indexed.unknown[index] = str(error)
            return self.outputs(indexed, index, values)
        except (InvalidInput, InvalidModel) as error:
            may_be_taken = isinstance(error, InvalidInput) or has_vendor_node(node)
            if not (may_be_taken and self._is_tolerated(indexed, index, values)):
                raise
            indexed.invalid[index] = error.problem or str(error)
            return self.outputs(indexed, index, values)
        return dict(zip(names, map(conventional, allowed), strict=True))

    def _is_tolerated(self, indexed: IndexedGraph, index: int, values: Mapping[str, Value]) -> bool:
        """Tells whether onnxruntime takes a node that breaks the spec, as it does STFT of a signal of rank 2.

        Exporters write such nodes. The backends under test have no say, since a careless one also takes sizes
        that do not fit.
        """
        question = indexed.cut_unjudged([index], values, self._declared) if len(indexed.nodes) > 1 else None
        return question is not None and _answer(self._fallback, question).status is Status.RAN

    def ask(
        self, indexed: IndexedGraph, index: int, values: Mapping[str, Value], everyone: bool
    ) -> dict[str, Outcome]:
        """Runs a foreign node alone, and returns the outcomes by backend.

        It raises if no backend runs the node. Unless `everyone` is set, it stops at the first that does.
        """
        node, answers = indexed.nodes[index], dict[str, Outcome]()
        question = indexed.cut_unjudged([index], values, self._declared)
        if question is None:
            raise UsageError(f"The types of the inputs of {node} cannot be told, so no backend can run it.")
        for backend in (*self._backends, self._fallback):
            is_needed = all(outcome.status is not Status.RAN for outcome in answers.values())
            is_wanted = is_needed or (everyone and backend is not self._fallback)
            if is_wanted and str(backend.spec) not in answers and not backend.rewriter:
                answers[str(backend.spec)] = _answer(backend, question)
        if any(outcome.status is Status.RAN for outcome in answers.values()):
            self.suppliers[supplied(answers)[0]] = None
            return answers
        # One that raises knows the operator, so other sizes may help.
        label, outcome = max(reversed(answers.items()), key=lambda one: one[1].status is Status.RAISED)
        words = f"{label} says: {' '.join(outcome.message.split())[:300].rstrip('.')}."
        if outcome.status is Status.RAISED:
            raise InvalidInput(f"At {node}, which no standard defines, {words}")
        raise UnknownOperator(f"No standard defines {node}, and no backend runs it; {words}")


def supplied(answers: Mapping[str, Outcome]) -> tuple[str, tuple[Value, ...]]:
    """Returns the first backend that ran the node, and its outputs, with which the evaluation goes on."""
    return next((label, one.outputs) for label, one in answers.items() if one.status is Status.RAN)


def refuse_endless_loops(indexed: IndexedGraph, index: int, values: Mapping[str, Value]) -> None:
    node = indexed.nodes[index]
    if (steps := certain_steps(node, values)) > MAX_ITERATIONS:
        raise TooLarge.at(node, f"{steps:,} iterations in all are past the limit of {MAX_ITERATIONS:,}.")


def _answer(backend: Backend, question: Question) -> Outcome:
    outcome = backend.execute(question.model.SerializeToString(), question.feeds)
    if outcome.status is Status.RAN and len(outcome.outputs) != len(question.model.graph.output):
        return Outcome(Status.RAISED, message=f"it gave {len(outcome.outputs)} outputs")
    return outcome
