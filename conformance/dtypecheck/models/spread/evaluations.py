"""Evaluates a graph in other sound ways, to show how far from the interpreter's answer a backend may lie."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from dtypecheck_generators.editing.finishing import case_of
from dtypecheck_reference.errors import InvalidInput, ModelError, TooLarge, Unsupported
from dtypecheck_reference.interpreter.declarations import accuracies_for
from dtypecheck_reference.interpreter.declared import DeclaredAccuracy, declared
from dtypecheck_reference.interpreter.noise import Noise, disturbed_by
from dtypecheck_reference.interpreter.operators import certain, conventional
from dtypecheck_reference.spread.limits import Samples
from dtypecheck_reference.tensors import Value

from ...backends import Backend
from ...backends.outcomes import Status
from ...judging.asking.trial import trial_of
from ...judging.verdicts import Verdict
from ...support.errors import UsageError
from ..evaluating.fed_model import FedModel
from .drift import agrees, are_same
from .float32 import all_in_float32, with_float32
from .records import EvaluationRecord

USUAL_RUNS, ROUGH_RUNS = 2, 8

# It takes a node's position, its operands and the interpreter's outputs, and returns the outputs to go on
# with.
Alter = Callable[[int, Mapping[str, Value], dict[str, Value]], Mapping[str, Value]]
Tick = Callable[[], None]


def record_evaluation(
    fed_model: FedModel, alter: Alter | None = None, tick: Tick = lambda: None
) -> EvaluationRecord:
    """Evaluates the model on the interpreter. `alter` may replace each node's outputs on the way."""
    indexed, values = fed_model.indexed, dict(fed_model.data.inputs)
    record = EvaluationRecord(indexed, {**fed_model.graph.initializers, **values})
    for index in fed_model.evaluator.run(indexed, values):
        tick()
        if alter:
            values |= alter(index, values, {name: values[name] for name in indexed.outputs(index)})
        record.note(index, values)
    return record


def record_altered(fed_model: FedModel, alter: Alter | None, tick: Tick) -> EvaluationRecord | None:
    """Evaluates the model, or returns None if it does not run with the altered values."""
    with suppress(InvalidInput, TooLarge):
        # The copy keeps to itself which nodes these values make invalid.
        return record_evaluation(replace(fed_model), alter, tick)
    return None


class Evaluations:
    """Makes each evaluation when it is first needed, and keeps it for the next backend."""

    def __init__(self, fed_model: FedModel, tick: Tick = lambda: None) -> None:
        self.fed_model, self.tick = fed_model, tick
        self._disturbed: dict[Hashable, EvaluationRecord | None] = {}
        self._node_by_node: dict[Backend, EvaluationRecord | None] = {}

    def growing(self, backend: Backend | None = None) -> Iterator[Samples[EvaluationRecord]]:
        """Yields ever larger sets of evaluations, the cheapest first."""
        float32 = backend.info.float32 if backend else "float32"
        records: list[EvaluationRecord | None] = []
        accuracies = self.accuracies(backend)
        for seed in range(USUAL_RUNS + ROUGH_RUNS):
            records.append(self._with_noise(seed, float32, accuracies if seed >= USUAL_RUNS else ()))
            samples = Samples(records[:USUAL_RUNS], records[USUAL_RUNS:]).map(lambda record: record)
            yield samples
        yield (samples := samples._replace(alternatives=list(filter(None, [self.in_float32]))))
        if backend and not backend.rewriter:
            if backend not in self._node_by_node:
                alter = _NodeByNode(self.fed_model, backend)
                self._node_by_node[backend] = record_altered(self.fed_model, alter, self.tick)
            yield samples._replace(
                alternatives=[*samples.alternatives, *filter(None, [self._node_by_node[backend]])]
            )

    def accuracies(self, backend: Backend | None) -> Sequence[DeclaredAccuracy]:
        """Returns what the model and the backend declare. The rough samples are also off by that much."""
        return accuracies_for(self.fed_model.graph, backend.info.accuracy if backend else ())

    @cached_property
    def in_float32(self) -> EvaluationRecord | None:
        """This evaluation has float32 for float16.

        A runtime may skip the rounding to float16 between nodes, and so never meet an overflow.
        """
        fed_model = self.fed_model
        if (model := all_in_float32(fed_model.model)) == fed_model.model:
            return None
        inputs = {name: with_float32(value) for name, value in fed_model.data.inputs.items()}
        with suppress(ModelError, Unsupported, UsageError):  # A vendor's operator may take only float16.
            return record_evaluation(fed_model.with_model(model).with_inputs(inputs), tick=self.tick)
        return None

    def _with_noise(
        self, seed: int, float32: str, accuracies: Sequence[DeclaredAccuracy]
    ) -> EvaluationRecord | None:
        if (key := (seed, float32, *map(type, accuracies))) not in self._disturbed:
            noise, indexed = Noise(seed, seed >= USUAL_RUNS, float32), self.fed_model.indexed

            def alter(index: int, _: object, outputs: dict[str, Value]) -> Mapping[str, Value]:
                if indexed.is_judged(index):
                    return outputs
                with np.errstate(all="ignore"):
                    results = noise.on_results(None, list(map(certain, outputs.values())))
                return dict(zip(outputs, map(conventional, results), strict=True))

            with disturbed_by(noise), declared(accuracies):
                self._disturbed[key] = record_altered(self.fed_model, alter, self.tick)
        return self._disturbed[key]


class _NodeByNode:
    """Continues an evaluation with what the backend gives for each node alone, wherever the spec allows that.

    So the spread takes in what noise cannot stand for: an integer that overflows, or a long sum in one order.
    """

    def __init__(self, fed_model: FedModel, backend: Backend) -> None:
        self._fed_model, self._backend = fed_model, backend

    def __call__(
        self, index: int, values: Mapping[str, Value], ours: dict[str, Value]
    ) -> Mapping[str, Value]:
        indexed, backend = self._fed_model.indexed, self._backend
        node = indexed.nodes[index]
        if node.op == "Constant" or not ours or (indexed.is_judged(index) and not indexed.can_be_cut(index)):
            return ours
        question = indexed.cut_as(index, values)
        outcome = question and backend.execute(question.model.SerializeToString(), question.feeds)
        if not outcome or outcome.status is not Status.RAN or len(outcome.outputs) != len(ours):
            return ours
        theirs = dict(zip(ours, outcome.outputs, strict=True))
        if not indexed.is_judged(index):
            return theirs
        if are_same(list(ours.values()), outcome.outputs) or not (question := indexed.cut([index], values)):
            return ours
        trial = trial_of(case_of("", [node], question), outcome, backend.info.float32)
        if trial.judgement.verdict is Verdict.UNSPECIFIED:
            return theirs if trial.judged_as is None else ours  # A narrower type's overflow is no excuse.
        # The bound of a long sum in a narrow type allows anything, so passing it shows nothing.
        is_telling = 2 * trial.constrained > trial.elements or agrees(list(ours.values()), outcome.outputs)
        return theirs if trial.judgement.verdict is Verdict.PASS and is_telling else ours
