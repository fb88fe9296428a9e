"""The fewest nodes of a failing graph that fail by themselves."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from onnx import NodeProto

from dtypecheck_generators.editing import Arrival, CaseEditor
from dtypecheck_generators.editing.simplifying import (
    single_nodes,
    with_outputs,
    with_results,
    without_one_scope,
)
from dtypecheck_reference.graphs.walking import outputs_of, reads_of
from dtypecheck_reference.interpreter.traits import Trait, has_trait
from dtypecheck_reference.tensors import Value

from ..faults import WRONG_RESULTS
from .experiments import Experiments


def isolate(experiments: Experiments, only_with_optimizer: bool) -> None:
    while _explains(experiments, without_one_scope(experiments.draft)) or (
        not only_with_optimizer and _explains(experiments, single_nodes(experiments.draft))
    ):
        pass
    if len(experiments.draft.nodes) > 1:
        _end_early(experiments)
        _start_late(experiments)


def _explains(experiments: Experiments, parts: Iterable[CaseEditor]) -> bool:
    """A part with a wrong result can also be why the whole raises."""
    wrong = None
    for part in filter(None, map(experiments.ask, parts)):
        if experiments.keep_if_failing(part):
            return True
        wrong = wrong or (part if part.verdict in WRONG_RESULTS else None)
    experiments.plainest = wrong or experiments.plainest
    return wrong is not None


def _end_early(experiments: Experiments) -> None:
    draft = experiments.draft
    ends = (outputs_of([node]) for node in draft.nodes if node.op_type != "Constant")
    if any(experiments.still_fails(with_outputs(draft, end)) for end in ends if end != draft.outputs):
        return
    for name in draft.outputs:  # the failure needs several outputs, though perhaps not all
        if rest := tuple(other for other in experiments.draft.outputs if other != name):
            experiments.still_fails(with_outputs(experiments.draft, rest))


def _start_late(experiments: Experiments) -> None:
    """From the last node back, since a cut there also removes all that came before it."""
    first = experiments.draft
    values, constants = first.values(), _constants(first)
    for node in reversed(first.nodes):
        draft = experiments.draft
        if node in draft.nodes and set(node.output).isdisjoint(draft.outputs):
            any(map(experiments.still_fails, _with_results_for(node, draft, values, constants)))


def _with_results_for(
    node: NodeProto, draft: CaseEditor, values: Mapping[str, Value], constants: set[str]
) -> Iterator[CaseEditor]:
    results = {name: values[name] for name in node.output if name}
    is_foldable = has_trait(node.op_type, Trait.MEASURES) or not constants.isdisjoint(results)
    for arrival in [Arrival.INITIALIZER] * is_foldable + [Arrival.FED]:
        yield with_results(draft, results, arrival)


def _constants(draft: CaseEditor) -> set[str]:
    names = draft.operands.keys() - draft.feeds
    for node in draft.nodes:
        if names.issuperset(reads_of(node)):
            names.update(node.output)
    return names
