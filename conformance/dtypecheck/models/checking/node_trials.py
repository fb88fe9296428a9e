"""Tries each node of a model alone on backends, with its own attributes, ranks, constants and types."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dtypecheck_generators import Case
from dtypecheck_generators.cases import Question
from dtypecheck_generators.editing.finishing import case_of
from dtypecheck_reference.graphs.loading import Node
from dtypecheck_reference.tensors import Value

from ...backends import Backend
from ...backends.outcomes import Status
from ...judging.examining import Examined
from ...judging.verdicts import Judgement, Verdict
from ..evaluating.fed_model import FedModel
from ..evaluating.subgraphs import first_subgraph_run
from ..loading.reading import DataSet
from .narrow_attention import held_to_its_spread
from .parts import PartScope, examine_in_full, part_label
from .piece_keys import node_key

OUR_OWN = ("interpreter", "jit")  # These stand for the standard, so foreign nodes are not held against them.
# With these a backend gives no result, which its user would notice if the model itself had them.
STOPPING = (Verdict.ERROR, Verdict.CRASH, Verdict.TIMEOUT, Verdict.INVALID_MODEL)


class NodeTrial(NamedTuple):
    fed_model: FedModel  # This is the graph or subgraph that has the node.
    position: int
    values: Mapping[str, Value]  # They are valid only until the next trial.
    kind: Hashable  # Nodes that are alike have the same kind.
    judgements: Mapping[str, Judgement]  # A backend that cannot be judged on the node is left out.


def node_trials(fed_model: FedModel, backends: Sequence[Backend]) -> Iterator[NodeTrial]:
    """Yields a trial for each node, those of a subgraph before the node that has it.

    Nodes that are alike are asked once.
    """
    indexed, known = fed_model.indexed, dict[Hashable, dict[str, Judgement]]()
    for index, values in fed_model.walk():
        node, sound = indexed.nodes[index], backends
        if inner := first_subgraph_run(indexed, index, values):
            graph, data = inner[0], DataSet(fed_model.data.name, inner[1])
            for trial in node_trials(replace(fed_model, graph=graph, data=data), backends):
                hindered = {label for label, one in trial.judgements.items() if is_obstacle(one.verdict)}
                sound = [backend for backend in sound if str(backend.spec) not in hindered]
                yield trial
        kind = node_key(indexed, index, values) if node.op != "Constant" else _constant_kind(node, values)
        if kind not in known and not indexed.is_judged(index):
            known[kind] = _gaps(fed_model, index, values, sound)
        elif kind not in known:
            is_asked = indexed.can_be_cut(index) and indexed.outputs(index)
            question = indexed.cut([index], values) if is_asked else None
            case = question and node_case(fed_model, index, question)
            known[kind] = {str(one.spec): judged(case, node, one) for one in sound} if case else {}
        yield NodeTrial(fed_model, index, values, kind, known[kind])


def node_case(fed_model: FedModel, index: int, question: Question) -> Case:
    node = fed_model.graph.nodes[index]
    return case_of(part_label(PartScope.NODE, index, [node]), [node], question)


def examine_node(case: Case, node: Node, backend: Backend) -> tuple[Case, Examined]:
    """Judges a node alone, and also returns the case by which it was judged."""
    return held_to_its_spread(case, node, examine_in_full(case, backend), backend)


def judged(case: Case, node: Node, backend: Backend) -> Judgement:
    result = examine_node(case, node, backend)[1].result
    return Judgement(result.verdict, result.detail)


def is_obstacle(verdict: Verdict) -> bool:
    return verdict.fails() or verdict is Verdict.UNSUPPORTED


def gives_nothing(verdict: Verdict) -> bool:
    """Tells whether the backend gave no result.

    On a node alone, that is no obstacle to a backend that runs the whole model.
    """
    return verdict in STOPPING or verdict is Verdict.UNSUPPORTED


def runs_whole(fed_model: FedModel, backend: Backend) -> bool:
    """Tells whether the backend runs the model. It may fold or fuse away a node that it declines alone."""
    return backend.execute(fed_model.model.SerializeToString(), fed_model.data.inputs).status is Status.RAN


def _constant_kind(node: Node, values: Mapping[str, Value]) -> Hashable:
    tensor = np.asarray(values[node.outputs[0]])
    return tuple(node.attributes), tensor.dtype, tensor.ndim, tensor.size == 0


def _gaps(
    fed_model: FedModel, index: int, values: Mapping[str, Value], backends: Sequence[Backend]
) -> dict[str, Judgement]:
    """Returns the backends that lack a foreign node, and so cannot run the model.

    Nothing says what the others should give.
    """
    labels = {str(backend.spec) for backend in backends if backend.spec.name not in OUR_OWN}
    answers = fed_model.evaluator.ask(fed_model.indexed, index, values, everyone=True) if labels else {}
    return {
        label: Judgement(Verdict.UNSUPPORTED, outcome.message)
        for label, outcome in answers.items()
        if label in labels and outcome.status is Status.DECLINED
    }
